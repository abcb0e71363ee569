"""A top-down occupancy grid of a scene: its separate objects, and the floor that is observed to be free."""

from typing import Literal

import cv2
import numpy as np

from assistive.perception.scene import Scene
from assistive.types.frame import Array

LaneState = Literal["free", "doubtful", "blocked"]
"""Whether a strip of floor is seen to be clear, is partly unseen, or holds an obstacle."""
CELL_M, HALF_WIDTH_M, RANGE_M = 0.05, 2.5, 5.0
GRID_SIZE = round(RANGE_M / CELL_M)
CLEARANCE_M = 0.13  # A lower point is floor or a kerb, not an object.
MIN_AHEAD_M = 0.55  # A nearer point can be the wearer's arm.
HEADROOM_M = 0.3  # Points further above the wearer's head are ignored.
FLOOR_ERROR_M = 0.04  # The floor's height error at zero distance.
HEIGHT_BINS_PER_M, MAX_NOISE_POINTS, MAX_GAP_BINS = 10, 2, 4
"""A vertical gap of 0.4 m, in which each bin holds only noise, separates two objects."""
FLOOR_CELLS = 5
"""Floor is observed if each square with this many cells a side has a point. A manhole empties one."""
MIN_CLUSTER_POINTS = 12  # A smaller cluster can be noise.
_ROW_DISTANCES_M2 = np.square(np.arange(GRID_SIZE, dtype=np.float32) * CELL_M)
MAX_NOISE_AREA_M2 = 0.003
"""A stereo mismatch has a smaller area than this, and a rope across a lane has a larger one."""


