"""Door detection and door state classification."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .detector import DoorDetector

    return [DoorDetector]


@assistive.hookimpl
def assistive_classifiers() -> list[Any]:
    from .classifiers import GeometryClassifier, ImageClassifier

    return [ImageClassifier, GeometryClassifier]
