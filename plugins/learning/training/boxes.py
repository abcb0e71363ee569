"""Trains box-regression heads, for objects that can be adjacent: each patch predicts its box edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from assistive import Array, Backbone, overlaps

from ..features import compute_cached_features, hash_image
from .datasets import Sample
from .examples import crop_image, degrade_image
from .network import BATCH_SIZE, build_network, optimise_network

MIN_VISIBLE = 0.2  # A box is dropped if the crop holds less of it, and it fills less of the crop.


@dataclass(frozen=True, eq=False)
class BoxExample:
    features: Array
    boxes: Array  # One row per object: left, top, right, bottom.
    group: str
    original: bool


def make_box_examples(sample: Sample, backbone: Backbone, copies: int) -> list[BoxExample]:
    """Return the image and `copies` crops of it, since a worn camera sees near people truncated."""
    colour, boxes = sample.frame.colour, np.reshape([box for _, box in sample.boxes], (-1, 4))
    assert colour is not None
    examples = [BoxExample(compute_cached_features(backbone, colour), boxes, sample.group, True)]
    seed = hash_image(colour)
    for index in range(copies):
        rng = np.random.default_rng([seed, index])
        size = (182, 252) if rng.random() < 0.5 else (252, 182)
        extent = np.array(size) / colour.shape[1::-1] * rng.uniform(0.8, 1.25, 2)
        extent *= (rng.uniform(0.3, 0.7) if index % 3 == 2 else rng.uniform(0.75, 1)) / extent.max()
        corner = rng.uniform(0, 1 - extent)
        crop = crop_image(colour, (*corner, *(corner + extent)))
        image = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
        unclipped = (boxes - np.tile(corner, 2)) / np.tile(extent, 2)
        inside = unclipped.clip(0, 1)
        inside = inside[_compute_areas(inside) > MIN_VISIBLE * np.minimum(_compute_areas(unclipped), 1)]
        if rng.random() < 0.5:
            image = cv2.flip(image, 1)
            inside = np.array([1, 0, 1, 0]) + inside[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
        image = degrade_image(image, rng) if index % 2 else image
        examples.append(BoxExample(compute_cached_features(backbone, image), inside, sample.group, False))
    return examples


def fit_box_network(examples: Sequence[BoxExample], epochs: int) -> nn.Sequential:
    network, rng = build_network(len(examples[0].features), 5), np.random.default_rng(0)
    shapes = sorted({example.features.shape for example in examples})
    buckets = [[example for example in examples if example.features.shape == shape] for shape in shapes]
    targets = {example: _make_targets(example) for example in examples}

    def compute_batch_loss() -> Tensor:
        bucket = buckets[rng.choice(len(buckets), p=[len(group) / len(examples) for group in buckets])]
        batch = [bucket[i] for i in rng.integers(len(bucket), size=BATCH_SIZE)]
        maps = network(torch.from_numpy(np.stack([example.features for example in batch])).float())
        return _compute_loss(maps, torch.from_numpy(np.stack([targets[example] for example in batch])))

    positive_count = sum(len(example.boxes) > 0 for example in examples)
    return optimise_network(network, compute_batch_loss, epochs * positive_count // BATCH_SIZE)


def compute_average_precision(
    detections: Sequence[Sequence[tuple[float, Array]]], truths: Sequence[Array]
) -> tuple[float, Array]:
    """Return the AP at an IoU of 0.5, and rows of score, precision and recall."""
    matches = []
    for scored, truth in zip(detections, truths, strict=True):
        unmatched = np.ones(len(truth), bool)
        for score, box in sorted(scored, key=lambda pair: -pair[0]):
            ious = overlaps(np.array(box), truth) * unmatched
            hit = bool(len(ious) and ious.max() >= 0.5)
            if hit:
                unmatched[ious.argmax()] = False
            matches.append((score, hit))
    scores, hits = np.reshape(sorted(matches, key=lambda pair: -pair[0]), (-1, 2)).T
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    recall = hits.cumsum() / max(1, sum(map(len, truths)))
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope @ np.diff(recall, prepend=0)), np.column_stack([scores, precision, recall])


def _make_targets(example: BoxExample) -> Array:
    """Return maps that hold 1 and the distances to the four box edges, for patches near a box centre."""
    rows, columns = example.features.shape[1:]
    y, x = (np.mgrid[:rows, :columns] + 0.5) / np.reshape((rows, columns), (2, 1, 1))
    targets, nearest = np.zeros((5, rows, columns), np.float32), np.ones((rows, columns))
    for left, top, right, bottom in example.boxes:
        x_offset = np.abs(x - (left + right) / 2) / max(0.35 * (right - left), 0.6 / columns)
        offset = np.maximum(x_offset, np.abs(y - (top + bottom) / 2) / max(0.3 * (bottom - top), 0.6 / rows))
        assigned = offset < nearest
        values = np.stack([np.ones_like(x), x - left, y - top, right - x, bottom - y])
        targets[:, assigned] = values[:, assigned]
        nearest[assigned] = offset[assigned]
    return targets


def _compute_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Return quality focal loss plus GIoU loss. The score regresses the IoU, so the best box ranks first."""
    inside = targets[:, 0] > 0
    predicted, expected = (part[:, 1:].permute(0, 2, 3, 1)[inside] for part in (maps.sigmoid(), targets))

    def compute_area(extents: Tensor) -> Tensor:
        return (extents[:, :2] + extents[:, 2:]).clamp(1e-4).prod(dim=1)

    overlap = compute_area(torch.minimum(predicted, expected))
    union = compute_area(predicted) + compute_area(expected) - overlap
    hull = compute_area(torch.maximum(predicted, expected))
    quality = torch.zeros_like(targets[:, 0])
    quality[inside] = (overlap / union).detach().clamp(0.2)
    entropy = functional.binary_cross_entropy_with_logits(maps[:, 0], quality, reduction="none")
    focal_loss = (entropy * (maps[:, 0].sigmoid() - quality) ** 2).sum()
    return (2 * focal_loss + 2 * (2 - overlap / union - union / hull).sum()) / inside.sum().clamp(BATCH_SIZE)


def _compute_areas(boxes: Array) -> Array:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
