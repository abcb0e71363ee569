"""Reads colour frames without depth from video files and webcams, through OpenCV."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from assistive.common.errors import UserError
from assistive.plugin_api.base import Source
from assistive.types.frame import Array, Frame
from assistive.types.settings import Settings

SUFFIXES = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg"}
WEBCAM_PATTERN = re.compile(r"(?:webcam:?|/dev/video)(\d*)", re.IGNORECASE)


class VideoFile(Source[Settings]):
    """A video file. It has no depth."""

    name = "video"

    @classmethod
    def claims(cls, target: str) -> bool:
        return Path(target).suffix.lower() in SUFFIXES and Path(target).is_file()

    def frames(self, target: str) -> Iterator[Frame]:
        capture = _open_capture(str(Path(target).resolve()))
        if not capture.isOpened():
            raise UserError(f"Cannot read the video {target}. It is damaged, or its codec is unknown.")
        for index, colour in enumerate(_read_rgb_images(capture)):
            yield Frame(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, colour, index=index)


class Webcam(Source[Settings]):
    """'webcam', or 'webcam:1' for the second one. It has no depth."""

    name = "webcam"
    live = isolated = True

    @classmethod
    def claims(cls, target: str) -> bool:
        return bool(WEBCAM_PATTERN.fullmatch(target))

    def frames(self, target: str) -> Iterator[Frame]:
        device_index = int(WEBCAM_PATTERN.sub(r"\1", target) or 0)
        capture = _open_capture(device_index)
        if not capture.isOpened():
            raise UserError(f"Cannot open {target}. Plug it in, and close other programs that use it.")
        for colour in _read_rgb_images(capture):
            yield Frame(time.monotonic(), colour)
        raise RuntimeError(f"{target} was unplugged")


def _open_capture(target: str | int) -> cv2.VideoCapture:
    """Open `target` with FFmpeg's logging disabled, because the caller reports the error."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    return cv2.VideoCapture(target)


def _read_rgb_images(capture: cv2.VideoCapture) -> Iterator[Array]:
    try:
        while (result := capture.read())[0]:
            yield cv2.cvtColor(result[1], cv2.COLOR_BGR2RGB)
    finally:
        capture.release()
