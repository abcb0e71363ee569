"""The active-learning loop: fit, cross-validate and select the next queries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assistive import Array, Head, Region, select_door_state

from ..label_propagation import lift_boxes, project_boxes
from .learner import Learner
from .pictures import Label, Picture

QUERIES_PER_ROUND, FOLD_COUNT = 5, 5
MIN_BOXES, MIN_NEGATIVES, MIN_PER_STATE = 3, 3, 2  # Labelled pictures required before saving.
MAX_IMPORTED_LABELS = 60  # Per answer. More would slow each round for little gain.
DIVERSITY_WEIGHT = 0.3  # Cost of similarity to labelled pictures, in standard deviations of the score.
UNSURE_MARGIN = 0.5  # Standard deviations from the threshold within which a query is shown as unsure.


@dataclass(frozen=True)
class ValidationResult:
    """Pairs of a label and the prediction of a head that was not fitted on that picture's segment."""

    pairs: Sequence[tuple[str, str]] = ()

    @property
    def positive_count(self) -> int:
        return sum(truth != "none" for truth, _ in self.pairs)

    @property
    def detected_count(self) -> int:
        return sum(predicted != "none" for _, predicted in self.pairs)

    @property
    def true_positive_count(self) -> int:
        return sum("none" not in pair for pair in self.pairs)

    @property
    def correct_count(self) -> int:
        return sum(truth == pred or (truth == "present" and pred != "none") for truth, pred in self.pairs)

    @property
    def false_open_count(self) -> int:
        return list(self.pairs).count(("closed", "open"))

    def __str__(self) -> str:
        precision = _format_ratio(self.true_positive_count, self.detected_count)
        recall = _format_ratio(self.true_positive_count, self.positive_count)
        return f"Precision: {precision} announced were right. Recall: {recall} that show it were found."


