"""Composes the noise-free depth and colour images of a list of solids."""

import numpy as np

from assistive.simulator.reflection import get_mirror_mask, mirror_camera
from assistive.simulator.render import Solid, add_roughness, render_depth
from assistive.simulator.world import Walk
from assistive.types.frame import Array, Intrinsics

SKY_RGB = (150, 190, 235)


def render_images(
    walk: Walk, solids: list[Solid], time: float, camera: Array, k: Intrinsics
) -> tuple[Array, Array | None]:
    """Return the depth (infinite where there is no return), and the colour if the sensor has it."""
    origin, axes = camera[:3, 3], camera[:3, :3]
    depth, box_indices = render_depth(solids, time, origin, axes, k, walk.sensor.max_range_m)
    colour = _render_colour(walk, solids, depth, box_indices, time, camera, k) if walk.sensor.colour else None
    tops_m = np.array([0, *(solid.box.at[2] + solid.box.size[2] for solid in solids)]).round(6)
    gloss = np.array([0, *(0 if solid.box.slope_deg else solid.box.gloss for solid in solids)], np.float32)
    for height_m in np.unique(tops_m[(gloss > 0) & (tops_m < origin[2])]):
        mask = get_mirror_mask(depth, (gloss * (tops_m == height_m)).take(box_indices), camera, k)
        above = [s for s in solids if s.centre[2] + np.abs(s.axes[2]) @ s.half_size > height_m + 1e-3]
        if above and mask.any():
            _add_reflection(walk, above, depth, colour, mask, time, mirror_camera(camera, height_m), k)
    roughness = np.array([0, *(solid.box.roughness_m for solid in solids)], np.float32)
    if roughness.any():
        depth = add_roughness(depth, roughness.take(box_indices), origin, axes, k)
    dark = np.array([False, *(solid.box.dark for solid in solids)])
    if dark.any():
        depth[dark.take(box_indices)] = np.inf
    return depth, colour


def _add_reflection(
    walk: Walk,
    solids: list[Solid],
    depth: Array,
    colour: Array | None,
    mask: Array,
    time: float,
    mirrored: Array,
    k: Intrinsics,
) -> None:
    """Replace `depth` and blend `colour` with the view from `mirrored`, where `mask` reflects a solid."""
    range_m = walk.sensor.max_range_m
    virtual_depth, box_indices = render_depth(solids, time, mirrored[:3, 3], mirrored[:3, :3], k, range_m)
    # A featureless sky gives no stereo match, so the floor keeps its own depth there.
    mask = mask & (virtual_depth > depth) & np.isfinite(virtual_depth)
    np.copyto(depth, virtual_depth, where=mask)
    if colour is not None:
        reflected = _render_colour(walk, solids, virtual_depth, box_indices * mask, time, mirrored, k)
        np.copyto(colour, colour // 2 + reflected // 2, where=mask[..., None])


def _render_colour(
    walk: Walk,
    solids: list[Solid],
    depth: Array,
    box_indices: Array,
    time: float,
    camera: Array,
    k: Intrinsics,
) -> Array:
    colour = np.array([SKY_RGB, *(solid.box.colour for solid in solids)], np.uint8).take(box_indices, axis=0)
    contrasts = np.array([walk.texture if s.box.texture is None else s.box.texture for s in solids], float)
    if contrasts.any():
        # Deferred, so that a walk without texture does not import Numba.
        from assistive.simulator.texture import apply_texture

        apply_texture(colour, depth, box_indices, solids, contrasts, time, camera, k)
    return colour
