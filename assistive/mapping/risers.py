"""The height of a flight's risers, from the way its relief repeats."""

from __future__ import annotations

import math

import numpy as np

from assistive.types.frame import Array

RISERS_M = np.arange(0.09, 0.221, 0.0025, dtype=np.float32)
"""Codes allow 10 to 18 cm, and old houses go past 20."""
CLEAR_RISERS = 3.5
"""In standard deviations, if every point erred by itself. Neighbours do not, so it is high."""
_TURNS = (2 * math.pi / RISERS_M)[:, None]


def riser_evidence(
    points: Array, edge_m: float, slope: float, height_m: float, noise: float, camera_m: float
) -> Array:
    """The support for each of RISERS_M, in standard deviations. `slope` is negative going down."""
    right, ahead, up = points
    floor = up[(np.abs(up) < 0.09) & (np.abs(ahead - edge_m + 0.45) < 0.25)]
    base_m = float(np.median(floor)) if len(floor) else 0.0
    height = math.copysign(1, slope) * (up - base_m)
    on = (height > 0.05) & (height < min(height_m - 0.05, 1.3)) & (np.abs(right) < 0.45)
    at = np.flatnonzero(on & (np.abs(height - abs(slope) * (ahead - edge_m)) < 0.4))
    at = at[:: len(at) // 500 + 1]
    if len(at) < 8:
        return np.zeros(len(RISERS_M))
    if slope > 0:
        evidence = _ribs(right[at], ahead[at], up[at] - camera_m)
    else:
        evidence = _nosings(height[at], noise * ahead[at] * (camera_m - up[at]))
    # A riser that would make the treads too short or too long for a foot is a harmonic.
    going_m = RISERS_M / abs(slope)
    return np.where((going_m > 0.2) & (going_m < 0.45), evidence, 0)


def likeliest_riser(evidence: Array, height_m: float | None) -> float | None:
    """The riser, if the evidence is clear. A flight whose height is known holds a whole number of them."""
    if evidence.max() < CLEAR_RISERS:
        return None
    if height_m is None:
        return float(RISERS_M[evidence.argmax()])
    fit = 1 + np.cos(_TURNS[:, 0] * height_m) * min(0.5, 0.15 / height_m)
    return height_m / max(2, round(height_m / float(RISERS_M[(evidence * fit).argmax()])))


def _ribs(right: Array, ahead: Array, up: Array) -> Array:
    """From below, a flight is a plane with ribs. Where each ray meets that plane owes nothing to noise."""
    rays = np.stack([right / ahead, up / ahead, np.ones_like(up)]).astype(float)
    plane = np.linalg.lstsq(rays @ rays.T, rays @ (1 / ahead), rcond=None)[0] @ rays
    # Further ribs are fainter in inverse depth, where the noise is even.
    relief = (1 / ahead - plane) * plane**2
    phases = _TURNS * (rays[1] / np.maximum(plane, 0.05)).astype(np.float32)
    return (
        np.hypot(np.cos(phases) @ relief, np.sin(phases) @ relief) / math.sqrt(0.5 * relief @ relief + 1e-12)
        - 1.5
    )


def _nosings(depths: Array, blur: Array) -> Array:
    """From above, the treads are seen nearly edge on, and their depths come in bunches."""
    weight = np.exp(-0.5 * np.square(blur * (2 * math.pi / 0.15))) + 0.02
    order = depths.argsort()
    even = np.linspace(depths.min(), depths.max(), 60)
    even_weight = np.interp(even, depths[order], weight[order])
    # An even slope would score something too, just from where its readings start and end.
    chance = np.cos(_TURNS * even) @ even_weight * (weight.sum() / even_weight.sum())
    return (np.cos(_TURNS * depths) @ weight - chance) / math.sqrt(0.5 * weight @ weight)
