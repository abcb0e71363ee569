"""Runs a small network on the backbone's features and decodes its output into regions."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from assistive.inference.model import Model
from assistive.types.finding import compute_prominence
from assistive.types.frame import Array

MAX_REGIONS, MAX_BOXES = 4, 12
MIN_PEAK_LOGIT = -3  # A probability of 5%. Output with no higher presence logit is not decoded.
MASK_UPSCALE = 4  # Mask pixels per patch, along each axis.
SCORE_PATCH_COUNT = 4  # A region's score is the mean of this many of its highest patch scores.
MIN_BOX_SCORE = 0.1  # A patch with a lower probability proposes no box.
VOTE_IOU, SUPPRESSION_IOU = 0.6, 0.45  # Overlaps with the best box: to average with it, and to be discarded.
MASK_THRESHOLD, MASK_PEAK_FRACTION = 0.5, 0.6  # The mask cut-off is lowered for a weak peak.
MIN_PART_SCORE = 0.5  # The part must be more likely present than absent.
SCORE_PATCH_COUNT = 4
"""A thing's score is the mean of this many of its best patches."""


@dataclass(frozen=True, eq=False)
class Region:
    """One detected object in an image."""

    score: float
    """The presence probability, from 0 to 1."""
    mask: Array
    """A boolean mask that spans the whole image, at reduced resolution."""
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in fractions of the image."""
    states: dict[str, float]
    """The probability of each state. Empty for a head that outputs boxes."""
    part: tuple[float, float] | None
    """The x and y of its labelled part, such as a door handle, in fractions of the image, or None."""


def overlaps(box: Array, others: Array) -> Array:
    """Return the intersection over union of `box` with each row of `others`, as left, top, right, bottom."""
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    intersection = sides.clip(0).prod(axis=1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - intersection
    return intersection / np.maximum(union, 1e-9)


class Head(Model):
    """An ONNX file from `train` or `teach`, with logits per patch for presence, a part and each state.

    A box head outputs a score and the distances to the four edges of a box instead.
    """

    def fits(self) -> bool:
        """Read the card, and return whether the threshold and the output shape are valid."""
        self.states: list[str] = [str(state) for state in self.card["states"]]
        self.threshold: float = self.card["threshold"]
        self._outputs_boxes = bool(self.card.get("boxes"))
        self._cached: tuple[Array, list[Region]] | None = None
        shape = 5 if self._outputs_boxes else 2 + max(1, len(self.states)), 18, 13
        return 0 < self.threshold < 1 and self.maps(np.zeros((384, 18, 13), np.float32)).shape == shape

    def regions(self, features: Array) -> list[Region]:
        """Return all candidates, most prominent first. A score below `threshold` is unreliable."""
        cached = self._cached
        if cached is None or cached[0] is not features:
            maps = self.maps(features)
            decode = self.decode_boxes if self._outputs_boxes else partial(self.decode, states=self.states)
            self._cached = cached = features, decode(maps) if maps[0].max() > MIN_PEAK_LOGIT else []
        return cached[1]

    def confidence(self, region: Region) -> float:
        """Map a score to a finding's confidence. `threshold` maps to 0.8, which needs no second frame."""
        return min(1.0, 0.8 + 0.2 * (region.score - self.threshold) / (1 - self.threshold))

    @staticmethod
    def decode_boxes(maps: Array) -> list[Region]:
        """Decode a box head's logits by non-maximum suppression, averaging the boxes that overlap."""
        probabilities = 1 / (1 + np.exp(-maps.clip(-30, 30)))
        rows, columns = np.nonzero(probabilities[0] > MIN_BOX_SCORE)
        scores, *offsets = probabilities[:, rows, columns]
        x, y = (columns + 0.5) / maps.shape[2], (rows + 0.5) / maps.shape[1]
        boxes = np.column_stack([x - offsets[0], y - offsets[1], x + offsets[2], y + offsets[3]]).clip(0, 1)
        regions: list[Region] = []
        while len(regions) < MAX_BOXES and scores.any():
            overlap = overlaps(boxes[scores.argmax()], boxes)
            overlap[scores.argmax()] = 1
            votes = scores**2 * (overlap > VOTE_IOU)
            left, top, right, bottom = (votes @ boxes / votes.sum()).clip(0, 1).tolist()
            mask = np.zeros(maps.shape[1:], bool)
            mask[rows[votes > 0], columns[votes > 0]] = True
            regions.append(Region(float(scores.max()), mask, (left, top, right, bottom), {}, None))
            scores = scores * (overlap < SUPPRESSION_IOU)
        return regions

    @staticmethod
    def decode(maps: Array, states: list[str]) -> list[Region]:
        """Decode connected components from `maps`, the logits of presence, the part and each state."""
        presence, part = 1 / (1 + np.exp(-maps[:2].clip(-30, 30)))
        rows, columns = presence.shape
        threshold = min(MASK_THRESHOLD, MASK_PEAK_FRACTION * float(presence.max()))
        upscaled = cv2.resize(presence, (columns * MASK_UPSCALE, rows * MASK_UPSCALE))
        foreground = (upscaled > threshold).view(np.uint8)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(foreground, connectivity=4)
        regions = []
        for label in (stats[1:, 4].argsort()[::-1][:MAX_REGIONS] + 1).tolist():
            mask = labels == label
            coverage = cv2.resize(mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
            weight = presence * coverage
            logits = (maps[2:] * weight).sum(axis=(1, 2)) / weight.sum()
            exp_logits = np.exp(logits - logits.max())
            left, top, width, height = (stats[label, :4] / (upscaled.shape[::-1] * 2)).tolist()
            part_scores = part * cv2.dilate(coverage, np.ones((3, 3), np.uint8))
            row, column = divmod(int(part_scores.argmax()), columns)
            part_xy = (column + 0.5) / columns, (row + 0.5) / rows
            score = float(np.sort(weight, axis=None)[-SCORE_PATCH_COUNT:].mean())
            box = left, top, min(1, left + width), min(1, top + height)
            votes = dict(zip(states, (exp_logits / exp_logits.sum()).tolist(), strict=True))
            regions.append(
                Region(score, mask, box, votes, part_xy if part_scores.max() > MIN_PART_SCORE else None)
            )
        return sorted(regions, key=lambda region: -region.score * compute_prominence(region.box))
