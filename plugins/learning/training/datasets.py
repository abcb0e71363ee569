"""Reads labelled images from frame folders, DeepDoors2 and CVAT exports."""

import fnmatch
import logging
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from assistive import Array, Frame, Profile, UserError, load_profile, read_frames

from ..label_propagation import Box
from ..labels import PARTS, STATES, get_image_label, read_folder_labels, validate_box

log = logging.getLogger(__name__)
_load_default_profile = cache(load_profile)
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png"}
_STATE_KEYWORDS = dict.fromkeys(("semi", "half", "ajar"), "semi_open")  # Must match before "open".
_STATE_KEYWORDS |= {"close": "closed", "open": "open", "up": "up", "down": "down"}
_FURNITURE_KEYWORDS = ("cabinet", "cupboard", "refrigerator", "fridge")


@dataclass(frozen=True, eq=False)
class Sample:
    frame: Frame
    name: str
    group: str
    label: str | None  # A state, "present" or "none". None if unlabelled.
    boxes: list[tuple[str | None, Box]] = field(default_factory=list)  # (state if known, box) pairs.
    parts: list[Box] = field(default_factory=list)
    mask: Array | None = None


@dataclass(frozen=True)
class Dataset:
    kind: str
    directories: Sequence[Path]
    negatives: Sequence[Path]  # Directories whose unlabelled images count as "none".

    def read(self, depth: bool = False) -> Iterator[Sample]:
        """Yield the samples that have colour, or those that have depth if `depth`."""
        for path in (*self.directories, *self.negatives):
            for sample in read_samples(path, self.kind):
                if (sample.frame.depth if depth else sample.frame.colour) is not None:
                    is_negative = sample.label is None and path in self.negatives
                    yield replace(sample, label="none") if is_negative else sample


@dataclass(frozen=True)
class TrainingOptions:
    dataset: Dataset
    hold_out: Sequence[str]  # Group patterns of the test split.
    output: Path
    epochs: int
    profile: Profile


def read_samples(directory: Path, kind: str) -> Iterator[Sample]:
    """Yield every image under `directory`, in any supported layout."""
    readers = {
        "frames.jsonl": _read_frame_folder,
        "obj.names": _read_yolo,
        "labelmap.txt": _read_cvat_masks,
        "Door Classification": _read_deepdoors_states,
        "Door Detection": _read_deepdoors_masks,
    }
    markers = sorted((marker, name) for name in readers for marker in directory.rglob(name))
    if not markers:
        raise UserError(
            f"{directory} holds no frame folder, DeepDoors2 set, or CVAT export "
            "as YOLO 1.1 or a segmentation mask. Unpack any zip file first."
        )
    for marker, name in markers:
        yield from readers[name](marker, kind)


def _read_frame_folder(index: Path, kind: str) -> Iterator[Sample]:
    directory, labels = index.parent, read_folder_labels(index.parent, kind)
    for frame in read_frames(directory):
        entry = labels[frame.index]
        name = f"{directory.name}/{entry.image}"
        group = entry.group or (directory.name if frame.time is not None else name)
        mask = _read_image(directory / entry.mask) if entry.mask and entry.label else None
        binary_mask = None if mask is None or mask.colour is None else mask.colour.max(axis=2) > 0
        yield Sample(frame, name, group, entry.label, entry.boxes, entry.parts, binary_mask)


def _read_yolo(names_file: Path, kind: str) -> Iterator[Sample]:
    names = names_file.read_text("utf-8-sig", "replace").lower().splitlines()
    for path in _list_images(names_file.parent):
        labels = path.with_suffix(".txt")
        if not labels.exists() or (frame := _read_image(path)) is None:
            continue
        named_boxes = []
        for line_number, line in enumerate(labels.read_text("utf-8-sig", "replace").splitlines(), start=1):
            try:
                if line.strip():
                    index, x, y, width, height = map(float, line.split())
                    box = validate_box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
                    named_boxes.append((names[int(index)], box))
            except (ValueError, IndexError):
                expected = f"a class of {names_file.name} and four fractions"
                raise UserError(f"{labels}, line {line_number}: it should be {expected}.") from None
        boxes = [(_parse_state(name, kind), box) for name, box in named_boxes if _matches_kind(name, kind)]
        parts = [box for name, box in named_boxes if kind in PARTS and PARTS[kind] in name]
        yield Sample(frame, path.name, names_file.parent.name, get_image_label(boxes, "none"), boxes, parts)


