"""Detects stairs in the colour image. It supplements depth geometry and never overrides it."""

import math
from collections.abc import Iterator

import numpy as np

from assistive import BLURRED, Array, Detector, Finding, Head, HeadSettings, Region, Scene, Setup

from .drop_detector import GroundDetector

CORRIDOR_M = 0.45  # Half-width of the walking corridor.
MIN_POINT_COUNT = 12  # Fewer depth points cannot characterize a region.
CONFIRMED_CONFIDENCE = 0.8  # A level change this confident needs no support from colour.
MAX_LEVEL_FRACTION = 0.6  # Stairs have few points in the floor plane.
MAX_SLOPE = 1.3  # Rise over run: 52 degrees is steeper than a staircase.
MIN_PITCH_DEG = 6  # A worn camera is tilted down by more than this.
DEPTH_RANGE_M = 4  # Depth geometry finds stairs within this range.


class StairsDetector(Detector[HeadSettings]):
    """Stairs up or down from colour: in photos, far off, and where depth is too sparse."""

    name = "stairs"
    settings_model = HeadSettings
    uses_features = uses_terrain = True
    cues = tuple(cue for cue in GroundDetector.cues if cue.kind == "stairs")

    def __init__(self, settings: HeadSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.head = Head("stairs", settings.head)

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.view in ("covered", "too_close"):
            return
        region = next((r for r in self.head.regions(scene.features) if r.score >= self.head.threshold), None)
        if region is None:
            return
        state, change = max(region.states, key=region.states.__getitem__), scene.terrain.change
        if change is not None and (change.way != state or change.confidence >= CONFIRMED_CONFIDENCE):
            return
        points = _get_region_points(scene, region)
        if points.shape[1] >= MIN_POINT_COUNT and _depth_rules_out_stairs(scene, points):
            return
        left, _, right, bottom = region.box
        edges = [scene.colour_ray(x, bottom) for x in (left, right)]
        low, high = (math.atan2(ray[0], ray[1]) for ray in edges)
        bearing, distance_m = min(high, max(low, 0)), _estimate_distance_m(scene, points, edges[0] + edges[1])
        if distance_m is not None and abs(math.sin(bearing)) * distance_m > CORRIDOR_M:
            return
        # Railings on a level path resemble a stairwell, so on a reliable floor require three frames.
        is_ambiguous = state == "down" and _has_reliable_floor(scene) and scene.frame.time is not None
        confidence = 0.5 if is_ambiguous else self.head.confidence(region)
        bearing_deg = math.degrees(bearing)
        yield Finding("stairs", state, confidence, distance_m, bearing_deg, region.box, mask=region.mask)


def _get_region_points(scene: Scene, region: Region) -> Array:
    """Return the depth points inside `region`, as rows of right, ahead and up."""
    points = scene.in_colour
    points = points.compress((np.abs(points[3:] - 0.5) < 0.5).all(axis=0), axis=1)
    rows, columns = region.mask.shape
    is_inside = region.mask[(points[4] * rows).astype(int), (points[3] * columns).astype(int)]
    return points[:3].compress(is_inside, axis=1)


def _has_reliable_floor(scene: Scene) -> bool:
    """Under heavy noise, a floor fit with a near-zero or upward pitch can be a descending flight."""
    return scene.floor.seen and (scene.noise < BLURRED or scene.floor.pitch_deg > MIN_PITCH_DEG)


def _depth_rules_out_stairs(scene: Scene, points: Array) -> bool:
    """Return whether `points` form level floor or an upright surface."""
    _, ahead, up = points
    is_reliable = _has_reliable_floor(scene)
    level = np.abs(up) < 1.5 * scene.floor.tolerance_m(ahead)
    if is_reliable and level.mean() > MAX_LEVEL_FRACTION:
        return True
    remaining = points[:, ~level] if is_reliable else points
    if scene.noise > BLURRED or remaining.shape[1] < MIN_POINT_COUNT:
        return False
    _, run_m, rise_m = np.diff(np.percentile(remaining, [15, 85], axis=1), axis=0)[0]
    # At short range with low noise, `GroundDetector` would have reported these stairs.
    return bool(rise_m > MAX_SLOPE * run_m or (is_reliable and np.median(remaining[1]) < DEPTH_RANGE_M))


def _estimate_distance_m(scene: Scene, points: Array, ray: Array) -> float | None:
    """Return the distance to the region's base on the floor, or to its nearest points if smaller."""
    if scene.frame.depth is None:
        return None
    candidates = [scene.floor.height_m * math.hypot(ray[0], ray[1]) / max(-ray[2], 0.05)]
    if points.shape[1] >= MIN_POINT_COUNT:
        candidates.append(float(np.percentile(np.hypot(points[0], points[1]), 10)))
    return min(candidates)
