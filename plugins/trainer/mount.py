"""Measures the camera's pose, and advises how to bring both the floor and head height into view."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from assistive import CHEST_SHARE, Draft, Engine, Frame, Profile, UserError, read_frames

from .dialogue import Dialogue

SAMPLE_S, TIMEOUT_S, MAX_FRAMES = 1.5, 6.0, 20
FLOOR_START_M = 1.5  # Detecting an edge by 2 m needs the floor before it in view.
MIN_HEIGHT_M, MAX_HEIGHT_M, MAX_TILT_DEG, MAX_ROLL_DEG = 1.0, 1.7, 30, 8  # The supported mounts.
PORTRAIT_FOV_DEG = 70
PRIORS_M, MATCH_M, MATCH_DEG = (1.4, 2.1), 0.08, 3
"""Two distant initial wearer heights, and the tolerances within which their results must agree."""
ORIENTATIONS = {0: "upright", 90: "sideways", 180: "upside down", 270: "sideways"}
TOLERANCE_DEG = 1.0  # The finest adjustment of a harness.
HEIGHT_TOLERANCE_M = 0.03  # The error of the floor fit.


@dataclass(frozen=True)
class Mount:
    height_m: float
    tilt_deg: float
    roll_deg: float
    up_deg: float
    down_deg: float  # With `up_deg`, the field of view below and above the optical axis.

    def get_advice(self, profile: Profile) -> list[str]:
        """Return the adjustments to make, or an empty list if the mount is correct."""
        if not MIN_HEIGHT_M - HEIGHT_TOLERANCE_M <= self.height_m <= MAX_HEIGHT_M + HEIGHT_TOLERANCE_M:
            target_m = max(MIN_HEIGHT_M + 0.05, min(MAX_HEIGHT_M - 0.05, 0.75 * profile.wearer.height_m))
            direction = "Raise" if target_m > self.height_m else "Lower"
            return [f"{direction} the camera by about {abs(target_m - self.height_m) * 100:.0f} centimetres."]
        min_deg = max(0, math.degrees(math.atan2(self.height_m, FLOOR_START_M)) - self.down_deg)
        head_offset_m = profile.wearer.height_m - self.height_m
        head_deg = math.degrees(math.atan2(head_offset_m, profile.alerts.distance_m))
        max_deg = min(MAX_TILT_DEG, self.up_deg - head_deg)
        advice = []
        if min_deg > max_deg + 2 * TOLERANCE_DEG:
            upright = self.up_deg + self.down_deg < PORTRAIT_FOV_DEG
            fix = "Wear the camera sideways, on its short edge" if upright else "Lengthen alerts.distance_m"
            advice.append(f"No tilt shows both the floor and head height. {fix}.")
        elif not min_deg - TOLERANCE_DEG <= self.tilt_deg <= max_deg + TOLERANCE_DEG:
            change = (min_deg + max_deg) / 2 - self.tilt_deg
            zone, direction = ("the floor just ahead", "down") if change > 0 else ("head height", "up")
            amount = f"{abs(change):.0f} degrees"
            advice.append(f"It does not see enough of {zone}. Tilt it {direction} by about {amount}.")
        if abs(self.roll_deg) > MAX_ROLL_DEG:
            side, roll_deg = "right" if self.roll_deg > 0 else "left", abs(self.roll_deg)
            advice.append(f"It leans. Raise its side on the wearer's {side} by about {roll_deg:.0f} degrees.")
        return advice


def check_mount(dialogue: Dialogue, draft: Draft, source: str) -> None:
    print("Have the wearer stand as in walking, facing three metres of clear floor, away from side walls.")
    while True:
        if not dialogue.is_scripted:
            dialogue.ask("", "Press Enter to measure.", "", str)
        try:
            advice = _measure_and_advise(dialogue, draft, source)
        except UserError as error:
            raise UserError(f"The mount is not checked. {error}") from None
        print(" ".join(advice) or "The mount is good: the camera sees both the floor ahead and head height.")
        if not advice or dialogue.is_scripted or not dialogue.confirm("", "Measure again?", default=True):
            return


def _measure_and_advise(dialogue: Dialogue, draft: Draft, source: str) -> list[str]:
    profile = draft.load()
    frames = _sample_frames(source, profile)
    mount = _measure_mount(frames, 0, profile)
    if mount is None and not Path(source).exists():
        # In a rotated image a wall can be fitted as the floor, so the trainer must confirm.
        mounts = {rotation: _measure_mount(frames, rotation, profile) for rotation in (90, 180, 270)}
        candidates = {rotation: found for rotation, found in mounts.items() if found}
        if len(candidates) == 1:
            ((rotation, found),) = candidates.items()
            rotate = (profile.camera.rotate + rotation) % 360
            pose = "the other way up than before" if rotation == 180 else ORIENTATIONS[rotate]
            if dialogue.confirm("turned", f"A floor shows only if the camera is worn {pose}. Is it?", False):
                draft.set("camera.rotate", rotate)
                draft.save()
                print(f"camera.rotate is now {rotate}.")
                mount = found
    if mount is None:
        fix = "Face a clear floor that is not glossy, and tilt down."
        return [f"Too little floor is in view to measure. {fix}"]
    tilt = f"{abs(mount.tilt_deg):.0f} degrees {'down' if mount.tilt_deg >= 0 else 'up'}"
    print(f"The camera is {mount.height_m * 100:.0f} centimetres high, tilted {tilt}.")
    return mount.get_advice(profile)


def _sample_frames(source: str, profile: Profile) -> list[Frame]:
    samples: list[Frame] = []
    start_time: float | None = None
    with closing(read_frames(source, profile)) as frames:
        for frame in frames:
            now = frame.time or 0
            start_time = now if start_time is None else start_time
            is_due = not samples or now - (samples[-1].time or -1) >= SAMPLE_S / MAX_FRAMES
            if frame.depth is not None and is_due:
                samples.append(replace(frame, colour=None))
            if len(samples) == MAX_FRAMES or now - start_time > TIMEOUT_S or (samples and frame.time is None):
                break
    if not samples:
        raise UserError(f"No depth comes from {source}. Check it, then run: assistive fit --mount-only")
    return samples


def _measure_mount(frames: Sequence[Frame], rotation: int, profile: Profile) -> Mount | None:
    """Measure the mount with `frames` rotated by `rotation` degrees. Return None if the fits disagree."""
    rotated = [frame.turned(rotation) for frame in frames]
    low, high = (_iterate_floor_fit(rotated, profile, height_m) for height_m in PRIORS_M)
    k = rotated[-1].intrinsics
    if not (low and high and k) or abs(low[0] - high[0]) > MATCH_M or abs(low[1] - high[1]) > MATCH_DEG:
        return None
    height_m, tilt_deg, roll_deg = ((a + b) / 2 for a, b in zip(low, high, strict=True))
    up_deg, down_deg = (math.degrees(math.atan2(rows, k.fy)) for rows in (k.cy, k.height - 1 - k.cy))
    return Mount(height_m, tilt_deg, roll_deg, up_deg, down_deg)


def _iterate_floor_fit(frames: Sequence[Frame], profile: Profile, wearer_m: float) -> list[float]:
    """Iterate the floor fit to a fixed point, because with poor depth it is biased by the height prior."""
    fit = _fit_floor(frames, profile, wearer_m)
    for _ in range(5):
        fit = fit and _fit_floor(frames, profile, fit[0] / CHEST_SHARE)
    return fit


def _fit_floor(frames: Sequence[Frame], profile: Profile, wearer_m: float) -> list[float]:
    """Return the median height, tilt and roll, or an empty list unless most frames show a floor."""
    empty_mode = profile.modes.obstacle.model_copy(update={"detectors": ()})
    modes = profile.modes.model_copy(update={"obstacle": empty_mode, "door": empty_mode})
    wearer = profile.wearer.model_copy(update={"height_m": wearer_m})
    with closing(Engine(profile.model_copy(update={"modes": modes, "wearer": wearer}))) as engine:
        floors = [floor for frame in frames if (floor := engine.step(frame).scene.floor).seen]
    names = ("height_m", "pitch_deg", "roll_deg") if len(floors) > len(frames) / 2 else ()
    return [median(getattr(floor, name) for floor in floors) for name in names]
