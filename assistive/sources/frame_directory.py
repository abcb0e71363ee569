"""Reads frame directories, the product's format for recordings and labelled datasets."""

import json
import math
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from assistive.common.errors import UserError
from assistive.common.validation import lowercase_keys, read_lines
from assistive.plugin_api.base import Source
from assistive.sources.calibration import Calibration, read_calibration
from assistive.sources.image_files import read_colour
from assistive.sources.imu import ImuLog
from assistive.sources.poses import Trajectory
from assistive.types.frame import Array, Frame
from assistive.types.settings import Settings

INDEX_FILENAME = "frames.jsonl"
MAX_LEADING_INVALID_LINES = 1000  # A file that starts with this many invalid lines is not parsed further.


class RuntimeState(BaseModel):
    """The runtime state that a replay needs to reproduce the events of the recorded run."""

    model_config = ConfigDict(defer_build=True)
    fault: str | None = None
    conditions: tuple[str, ...] = ()
    presses: tuple[str, ...] = ()


class IndexEntry(BaseModel):
    """One line of `frames.jsonl`."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)
    image: str | None = None
    depth: str | None = None
    time: float | None = None
    assistive: RuntimeState | None = None


class FrameDirectory(Source[Settings]):
    """A folder with frames.jsonl and camera.json."""

    name = "folder"
    decodes = True

    @classmethod
    def claims(cls, target: str) -> bool:
        return (_get_directory(target) / INDEX_FILENAME).is_file()

    def frames(self, target: str) -> Iterator[Frame]:
        directory = _get_directory(target)
        calibration = read_calibration(directory)
        imu = ImuLog(directory / "imu.csv") if (directory / "imu.csv").is_file() else None
        trajectory = Trajectory(directory / "poses.txt")
        last_time_s = -math.inf
        pending_samples: list[Array] = []  # A corrupt frame's IMU samples pass to the next frame.
        for index, (line_number, line) in enumerate(read_lines(index_path := directory / INDEX_FILENAME)):
            if self.skipped_count == index == MAX_LEADING_INVALID_LINES:
                return
            location = f"{index_path}, line {line_number}"
            try:
                entry = IndexEntry.model_validate(lowercase_keys(json.loads(line)))
            except ValidationError as error:
                detail = error.errors()[0]
                self.skip(": ".join([location, *map(str, detail["loc"]), detail["msg"]]) + ".")
                continue
            except (ValueError, RecursionError):
                self.skip(f"{location}: it is cut off, or is not JSON in UTF-8.")
                continue
            pose = trajectory.find_pose(entry.time)
            if entry.time is not None and 0 <= entry.time - last_time_s < self.every_s:
                continue
            last_time_s = -math.inf if entry.time is None else entry.time
            samples = None
            if imu is not None and entry.time is not None:
                samples = np.vstack([*pending_samples, imu.read_until(entry.time)])
                pending_samples = [samples]
            try:
                frame = _load_frame(directory, calibration, entry, index=index, pose=pose, imu=samples)
            except ValueError as error:
                self.skip(str(error))
                continue
            if samples is not None:
                pending_samples = []
            yield frame


def _get_directory(target: str) -> Path:
    return Path(target).parent if Path(target).name == INDEX_FILENAME else Path(target)


def _load_frame(directory: Path, calibration: Calibration | None, entry: IndexEntry, **fields: Any) -> Frame:
    image_path, depth_path = (_resolve_path(directory, name) for name in (entry.image, entry.depth))
    fields |= {"time": entry.time, **dict(entry.assistive or ())}
    if calibration:
        return calibration.load_frame(image_path, depth_path, **fields)
    if depth_path:
        raise UserError(f"{directory} has depth but no camera.json. Add one with the camera's intrinsics.")
    return Frame(colour=read_colour(image_path, is_photo=True) if image_path else None, **fields)


def _resolve_path(directory: Path, name: str | None) -> Path | None:
    """Resolve `name`, with either path separator. Raise ValueError if it is outside `directory`."""
    path = PureWindowsPath(name or "")
    if path.anchor or ".." in path.parts:
        raise ValueError(f"{directory / INDEX_FILENAME}: '{name}' is not a path inside the folder.")
    return directory.joinpath(*path.parts) if name else None
