"""Propagates boxes from one frame of a recording to the others, using the camera poses."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from assistive import Array, Cuboid, Engine, Frame, Intrinsics, TopView, load_profile

Box = tuple[float, float, float, float]
MIN_VISIBLE, MAX_ABSENT = 0.5, 0.05  # Fractions of an outline in view. Between them, the label is ambiguous.
NEAR_PLANE_M = 0.1  # Nearer points do not project stably.
MIN_CLEARANCE_M = 0.3  # An object that starts higher is suspended, or its base was not boxed.
OCCLUSION_MARGIN_M = 0.3  # Depth this far in front of an object is an occluder, not noise.
_EDGE_STEPS = np.linspace(0, 1, 7)


def lift_boxes(frame: Frame | None, boxes: Iterable[Box]) -> list[Array]:
    """Return the world corners of the largest object in each box, or [] if any lacks a pose or depth."""
    objects = []
    for box in boxes:
        if frame is None or frame.pose is None:
            return []
        with closing(Engine(load_profile().with_detectors())) as engine:
            scene = engine.step(frame).scene
        clusters = (
            TopView(scene, box).find_clusters(np.inf, 10) if scene.view == "open" and scene.cloud else []
        )
        if not clusters:
            return []
        points = max(clusters, key=lambda cluster: cluster.shape[1])
        cuboid = Cuboid.fit_to_points(points, scene.noise * float(np.median(points[1])) ** 2)
        if (bottom_m := float(points[2].min())) > MIN_CLEARANCE_M:
            (right, ahead, _), (width, length, top_m) = cuboid.centre_m, cuboid.size_m
            centre_m = right, ahead, (top_m + bottom_m) / 2
            cuboid = Cuboid(centre_m, (width, length, top_m - bottom_m), cuboid.yaw_deg)
        objects.append(frame.pose[:3, :3] @ scene.transform_to_camera(cuboid.corners) + frame.pose[:3, 3:])
    return objects


def project_boxes(objects: Sequence[Array], frame: Frame) -> list[Box] | None:
    """Return the image boxes of the visible `objects`, or None if one is truncated or occluded."""
    if frame.pose is None or frame.intrinsics is None:
        return None
    boxes = []
    for corners in objects:
        local = frame.pose[:3, :3].T @ (corners - frame.pose[:3, 3:])
        edges = [(local[:, [start]], local[:, [end]]) for start, end in Cuboid.EDGES]
        outline = np.hstack([start * _EDGE_STEPS + end * (1 - _EDGE_STEPS) for start, end in edges])
        projected = frame.in_colour(outline)
        in_view = (outline[2] > NEAR_PLANE_M) & (np.abs(projected - 0.5) < 0.5).all(axis=0)
        if in_view.mean() < MAX_ABSENT and not _covers_centre(frame, local):
            continue
        if in_view.mean() < MIN_VISIBLE or _is_occluded(frame, outline[:, in_view]):
            return None
        projected = projected[:, outline[2] > NEAR_PLANE_M].clip(0, 1)
        boxes.append((*projected.min(axis=1).tolist(), *projected.max(axis=1).tolist()))
    return boxes


def downsample_frame(frame: Frame, longest_px: int = 200) -> Frame:
    """Return a small copy of `frame` with only what `lift_boxes` and `project_boxes` read."""
    k = frame.intrinsics
    if frame.depth is None or k is None:
        return replace(frame, colour=None)
    step = max(1, max(k.width, k.height) // longest_px)
    depth = frame.depth[::step, ::step].astype(np.float16)
    scaled = Intrinsics(depth.shape[1], len(depth), k.fx / step, k.fy / step, k.cx / step, k.cy / step)
    colour_k = frame.colour_intrinsics or k
    return replace(frame, colour=None, depth=depth, intrinsics=scaled, colour_intrinsics=colour_k)


def _covers_centre(frame: Frame, corners: Array) -> bool:
    """Return whether a near object covers the image centre, although its edges are out of view."""
    ahead = corners[:, corners[2] > NEAR_PLANE_M]
    projected = frame.in_colour(ahead).T.astype(np.float32)
    return len(projected) > 2 and cv2.pointPolygonTest(cv2.convexHull(projected), (0.5, 0.5), False) >= 0


def _is_occluded(frame: Frame, points: Array) -> bool:
    if frame.depth is None or (k := frame.intrinsics) is None:
        return False
    columns = (k.fx * points[0] / points[2] + k.cx).clip(0, k.width - 1).astype(int)
    rows = (k.fy * points[1] / points[2] + k.cy).clip(0, k.height - 1).astype(int)
    return bool((frame.depth[rows, columns] < points[2].min() - OCCLUSION_MARGIN_M).mean() > 1 - MIN_VISIBLE)