def _read_cvat_masks(labelmap: Path, kind: str) -> Iterator[Sample]:
    rows = [line.split(":") for line in labelmap.read_text("utf-8-sig", "replace").lower().splitlines()]
    rows, root = [row for row in rows if len(row) > 1 and _matches_kind(row[0], kind)], labelmap.parent
    try:
        colours = {row[0]: np.array(row[1].split(","), np.uint8) for row in rows}
    except (ValueError, OverflowError):
        raise UserError(f"{labelmap}: each line should be like door:128,0,0::") from None
    for path, frame, annotation in _read_annotated(root / "JPEGImages", root / "SegmentationClass"):
        masks = {name: (annotation == colour).all(axis=2) for name, colour in colours.items()}
        boxes = [(_parse_state(name, kind), box) for name, mask in masks.items() for box in _find_boxes(mask)]
        mask = np.any([np.zeros(annotation.shape[:2], bool), *masks.values()], axis=0)
        yield Sample(frame, path.name, root.name, get_image_label(boxes, "none"), boxes, mask=mask)


def _read_deepdoors_states(directory: Path, kind: str) -> Iterator[Sample]:
    """Use the splits as groups, since the dataset names no buildings. Its 8-bit depth is ignored."""
    for path in _list_images(directory / "RGB"):
        if frame := _read_image(path):
            label = _parse_state(path.parent.name.lower(), kind) if kind == "door" else None
            yield Sample(frame, path.name, f"deepdoors2-{path.parent.parent.name.lower()}", label)


def _read_deepdoors_masks(root: Path, kind: str) -> Iterator[Sample]:
    annotated = _read_annotated(root / "Images", root / "Annotations") if kind == "door" else ()
    for path, frame, annotation in annotated:
        mask, group = annotation.max(axis=2) > 0, f"deepdoors2-{path.parent.name.lower()}"
        boxes: list[tuple[str | None, Box]] = [(None, box) for box in _find_boxes(mask)]
        yield Sample(frame, path.name, group, get_image_label(boxes, "none"), boxes, mask=mask)


def _read_annotated(images: Path, annotations: Path) -> Iterator[tuple[Path, Frame, Array]]:
    """Yield each image's path and frame, and the PNG at the same relative path under `annotations`."""
    for path in _list_images(images):
        frame = _read_image(path)
        annotation = _read_image(annotations / path.relative_to(images).with_suffix(".png"))
        if frame and annotation and annotation.colour is not None:
            yield path, frame, annotation.colour


def _list_images(directory: Path) -> list[Path]:
    return sorted(p for p in directory.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != ".")


def _read_image(path: Path) -> Frame | None:
    try:
        return next(read_frames(path, _load_default_profile()))
    except UserError as error:
        log.warning("Skipped: %s", error)
        return None


def _matches_kind(name: str, kind: str) -> bool:
    """Return whether the class `name`, such as "door half-open" or "closed", belongs to `kind`."""
    if kind not in STATES:
        return name.strip() == kind
    if PARTS[kind] in name or any(word in name for word in _FURNITURE_KEYWORDS):
        return False
    return kind.removesuffix("s") in name or (_parse_state(name, kind) is not None and len(name.split()) == 1)


def _parse_state(name: str, kind: str) -> str | None:
    states = STATES.get(kind, ())
    return next((state for word, state in _STATE_KEYWORDS.items() if word in name and state in states), None)


def _find_boxes(mask: Array) -> list[Box]:
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
    height, width = mask.shape
    return [
        (x / width, y / height, (x + w) / width, (y + h) / height)
        for x, y, w, h, area in stats.tolist()
        if area > mask.size / 1000
    ]


def matches_group(group: str, patterns: Sequence[str]) -> bool:
    """Return whether `group` matches a glob, or a percentage such as "20%" of groups by name hash."""
    for pattern in patterns:
        if pattern.endswith("%") and pattern[:-1].isdigit():
            if zlib.crc32(group.encode()) % 100 < int(pattern[:-1]):
                return True
        elif fnmatch.fnmatchcase(group.lower(), pattern.lower()):
            return True
    return False
