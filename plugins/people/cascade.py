"""Sliding-window detection with any OpenCV boosted cascade, for a board without the backbone model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
from pydantic import Field

from assistive import Array, Detector, Finding, Scene, Settings, Setup, UserError

from .detector import PERSON

MAX_DETECTIONS = 20  # Per frame, which bounds the tracker's work.
_cv2: Any = cv2  # OpenCV's type stubs lack the cascade classes.


class CascadeSettings(Settings):
    file: str = Field(
        "haarcascade_fullbody.xml", description="A cascade's .xml file, or the name of one of OpenCV's"
    )
    kind: str = Field("person", min_length=1, description="What it finds")
    side_px: int = Field(320, ge=64, le=1280, description="The picture's longer side is scaled to this")
    scale_step: float = Field(1.1, ge=1.02, le=2, description="Between the levels of the pyramid")
    neighbours: int = Field(3, ge=1, le=50, description="How many overlapping windows must agree")


class CascadeDetector(Detector[CascadeSettings]):
    """A boosted cascade: whole people by default. It needs no model, and finds far fewer."""

    name = "cascade"
    settings_model = CascadeSettings
    slow = True
    cues = (PERSON,)

    def __init__(self, settings: CascadeSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        if reason := self.unavailable():
            raise UserError(f"The detector 'cascade' cannot start. {reason}")
        paths = Path(settings.file).expanduser(), Path(_cv2.data.haarcascades) / settings.file
        path = next(filter(Path.is_file, paths), None)
        if path is None:
            raise UserError(f"There is no cascade {settings.file}. Check settings.cascade.file.")
        self._cascade = _cv2.CascadeClassifier()
        try:
            if not self._cascade.load(str(path)):
                raise ValueError
        except (cv2.error, SystemError, ValueError):
            raise UserError(f"{path} is not an OpenCV cascade. Check settings.cascade.file.") from None

    @classmethod
    def unavailable(cls) -> str | None:
        if hasattr(cv2, "CascadeClassifier"):
            return None
        return "Another OpenCV package has replaced opencv-contrib-python-headless. Install that one again."

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.frame.colour is not None:
            for votes, box in self.detect_boxes(scene.frame.colour):
                # The minimum neighbour count maps to 0.8, the confidence at which one frame suffices.
                confidence = 1 - 0.2 * math.exp(min(0, self.settings.neighbours - votes) / 10)
                yield scene.placed(Finding(self.settings.kind, None, confidence, box=box))

    def detect_boxes(self, colour: Array) -> list[tuple[int, tuple[float, float, float, float]]]:
        """Return (window count, box) pairs in descending order of window count."""
        scale = self.settings.side_px / max(colour.shape[:2])
        size = max(1, round(colour.shape[1] * scale)), max(1, round(colour.shape[0] * scale))
        grey = cv2.resize(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        boxes, votes = self._cascade.detectMultiScale2(
            grey, self.settings.scale_step, self.settings.neighbours - 1 or 1
        )
        width, height = size
        detections = [
            (int(count), (x / width, y / height, min(1, (x + w) / width), min(1, (y + h) / height)))
            for count, (x, y, w, h) in zip(votes, (map(int, box) for box in boxes), strict=True)
        ]
        return sorted(detections, reverse=True)[:MAX_DETECTIONS]
