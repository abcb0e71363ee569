"""Renders depth by ray casting against boxes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from assistive.geometry.cuboid import Cuboid
from assistive.simulator.world import Box
from assistive.types.frame import Array, Intrinsics

_CORNERS, _EDGES = Cuboid.CORNER_SIGNS.T, np.array(Cuboid.EDGES)
NEAR_PLANE_M = 0.02
_WAVE_VECTORS = np.random.default_rng(0).normal(0, 18, (12, 2)).astype(np.float32)


def make_rotation(yaw_deg: float, slope_deg: float = 0, roll_deg: float = 0) -> Array:
    """Return the rotation matrix whose columns are a body's right, ahead and up in world axes."""
    (sy, cy), (sp, cp), (sr, cr) = (
        (math.sin(angle), math.cos(angle)) for angle in map(math.radians, (yaw_deg, slope_deg, roll_deg))
    )
    yaw = np.array([[cy, sy, 0], [-sy, cy, 0], [0, 0, 1]])
    return yaw @ [[1, 0, 0], [0, cp, -sp], [0, sp, cp]] @ [[cr, 0, sr], [0, 1, 0], [-sr, 0, cr]]


@dataclass(frozen=True, eq=False)
class Solid:
    """A box with its centre, axes and half sizes precomputed for ray casting."""

    box: Box
    centre: Array
    axes: Array
    half_size: Array

    @classmethod
    def from_box(cls, box: Box) -> "Solid":
        axes, half_size = make_rotation(box.yaw_deg, box.slope_deg), np.array(box.size) / 2
        return cls(box, box.at + axes[:, 2] * half_size[2], axes, half_size)

    def get_centre(self, time: float) -> Array:
        """Return the centre at `time`, in world axes."""
        return self.centre + np.array([*self.box.velocity_mps, 0]) * time

    def get_top_height(self, x: float, y: float) -> float | None:
        """Return the height of the top face at `x` and `y`, or None outside the face."""
        normal = self.axes[:, 2]
        top = self.centre + normal * self.half_size[2]
        z = float(top[2] - (normal[0] * (x - top[0]) + normal[1] * (y - top[1])) / normal[2])
        return z if (np.abs(((x, y, z) - self.centre) @ self.axes) <= self.half_size + 1e-9).all() else None


def render_depth(
    solids: Iterable[Solid], time: float, origin: Array, axes: Array, k: Intrinsics, range_m: float
) -> tuple[Array, Array]:
    """Return the exact depth (infinite where no box is hit) and the 1-based index of the box (0 for none).

    `axes` has the camera's x, y and z as columns.
    """
    x = ((np.arange(k.width) - k.cx) / k.fx).astype(np.float32)
    y = ((np.arange(k.height) - k.cy) / k.fy).astype(np.float32)
    depth = np.full((k.height, k.width), np.inf, np.float32)
    box_indices = np.zeros(depth.shape, np.int16)
    for box_index, solid in enumerate(solids, start=1):
        offset = solid.get_centre(time) - origin
        if math.hypot(*offset) - math.hypot(*solid.half_size) > range_m:
            continue
        window = _get_image_bounds((offset + (_CORNERS * solid.half_size) @ solid.axes.T) @ axes, k)
        if window is None:
            continue
        rows, columns = window
        enter, leave = np.float32(NEAR_PLANE_M), depth[window]
        directions, centres = (solid.axes.T @ axes).tolist(), (offset @ solid.axes).tolist()
        for (a, b, c), centre, half_size in zip(directions, centres, solid.half_size, strict=True):
            with np.errstate(divide="ignore", invalid="ignore"):
                inverse = 1 / np.add.outer(b * y[rows] + c, a * x[columns])
                near, far = inverse * float(centre - half_size), inverse * float(centre + half_size)
            enter, leave = np.maximum(enter, np.minimum(near, far)), np.minimum(leave, np.maximum(near, far))
        nearer = enter < leave
        np.copyto(depth[window], enter, where=nearer)
        np.copyto(box_indices[window], box_index, where=nearer)
    return depth, box_indices


def add_roughness(depth: Array, roughness_m: Array, origin: Array, axes: Array, k: Intrinsics) -> Array:
    """Add cobble-sized bumps to `depth`, in place. The bumps are fixed in world coordinates."""
    rows, columns = np.nonzero(roughness_m)
    rays = axes @ np.stack([(columns - k.cx) / k.fx, (rows - k.cy) / k.fy, np.ones(len(rows))])
    ground_points = (origin[:2, None] + rays[:2] * depth[rows, columns]).astype(np.float32)
    waves = np.sin(_WAVE_VECTORS @ ground_points + _WAVE_VECTORS[:, :1])
    bumps = waves.sum(axis=0) * math.sqrt(2 / len(waves))
    depth[rows, columns] += bumps * roughness_m[rows, columns] / np.minimum(rays[2], -0.1)
    return depth


def _get_image_bounds(corners: Array, k: Intrinsics) -> tuple[slice, slice] | None:
    """Return the row and column slices that bound a box's `corners` in the image, or None."""
    front = corners[:, 2] > NEAR_PLANE_M
    if not front.any():
        return None
    ends_in_front: Array = front[_EDGES]
    crossing_edges: Array = _EDGES[ends_in_front[:, 0] != ends_in_front[:, 1]]
    a, b = corners[crossing_edges.T]
    points = np.vstack([corners[front], a + (b - a) * (NEAR_PLANE_M - a[:, 2:]) / (b[:, 2:] - a[:, 2:])])
    pixels = points[:, :2] / points[:, 2:] * (k.fx, k.fy) + (k.cx, k.cy)
    left, top = np.maximum(pixels.min(axis=0), 0).astype(int)
    right, bottom = np.minimum(pixels.max(axis=0) + 2, (k.width, k.height)).astype(int)
    return (slice(top, bottom), slice(left, right)) if left < right and top < bottom else None
