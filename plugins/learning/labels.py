"""Reads a frame folder's labels, and propagates them to unlabelled frames if it has poses."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from assistive import Cuboid, UserError, read_frames, read_lines

from .label_propagation import Box, lift_boxes, project_boxes

STATES: dict[str, tuple[str, ...]] = {
    "door": ("closed", "semi_open", "open"),
    "stairs": ("up", "down"),
    "person": (),
}
PARTS = {"door": "handle", "stairs": "handrail", "person": "face"}
MAX_INVALID_LINES = 1000  # An index that starts with more invalid lines is not read further.
_RESERVED_KEYS = ("image", "depth", "mask", "time", "group", "boxes", "assistive")


@dataclass(frozen=True)
class FrameLabels:
    """The labels of one kind in one frame."""

    label: str | None
    boxes: list[tuple[str | None, Box]]
    parts: list[Box]
    cuboids: list[tuple[Cuboid, bool]]  # In the frame of poses.txt, each with whether the object is round.
    group: str | None
    image: str | None
    mask: str | None


def read_folder_labels(directory: Path, kind: str | None) -> dict[int, FrameLabels]:
    """Return labels by frame index, for `kind` or all kinds if None. Empty unless it is a frame folder."""
    index_path = directory / "frames.jsonl"
    labels: dict[int, FrameLabels] = {}
    for frame_index, (_, line) in enumerate(read_lines(index_path) if index_path.is_file() else ()):
        if frame_index > MAX_INVALID_LINES and not labels:
            break
        try:
            entry = {key.lower(): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            continue  # `read_frames` reports the invalid line.
        labels[frame_index] = _parse_labels(entry, kind, f"{index_path}, frame {frame_index}")
    if kind in (None, "person") or not (directory / "poses.txt").is_file():  # People move between frames.
        return labels
    return _propagate_labels(directory, labels)


def _propagate_labels(directory: Path, labels: dict[int, FrameLabels]) -> dict[int, FrameLabels]:
    """Give each unlabelled frame the projected boxes of the nearest labelled frame."""
    objects = {i: [c.corners for c, _ in entry.cuboids] for i, entry in labels.items() if entry.cuboids}
    if not (objects or any(entry.boxes for entry in labels.values())):
        return labels
    for frame in read_frames(directory):
        if corners := lift_boxes(frame, (box for _, box in labels[frame.index].boxes)):
            objects.setdefault(frame.index, corners)
    for frame in read_frames(directory) if objects else ():
        entry, nearest = labels[frame.index], min(objects, key=lambda index: abs(index - frame.index))
        if entry.label is None and (projected := project_boxes(objects[nearest], frame)) is not None:
            label = labels[nearest].label
            state = label if label != "present" and len(objects[nearest]) == 1 else None
            boxes = [(state, box) for box in projected]
            labels[frame.index] = replace(entry, label=get_image_label(boxes, "none"), boxes=boxes)
    return labels


def _parse_labels(entry: dict[str, Any], kind: str | None, location: str) -> FrameLabels:
    states, value = STATES.get(kind or "", ()), None if kind in _RESERVED_KEYS else entry.get(kind or "")
    label = None if value is None else str(value).strip().lower().replace("-", "_").replace(" ", "_")
    if label not in (valid := (None, "none", "present", *states)):
        raise UserError(f"{location}: '{kind}' cannot be '{label}'. Valid: {', '.join(map(str, valid[1:]))}.")
    try:
        entries = [(box["kind"].lower(), box) for box in entry.get("boxes") or []]
        boxes_2d = [
            (box_kind, box.get("state"), validate_box(*box["box"]))
            for box_kind, box in entries
            if "box" in box or "box_3d" not in box
        ]
        cuboids = [
            (_parse_cuboid(box["box_3d"]), bool(box.get("round")))
            for box_kind, box in entries
            if "box_3d" in box and kind in (box_kind, None)
        ]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError(
            f"{location}: each of 'boxes' needs a kind, and a box of four fractions "
            "or a box_3d with centre_m, size_m and yaw_deg."
        ) from None
    boxes = [(state if state in states else None, box) for name, state, box in boxes_2d if name == kind]
    parts = [box for box_kind, _, box in boxes_2d if box_kind == PARTS.get(kind or "")]
    group = entry.get("group") and str(entry["group"])
    label = label or get_image_label(boxes, None)
    return FrameLabels(label, boxes, parts, cuboids, group, entry.get("image"), entry.get("mask"))


def _parse_cuboid(data: Any) -> Cuboid:
    cuboid = TypeAdapter(Cuboid).validate_python(data)
    if not (min(cuboid.size_m) > 0 and np.isfinite(cuboid.corners).all()):
        raise ValueError(f"expected a positive size_m and finite corners, got {cuboid}")
    return cuboid


def get_image_label(boxes: list[tuple[str | None, Box]], default: str | None) -> str | None:
    """Return the state of the largest box, "present" if it has none, or `default` without boxes."""
    if not boxes:
        return default
    return max(boxes, key=lambda pair: (pair[1][2] - pair[1][0]) * (pair[1][3] - pair[1][1]))[0] or "present"


def validate_box(left: float, top: float, right: float, bottom: float) -> Box:
    if not (-0.1 <= left <= right <= 1.1 and -0.1 <= top <= bottom <= 1.1):
        raise ValueError(f"expected ordered fractions of the image, got {(left, top, right, bottom)}")
    return max(0, left), max(0, top), min(1, right), min(1, bottom)
