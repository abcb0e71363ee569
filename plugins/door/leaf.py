"""Fits a doorway's wall, leaf and opening to depth points in the top view."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from assistive import BLURRED, Array, Cuboid, Scene

MAX_NOISE_M = 0.11  # Above this depth noise at the door, the leaf is indistinguishable from the wall.
MIN_WIDTH_M, MAX_WIDTH_M = 0.55, 2.0  # From a narrow single door to a double door.
LEAF_ANGLES_RAD = np.radians(np.concatenate([np.arange(-110, -9, 2.5), np.arange(10, 111, 2.5)]))
MAX_POINT_COUNT = 1200  # Bounds the fitting time.
MIN_POINT_COUNT = 60  # Fewer cannot constrain both the wall and the leaf.
MAX_OFF_WALL_FRACTION = 0.08  # A closed door has at most these outliers, such as its handle.
MIN_LEAF_SCORE = 0.5  # Mean inlier weight: the leaf must explain most off-wall points.
LEAF_SIZE_M = 0.04, 2.03  # Nominal thickness and height, because the top is seldom in view.


@dataclass(frozen=True)
class Doorway:
    """A fitted doorway. For a closed door, every field except `leaf` is None."""

    width_m: float | None = None  # Width of the opening.
    angle_deg: float | None = None
    """Angle of the leaf to the wall, positive towards the wearer. None if no leaf is detected."""
    hinge: str | None = None
    leaf: Cuboid | None = None

    @property
    def clear_width_m(self) -> float | None:
        """The shortest distance from the far jamb to the leaf."""
        if self.width_m is None or self.angle_deg is None:
            return self.width_m
        return self.width_m * math.sin(math.radians(min(90, abs(self.angle_deg))))


def fit_doorway(scene: Scene, box: tuple[float, float, float, float], distance_m: float) -> Doorway | None:
    """Fit a doorway inside `box`. Return None if the depth is too sparse or too noisy."""
    noise_m = scene.noise * distance_m**2
    # Above BLURRED, depth errors are spatially correlated and form false leaves.
    if noise_m > MAX_NOISE_M or scene.noise > BLURRED:
        return None
    right, ahead, up, x, _ = scene.in_colour
    margin = 0.7 * (box[2] - box[0])
    near_box = (x > box[0] - margin) & (x < box[2] + margin)
    indices = np.flatnonzero(near_box & (up > 0.3) & (up < 1.8) & (ahead > 0.3))
    if len(indices) < MIN_POINT_COUNT:
        return None
    indices = indices[:: len(indices) // MAX_POINT_COUNT + 1]
    points, tolerance = np.stack([right[indices], ahead[indices]]), 0.04 + 1.5 * noise_m
    wall = _fit_wall(points, x[indices] < box[0], x[indices] > box[2], tolerance)
    if wall is None:
        return None
    normal, wall_m = wall
    along, offset = np.array([normal[1], -normal[0]]) @ points, wall_m - normal @ points
    # Intersect each point's ray, and the rays of the box edges, with the wall plane.
    crossing = along * wall_m / np.maximum(wall_m - offset, 0.05)
    rays = np.stack([scene.colour_ray(edge, (box[1] + box[3]) / 2)[:2] for edge in box[::2]], axis=1)
    low, high = np.array([normal[1], -normal[0]]) @ rays * wall_m / np.maximum(normal @ rays, 0.05)
    off_wall = np.abs(offset) > tolerance
    inside = (crossing > low) & (crossing < high)
    if not inside.any() or np.ptp(crossing[inside]) < 0.7 * (high - low):
        return None

    def make_leaf(hinge_m: float, length_m: float, angle: float) -> Cuboid:
        """Return a leaf that extends right of `hinge_m`, or left if `length_m` is negative."""
        axes = np.array([[normal[1], -normal[0]], -normal])
        extent = np.array([length_m * math.cos(angle), abs(length_m) * math.sin(angle)]) @ axes
        right_m, ahead_m = (np.array([hinge_m, -wall_m]) @ axes + extent / 2).tolist()
        yaw_deg = (90 - math.degrees(math.atan2(extent[1], extent[0]))) % 180 - 90
        return Cuboid((right_m, ahead_m, LEAF_SIZE_M[1] / 2), (abs(length_m), *LEAF_SIZE_M), yaw_deg)

    if off_wall[inside].mean() < MAX_OFF_WALL_FRACTION:
        return Doorway(leaf=make_leaf(low, float(high - low), 0))
    leaf = _fit_leaf(along, offset, crossing, off_wall, (low, high), tolerance, make_leaf)
    if leaf is not None:
        return leaf
    beyond = np.sort(crossing[(offset < -2 * tolerance) & (crossing > low - 0.2) & (crossing < high + 0.2)])
    width_m = float(beyond[-2] - beyond[1]) if len(beyond) > 10 else 0
    return Doorway(width_m) if MIN_WIDTH_M < width_m < MAX_WIDTH_M else None


def _fit_wall(points: Array, left: Array, right: Array, tolerance: float) -> tuple[Array, float] | None:
    """Return the wall's normal and distance, by RANSAC beside the doorway. One side may be occluded."""
    side_points = points[:, left | right]
    if side_points.shape[1] < 15:
        return None
    a, b = side_points.T[(np.random.default_rng(0).random((2, 80)) * side_points.shape[1]).astype(int)]
    lengths = np.linalg.norm(b - a, axis=1, keepdims=True)
    normals = (b - a)[:, ::-1] * (-1, 1) / np.maximum(lengths, 1e-6)
    offsets = (normals * a).sum(axis=1, keepdims=True)
    weights = np.maximum(0, 1 - np.square((normals @ points - offsets) / tolerance))
    # Require a wall that roughly faces the wearer, and favour inliers on both sides.
    side_scores = weights[:, left].sum(axis=1), weights[:, right].sum(axis=1)
    plausible = (lengths[:, 0] > 0.25) & (np.abs(normals[:, 1]) > 0.6)
    scores = (side_scores[0] + side_scores[1] + np.minimum(*side_scores)) * plausible
    inliers = (weights[scores.argmax()] > 0) & (left | right)
    if not scores.max() or inliers.sum() < 0.4 * side_points.shape[1]:
        return None
    centroid = points[:, inliers].mean(axis=1)
    normal = np.linalg.eigh(np.cov(points[:, inliers]))[1][:, 0]
    normal *= np.sign(normal @ centroid)
    return normal, float(normal @ centroid)


