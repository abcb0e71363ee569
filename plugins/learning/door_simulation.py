"""Simulates randomised doors with dense or sparse stereo depth."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from assistive import Array, Frame
from assistive.simulator import Box, Leg, Sensor, Walk, simulate

from .point_sampling import CLASSES

ANGLES_DEG = {"closed": (0, 0), "semi_open": (22, 55), "open": (75, 100), "none": (0, 0)}
"""Leaf angle range per class. Angles between the ranges are ambiguous and are not sampled."""
HEIGHT_M = 2.03
Rgb = tuple[int, ...]
Size = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class SimulatedDoor:
    frame: Frame
    label: str
    box: tuple[float, float, float, float] | None  # Jittered to match a head's localisation error.
    position_m: tuple[float, float]  # Right and ahead.
    sparse_depth: bool
    """Whether only edges and textured surfaces return depth, as when the projector is off or in sunlight."""


def simulate_door(seed: int, scale: int = 1) -> SimulatedDoor:
    """Simulate one door. Seeds below 10**6 are reserved for training. `scale` multiplies the image size."""
    rng = np.random.default_rng([8, seed])
    label, sparse_depth = CLASSES[seed % 4], bool(rng.random() < 0.35)
    focal, width, height = [(106, 120, 212), (106, 212, 120), (154, 120, 160)][rng.integers(3)]
    width_m, ahead_m = rng.uniform(0.7, 1.05), rng.uniform(1.4, 3.6)
    right_m = rng.uniform(-1, 1) * np.clip(ahead_m * width / 2 / focal - width_m / 2 - 0.15, 0, 0.9)
    room = _RoomBuilder(rng, right_m, ahead_m, width_m)
    room.add_boxes(label, rng.uniform(*ANGLES_DEG[label]))
    noise = rng.uniform(0.01, 0.03) if sparse_depth else rng.uniform(0.003, 0.009)
    sizes = {"width": width * scale, "height": height * scale, "focal_px": focal * scale}
    walk = Walk(
        legs=[Leg(seconds=0.01, speed_mps=0)],
        boxes=room.boxes,
        sensor=Sensor(**sizes, noise=noise, holes=rng.uniform(0.05, 0.5), specks=rng.uniform(0, 10)),
        mount_m=(mount_m := rng.uniform(1.0, 1.6)),
        tilt_deg=(tilt_deg := rng.uniform(3, 24)),
        seed=seed,
    )
    frame = replace(next(simulate(walk))[0], time=None, imu=None)
    if sparse_depth:
        frame = replace(frame, depth=_sparsify_depth(frame, rng))
    sin, cos = math.sin(math.radians(tilt_deg)), math.cos(math.radians(tilt_deg))
    half_widths = rng.uniform(-0.04, 0.16 + 0.2 * sparse_depth, 2) + width_m / 2
    corners = [room.to_world(x, 0, z - mount_m) for x in half_widths * (-1, 1) for z in (0.3, HEIGHT_M)]
    right, ahead, up = np.array(corners).T
    projected = frame.in_colour(np.stack([right, -ahead * sin - up * cos, ahead * cos - up * sin])).clip(0, 1)
    box = None if label == "none" else (*projected.min(axis=1).tolist(), *projected.max(axis=1).tolist())
    return SimulatedDoor(frame, label, box, (right_m, ahead_m), sparse_depth)


class _RoomBuilder:
    """Builds a room from boxes, in wall coordinates with the origin at the doorway's centre."""

    def __init__(self, rng: np.random.Generator, right_m: float, ahead_m: float, width_m: float) -> None:
        self._rng, self._origin_m, self._width_m = rng, (right_m, ahead_m), width_m
        self._yaw_deg = rng.uniform(-30, 30)
        self.boxes: list[Box] = []

    def to_world(self, along: float, behind: float, z: float) -> tuple[float, float, float]:
        sin, cos = math.sin(math.radians(self._yaw_deg)), math.cos(math.radians(self._yaw_deg))
        x, y = self._origin_m
        return x + along * cos + behind * sin, y - along * sin + behind * cos, z

    def add_boxes(self, label: str, angle_deg: float) -> None:
        rand, uniform, half = self._rng.random, self._rng.uniform, self._width_m / 2
        wall_rgb, door_rgb, thick_m = self._pick_rgb(), self._pick_rgb(), uniform(0.1, 0.25)
        self._add_box(0, uniform(1.3, 7), 0, (30, 0.1, 4), self._pick_rgb())
        if label == "none":
            if rand() < 0.75:
                self._add_box(0, thick_m / 2, 0, (9, thick_m, 3), wall_rgb)
        else:
            self._add_box(0, thick_m / 2, HEIGHT_M, (2 * half, thick_m, 1), wall_rgb)
            self._add_box(0, 0, HEIGHT_M, (2 * half + 0.14, 0.05, 0.07), door_rgb)
            for side in (-1, 1):
                self._add_box(side * (2 + half), thick_m / 2, 0, (4, thick_m, 3), wall_rgb)
                self._add_box(side * (half + 0.035), 0, 0, (0.07, 0.05, HEIGHT_M), door_rgb)
            self._add_leaf(angle_deg, thick_m, door_rgb)
        for side in (-1, 1):
            if rand() < 0.25:
                self._add_box(side * (half + uniform(0.2, 1.2)), -0.75, 0, (0.1, 1.5, 3), wall_rgb)
            if rand() < 0.2:
                self._add_box(side * (half + uniform(0.3, 1.5)), 2.3, 0, (0.1, 4, 3), self._pick_rgb())
            for _ in range(self._rng.integers(3)):
                size = tuple(uniform((0.1, 0.05, 0.2), (0.7, 0.5, 1.1)))
                along = side * (half * (label != "none") + size[0] / 2 + uniform(0.1, 1.2))
                self._add_box(along, -size[1] / 2, (rand() < 0.4) * uniform(0.5, 1.3), size, self._pick_rgb())
        if rand() < 0.4:
            along, behind = uniform(-1, 1), uniform(1.4, 3)
            self._add_box(along, behind, 0, tuple(uniform(0.3, (1, 0.6, 1.8))), self._pick_rgb())

    def _add_leaf(self, angle_deg: float, thick_m: float, door_rgb: Rgb) -> None:
        rng, width = self._rng, self._width_m
        side, towards = rng.choice([-1, 1], 2)
        angle = math.radians(angle_deg * towards)
        # A leaf that opens away from the camera is hinged at the far end of the reveal.
        inset = 0.03 if towards > 0 else thick_m - 0.02

        def add_part(start: float, length: float, z: float, height: float, relief: float = 0) -> None:
            radius = start + length / 2
            along, behind = side * (radius * math.cos(angle) - width / 2), inset - radius * math.sin(angle)
            colour = self._pick_rgb() if relief else door_rgb
            size = length, 0.04 + relief, height
            self._add_box(along, behind, z, size, colour, side * math.degrees(angle))

        if rng.random() < 0.15:  # A glass door: only its frame returns depth.
            for start in (0, width - 0.1):
                add_part(start, 0.1, 0, 2)
            add_part(0, width, 0, 0.3)
            add_part(0, width, 0.95, 0.15)
        else:
            add_part(0, width, 0, HEIGHT_M)
        add_part(width - 0.17, 0.12, 1.0, 0.04, relief=0.1)
        if rng.random() < 0.4:
            add_part(width / 2 - 0.12, 0.24, rng.uniform(0.2, 1.6), 0.2, relief=0.01)

    def _add_box(
        self, along: float, behind: float, z: float, size: Size, colour: Rgb, yaw: float = 0
    ) -> None:
        fields = {"at": self.to_world(along, behind, z), "size": size, "colour": colour}
        self.boxes.append(Box.model_validate(fields | {"yaw_deg": self._yaw_deg + yaw}))

    def _pick_rgb(self) -> Rgb:
        return tuple(self._rng.integers(30, 240, 3).tolist())


def _sparsify_depth(frame: Frame, rng: np.random.Generator) -> Array:
    """Return the depth of passive stereo: valid at edges and in random patches, with some false matches."""
    assert frame.colour is not None and frame.depth is not None
    shape = frame.depth.shape

    def make_noise(count: int) -> Array:
        return cv2.resize(rng.standard_normal((count, count), np.float32), shape[::-1])

    width = round(rng.uniform(2.5, 8) * min(shape) / 120)
    edges = cv2.morphologyEx(frame.colour, cv2.MORPH_GRADIENT, np.ones((width, width), np.uint8)).any(axis=2)
    textured = (frame.colour[..., 0] * np.uint8(rng.integers(128) * 2 + 1)) < 256 * rng.uniform(0, 0.4)
    valid = (edges & (make_noise(20) > rng.uniform(-0.8, 0.3))) | textured
    valid |= make_noise(30) > rng.uniform(0.8, 1.6)
    depth = np.where(make_noise(25) > rng.uniform(0.6, 2), frame.depth * np.exp(make_noise(8)), frame.depth)
    return np.where(valid, depth, np.float32("nan"))
