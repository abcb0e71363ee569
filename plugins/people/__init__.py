"""Detects people in the colour image. It identifies nobody and stores nothing."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_detectors() -> list[Any]:
    from .cascade import CascadeDetector
    from .detector import PersonDetector

    return [PersonDetector, CascadeDetector]