class Lesson:
    """Fits a new head, or tunes `base`. `negatives` are pictures known not to show the object."""

    def __init__(self, pictures: Sequence[Picture], negatives: Sequence[Picture], base: Head | None) -> None:
        self.pictures, self.base = pictures, base
        self.learner = Learner([*pictures, *negatives], base)
        self.labels = {picture: picture.label for picture in pictures if picture.label}
        self.layer = self.learner.zero_layer
        self.queries: list[tuple[Picture, str]] = []
        """Each picture with the reason for the query: "unsure", "new" or "alarm"."""
        self.validation = self.base_validation = ValidationResult()
        self.propagated: set[Picture] = set()
        self._negative_labels = dict.fromkeys(negatives, Label(answer="none"))
        embeddings = np.stack([picture.features.mean(axis=(1, 2), dtype=np.float32) for picture in pictures])
        embeddings -= embeddings.mean(axis=0)
        self._embeddings = embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6)

    @property
    def answered(self) -> dict[Picture, Label]:
        return {picture: label for picture, label in self.labels.items() if label.answer != "skip"}

    @property
    def missing_box_count(self) -> int:
        boxed_count = sum(bool(label.boxes) for label in self.labels.values())
        return 0 if self.base else max(0, MIN_BOXES - boxed_count)

    def add_label(self, picture: Picture, label: Label) -> None:
        """Record `label` for `picture`, and refit after the last query of a round."""
        self.labels[picture] = label
        self.propagate_label(picture)
        self.queries = [query for query in self.queries if query[0] not in self.labels]
        if not self.queries:
            self.fit_round()

    def propagate_label(self, picture: Picture) -> None:
        """Propagate the boxes of `picture` to the unanswered pictures of its recording, if it has poses."""
        label = self.labels[picture]
        objects = lift_boxes(picture.posed_frame, label.boxes)
        self.propagated.discard(picture)
        for other in self.pictures if objects else ():
            answered = other in self.labels and other not in self.propagated
            frame = other.posed_frame if other.source == picture.source and not answered else None
            if frame and (boxes := project_boxes(objects, frame)) is not None:
                self.labels[other] = Label(answer=label.answer if boxes else "none", boxes=tuple(boxes))
                self.propagated.add(other)

    def fit_round(self) -> None:
        if self.missing_box_count:
            return
        labels = self._select_training_labels()
        segments = sorted({picture.segment for picture in labels})
        folds = [set(segments[fold::FOLD_COUNT]) for fold in range(min(FOLD_COUNT, len(segments)))]
        layers = [self._fit({p: x for p, x in labels.items() if p.segment not in fold}) for fold in folds]

        def cross_validate(layers: Sequence[Array]) -> ValidationResult:
            layer_of = {segment: layer for fold, layer in zip(folds, layers, strict=True) for segment in fold}
            pairs = [(label.answer, self.predict(p, layer_of[p.segment])[0]) for p, label in labels.items()]
            return ValidationResult(pairs)

        self.layer, self.validation = self._fit(labels), cross_validate(layers)
        self.base_validation = cross_validate([self.learner.zero_layer] * len(folds))
        if self.validation.false_open_count > self.base_validation.false_open_count:
            self.layer = self.learner.tie_closed_and_open(self.layer)
            self.validation = cross_validate([self.learner.tie_closed_and_open(layer) for layer in layers])
        self.queries = self._select_queries()

    def predict(self, picture: Picture, layer: Array | None = None) -> tuple[str, Region | None]:
        """Return the predicted state ("unsure" and "none" included) and the region that it is based on."""
        regions = self.learner.detect_regions(self.layer if layer is None else layer, picture)
        if detection := next((region for region in regions if region.score >= self.learner.threshold), None):
            return (select_door_state(detection.states) or "unsure") if self.base else "present", detection
        return "none", max(regions, key=lambda region: region.score, default=None)

    def get_rejection_reason(self) -> str | None:
        """Return the reason why the head cannot be saved yet, or None."""
        validation, base = self.validation, self.base_validation
        counts = Counter(label.answer for label in self.labels.values())
        if self.missing_box_count:
            return f"It needs a box round it in {MIN_BOXES} pictures or more."
        if self.base is None:
            if counts["none"] < MIN_NEGATIVES:
                return (
                    f"It needs a no for {MIN_NEGATIVES} pictures or more, or it may be announced everywhere. "
                    "If all of them show it, add a recording without it."
                )
            if not validation.true_positive_count:
                return (
                    "It finds nothing in stretches that it has not learned from. Box it in other stretches."
                )
            if 2 * validation.true_positive_count <= validation.detected_count:
                return "Half or more of what it announces is wrong. Answer more, or check the answers."
        elif missing := [state for state in self.learner.states if counts[state] < MIN_PER_STATE]:
            names = " and ".join(missing).replace("semi_open", "half open")
            return f"It needs {MIN_PER_STATE} pictures or more of a door {names}, or it would unlearn that."
        elif validation.correct_count <= base.correct_count:
            verdict = "worse than" if validation.correct_count < base.correct_count else "no better than"
            score = f"{validation.correct_count} right against {base.correct_count}"
            return f"It tests {verdict} the shipped head: {score}."
        elif validation.false_open_count > base.false_open_count:
            return "It tests worse than the shipped head: it calls more closed doors open."
        return None

    def format_summary(self) -> str:
        if not (count := len(self.validation.pairs)):
            return ""
        tuned = _format_ratio(self.validation.correct_count, count)
        shipped = _format_ratio(self.base_validation.correct_count, count)
        compared = f" With the state, {tuned} are right, and with the shipped head {shipped}."
        return f"{self.validation}{compared if self.base else ''}"

    def _select_training_labels(self) -> dict[Picture, Label]:
        """Return the trainer's answers and an even subsample of the imported and propagated labels."""
        labels = self.answered
        imported = [p for p, label in labels.items() if label is p.label or p in self.propagated]
        for answer in {labels[picture].answer for picture in imported}:
            matching = [
                picture for picture in imported if labels.get(picture) and labels[picture].answer == answer
            ]
            for picture in set(matching) - set(matching[:: len(matching) // MAX_IMPORTED_LABELS + 1]):
                del labels[picture]
        return labels

    def _fit(self, labels: dict[Picture, Label]) -> Array:
        return self.learner.fit(labels | self._negative_labels) if labels else self.learner.zero_layer

    def _select_queries(self) -> list[tuple[Picture, str]]:
        """Select the smallest margins. Every third query is a detection unlike the labelled pictures."""
        predictions = [self.predict(picture) for picture in self.pictures]
        scores = np.array([region.score if region else 0 for _, region in predictions])
        margins = np.abs(scores - self.learner.threshold) / (scores.std() + 1e-6)
        detected = np.array([predicted != "none" for predicted, _ in predictions])
        for index, (predicted, region) in enumerate(predictions):
            if region and predicted != "none" and len(ranked := sorted(region.states.values())) > 1:
                margins[index] = min(margins[index], 2 * (ranked[-1] - ranked[-2]))
        labelled = np.array([picture in self.labels for picture in self.pictures])
        similarity = (self._embeddings @ self._embeddings[labelled].T).max(axis=1, initial=0)
        queries = []
        for rank in range(min(QUERIES_PER_ROUND, int((~labelled).sum()))):
            alarm = rank % 3 == 2 and (detected & ~labelled).any()
            costs = np.where(detected, margins / 3, np.inf) if alarm else margins
            index = int(np.where(labelled, np.inf, costs + DIVERSITY_WEIGHT * similarity).argmin())
            labelled[index], similarity = (
                True,
                np.maximum(similarity, self._embeddings @ self._embeddings[index]),
            )
            reason = "alarm" if alarm else "unsure" if margins[index] < UNSURE_MARGIN else "new"
            queries.append((self.pictures[index], reason))
        return queries


def _format_ratio(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "0 of 0"
