"""Fits a linear layer on the backbone's features, alone or as a residual on a base head."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np
from scipy.special import softmax

from assistive import Array, Head, Region

from .pictures import Label, Picture

THRESHOLD = 0.575  # For a new head. Above 0.5, which the top patches of any image exceed.
L2_PENALTY = 0.02
POSITIVE_PATCH_COUNT = 6  # Top-scoring patches taken as positives from a positive image without a box.
HARD_NEGATIVE_COUNT = 24  # Top-scoring patches taken from a negative image, beside a sample of the rest.
PRESENCE, STATES = 0, slice(2, None)  # Indices of a head's maps. Map 1 is the part.


class Learner:
    def __init__(self, pictures: Sequence[Picture], base: Head | None) -> None:
        self.states = base.states if base else ["present"]
        self.threshold = base.threshold if base else THRESHOLD
        self._is_new = base is None
        sample = np.hstack([_flatten(picture.features)[:, ::13] for picture in pictures])
        self._mean, self._scale = sample.mean(axis=1), np.sqrt(sample.var(axis=1).sum()) + 1e-6
        self._get_base_maps = cache(lambda p: _flatten(base.maps(p.features.astype("f4"))) if base else 0)
        self.zero_layer = np.zeros((2 + len(self.states), len(self._mean) + 1), np.float32)
        """A layer has one row per map: its weights, then its bias."""

    def detect_regions(self, layer: Array, picture: Picture) -> list[Region]:
        """Return the regions that the saved head would detect in `picture`."""
        maps = self._compute_maps(layer, picture).reshape(-1, *picture.features.shape[1:])
        return Head.decode(maps, self.states)

    def fit(self, labels: Mapping[Picture, Label]) -> Array:
        layer = self.zero_layer.copy()
        # Multiple-instance learning: each pass locates unboxed positives with the previous pass's layer.
        # Without a negative label, tuning a base head's presence could only lower its recall.
        has_negative = any(label.answer == "none" and picture.key for picture, label in labels.items())
        for first in (True, False, False) if self._is_new or has_negative else ():
            boxed = {p: label for p, label in labels.items() if label.boxes or label.answer == "none"}
            usable = boxed if first and self._is_new and any(x.boxes for x in boxed.values()) else labels
            rows = [self._sample_presence(layer, picture, label) for picture, label in usable.items()]
            if rows:
                layer[PRESENCE] = self._solve(rows, _sigmoid)[0]
        state_rows = [self._sample_state(layer, p, x) for p, x in labels.items() if x.answer in self.states]
        if state_rows and len(self.states) > 1:
            layer[STATES] = self._solve(state_rows, partial(softmax, axis=0))
        return layer

    def tie_closed_and_open(self, layer: Array) -> Array:
        """Return a copy of `layer` that preserves the base head's odds of closed against open."""
        rows, layer = [2 + self.states.index(state) for state in ("closed", "open")], layer.copy()
        layer[rows] = layer[rows].mean(axis=0)
        return layer

    def _compute_maps(self, layer: Array, picture: Picture) -> Array:
        return layer[:, :-1] @ _flatten(picture.features) + layer[:, -1:] + self._get_base_maps(picture)

    def _sample_presence(self, layer: Array, picture: Picture, label: Label) -> tuple[Array, ...]:
        ranked = self._compute_maps(layer, picture)[PRESENCE].argsort()
        if label.boxes:
            coverage = _compute_coverage(picture, label)
            patches = np.flatnonzero((coverage > 0.6 * coverage.max()) | (coverage == 0))
            positive = coverage[patches] > 0
            weights = np.where(positive, 1 / positive.sum(), 0.5 / max(30, int((~positive).sum())))
        else:
            negative = label.answer == "none"
            negative_patches = np.r_[ranked[-HARD_NEGATIVE_COUNT:], 0 : len(ranked) : 8]
            patches = negative_patches if negative else ranked[-POSITIVE_PATCH_COUNT:]
            positive = np.full(len(patches), not negative)
            weights = np.full(len(patches), (1.5 if negative else 1) / len(patches))
        offsets = self._compute_maps(self.zero_layer, picture)[None, PRESENCE, patches]
        return _flatten(picture.features)[:, patches], offsets, positive[None], weights

    def _sample_state(self, layer: Array, picture: Picture, label: Label) -> tuple[Array, ...]:
        """Return one sample of the object's mean features, because a head pools states over the object."""
        presence = _sigmoid(self._compute_maps(layer, picture)[PRESENCE])
        pool = presence**2 * (_compute_coverage(picture, label) + 1e-3)
        pool = (pool / pool.sum())[:, None]
        targets = np.array([[state == label.answer] for state in self.states])
        offsets = self._compute_maps(self.zero_layer, picture)[STATES] @ pool
        return _flatten(picture.features) @ pool, offsets, targets, np.ones(1)

    def _solve(self, rows: list[tuple[Array, ...]], link: Callable[[Array], Array]) -> Array:
        """Fit a logistic regression with per-sample offsets, which scikit-learn does not support.

        Boehning's bound on the Hessian is constant, so one inverse serves every iteration.
        """
        features, offsets, targets, weights = map(np.hstack, zip(*rows, strict=True))
        x = np.vstack([(features - self._mean[:, None]) / self._scale, np.ones(len(weights))]).astype("f4")
        weighted = x * weights.astype("f4")
        inverse = np.linalg.inv(weighted @ x.T * len(targets) / 4 + L2_PENALTY * np.eye(len(x), dtype="f4"))
        solution = velocity = np.zeros((len(targets), len(x)), "f4")
        for _ in range(30):
            lookahead = solution + 0.8 * velocity
            errors = (link(offsets + lookahead @ x) - targets).astype("f4")
            velocity = 0.8 * velocity - (errors @ weighted.T + L2_PENALTY * lookahead) @ inverse
            solution = solution + velocity
        slopes = solution[:, :-1] / self._scale
        return np.column_stack([slopes, solution[:, -1] - slopes @ self._mean])


def _flatten(maps: Array) -> Array:
    return maps.reshape(len(maps), -1).astype(np.float32)


def _compute_coverage(picture: Picture, label: Label) -> Array:
    """Return the fraction of each patch that lies inside a box of `label`."""

    def overlap_1d(count: int, low: float, high: float) -> Array:
        return np.diff(np.clip(np.arange(count + 1), low * count, high * count))

    rows, columns = picture.features.shape[1:]
    coverages = [np.outer(overlap_1d(rows, *b[1::2]), overlap_1d(columns, *b[::2])) for b in label.boxes]
    return np.max([np.zeros((rows, columns)), *coverages], axis=0).ravel()


def _sigmoid(scores: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(scores / 2)