def _fit_leaf(
    along: Array,
    offset: Array,
    crossing: Array,
    off_wall: Array,
    span: tuple[float, float],
    tolerance: float,
    make_leaf: Callable[[float, float, float], Cuboid],
) -> Doorway | None:
    """Search for the hinge position and leaf angle with the highest inlier score."""
    # Exclude points outside `span`, so that the side wall of a corner is not fitted as a leaf.
    near = off_wall & (np.abs(offset) < 1.2) & (along > span[0] - 0.1) & (along < span[1] + 0.1)
    if np.count_nonzero(near) < 10:
        return None
    shifts, best = np.arange(-0.08, 0.41, 0.04), (0.0, 0.0, 0.0, 0)
    subsample = slice(None, None, np.count_nonzero(near) // 90 + 1)
    for side, edge in ((1, span[0]), (-1, span[1])):
        hinges = edge + side * shifts
        u, v = side * (along[near][subsample] - hinges[:, None, None]), offset[near][subsample]
        cos, sin = np.cos(LEAF_ANGLES_RAD)[:, None], np.sin(LEAF_ANGLES_RAD)[:, None]
        extent = u * cos + v * sin
        weights = np.maximum(0, 1 - np.square((v * cos - u * sin) / (0.7 * tolerance)))
        scores = (weights * ((extent > 0) & (extent < 1.05))).mean(axis=2)
        hinge, angle = np.unravel_index(scores.argmax(), scores.shape)
        best = max(best, (float(scores.max()), float(hinges[hinge]), float(LEAF_ANGLES_RAD[angle]), side))
    score, hinge_m, angle, side = best
    if score < MIN_LEAF_SCORE:
        return None
    # The far jamb is at the last ray that passes through the wall plane.
    u = side * (along - hinge_m)
    on_leaf = near & (np.abs(offset * math.cos(angle) - u * math.sin(angle)) < tolerance)
    passing = np.sort(side * (crossing[offset < -tolerance] - hinge_m))
    passing = passing[passing < span[1] - span[0] + 0.3]
    length_m = float(np.percentile(np.hypot(u[on_leaf], offset[on_leaf]), 97))
    width_m = max(length_m if angle > 0 else 0, float(passing[-2]) if len(passing) > 3 else length_m)
    width_m = min(width_m, span[1] - hinge_m if side > 0 else hinge_m - span[0])
    if not MIN_WIDTH_M < width_m < MAX_WIDTH_M or length_m < 0.4:
        return None
    leaf = make_leaf(hinge_m, side * width_m, angle)
    return Doorway(width_m, math.degrees(angle), "left" if side > 0 else "right", leaf)
