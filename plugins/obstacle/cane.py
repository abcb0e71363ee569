"""Recognises the wearer's own cane: a thin straight line from the hand down to the floor."""

import numpy as np

from assistive import Array

REACH_M = 1.9  # The tip of a long cane held at arm's length.
RADIUS_M = 0.07  # Radius around the fitted line, including depth noise.
HAND_POSITIONS = np.array(
    [[right, 0.3, up] for right in (-0.15, 0, 0.15) for up in (0.75, 0.9, 1.05)] * 2, np.float32
)
_RANDOM_PAIRS = np.random.default_rng(0).random((2, 45))
MAX_SLOPE = -0.45  # Rise over run: a held cane descends at 24 degrees or more.
MIN_SLOPE = -2  # A line steeper than 63 degrees is a pole.
MAX_HEIGHT_M = 1.15  # The hand holds the cane at about waist height.
MAX_GRIP_OFFSET_M = 0.4  # The grip stays near the body's centre line.


def get_cane_mask(points: Array) -> Array:
    """Return the mask of `points` (rows of right, ahead and up) on the best RANSAC cane line.

    A false match is harmless: the thin cylinder removes few points from a pole, a rope or a wall.
    """
    _, ahead, up = points
    indices = np.flatnonzero(up < np.minimum(MAX_HEIGHT_M, 0.85 * (REACH_M - ahead)))
    mask = np.zeros(len(ahead), bool)
    if len(indices) < 4:
        return mask
    candidates = points.take(indices, axis=1)
    # Keep one point per floor cell, so that a wall's points do not dominate the sample.
    cells = np.full(4096, -1)
    cell_keys = (candidates[1] * 30).astype(np.intp) * 32 + (candidates[0] * 12 + 16).astype(np.intp)
    cells[cell_keys % 4096] = np.arange(len(indices))
    sample = candidates.take(cells[cells >= 0], axis=1)
    starts, ends = sample.T[(_RANDOM_PAIRS * sample.shape[1]).astype(np.intp)]
    # The tip alone gives no direction, so some hypotheses start at likely hand positions.
    starts[: len(HAND_POSITIONS)] = HAND_POSITIONS
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (ends - starts) / (ends - starts)[:, 1:2]
        hands = starts + slopes * (0.3 - starts[:, 1:2])
    valid = (np.abs(hands[:, 0]) < MAX_GRIP_OFFSET_M) & (np.abs(hands[:, 2] - 0.9) < 0.35)
    valid &= (slopes[:, 2] < MAX_SLOPE) & (slopes[:, 2] > MIN_SLOPE) & (np.abs(slopes[:, 0]) < 1)
    if not valid.any():
        return mask
    hands, axes = hands[valid], slopes[valid] / np.linalg.norm(slopes[valid], axis=1, keepdims=True)
    distance, position = _project_onto_lines(sample, hands, axes)
    # Score by covered length, because a point count would favour any near surface.
    bins = np.where(distance < RADIUS_M / 2, (position * 20).clip(1, 50), 0).astype(np.int64)
    covered = np.bitwise_or.reduce(1 << bins, axis=1)
    best = int(np.argmax([bits.bit_count() for bits in covered.tolist()] + (bins > 0).mean(axis=1)))
    distance, _ = _project_onto_lines(candidates, hands[best : best + 1], axes[best : best + 1])
    mask[indices] = distance[0] < RADIUS_M
    return mask


def _project_onto_lines(points: Array, origins: Array, directions: Array) -> tuple[Array, Array]:
    """Return the distance from each line and the position along it, for each point."""
    position = directions @ points - (directions * origins).sum(axis=1, keepdims=True)
    squared = (points * points).sum(axis=0) - 2 * origins @ points + (origins * origins).sum(1, keepdims=True)
    return np.sqrt(np.maximum(squared - position * position, 0)), position
