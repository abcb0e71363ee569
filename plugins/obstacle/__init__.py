"""Detects standing and overhanging obstacles in the wearer's path."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .detector import ObstacleDetector

    return [ObstacleDetector]
