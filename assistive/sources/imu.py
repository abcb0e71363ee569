"""Reads the `imu.csv` of a frame directory."""

import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from assistive.common.validation import read_lines
from assistive.types.frame import Array

log = logging.getLogger(__name__)


class ImuLog:
    """Streams the samples in step with the frames, so that a long log is never fully in memory."""

    def __init__(self, path: Path) -> None:
        self._rows = _parse_rows(path)
        self._next_row = next(self._rows, None)

    def read_until(self, time_s: float) -> Array:
        """Return the unread samples with a timestamp up to `time_s`, one per row."""
        rows = []
        while self._next_row is not None and self._next_row[0] <= time_s:
            rows.append(self._next_row)
            self._next_row = next(self._rows, None)
        return np.reshape(rows, (-1, 7))


def _parse_rows(path: Path) -> Iterator[list[float]]:
    """Yield the first seven columns (time, acceleration, angular velocity) of each line after the header."""
    last_time_s, has_warned = -math.inf, False
    for line_number, line in read_lines(path):
        # If the separator is a semicolon or a tab, a comma is a decimal separator.
        cells = re.split("[;\t]", line.replace(",", ".")) if re.search("[;\t]", line) else line.split(",")
        try:
            row = [float(cell.strip().strip('"').replace("\N{MINUS SIGN}", "-")) for cell in cells[:7]]
        except ValueError:
            row = []
        if len(row) == 7 and math.isfinite(sum(row)) and row[0] >= last_time_s:
            last_time_s = row[0]
            yield row
        elif not has_warned and (last_time_s > -math.inf or row) and re.search(r"\d", line):
            message = "%s, line %d is skipped, with any like it: it should be seven numbers, in time order."
            log.warning(message, path, line_number)
            has_warned = True
