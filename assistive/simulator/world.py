"""The description of a walk. The world axes are x right, y ahead of the start and z up, in metres."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat

from assistive.common.validation import read_toml, validate_model
from assistive.types.settings import Settings


class Box(Settings):
    """The only scene primitive. It models a wall, a pole, a rope, a ramp or the floor."""

    at: tuple[float, float, float]
    """The centre of the bottom face as x, y and z, in metres."""
    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    """Width, length and height, in metres."""
    yaw_deg: float = 0
    """The rotation in degrees, clockwise seen from above."""
    slope_deg: float = 0
    """The pitch in degrees. A positive value raises the far end."""
    ground: bool = False
    """Whether the wearer walks on top of it."""
    colour: tuple[int, int, int] = (170, 170, 160)
    """Red, green and blue, from 0 to 255."""
    roughness_m: float = Field(0, ge=0, le=0.1)
    """The RMS height of the bumps on the top face, in metres."""
    dark: bool = False
    """Whether it returns no depth."""
    velocity_mps: tuple[float, float] = (0, 0)
    """The constant velocity along x and y, in metres per second."""
    texture: float | None = Field(None, ge=0, le=1)
    """The contrast of the pattern on its faces, from 0 to 1. None uses `Walk.texture`."""
    gloss: float = Field(0, ge=0, le=1)
    """The fraction of the top face that mirrors at grazing angles. It has no effect on a sloped box."""


class Flight(Settings):
    """A flight of stairs with its landing. A single step is a kerb."""

    at: tuple[float, float, float]
    """The centre of the first edge at the starting level, as x, y and z in metres."""
    steps: int = Field(ge=1, le=100)
    """The number of risers."""
    riser_m: float = 0.17
    """The height of a step in metres. A negative value descends, and needs `Walk.floor` to be false."""
    going_m: PositiveFloat = 0.28
    """The depth of a tread, in metres."""
    width_m: PositiveFloat = 3
    """The width of the steps, in metres."""
    landing_m: PositiveFloat = 4
    """The depth of the last tread, in metres."""
    yaw_deg: float = 0
    """The direction of the flight, in degrees clockwise from y."""

    def boxes(self) -> Iterator[Box]:
        """Yield one ground box per step."""
        sin, cos = math.sin(math.radians(self.yaw_deg)), math.cos(math.radians(self.yaw_deg))
        x, y, z = self.at
        for step in range(1, self.steps + 1):
            depth_m = self.going_m if step < self.steps else self.landing_m
            offset_m = (step - 1) * self.going_m + depth_m / 2
            at = (x + offset_m * sin, y + offset_m * cos, z + step * self.riser_m - 4)
            yield Box(at=at, size=(self.width_m, depth_m, 4), yaw_deg=self.yaw_deg, ground=True)


class Person(Settings):
    """A person who walks along a polyline, and stands at its ends before and afterwards."""

    path: list[tuple[float, float]] = Field(min_length=1, max_length=1000)
    """The waypoints as x and y, in metres."""
    speed_mps: float = Field(1.2, gt=0, le=5)
    """The walking speed, in metres per second."""
    start_s: float = 0
    """The time of departure from the first waypoint, in seconds."""
    ground_m: float = 0
    """The z coordinate of the feet, in metres."""
    height_m: float = Field(1.75, ge=0.5, le=2.5)
    """The body height, in metres."""
    colour: tuple[int, int, int] = (70, 90, 140)
    """Red, green and blue, from 0 to 255."""


class Leg(Settings):
    """A segment of the walk. The first one starts at its own speeds and posture."""

    seconds: float = Field(gt=0, le=86_400)
    """The duration, in seconds."""
    speed_mps: float = Field(1.2, ge=-1, le=3)
    """The speed in metres per second. A negative value walks backwards."""
    turn_deg: float = 0
    """The total turn over the segment, in degrees clockwise."""
    right_mps: float = Field(0, ge=-1.5, le=1.5)
    """The side-step speed in metres per second. A negative value steps to the left."""
    look_right_deg: float = Field(0, ge=-120, le=120)
    """The chest's yaw from the heading at the end of the segment, in degrees clockwise."""
    look_down_deg: float = Field(0, ge=-60, le=60)
    """The chest's downward pitch at the end of the segment, in degrees."""
    lower_m: float = Field(0, ge=0, le=1)
    """The chest's distance below its standing height at the end of the segment, in metres. Seated is 0.45."""


class MountEvent(Settings):
    """A permanent movement of the camera on the chest. The changes of several events add up."""

    start_s: float
    """The start, in seconds from the beginning of the walk."""
    seconds: PositiveFloat = 0.3
    """The duration of the movement, in seconds."""
    tilt_deg: float = Field(0, ge=-120, le=120)
    """The change of downward pitch, in degrees. A negative value slips up and a positive one sags."""
    roll_deg: float = Field(0, ge=-180, le=180)
    """The twist about the optical axis, in degrees clockwise seen from behind."""
    yaw_deg: float = Field(0, ge=-90, le=90)
    """The twist about the vertical, in degrees clockwise seen from above."""
    lower_m: float = Field(0, ge=-1, le=1)
    """The loss of height, in metres."""


