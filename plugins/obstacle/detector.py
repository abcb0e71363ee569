"""Finds obstacles inside the corridor that the wearer's body will sweep."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from pydantic import Field

from assistive import N_, Array, Cue, Detector, Finding, Priority, Scene, Settings

from .cane import get_cane_mask

RANGE_M = 4.2  # Twice the warning distance, to detect objects before they leave the view vertically.
CLEARANCE_M = 0.13  # The cane finds lower objects, which are within the floor's noise.
ARM_M = 0.55  # Nearer points below the camera are the wearer's hands and carried items.
CANE_REACH_M = 0.685  # A long cane passes under anything that protrudes above this height.
SHOULDER_FRACTION = 0.8
_CELLS_PER_M = 1 / np.array([[0.05], [0.1], [0.05]], np.float32)
"""The inverse voxel size: 10 cm slices along the path, and 5 cm cells within a slice."""
MIN_CELLS = 5  # Larger than a stereo mismatch: 25 cm of rope, or a tenth of a pole.
CONFIDENT_CELLS = 14  # The component size that gives a confidence of 0.8.
MAX_OBSTACLES = 3
SWAY_S = 0.6  # Chest sway can move an object into the corridor's margin for this long.
NOMINAL_NOISE = 0.008
MIN_SEPARATION_M = 0.35  # A smaller gap along the path lies within one obstacle.
MIN_RANGE_M = 0.25  # The depth camera returns no nearer reading.
MIN_OPEN_FRACTION = 0.75  # Most rays under an overhang end beyond it.
MIN_AHEAD_M = 0.15  # Nearer points are the wearer's own body.
HEADING_ERROR_RAD = 0.04  # About two degrees of heading uncertainty.
TAPER_START_M = 2.2  # The corridor has its full width up to the warning distance.
MIN_WALL_POINTS = 50  # Fewer near readings can be noise.
SPARSE_COVERAGE = 0.3  # Below this, holes split one surface into several components.


class ObstacleSettings(Settings):
    side_margin_m: float = Field(0.07, ge=0, le=0.5, description="Room to spare beside each shoulder")
    head_margin_m: float = Field(0.12, ge=0, le=0.5, description="Room to spare above the head")


class ObstacleDetector(Detector[ObstacleSettings]):
    """Low, body and head-height obstacles in the wearer's path, from depth."""

    name = "obstacle"
    inline = True
    settings_model = ObstacleSettings
    cues = (
        Cue("obstacle", "low", N_("Low obstacle"), Priority.LOW_OBSTACLE, tone_hz=(520,), buzz=".."),
        Cue("obstacle", "body", N_("Obstacle"), Priority.OBSTACLE, tone_hz=(780,), buzz="."),
        Cue("obstacle", "head", N_("Head height"), Priority.HEAD_OBSTACLE, tone_hz=(1320, 1760), buzz="...."),
    )

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.view == "too_close":
            yield Finding("obstacle", "body", 0.9, distance_m=_estimate_wall_distance_m(scene), bearing_deg=0)
        if scene.view != "open" or scene.cloud is None:
            return
        half_m = scene.wearer.width_m / 2 + self.settings.side_margin_m
        top_m = scene.wearer.height_m + self.settings.head_margin_m
        points, indices = _select_corridor_points(scene, half_m, top_m)
        if len(indices) < MIN_CELLS:
            return
        # Noise enlarges false components, so scale the sizes down with it.
        noise_scale = min(1, (NOMINAL_NOISE / scene.noise) ** 0.7)
        cells = _compute_component_sizes(points, scene.cloud.coverage) * noise_scale
        _, ahead, up = points
        remaining = cells >= MIN_CELLS
        # Report each obstacle's front. Behind it, keep only points that are separate or higher.
        for _ in range(MAX_OBSTACLES):
            if np.count_nonzero(remaining) < MIN_CELLS:
                return
            nearest_m = float(np.partition(ahead[remaining], 2)[2])
            behind = ahead > nearest_m + 0.2 + 0.05 * nearest_m
            front = np.flatnonzero(remaining & ~behind)
            size = float(cells.take(front).max())
            front = front[:: len(front) // 400 + 1]
            finding = _make_finding(scene, points.take(front, axis=1), indices.take(front), size)
            yield finding
            if np.count_nonzero(remaining & behind) < MIN_CELLS:
                return
            limits_m = {"low": CANE_REACH_M + 0.1, "body": SHOULDER_FRACTION * scene.wearer.height_m}
            taller_m = limits_m.get(finding.state or "", 9)
            if finding.span_m and finding.span_m[1] > taller_m - 0.2:
                taller_m = math.inf
            remaining &= behind & ((up > taller_m) | (ahead > _find_run_end_m(ahead[remaining], scene.noise)))


def _find_run_end_m(ahead: Array, noise: float) -> float:
    """Return the end of the nearest contiguous run of `ahead` distances."""
    ordered = np.sort(ahead)
    gaps = np.flatnonzero(np.diff(ordered) > MIN_SEPARATION_M + 2 * noise * ordered[1:] ** 2)
    return float(ordered[gaps[0]]) if len(gaps) else math.inf


def _estimate_wall_distance_m(scene: Scene) -> float:
    """Return the distance to a wall inside the minimum range, or about that range without readings."""
    ahead = scene.strip[0][1]
    near = ahead[(ahead > 0) & (ahead < ARM_M)]
    return float(np.median(near)) if len(near) > MIN_WALL_POINTS else MIN_RANGE_M


def _select_corridor_points(scene: Scene, half_m: float, top_m: float) -> tuple[Array, Array]:
    """Return the corridor's points, as rows of right, ahead and up, and their sample indices."""
    points, indices = scene.strip
    right, ahead, up = points
    inside = np.flatnonzero((np.abs(right) < half_m) & (up > CLEARANCE_M) & (ahead < RANGE_M))
    points, indices = points.take(inside, axis=1), indices.take(inside)
    if len(indices) < MIN_CELLS or scene.cloud is None:
        return points, indices
    _, ahead, up = points
    ground_min, ground_max = scene.ground_at(ahead)
    keep = up - ground_max > np.maximum(CLEARANCE_M, 0.04 + scene.floor.doubt * ahead)
    keep &= (ahead > ARM_M) | ((up > scene.floor.height_m - 0.1) & (ahead > MIN_AHEAD_M))
    up -= ground_min
    keep &= (up < top_m - 2.5 * scene.noise * ahead) & scene.cloud.get_inlier_mask(indices)
    # Narrow the corridor with range, so that heading error does not include objects beside it.
    keep &= np.abs(points[0]) < half_m - HEADING_ERROR_RAD * (ahead - TAPER_START_M)
    points, indices = points.compress(keep, axis=1), indices[keep]
    keep = ~get_cane_mask(points)
    return points.compress(keep, axis=1), indices[keep]


def _compute_component_sizes(points: Array, coverage: float) -> Array:
    """Return the size in cells of each point's connected component."""
    # Sparser depth has wider holes to bridge within one surface.
    bridge = int(1.2 / max(coverage, 0.12)) if coverage < SPARSE_COVERAGE else 2
    voxels = ((points - points.min(axis=1, keepdims=True)) * _CELLS_PER_M).astype(np.intp)
    columns, slices, rows = (voxels.max(axis=1) + (1, 1, 1 + bridge)).tolist()
    cell = (voxels[1] * rows + voxels[2]) * columns + voxels[0]
    filled = np.zeros((slices, rows * columns), np.uint8)
    filled.ravel()[cell] = 1
    # Depth noise spreads one surface over neighbouring slices.
    filled = cv2.dilate(filled, np.ones((3, 1), np.uint8)).reshape(-1, columns)
    labels = cv2.connectedComponents(cv2.dilate(filled, np.ones((bridge, bridge + 1), np.uint8)))[1].ravel()
    return np.bincount(labels[filled.ravel().view(bool)]).take(labels.take(cell))


def _make_finding(scene: Scene, points: Array, indices: Array, cells: float) -> Finding:
    ordered = np.sort(points, axis=1)
    last = ordered.shape[1] - 1
    right_m, ahead_m = float(ordered[0, last // 2]), float(ordered[1, last // 5])
    bottom_m, top_m = float(ordered[2, last // 100]), float(ordered[2, last - last // 100])
    inner_m = float(np.abs(ordered[0]).min())
    assert scene.cloud is not None
    height, width = scene.cloud.depth.shape
    rows, columns = np.divmod(indices, width)
    left, right = int(columns.min()), int(columns.max()) + 1
    state = "low" if top_m < CANE_REACH_M - 0.05 else "body"
    is_overhang = bottom_m > CANE_REACH_M and top_m > SHOULDER_FRACTION * scene.wearer.height_m
    if is_overhang and _is_open_beneath(scene, slice(left, right), int(rows[-1]), ahead_m):
        state = "head"
    return Finding(
        "obstacle",
        state,
        confidence=min(0.99, 1 - 0.2 ** (cells / CONFIDENT_CELLS)),
        distance_m=math.hypot(inner_m, ahead_m),
        bearing_deg=math.degrees(math.atan2(right_m, ahead_m)),
        box=(left / width, rows[0] / height, right / width, (rows[-1] + 1) / height),
        span_m=(bottom_m, top_m),
        patience_s=SWAY_S * (inner_m > scene.wearer.width_m / 2 - 0.04),
    )


def _is_open_beneath(scene: Scene, columns: slice, row: int, ahead_m: float) -> bool:
    """Return whether depth passes under the obstacle. Otherwise it can be a wall with sparse depth."""
    assert scene.cloud is not None
    foot = scene.project(0, ahead_m + 0.5, 0)
    depth, rays = scene.cloud.depth, scene.cloud.rays
    window = slice(row + 1, round(foot[1] * len(depth)) if foot and foot[1] > 0 else None), columns
    below = depth[window] * (scene.axes[1] @ rays).reshape(depth.shape)[window]
    beyond_count = np.count_nonzero(below > ahead_m + 0.3 + 2 * scene.noise * ahead_m**2)
    min_count = max(MIN_OPEN_FRACTION * np.count_nonzero(below > 0), 20 * scene.noise * below.size)
    return bool(beyond_count > min_count)