class TopView:
    """A top-down grid of a scene's depth points, 5 m square with 5 cm cells."""

    def __init__(self, scene: Scene, box: tuple[float, float, float, float] | None = None) -> None:
        """`scene` must have depth. `box` limits the points to a region, in fractions of the colour image."""
        assert scene.cloud is not None
        rays, depth = scene.cloud.rays, scene.cloud.depth.ravel()
        sample_sr = float(rays[0, 1] - rays[0, 0]) ** 2 / 2
        # Keep every point off the floor, which a rope needs, and a third of the floor points.
        selected = np.abs(scene.axes[2] @ rays * depth + np.float32(scene.floor.height_m)) > CLEARANCE_M
        selected[::3] = True
        indices = np.flatnonzero(selected & (depth < RANGE_M))
        camera_points = rays.take(indices, axis=1) * depth.take(indices)
        if box is not None:
            x, y = scene.frame.in_colour(camera_points)
            camera_points = camera_points[:, (x > box[0]) & (x < box[2]) & (y > box[1]) & (y < box[3])]
        points = (scene.axes @ camera_points).astype(np.float32, copy=False)
        points[2] += np.float32(scene.floor.height_m)
        right, ahead, up = points
        selected = (np.abs(right) < HALF_WIDTH_M - 1e-3) & (ahead > MIN_AHEAD_M) & (ahead < RANGE_M - 1e-3)
        selected &= up < scene.wearer.height_m + HEADROOM_M
        self._points = points = points.take(np.flatnonzero(selected), axis=1)
        right, ahead, up = points
        cells_per_m = np.float32(1 / CELL_M)
        columns = ((right + np.float32(HALF_WIDTH_M)) * cells_per_m).astype(np.int32)
        cells = (ahead * cells_per_m).astype(np.int32) * GRID_SIZE + columns
        floor_error = np.float32(FLOOR_ERROR_M) + np.float32(scene.floor.doubt) * ahead
        margin = np.maximum(np.float32(CLEARANCE_M), floor_error)
        raised = up > margin
        # Level 0 is floor and 2 is clearly above or below it. Level 1, such as a low kerb, is neither.
        levels = (np.abs(up) > scene.floor.tolerance_m(ahead)).view(np.int8)
        levels += (np.abs(up) > margin).view(np.int8)
        self._counts = np.bincount(cells * 3 + levels, minlength=3 * GRID_SIZE**2).reshape(-1, GRID_SIZE, 3)
        self._sample_m2 = _ROW_DISTANCES_M2 * sample_sr
        self._raised_indices = np.flatnonzero(raised)
        self._cells = cells.take(self._raised_indices)

    @staticmethod
    def is_corridor_empty(scene: Scene, half_width_m: float) -> bool:
        """Whether the corridor holds too few raised points for an object. It is faster than a `TopView`."""
        right, ahead, up = scene.strip[0]
        raised = (up > CLEARANCE_M) & (up < scene.wearer.height_m + HEADROOM_M) & (ahead < RANGE_M)
        return bool(np.count_nonzero(raised & (np.abs(right) < half_width_m)) < MIN_CLUSTER_POINTS)

    def find_clusters(self, half_width_m: float, max_count: int) -> list[Array]:
        """Return the (3, N) points of each cluster that enters the corridor, in metres, nearest first."""
        occupied = np.zeros((GRID_SIZE, GRID_SIZE), np.uint8)
        occupied.put(self._cells, 1)
        labels = cv2.connectedComponents(cv2.dilate(occupied, np.ones((2, 2), np.uint8)))[1].take(self._cells)
        points = self._points.take(self._raised_indices, axis=1)
        inside = np.abs(points[0]) < half_width_m
        counts, distances = (np.bincount(labels[inside], w) for w in (None, points[1][inside]))
        candidates = np.flatnonzero(counts >= MIN_CLUSTER_POINTS)
        nearest = sorted(candidates, key=lambda label: distances[label] / counts[label])[:max_count]
        return [
            _select_lowest_part(points.compress(labels == label, axis=1), half_width_m) for label in nearest
        ]

    def classify_lane(self, right_m: float, width_m: float, from_m: float, to_m: float) -> LaneState:
        """Return "free" if the lane's floor is fully observed, and the lane and its approach are empty."""
        left, right = (round((right_m + side * width_m / 2 + HALF_WIDTH_M) / CELL_M) for side in (-1, 1))
        near, far = max(0, round(from_m / CELL_M)), round(to_m / CELL_M)
        if left < 0 or right > GRID_SIZE or far > GRID_SIZE:
            return "doubtful"
        approach = self._counts[:near, min(left, GRID_SIZE // 2) : max(right, GRID_SIZE // 2), 2].sum(axis=1)
        lane = self._counts[near:far, left:right]
        areas = np.concatenate([approach, lane[..., 2].sum(axis=1)]) * self._sample_m2[:far]
        if (area_m2 := np.convolve(areas, np.ones(5)).max()) > MAX_NOISE_AREA_M2:
            return "blocked" if area_m2 > 5 * MAX_NOISE_AREA_M2 else "doubtful"
        floor = lane @ np.array([1, -0.5, -0.5])
        squares = [max(1, round(cells / FLOOR_CELLS)) for cells in floor.shape[::-1]]
        is_observed = cv2.resize(floor, squares, interpolation=cv2.INTER_AREA).min() * FLOOR_CELLS**2 >= 1
        return "free" if is_observed else "doubtful"


def _select_lowest_part(points: Array, half_width_m: float) -> Array:
    """Return the points below the first vertical gap. In the grid, a sign merges with an object under it."""
    occupied = np.flatnonzero(np.bincount((points[2] * HEIGHT_BINS_PER_M).astype(np.intp)) > MAX_NOISE_POINTS)
    gaps = np.flatnonzero(np.diff(occupied) > MAX_GAP_BINS)
    if not len(gaps):
        return points
    part = points.compress(points[2] < occupied[gaps[0]] / HEIGHT_BINS_PER_M + 2 / HEIGHT_BINS_PER_M, axis=1)
    return part if np.count_nonzero(np.abs(part[0]) < half_width_m) >= MIN_CLUSTER_POINTS else points
