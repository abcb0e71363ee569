"""Classifies a door's state from its point cloud, which works in darkness."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .plugins import DepthDoorDetector

    return [DepthDoorDetector]


@assistive.hookimpl
def assistive_classifiers() -> list[Any]:
    from .plugins import PointNetClassifier

    return [PointNetClassifier]
