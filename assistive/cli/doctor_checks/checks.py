"""Checks each part of the device by using it as `assistive run` does."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from assistive.common.errors import UserError, suggest
from assistive.plugin_api.base import Check
from assistive.plugin_api.profile import Profile
from assistive.runtime.frames import read_frames
from assistive.types.frame import Frame

SAMPLE_DURATION_S, CAMERA_TIMEOUT_S = 1.5, 6.0
MIN_VALID_DEPTH_FRACTION = 0.05  # A covered lens gives fewer readings.
MIN_RATE_HZ = 12  # 80% of the slowest supported mode, 15 fps.
JETSON_RELEASE_PATH = Path("/etc/nv_tegra_release")


def run_checks(profile: Profile, parts: Iterable[str]) -> Iterator[Check]:
    """Yield the checks of `parts`, or of all parts if it is empty."""
    checkers: dict[str, Callable[[], Iterable[Check]]] = {
        "camera": partial(_check_camera, profile),
        "models": partial(_check_models, profile),
        **{plugin.name: partial(plugin.checks, profile) for plugin in profile.peripherals},
        "plugins": partial(_check_plugins, profile),
    }
    selected = [part.lower() for part in parts] or list(checkers)
    for part in selected:
        if part not in checkers:
            raise UserError(f"This profile has no part '{part}'. {suggest(part, checkers)}")
    for part in selected:
        try:
            yield from checkers[part]()
        except UserError as error:
            yield Check(part, "Not ready.", str(error))
        except Exception as error:
            yield Check(part, f"Its check failed with {error!r}.", "Report this to its maker.")


def _check_camera(profile: Profile) -> Iterator[Check]:
    samples: list[tuple[float, float]] = []
    last_frame = Frame()
    with closing(read_frames("camera", profile)) as frames:
        for frame in frames:
            time_s = frame.time or 0
            if frame.depth is not None:
                samples.append((time_s, float(np.mean(frame.depth[::4, ::4] > 0))))
                last_frame = frame
            # The colour sensor starts later than depth, so wait until it delivers or times out.
            is_colour_known = last_frame.colour is not None or "doors_off" in last_frame.conditions
            duration_s = SAMPLE_DURATION_S if is_colour_known else CAMERA_TIMEOUT_S
            if time_s > (samples[0][0] if samples else 0) + duration_s:
                break
    if len(samples) < 3 or last_frame.intrinsics is None:
        fix = "Plug a RealSense D435, D435i or D455 into a USB 3 port. If the guide is running, stop it."
        yield Check("camera", "No pictures come.", fix)
        return
    rate_hz = (len(samples) - 1) / (samples[-1][0] - samples[0][0])
    valid_fraction = max(fraction for _, fraction in samples)
    size = f"{last_frame.intrinsics.width} by {last_frame.intrinsics.height}"
    result = f"Depth of {size} at {rate_hz:.0f} frames a second, with readings in {valid_fraction:.0%}."
    fix = "Uncover the camera, and face it into the room." * (valid_fraction < MIN_VALID_DEPTH_FRACTION)
    fix = fix or "Try another cable, and close other programs." * (rate_hz < MIN_RATE_HZ)
    yield Check("camera", result, fix)
    if "usb2" in last_frame.conditions:
        fix = "Use a USB 3 cable, and push it in briskly."
        yield Check("link", "USB 2, so the pictures are smaller.", fix)
    else:
        yield Check("link", "USB 3.")
    if "doors_off" in last_frame.conditions:
        yield Check("colour", "No colour pictures come, so doors are off.", "Plug the camera in again.")
    if last_frame.imu is not None:
        message = "It stays silent. Warnings do not need it. Run installers/jetson.sh for its udev rules."
        yield Check("motion sensor", message if "imu_silent" in last_frame.conditions else "It works.")


def _check_models(profile: Profile) -> Iterator[Check]:
    """Download and build any missing model file, so that a later run starts without delay."""
    from assistive.inference.backbone import Backbone

    detectors = [profile.registry.classes("detectors")[name] for name in profile.detectors]
    for detector in detectors:
        profile.start(detector).close()
    if not any(detector.uses_features for detector in detectors):
        yield Check("models", "This profile needs none.")
        return
    with closing(Backbone(profile.inference)) as backbone:
        image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
        backbone.compute(image)
        start_s = time.perf_counter()
        backbone.compute(image)
        elapsed_ms = 1000 * (time.perf_counter() - start_s)
        result = f"{backbone.runtime_name}, {elapsed_ms:.0f} milliseconds a picture."
    yield Check("models", "The backbone and the heads load.")
    is_cpu_fallback = "CPU" in backbone.runtime_name and profile.inference.backend == "auto"
    package = "pycuda" if find_spec("tensorrt") else "nvidia-jetpack"
    fix = f"The GPU is unused. Check {package}, then run installers/jetson.sh."
    yield Check("back end", result, fix if is_cpu_fallback and JETSON_RELEASE_PATH.exists() else "")


def _check_plugins(profile: Profile) -> Iterator[Check]:
    for name in profile.detectors:
        yield from profile.registry.classes("detectors")[name].checks(profile)
    for entry, reason in profile.registry.load_errors.items():
        yield Check("plugins", f"{entry} failed to load. {reason}.", "Install it again, or remove it.")
