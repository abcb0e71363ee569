"""Modulates colour with band-limited value noise that is fixed to each box's faces."""

import math

import numpy as np

from assistive.geometry.compilation import compile_kernel
from assistive.simulator.render import Solid
from assistive.types.frame import Array, Intrinsics

CELL_SIZES_M = (0.55, 0.15, 0.04)
"""The lattice spacing of each octave, in descending order. One of them is resolved from 0.3 to 10 m."""
MIN_CELL_PX = 1.5
"""An octave fades out as its cells shrink from twice this size to this size, so that it does not alias."""
OCTAVE_GAIN = 0.45
"""The relative change of brightness per octave at a contrast of 1."""
_LATTICE = np.random.default_rng(1).uniform(-1, 1, (256, 256)).astype(np.float32)


def apply_texture(
    colour: Array,
    depth: Array,
    box_indices: Array,
    solids: list[Solid],
    contrasts: Array,
    time: float,
    camera: Array,
    k: Intrinsics,
) -> None:
    """Modulate `colour` in place. `contrasts` has one value per solid, and `box_indices` is 1-based."""
    rotations = np.array([solid.axes.T @ camera[:3, :3] for solid in solids])
    origins = np.array([(camera[:3, 3] - solid.get_centre(time)) @ solid.axes for solid in solids])
    half_sizes = np.array([solid.half_size for solid in solids])
    x, y = (np.arange(k.width) - k.cx) / k.fx, (np.arange(k.height) - k.cy) / k.fy
    _shade_pixels(colour, depth, box_indices, rotations, origins, half_sizes, contrasts, x, y, _LATTICE)


@compile_kernel(inline=True)
def _sample_lattice(lattice: Array, u: float, v: float) -> float:
    i, j = math.floor(u), math.floor(v)
    a, b = u - i, v - j
    a, b = a * a * (3 - 2 * a), b * b * (3 - 2 * b)
    i0, i1, j0, j1 = i & 255, (i + 1) & 255, j & 255, (j + 1) & 255
    low = lattice[i0, j0] + a * (lattice[i1, j0] - lattice[i0, j0])
    high = lattice[i0, j1] + a * (lattice[i1, j1] - lattice[i0, j1])
    return low + b * (high - low)


@compile_kernel()
def _shade_pixels(
    colour: Array,
    depth: Array,
    box_indices: Array,
    rotations: Array,
    origins: Array,
    half_sizes: Array,
    contrasts: Array,
    x: Array,
    y: Array,
    lattice: Array,
) -> None:
    pixel_size = x[1] - x[0]
    for row in range(len(y)):
        for column in range(len(x)):
            n, z = box_indices[row, column] - 1, depth[row, column]
            if n < 0 or contrasts[n] == 0:
                continue
            # The ray and its hit point, in the box's axes.
            ray_x = rotations[n, 0, 0] * x[column] + rotations[n, 0, 1] * y[row] + rotations[n, 0, 2]
            ray_y = rotations[n, 1, 0] * x[column] + rotations[n, 1, 1] * y[row] + rotations[n, 1, 2]
            ray_z = rotations[n, 2, 0] * x[column] + rotations[n, 2, 1] * y[row] + rotations[n, 2, 2]
            hit_x, hit_y, hit_z = (
                origins[n, 0] + z * ray_x,
                origins[n, 1] + z * ray_y,
                origins[n, 2] + z * ray_z,
            )
            # The face is the one nearest to the hit point.
            u, v, along_normal, gap_m = hit_x, hit_y, ray_z, half_sizes[n, 2] - abs(hit_z)
            if half_sizes[n, 1] - abs(hit_y) < gap_m:
                u, v, along_normal, gap_m = hit_x, hit_z + 31, ray_y, half_sizes[n, 1] - abs(hit_y)
            if half_sizes[n, 0] - abs(hit_x) < gap_m:
                u, v, along_normal = hit_y, hit_z + 67, ray_x
            ray_length = math.sqrt(ray_x * ray_x + ray_y * ray_y + ray_z * ray_z)
            pixels_per_m = abs(along_normal) / (z * pixel_size * ray_length)
            total = 0.0
            for cell_m in CELL_SIZES_M:
                weight = min(1.0, cell_m * pixels_per_m / MIN_CELL_PX - 1)
                if weight <= 0:
                    break
                total += weight * _sample_lattice(lattice, u / cell_m + 17.3 * n, v / cell_m + 41.7 * n)
            gain = max(0.0, 1 + OCTAVE_GAIN * contrasts[n] * total)
            for channel in range(3):
                colour[row, column, channel] = int(min(255.0, colour[row, column, channel] * gain + 0.5))
