"""Correlates the roughness measured ahead with the IMU vibration measured on reaching it."""

import io
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from assistive import Array, Engine, OutputPolicy, UserError, load_profile, read_frames

from .roughness_estimator import RoughnessEstimator

STEP_S, WINDOW_S, MAX_DELAY_S = 0.1, 1.1, 5.0
"""The window spans two steps, so that the stride itself averages out."""
MIN_PAIRS = 50
MIN_CORRELATION = 0.5
MIN_RANGE_M = 0.008
UNEVEN_RATIO, ROUGH_RATIO = 2.0, 3.5
"""Vibration relative to smooth ground at the uneven and rough thresholds."""


@dataclass(frozen=True, eq=False)
class LagFit:
    times: Array
    roughness_m: Array
    vibration: Array  # In m/s², measured `delay_s` after each time.
    delay_s: float
    correlation: float


def calibrate_roughness(recording: str, profile: str, plot: Path) -> str:
    """Save the plot, and return the report text."""
    policy = OutputPolicy("roughness plot", [recording])
    policy.check_path(plot)
    fit = _fit_lag(recording, *_read_series(recording, profile))
    valid = np.isfinite(fit.roughness_m + fit.vibration)
    roughness, vibration = fit.roughness_m[valid], fit.vibration[valid]
    low_m, high_m = np.percentile(roughness, [5, 95])
    lines = [f"The roughness seen runs from {low_m * 1000:.0f} to {high_m * 1000:.0f} mm."]
    thresholds: list[float] = []
    if high_m - low_m < MIN_RANGE_M:
        lines.append("It hardly varies, so there is nothing to relate. Record both smooth and rough ground.")
    elif fit.correlation < MIN_CORRELATION:
        finding = f"The vibration does not follow it (correlation {fit.correlation:.2f})."
        lines.append(f"{finding} Keep the thresholds.")
    else:
        # The variances of independent vibrations add.
        gain = np.polyfit(roughness**2, vibration**2, 1)[0]
        baseline = np.median(vibration[roughness <= np.percentile(roughness, 20)])
        thresholds = [
            min(0.05 * (i + 1), max(0.004 * (i + 1), baseline * np.sqrt((ratio**2 - 1) / gain)))
            for i, ratio in enumerate((UNEVEN_RATIO, ROUGH_RATIO))
        ]
        lines += [
            f"The vibration follows {fit.delay_s:.1f} s later (correlation {fit.correlation:.2f}).",
            "Suggested for the profile:\n\n[settings.surface]",
            f"uneven_m = {thresholds[0]:.3f}\nrough_m = {thresholds[1]:.3f}\n",
        ]
    policy.save_file(plot, _render_plot(fit, thresholds, plot))
    return "\n".join([*lines, f"The plot is in {plot}."])


def _read_series(recording: str, profile_name: str) -> tuple[Array, Array]:
    """Return rows of (time, roughness_m), and the IMU samples."""
    profile = load_profile(profile_name)
    estimator, roughness, imu = RoughnessEstimator(), [], [np.empty((0, 7))]
    with closing(Engine(profile)) as engine:
        for frame in read_frames(recording, profile):
            if frame.time is not None and frame.imu is not None:
                imu.append(frame.imu)
                if measured := estimator.measure_roughness(engine.step(frame).scene):
                    roughness.append((frame.time, measured[0]))
    if sum(map(len, imu)) < MIN_PAIRS:
        raise UserError(
            f"{recording} has no IMU samples. Give a timed frame folder with an imu.csv on the same clock."
        )
    return np.reshape(roughness, (-1, 2)), np.vstack(imu)


def _fit_lag(recording: str, roughness: Array, imu: Array) -> LagFit:
    start = imu[0, 0]
    count = int((imu[-1, 0] - start) / STEP_S) + 1

    def average_in_windows(times: Array, values: Array) -> Array:
        bins = ((times - start) / STEP_S).astype(int).clip(0, count - 1)
        window, centred = np.ones(round(WINDOW_S / STEP_S)), slice(5, 5 + count)
        totals, counts = (np.convolve(np.bincount(bins, v, count), window)[centred] for v in (values, None))
        return totals / np.where(counts, counts, np.nan)

    # High-pass the force magnitude to remove the gait. The magnitude is independent of the mount.
    force = np.linalg.norm(imu[:, 1:4], axis=1)
    radius = max(1, round(0.04 / max(1e-4, float(np.median(np.diff(imu[:, 0]))))))
    kernel = np.ones(2 * radius + 1) / (2 * radius + 1)
    residual = force - np.convolve(np.pad(force, radius, "edge"), kernel, "valid")
    vibration = np.sqrt(average_in_windows(imu[:, 0], residual**2))
    roughness_m = average_in_windows(roughness[:, 0], roughness[:, 1])
    fits, times = [], np.arange(count) * STEP_S
    for lag in range(min(count, round(MAX_DELAY_S / STEP_S) + 1)):
        shifted = np.append(vibration[lag:], np.full(lag, np.nan))
        valid = np.isfinite(roughness_m + shifted)
        if valid.sum() >= MIN_PAIRS:
            x, y = roughness_m[valid], shifted[valid]
            correlation = float(np.corrcoef(x, y)[0, 1]) if x.std() > 0 and y.std() > 0 else 0.0
            fits.append(LagFit(times, roughness_m, shifted, lag * STEP_S, correlation))
    if not fits:
        raise UserError(
            f"{recording} shows clear ground for under five seconds. Record more, tilted further down."
        )
    return max(fits, key=lambda fit: fit.correlation)


def _render_plot(fit: LagFit, thresholds: list[float], path: Path) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((11, 4), layout="constrained")
    timeline, scatter = figure.subplots(1, 2, width_ratios=(2, 1))
    x_label, y_label = "Roughness seen (mm)", f"Vibration {fit.delay_s:.1f} s later (m/s²)"
    timeline.plot(fit.times, fit.roughness_m * 1000, "C0")
    timeline.set_xlabel("Time (s)")
    timeline.set_ylabel(x_label + ", solid", color="C0")
    twin = timeline.twinx()
    twin.plot(fit.times, fit.vibration, "C1--")
    twin.set_ylabel(y_label + ", dashed", color="C1")
    scatter.plot(fit.roughness_m * 1000, fit.vibration, ".")
    scatter.set(xlabel=x_label, ylabel=y_label, title=f"Correlation {fit.correlation:.2f}")
    for threshold, name in zip(thresholds, ("uneven", "rough"), strict=False):
        scatter.axvline(threshold * 1000, color="k", linestyle=":")
        scatter.annotate(name, (threshold * 1000, 0.8), xycoords=("data", "axes fraction"), rotation=90)
    try:
        figure.savefig(picture := io.BytesIO(), format=path.suffix[1:].lower() or "png")
    except ValueError as error:
        raise UserError(f"Cannot write {path}: {error}.") from None
    return picture.getvalue()
