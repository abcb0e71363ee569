"""An upright oriented box, with fitting to points and temporal smoothing."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from assistive.types.frame import Array

MIN_SIDE_M = 0.04  # A surface seen from one side has no measurable thickness.
MAX_FIT_POINTS = 160  # More points are subsampled, to bound the time of a fit.
POINTS_PER_OUTLIER = 60  # One point in this many is trimmed from each extreme.
SIDE_TOLERANCE_M = 0.015  # Added to the depth noise: a point this near a side lies on it.
AREA_PADDING_M = 0.1  # Added to each side, so that a thin box does not dominate the score.
SMOOTHING_S = 0.6  # The time constant of size and yaw.
MATCH_DISTANCE_M, MAX_SPEED_MPS, MAX_SIZE_CHANGE_M = 0.3, 2, 0.35
"""A box that moves faster than a brisk walk, or changes more in size, is a different object."""
_YAWS = np.radians(np.arange(-45, 45, 3, dtype=np.float32))[:, None]
_AXES = np.block([[np.cos(_YAWS), -np.sin(_YAWS)], [np.sin(_YAWS), np.cos(_YAWS)]])


@dataclass(frozen=True)
class Cuboid:
    """An upright oriented box in the wearer's axes."""

    CORNER_SIGNS: ClassVar[Array] = np.array(list(itertools.product((-1, 1), repeat=3))).T
    """One column per corner. Two corners share an edge if their indices differ in one bit."""
    EDGES: ClassVar[list[tuple[int, int]]] = [
        (a, a | bit) for bit in (1, 2, 4) for a in range(8) if not a & bit
    ]
    """The 12 edges, as pairs of corner indices."""

    centre_m: tuple[float, float, float]
    """The centre as right, ahead and up, in metres."""
    size_m: tuple[float, float, float]
    """Width, length and height, in metres."""
    yaw_deg: float
    """The rotation in degrees, clockwise seen from above."""

    @classmethod
    def fit_to_points(cls, points: Array, noise_m: float) -> Self:
        """Fit a box on the floor to `points`, rows of right, ahead and up with depth noise `noise_m`.

        A camera sees at most two sides, so the selected yaw puts the most points near a side.
        """
        points = points[:, :: points.shape[1] // MAX_FIT_POINTS + 1]
        projected = _AXES @ points[:2]
        trim_count = points.shape[1] // POINTS_PER_OUTLIER
        low, high = np.sort(projected, axis=1)[:, [trim_count, -1 - trim_count]].T[..., None]
        side_gaps = np.minimum(np.abs(projected - low), np.abs(high - projected))
        gaps = side_gaps.reshape(2, len(_YAWS), -1).min(axis=0)
        closeness = (1 / (1 + np.square(gaps / (SIDE_TOLERANCE_M + noise_m)))).mean(axis=1)
        spans = (high - low).reshape(2, -1)
        best_index = int((closeness / (spans + AREA_PADDING_M).prod(axis=0)).argmax())
        right, ahead = (low + high).reshape(2, -1)[:, best_index] / 2 @ _AXES[best_index :: len(_YAWS)]
        width, length = np.maximum(spans[:, best_index] - noise_m, MIN_SIDE_M).tolist()
        height = float(np.sort(points[2])[-1 - trim_count])
        centre_m = float(right), float(ahead), height / 2
        return cls(centre_m, (width, length, height), math.degrees(_YAWS[best_index, 0]))

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Build a box from the output of `as_json`."""
        return cls(tuple(data["centre_m"]), tuple(data["size_m"]), data["yaw_deg"])

    def as_json(self) -> dict[str, Any]:
        """Return the fields as a dictionary, rounded to 1 mm and 0.1 degrees."""
        return {
            "centre_m": [round(value, 3) for value in self.centre_m],
            "size_m": [round(value, 3) for value in self.size_m],
            "yaw_deg": round(self.yaw_deg, 1),
        }

    @property
    def corners(self) -> Array:
        """A (3, 8) array of right, ahead and up in metres, in the order of `CORNER_SIGNS`."""
        sin, cos = math.sin(math.radians(self.yaw_deg)), math.cos(math.radians(self.yaw_deg))
        axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return axes * self.size_m @ self.CORNER_SIGNS / 2 + np.array(self.centre_m)[:, None]

    def smooth_towards(self, previous: Self, elapsed_s: float, turned_deg: float) -> Self:
        """Smooth size and yaw towards `previous` if it matches, given the wearer's turn `turned_deg`.

        The position is not smoothed, because lag would misplace an object that the wearer is passing.
        """
        yaw_difference_deg = previous.yaw_deg - turned_deg - self.yaw_deg
        residual_deg = (yaw_difference_deg + 45) % 90 - 45
        quarter_turns = round((yaw_difference_deg - residual_deg) / 90)
        width, length, height = previous.size_m
        previous_size = np.array([length, width, height] if quarter_turns % 2 else previous.size_m)
        has_moved = math.dist(self.centre_m, previous.centre_m) > MATCH_DISTANCE_M + MAX_SPEED_MPS * elapsed_s
        if has_moved or abs(previous_size - self.size_m).max() > MAX_SIZE_CHANGE_M:
            return self
        decay = math.exp(-elapsed_s / SMOOTHING_S)
        width, length, height = (self.size_m + decay * (previous_size - self.size_m)).tolist()
        # Keep the previous axis order beyond 45 degrees, so that width and length do not alternate.
        size = (length, width, height) if quarter_turns % 2 else (width, length, height)
        yaw_deg = (self.yaw_deg + decay * residual_deg + 90 * quarter_turns + 90) % 180 - 90
        return replace(self, centre_m=(*self.centre_m[:2], height / 2), size_m=size, yaw_deg=yaw_deg)
