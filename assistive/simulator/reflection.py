"""Selects the pixels in which a glossy floor mirrors, and the virtual camera that renders the reflection."""

import math

import numpy as np

from assistive.types.frame import Array, Intrinsics

NORMAL_INCIDENCE_FRACTION = 0.1
"""The mirroring area seen from straight above, relative to that at a grazing angle."""
_WAVE_VECTORS = np.random.default_rng(2).normal(0, 3, (6, 2)).astype(np.float32)
"""In rad/m. They give patches of 0.5 to 1 m."""


def mirror_camera(camera: Array, height_m: float) -> Array:
    """Return `camera` reflected in the plane z = `height_m`. Its depth is that of the virtual image."""
    mirrored = camera.copy()
    mirrored[2] *= -1
    mirrored[2, 3] += 2 * height_m
    return mirrored


def get_mirror_mask(depth: Array, gloss: Array, camera: Array, k: Intrinsics) -> Array:
    """Return the pixels that mirror: patches fixed in the world, which grow towards grazing angles."""
    is_glossy = gloss > 0
    rows, columns = np.nonzero(is_glossy)
    pixels = np.stack([(columns - k.cx) / k.fx, (rows - k.cy) / k.fy, np.ones(len(rows))], dtype=np.float32)
    transform = camera.astype(np.float32)
    rays = transform[:3, :3] @ pixels
    points = transform[:2, 3:] + rays[:2] * depth[is_glossy]
    waves = np.sin(_WAVE_VECTORS @ points + _WAVE_VECTORS[:, :1]).sum(axis=0) * math.sqrt(
        2 / len(_WAVE_VECTORS)
    )
    quantiles = 0.5 + 0.5 * np.tanh(0.85 * waves)  # Approximates the normal distribution function.
    grazing = 1 - np.abs(rays[2]) / np.linalg.norm(rays, axis=0)
    fractions = gloss[is_glossy] * (NORMAL_INCIDENCE_FRACTION + (1 - NORMAL_INCIDENCE_FRACTION) * grazing)
    mask = np.zeros(depth.shape, bool)
    mask[is_glossy] = quantiles < fractions
    return mask
