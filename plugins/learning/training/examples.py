"""Augments a labelled image into examples: the original, degraded crops and a negative crop."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from assistive import Array, Backbone

from ..features import compute_cached_features, hash_image
from ..label_propagation import Box
from ..labels import STATES
from .datasets import Sample

CANVAS_PX = 144  # Side of the target maps, before they are resized to the patch grid.
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Example:
    features: Array
    presence: Array  # The object's coverage of each patch. All UNKNOWN for an image-level label.
    part: Array
    states: Array  # Each patch's state index, or UNKNOWN.
    label: str
    group: str
    original: bool


def make_examples(kind: str, sample: Sample, backbone: Backbone, copies: int) -> list[Example]:
    """Return the original and its augmentations, seeded by the image so that their features are cached."""
    assert sample.frame.colour is not None and sample.label is not None
    colour, targets = sample.frame.colour, _make_targets(sample, kind)
    seed = hash_image(colour)
    examples = []
    for index, (window, label) in enumerate(_sample_crops(sample, seed, copies)):
        image, masks = crop_image(colour, window), crop_image(targets, window)
        if index:
            rng = np.random.default_rng([seed, index, 1])
            image, masks = _augment(image, masks, rng)
        if index == copies > 1:
            image = _clip_exposure(image, rng)
        features = compute_cached_features(backbone, image)
        size = features.shape[:0:-1]
        presence, part = np.moveaxis(cv2.resize(masks[..., :2], size, interpolation=cv2.INTER_AREA), 2, 0)
        states = cv2.resize(masks[..., 2], size, interpolation=cv2.INTER_NEAREST_EXACT).astype(np.int64)
        examples.append(Example(features, presence, part, states, label, sample.group, original=not index))
    return examples


def _make_targets(sample: Sample, kind: str) -> Array:
    """Rasterise the presence, part and state targets."""
    targets = np.zeros((CANVAS_PX, CANVAS_PX, 3), np.float32)
    targets[..., 2] = UNKNOWN
    names = STATES[kind]
    if sample.label != "none" and not sample.boxes and sample.mask is None:
        targets[..., 0] = UNKNOWN
        targets[..., 2] = names.index(sample.label) if sample.label in names else UNKNOWN
    for state, box in sample.boxes:
        crop_image(targets, box)[..., ::2] = 1, names.index(state) if state else UNKNOWN
    if sample.mask is not None:
        mask = sample.mask.astype(np.float32)
        targets[..., 0] = cv2.resize(mask, (CANVAS_PX, CANVAS_PX), interpolation=cv2.INTER_AREA)
    # A positive image without part boxes may not have been annotated for parts.
    targets[..., 1] = 0 if sample.parts or sample.label == "none" else UNKNOWN
    for left, top, right, bottom in sample.parts:
        padded = max(0, left - 0.02), max(0, top - 0.02), right + 0.02, bottom + 0.02
        crop_image(targets, padded)[..., 1] = 1
    return targets


def _sample_crops(sample: Sample, seed: int, copies: int) -> Iterator[tuple[Box, str]]:
    assert sample.label is not None
    yield (0, 0, 1, 1), sample.label
    for index in range(copies):
        rng = np.random.default_rng([seed, index])
        width, height = rng.uniform(0.65, 1, 2)
        left, top = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
        yield (left, top, left + width, top + height), sample.label
    if sample.boxes and copies:
        # A negative crop of the same image stops the head from learning the camera or the room.
        edges = np.array([box for _, box in sample.boxes])
        (left, top), (right, bottom) = edges[:, :2].min(axis=0) - 0.05, edges[:, 2:].max(axis=0) + 0.05
        margins = [(0, 0, left, 1), (right, 0, 1, 1), (0, bottom, 1, 1)]
        usable = [box for box in margins if min(box[2] - box[0], box[3] - box[1]) > 0.25]
        if usable:
            yield usable[seed % len(usable)], "none"


def crop_image(image: Array, box: Box) -> Array:
    height, width = image.shape[:2]
    left, top = min(int(box[0] * width), width - 1), min(int(box[1] * height), height - 1)
    return image[top : max(top + 1, round(box[3] * height)), left : max(left + 1, round(box[2] * width))]


def _augment(image: Array, masks: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Apply a random roll and flip to both arrays, then degrade `image`."""
    upright = rng.random() < (0.85 if image.shape[0] >= image.shape[1] else 0.3)
    size = (182, 252) if upright else (252, 182)
    rotation = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.normal(0, 5), 1.05)
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    image = cv2.warpAffine(image, rotation, size, borderMode=cv2.BORDER_REFLECT)
    masks = cv2.resize(masks, size, interpolation=cv2.INTER_NEAREST)
    masks = cv2.warpAffine(masks, rotation, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.5:
        image, masks = cv2.flip(image, 1), cv2.flip(masks, 1)
    return degrade_image(image, rng), masks


def degrade_image(image: Array, rng: np.random.Generator) -> Array:
    """Add motion blur, underexposure, a colour cast and sensor noise."""
    if rng.random() < 0.6:
        kernel = np.zeros((9, 9), np.float32)
        x, y = rng.integers(0, 9, 2).tolist()
        cv2.line(kernel, (x, y), (8 - x, 8 - y), (1,))
        image = cv2.filter2D(image, -1, kernel / kernel.sum())
    exposed = (image / 255) ** rng.uniform(0.75, 1.5) * rng.uniform(0.4, 1.2)
    exposed *= rng.uniform(0.88, 1.12, 3)
    return (exposed * 255 + rng.normal(0, rng.uniform(0, 5), image.shape)).clip(0, 255).astype(np.uint8)


def _clip_exposure(image: Array, rng: np.random.Generator) -> Array:
    """Raise the contrast until much of `image` clips, as in backlight or a dim hall."""
    pivot = np.quantile(image, rng.uniform(0.3, 0.7))
    stretched = (image - pivot) * rng.uniform(1.5, 3.5) + rng.uniform(30, 130)
    return stretched.clip(0, 255).astype(np.uint8)
