"""Evaluates oriented 3D boxes against the ground truth of a recording with poses."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from assistive import Array, Cuboid, Engine, Profile, UserError, read_frames

from ..label_propagation import project_boxes
from ..labels import read_folder_labels

_FACE_TRIPLES = np.array(list(itertools.combinations(range(12), 3)))
MAX_RANGE_M = 4.0  # Ground-truth boxes beyond this depth are not scored.


def compute_iou_3d(first: Array, second: Array) -> float:
    """Return the exact IoU of two boxes in any orientation, each given as `Cuboid.corners`.

    Each vertex of the intersection lies on three of the twelve face planes.
    """
    origin = first.mean(axis=1, keepdims=True)
    half_axes = [(corners - origin) @ Cuboid.CORNER_SIGNS.T / 8 for corners in (first, second)]
    normals = np.vstack([sign * np.linalg.inv(half) for half in half_axes for sign in (1, -1)])
    centres = np.repeat([np.zeros(3), second.mean(axis=1) - origin[:, 0]], 6, axis=0)
    limits = 1 + (normals * centres).sum(axis=1)
    units = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    triples = _FACE_TRIPLES[np.abs(np.linalg.det(units[_FACE_TRIPLES])) > 1e-7]
    points = np.linalg.solve(normals[triples], limits[triples][..., None])[..., 0]
    points = points[(points @ normals.T <= limits + 1e-7).all(axis=1)]
    try:
        overlap = ConvexHull(points).volume if len(points) > 3 else 0
    except QhullError:  # The boxes touch without overlapping.
        overlap = 0
    return float(overlap / (sum(8 * abs(np.linalg.det(half)) for half in half_axes) - overlap))


def match_symmetry(predicted: Array, truth: Array, is_round: bool) -> tuple[float, Array]:
    """Return the best IoU over the symmetries of `truth`, and its corners in the best-matching order.

    A box is symmetric under quarter turns, and under any yaw if `is_round`.
    """
    centre, up = truth.mean(axis=1, keepdims=True), truth[:, 1] - truth[:, 0]
    angles = np.radians(np.arange(0, 180, 2)) if is_round else [0]
    axis = up / np.linalg.norm(up)
    rotated = [cv2.Rodrigues(axis * angle)[0] @ (truth - centre) + centre for angle in angles]
    iou, truth = max(
        ((compute_iou_3d(predicted, corners), corners) for corners in rotated), key=itemgetter(0)
    )
    orders = itertools.accumulate(range(3), lambda c, _: c[:, [4, 5, 0, 1, 6, 7, 2, 3]], initial=truth)
    return iou, min(orders, key=lambda corners: float(np.square(corners - predicted).sum()))


def compute_viewpoint_deg(corners: Array) -> Array:
    """Return the azimuth and elevation of a camera at the origin, in the box's axes."""
    axes = corners @ Cuboid.CORNER_SIGNS.T
    x, y, z = -corners.mean(axis=1) @ (axes / np.linalg.norm(axes, axis=0))
    return np.degrees([math.atan2(x, y), math.atan2(z, math.hypot(x, y))])


def evaluate_cuboids(directories: Sequence[Path], profile: Profile) -> dict[str, Any]:
    """Return the metrics. A ground-truth box that is in view and undetected has an IoU of 0."""
    rows = np.array([row for directory in directories for row in _score_recording(directory, profile)])
    if not len(rows):
        raise UserError(
            "No frame there shows a labelled box. It needs poses.txt, and a 'box_3d' among the 'boxes'."
        )
    detected = rows[rows[:, 0] > 0]
    errors = detected[:, 1:].mean(axis=0).tolist() if len(detected) else (None, None)
    return {
        "boxes": len(rows),
        "found": len(detected),
        "mean_iou_3d": float(rows[:, 0].mean()),
        "share_over_half": float((rows[:, 0] >= 0.5).mean()),
        **dict(zip(("azimuth_error_deg", "elevation_error_deg"), errors, strict=True)),
    }


def _score_recording(directory: Path, profile: Profile) -> Iterator[tuple[float, ...]]:
    objects = {item for entry in read_folder_labels(directory, None).values() for item in entry.cuboids}
    with closing(Engine(profile)) as engine:
        for frame in read_frames(directory, profile):
            step = engine.step(frame)
            boxes = [Cuboid.from_json(f.details["box_3d"]) for f in step.findings if "box_3d" in f.details]
            if frame.pose is None:
                continue
            for cuboid, is_round in objects:
                truth = frame.pose[:3, :3].T @ (cuboid.corners - frame.pose[:3, 3:])
                if project_boxes([cuboid.corners], frame) and truth[2].min() < MAX_RANGE_M:
                    predicted = [step.scene.transform_to_camera(box.corners) for box in boxes]
                    matches = [(*match_symmetry(corners, truth, is_round), corners) for corners in predicted]
                    iou, truth, corners = max(matches, key=itemgetter(0), default=(0.0, truth, truth))
                    error_deg = compute_viewpoint_deg(corners) - compute_viewpoint_deg(truth)
                    yield iou, *np.abs((error_deg + 180) % 360 - 180)
