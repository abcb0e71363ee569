"""Smooths oriented boxes over time."""

import math

from assistive.geometry.cuboid import SMOOTHING_S, Cuboid
from assistive.perception.scene import Scene


class CuboidFilter:
    """Smooths the size and yaw of each box with the nearest box of the previous frame."""

    def __init__(self) -> None:
        self._time_s, self._heading_deg = -math.inf, 0.0
        self._previous_boxes: list[Cuboid] = []

    def update(self, scene: Scene, boxes: list[Cuboid]) -> list[Cuboid]:
        """Return `boxes` smoothed. They are unchanged for a still, or after a gap of 1.2 s or more."""
        time_s = -math.inf if scene.frame.time is None else scene.frame.time
        if self._previous_boxes and 0 < (elapsed_s := time_s - self._time_s) < 2 * SMOOTHING_S:
            turned_deg = scene.motion.heading_deg - self._heading_deg
            boxes = [box.smooth_towards(self._find_nearest(box), elapsed_s, turned_deg) for box in boxes]
        self._previous_boxes, self._time_s, self._heading_deg = boxes, time_s, scene.motion.heading_deg
        return boxes

    def _find_nearest(self, box: Cuboid) -> Cuboid:
        return min(self._previous_boxes, key=lambda previous: math.dist(previous.centre_m, box.centre_m))
