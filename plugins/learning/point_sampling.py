"""Samples a scene's points and computes PointNet's input features."""

import numpy as np

from assistive import Array, Scene

from .label_propagation import Box

CLASSES = ("closed", "semi_open", "open", "none")
POINT_COUNT, CHANNEL_COUNT = 128, 8  # The network's input shape.
MIN_POINT_COUNT = 12  # Fewer points do not describe a door.
MAX_CANDIDATES = 1000  # Bounds the sampling time.
WALL_MARGIN = 0.6  # Doorway widths of wall on each side: the reference plane for the leaf.


def select_candidates(scene: Scene, box: Box | None) -> Array:
    """Return rows of right, ahead, up and the position across `box` (-1 to 1; 0 without a box)."""
    if box is not None:
        right, ahead, up, x, _ = scene.in_colour
        across = (2 * x - box[0] - box[2]) / max(box[2] - box[0], 0.01)
    elif scene.cloud is not None and scene.view == "open":
        right, ahead, up = scene.axes @ scene.cloud.readings + [[0], [0], [scene.floor.height_m]]
        across = np.zeros_like(up)
    else:
        return np.empty((4, 0), np.float32)
    near_box = np.abs(across) < 1 + 2 * WALL_MARGIN
    eligible = np.flatnonzero(near_box & (up > 0.2) & (up < 1.95) & (ahead > 0.4))
    indices = np.random.default_rng(0).permutation(eligible)[:MAX_CANDIDATES]
    return np.stack([right[indices], ahead[indices], up[indices], across[indices]]).astype(np.float32)


def sample_uniform(points: Array) -> Array:
    """Return every index in order, because the candidates are already shuffled."""
    return np.arange(points.shape[1])


def sample_voxels(points: Array) -> Array:
    """Return one index per vertical column, in cells that grow with distance as pixels do."""
    cells = np.floor(_project_top_view(points) * 50).astype(np.int64)
    return np.sort(np.unique(cells[0] * 1000 + cells[1] // 2, return_index=True)[1])


def sample_farthest(points: Array) -> Array:
    top_view = _project_top_view(points)
    positions, selected = top_view[0] + 1j * top_view[1], [0]
    distances = np.full(len(positions), np.inf, np.float32)
    for _ in range(POINT_COUNT - 1):
        np.minimum(distances, np.abs(positions - positions[selected[-1]]), out=distances)
        selected.append(int(distances.argmax()))
    return np.array(selected)


SAMPLERS = {"uniform": sample_uniform, "voxel": sample_voxels, "farthest": sample_farthest}


def compute_features(points: Array, sampling: str, group_size: int) -> Array:
    """Return features of shape (channels, points, `group_size`). A `group_size` of 1 is plain PointNet.

    A larger group adds the offsets of each point's neighbours, as in PointNet++.
    """
    points = points[:, np.resize(SAMPLERS[sampling](points)[:POINT_COUNT], POINT_COUNT)]
    top_view, (_, ahead, up, across) = _project_top_view(points), points
    median = np.median(ahead)
    channels = [3 * top_view[0], top_view[1] - 1, 4 * (1 - median / ahead).clip(-1, 1), up - 1, across]
    channels.append(np.full(POINT_COUNT, across.any()))
    positions = top_view[0] + 1j * top_view[1]
    # Take every third neighbour, for a wider receptive field at the same cost.
    offsets = np.zeros((2, POINT_COUNT, 1))
    if group_size > 1:
        neighbours = np.abs(positions[:, None] - positions).argsort(axis=1)[:, : 3 * group_size - 2 : 3]
        offsets = (12 * (top_view[:, neighbours] - top_view[..., None])).clip(-3, 3)
    return np.concatenate([np.array(channels)[..., None].repeat(group_size, 2), offsets], dtype=np.float32)


def _project_top_view(points: Array) -> Array:
    """Return top-view coordinates: the bearing's tangent and the log distance."""
    return np.stack([points[0] / points[1], np.log(points[1])])
