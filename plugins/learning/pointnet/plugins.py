"""A classifier that runs PointNet on a door's box, and a detector that runs it on the whole frame."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from assistive import (
    BLURRED,
    DOOR_CUES,
    DOOR_PHRASES,
    Classifier,
    Detector,
    Finding,
    HeadSettings,
    Model,
    Scene,
    Setup,
    select_door_state,
)

from ..label_propagation import Box
from ..point_sampling import (
    CHANNEL_COUNT,
    CLASSES,
    MIN_POINT_COUNT,
    POINT_COUNT,
    SAMPLERS,
    compute_features,
    select_candidates,
)

THRESHOLD = 0.7  # Door probability. Above 0.5, because a closed door resembles a wall in depth.
MIN_CONFIDENCE = 0.8  # The confidence at which one frame suffices.


class PointNet(Model):
    """Outputs a logit per class, then the doorway's bearing and log distance."""

    def fits(self) -> bool:
        self._sampling, self._group_size = self.card["sampling"], self.card["group"]
        if self._sampling not in SAMPLERS or self._group_size not in range(1, 17):
            return False
        inputs = np.zeros((CHANNEL_COUNT, POINT_COUNT, self._group_size), np.float32)
        return self.maps(inputs).shape == (len(CLASSES) + 2, 1, 1)

    def supports_scene(self, scene: Scene) -> bool:
        """Return False for noisy depth, where a model trained only in simulation reads closed as open."""
        return scene.noise <= BLURRED or bool(self.card.get("real"))

    def predict(self, scene: Scene, box: Box | None) -> tuple[dict[str, float], float, float] | None:
        """Return the class probabilities, bearing (degrees) and distance (m), or None if too sparse."""
        points = select_candidates(scene, box)
        if points.shape[1] < MIN_POINT_COUNT:
            return None
        inputs = compute_features(points, self._sampling, self._group_size)
        *logits, slope, log_m = self.maps(inputs).ravel().tolist()
        exponentials = np.exp(np.array(logits) - max(logits))
        scores = dict(zip(CLASSES, (exponentials / exponentials.sum()).tolist(), strict=True))
        return scores, math.degrees(math.atan(slope / 3)), math.exp(min(3, log_m + 1))


def _normalise_states(scores: Mapping[str, float]) -> dict[str, float]:
    return {state: scores[state] / max(1e-9, 1 - scores["none"]) for state in CLASSES[:3]}


class PointNetClassifier(Classifier[HeadSettings]):
    """A door's state from the points in and beside its box."""

    name = "door-pointnet"
    settings_model = HeadSettings

    def __init__(self, settings: HeadSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._model = PointNet("pointnet", settings.head)

    def classify(self, scene: Scene, finding: Finding) -> Mapping[str, float]:
        result = self._model.supports_scene(scene) and finding.box and self._model.predict(scene, finding.box)
        return _normalise_states(result[0]) if result else {}


class DepthDoorDetector(Detector[HeadSettings]):
    """A door and its state from the whole depth picture, for a dark hall."""

    name = "door-depth"
    settings_model = HeadSettings
    slow, every_s = True, 0.13
    cues, phrases = DOOR_CUES, DOOR_PHRASES

    def __init__(self, settings: HeadSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._model = PointNet("pointnet", settings.head)

    def settle(self, probabilities: Mapping[str, float]) -> str | None:
        return select_door_state(probabilities)

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if (result := self._model.predict(scene, None)) and (presence := 1 - result[0]["none"]) > THRESHOLD:
            scores, bearing_deg, distance_m = result
            confidence = MIN_CONFIDENCE + (1 - MIN_CONFIDENCE) * (presence - THRESHOLD) / (1 - THRESHOLD)
            reliable = self._model.supports_scene(scene)
            state = select_door_state(_normalise_states(scores)) if reliable else None
            yield Finding("door", state, confidence, distance_m, bearing_deg)
