"""Reads a camera trajectory in TUM format: time, position and a scalar-last quaternion."""

import logging
import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from assistive.common.validation import read_lines
from assistive.types.frame import Array

log = logging.getLogger(__name__)
MAX_TIME_DIFFERENCE_S = 0.06
"""Between a frame and its pose. A pedestrian moves about 8 cm in this time."""
MAX_CANDIDATE_COUNT = 20  # Covers that time at pose rates up to 300 Hz.
MAX_LEAD_S = 3600
"""If the first frame precedes the first pose by more than this, their clocks differ."""


class Trajectory:
    """The poses in a file. It is empty if the file is missing."""

    def __init__(self, path: Path) -> None:
        rows, invalid_lines = [], []
        for line_number, line in read_lines(path) if path.is_file() else ():
            if fields := re.findall(r"[^\s,;]+", line.partition("#")[0]):
                with suppress(ValueError):
                    row = [float(field) for field in fields]
                    if len(row) == 8 and math.isfinite(sum(row)) and any(row[4:]):
                        rows.append(row)
                        continue
                invalid_lines.append(line_number)
        if invalid_lines and (invalid_lines != [1] or not rows):  # Line 1 can be a header.
            message = "%s, line %d: it should be a time, a position and a quaternion."
            log.warning(message, path, invalid_lines[0])
        self._rows = np.reshape(sorted(rows), (-1, 8))
        self._times = self._rows[:, 0].copy()
        self._offset_s: float | None = None

    def find_pose(self, time_s: float | None) -> Array | None:
        """Return the nearest 4x4 pose, or None. If the clocks differ, align the first pose and frame."""
        if time_s is None or not len(times := self._times):
            return None
        if self._offset_s is None:
            self._offset_s = 0 if times[0] - MAX_LEAD_S < time_s < times[-1] else times[0] - time_s
        time_s += self._offset_s
        start_index = min(len(times) - 1, int(times.searchsorted(time_s - MAX_TIME_DIFFERENCE_S)))
        candidates = self._rows[start_index : start_index + MAX_CANDIDATE_COUNT]
        row = candidates[np.abs(candidates[:, 0] - time_s).argmin()]
        if abs(row[0] - time_s) > MAX_TIME_DIFFERENCE_S:
            return None
        from scipy.spatial.transform import Rotation  # The import takes 0.3 s.

        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(row[4:] / math.hypot(*row[4:])).as_matrix(), row[1:4]
        return pose