class Cover(Settings):
    """An interval in which the camera's images are degraded."""

    start_s: float
    """The start, in seconds from the beginning of the walk."""
    seconds: PositiveFloat
    """The duration, in seconds."""
    by: Literal["hand", "dark", "no_depth"] = "hand"
    """"hand" occludes both images, "dark" dims the colour image, and "no_depth" removes all depth."""


class Sensor(Settings):
    """The camera model. The defaults are a D435 worn sideways, at half its usual resolution."""

    width: int = Field(240, ge=16, le=1920)
    """The image width, in pixels."""
    height: int = Field(424, ge=16, le=1920)
    """The image height, in pixels."""
    focal_px: float = Field(212, ge=10)
    """The focal length, in pixels."""
    fps: float = Field(15, gt=0, le=90)
    """The frame rate, in frames per second."""
    noise: float = Field(0.005, ge=0)
    """The standard deviation of depth at 1 m, in metres. It grows with the square of the distance."""
    holes: float = Field(0.15, ge=0, le=1)
    """The fraction of pixels without a depth reading, in patches and single pixels."""
    specks: float = Field(3, ge=0, le=1000)
    """The mean number of false near patches per frame."""
    min_range_m: float = Field(0.28, ge=0)
    """Nearer surfaces give missing or false depth. In metres."""
    max_range_m: PositiveFloat = 12
    """Farther surfaces give no depth. In metres."""
    noise_persistence: float = Field(0, ge=0, le=1)
    """The correlation of depth noise, and of hole patches, between consecutive frames."""
    depth_scale: float = Field(1, ge=0.001, le=1000)
    """The ratio of reported depth to true depth."""
    rotate: Literal[0, 90, 180, 270] = 0
    """An undeclared clockwise rotation of the images and the IMU axes, in degrees."""
    colour: bool = True
    """Whether frames have a colour image."""
    imu: bool = True
    """Whether frames have IMU samples, at 100 Hz."""
    gyroscope_noise: float = Field(0.003, ge=0)
    """The standard deviation of an angular velocity sample, in rad/s."""
    gyroscope_bias: float = Field(0.003, ge=0)
    """The standard deviation from which each axis's constant bias is drawn, in rad/s."""
    accelerometer_noise: float = Field(0.03, ge=0)
    """The standard deviation of a specific force sample in m/s², excluding vertical vibration."""
    accelerometer_bias: float = Field(0.05, ge=0)
    """The standard deviation from which each axis's constant bias is drawn, in m/s²."""


class Walk(Settings):
    """A scene, the wearer's route through it, and the camera."""

    legs: list[Leg] = Field(min_length=1)
    """The segments of the route, which starts at the origin and heads along y."""
    boxes: list[Box] = Field(default_factory=list, max_length=2000)
    """The objects and ground surfaces."""
    flights: list[Flight] = Field(default_factory=list, max_length=100)
    """The stairs and kerbs."""
    people: list[Person] = Field(default_factory=list, max_length=100)
    """The other pedestrians."""
    mount_events: list[MountEvent] = Field(default_factory=list, max_length=100)
    """The movements of the camera on the chest."""
    covers: list[Cover] = Field(default_factory=list)
    """The intervals in which the camera's images are degraded."""
    sensor: Sensor = Field(default_factory=Sensor)
    """The camera model."""
    floor: bool = True
    """Whether there is level ground at z = 0 everywhere."""
    mount_m: PositiveFloat = 1.35
    """The camera's height above the feet, in metres."""
    tilt_deg: float = Field(15, ge=-45, le=80)
    """The camera's downward pitch, in degrees."""
    mount_roll_deg: float = Field(0, ge=-180, le=180)
    """The camera's twist about its optical axis, in degrees clockwise seen from behind."""
    mount_yaw_deg: float = Field(0, ge=-90, le=90)
    """The camera's twist about the vertical, in degrees clockwise seen from above."""
    texture: float = Field(0, ge=0, le=1)
    """The contrast of the pattern that is fixed to every surface, from 0 (flat colour) to 1."""
    gloss: float = Field(0, ge=0, le=1)
    """The `Box.gloss` of the ground that `floor` adds."""
    smooth: bool | None = None
    """Whether speeds and turns ramp. None is true if a leg side-steps, looks around or lowers the chest."""
    sway: float = Field(1, ge=0, le=3)
    """The gait amplitude. 1 is normal: ±2 cm of height, ±2 degrees of pitch and roll, ±4 degrees of yaw."""
    cane: bool = False
    """Whether a sweeping cane is rendered."""
    seed: int = Field(0, ge=0)
    """The seed of the sensor noise and the gait phase."""

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a walk from a TOML file. Raise UserError if it is invalid."""
        return validate_model(cls, read_toml(path), lambda _: path)
