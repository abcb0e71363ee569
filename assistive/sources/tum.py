"""Reads the directory layout of the TUM RGB-D benchmark."""

import math
import re
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path

from assistive.common.validation import read_lines
from assistive.plugin_api.base import Source
from assistive.sources.calibration import Calibration, read_calibration
from assistive.sources.poses import Trajectory
from assistive.types.frame import Frame
from assistive.types.settings import Settings

MAX_PAIR_GAP_S = 0.04
"""Colour and depth have separate timestamps. They are paired if they differ by about a frame or less."""
FREIBURG_INTRINSICS = {
    "1": (517.3, 516.5, 318.6, 255.3),
    "2": (520.9, 521.0, 325.1, 249.7),
    "3": (535.4, 539.2, 320.1, 247.6),
    "": (525.0, 525.0, 319.5, 239.5),
}
"""The published fx, fy, cx and cy of the three Freiburg cameras, and the benchmark's default."""


class TumDirectory(Source[Settings]):
    """A folder with depth.txt and rgb.txt, as in the TUM RGB-D benchmark."""

    name = "tum"
    decodes = True

    @classmethod
    def claims(cls, target: str) -> bool:
        return (Path(target) / "depth.txt").is_file()

    def frames(self, target: str) -> Iterator[Frame]:
        directory = Path(target)
        calibration = read_calibration(directory) or _get_published_calibration(directory)
        colour_entries = self._read_file_list(path) if (path := directory / "rgb.txt").exists() else []
        trajectory = Trajectory(directory / "groundtruth.txt")
        for index, (time, depth_path) in enumerate(self._read_file_list(directory / "depth.txt")):
            colour_index = bisect(colour_entries, (time, depth_path))
            neighbours = colour_entries[max(0, colour_index - 1) : colour_index + 1]
            matches = [entry for entry in neighbours if abs(entry[0] - time) < MAX_PAIR_GAP_S]
            image_path = min(matches, key=lambda entry: abs(entry[0] - time))[1] if matches else None
            pose = trajectory.find_pose(time)
            try:
                frame = calibration.load_frame(image_path, depth_path, time=time, index=index, pose=pose)
            except ValueError as error:
                self.skip(str(error))
                continue
            yield frame

    def _read_file_list(self, path: Path) -> list[tuple[float, Path]]:
        entries = []
        for line_number, line in read_lines(path):
            if (line := line.strip()).startswith("#"):
                continue
            match = re.fullmatch(r"(\d+\.?\d*)[\s,;]+(.+)", line)
            if match and math.isfinite(float(match[1])):
                entries.append((float(match[1]), path.parent / match[2].replace("\\", "/")))
            else:
                self.skip(f"{path}, line {line_number}: it should be a time and a file name.")
        return sorted(entries)


def _get_published_calibration(directory: Path) -> Calibration:
    """Return the calibration of the camera named in the header of `depth.txt` or in the directory name."""
    with (directory / "depth.txt").open(errors="replace") as file:
        camera = re.search(r"freiburg([123])", file.read(500) + directory.resolve().name)
    fx, fy, cx, cy = FREIBURG_INTRINSICS[camera[1] if camera else ""]
    return Calibration(width=640, height=480, fx=fx, fy=fy, cx=cx, cy=cy, depth_unit_m=1 / 5000)
