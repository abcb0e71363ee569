"""Detects doorways in the colour image and measures their distance from the depth at the jambs."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from assistive import (
    DOOR_CUES,
    DOOR_PHRASES,
    Detector,
    Finding,
    Head,
    HeadSettings,
    Region,
    Scene,
    Setup,
    select_door_state,
)

from .monocular_distance import estimate_distance_m

MIN_JAMB_POINTS = 5  # Fewer give no reliable range percentile.
MAX_JAMB_DIFFERENCE_M = 1.2  # More than a door's width: one side is an occluder or the room behind.
MIN_HANDLE_OFFSET = 0.18  # Door widths from the centre. A central handle, as on double doors, has no side.


@cache
def load_door_head(path: str | None) -> Head:
    """Return the head shared by the detector and the image classifier, so it runs once per frame."""
    return Head("door", path)


class DoorDetector(Detector[HeadSettings]):
    """Doorways, with their distance, direction and handle."""

    name = "door"
    settings_model = HeadSettings
    uses_features = True
    cues, phrases = DOOR_CUES, DOOR_PHRASES

    def __init__(self, settings: HeadSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.head = load_door_head(settings.head)

    def settle(self, probabilities: Mapping[str, float]) -> str | None:
        return select_door_state(probabilities)

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.view == "covered":
            return
        for region in self.head.regions(scene.features):
            if region.score >= self.head.threshold:
                left, top, right, bottom = region.box
                across, ahead, _ = scene.colour_ray((left + right) / 2, (top + bottom) / 2)
                distance_m = _measure_distance_m(scene, region)
                yield Finding(
                    "door",
                    confidence=self.head.confidence(region),
                    distance_m=distance_m,
                    bearing_deg=math.degrees(math.atan2(across, ahead)),
                    box=region.box,
                    mask=region.mask,
                    rough_distance_m=estimate_distance_m(scene, region) if distance_m is None else None,
                    details=_locate_handle(region),
                )


def _measure_distance_m(scene: Scene, region: Region) -> float | None:
    """Return the distance to the jambs. Depth between them is the room behind an open or glass door."""
    right, ahead, up, x, y = scene.in_colour
    left_edge, top, right_edge, bottom = region.box
    band = 0.02 + 0.15 * (right_edge - left_edge)
    in_rows = (y > top) & (y < bottom) & (up > 0.25 + 0.5 * scene.floor.doubt * ahead)
    ranges = np.hypot(right, ahead)
    jambs = [ranges[in_rows & (np.abs(x - edge) < band)] for edge in (left_edge, right_edge)]
    ranges_m = [float(np.percentile(jamb, 30)) for jamb in jambs if len(jamb) >= MIN_JAMB_POINTS]
    # The sill is on the floor plane, which gives a distance when the jambs return no depth.
    across, along, ray_up = scene.colour_ray((left_edge + right_edge) / 2, bottom)
    sill_m = None
    if scene.floor.seen and bottom < 0.97 and ray_up < -0.1:
        sill_m = scene.floor.height_m * math.hypot(across, along) / -ray_up
        ranges_m = [range_m for range_m in ranges_m if range_m > 0.5 * sill_m]  # Reject occluders.
    if len(ranges_m) == 2 and abs(ranges_m[0] - ranges_m[1]) > MAX_JAMB_DIFFERENCE_M:
        return min(ranges_m, key=lambda distance_m: abs(distance_m - (sill_m or 0)))
    return sum(ranges_m) / len(ranges_m) if ranges_m else sill_m


def _locate_handle(region: Region) -> dict[str, Any]:
    left, _, right, _ = region.box
    offset = 0 if region.part is None else (region.part[0] - left) / (right - left) - 0.5
    return {"handle": "left" if offset < 0 else "right"} if abs(offset) > MIN_HANDLE_OFFSET else {}
