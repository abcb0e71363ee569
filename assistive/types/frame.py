"""Frames: the upright images that a source delivers, and their calibration."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""A NumPy array of any shape and dtype."""
_ROTATION_CODES = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera in pixels. Its axes are x to the right, y down and z forward."""

    width: int
    """The image width."""
    height: int
    """The image height."""
    fx: float
    """The horizontal focal length."""
    fy: float
    """The vertical focal length."""
    cx: float
    """The column of the principal point."""
    cy: float
    """The row of the principal point."""

    def turned(self, clockwise_deg: int) -> Self:
        """Return the intrinsics of the image rotated by a multiple of 90 degrees."""
        if clockwise_deg // 90 % 4 == 0:
            return self
        rotated = type(self)(self.height, self.width, self.fy, self.fx, self.height - 1 - self.cy, self.cx)
        return rotated.turned(clockwise_deg - 90)


@dataclass(frozen=True, eq=False)
class Frame:
    """One capture from a source. Either image may be absent.

    >>> Frame(time=0.0, depth=np.full((4, 4), 2, np.float32), intrinsics=Intrinsics(4, 4, 4, 4, 2, 2)).time
    0.0
    """

    time: float | None = None
    """Seconds. None marks a still, which is unrelated to the previous frame."""
    colour: Array | None = None
    """RGB, uint8."""
    depth: Array | None = None
    """Metres along the optical axis, float32, NaN where there is no reading."""
    intrinsics: Intrinsics | None = None
    """The depth image's intrinsics. They apply to colour too, unless `colour_intrinsics` is set."""
    colour_intrinsics: Intrinsics | None = None
    """The colour image's intrinsics, if it is not aligned to depth."""
    colour_from_depth: Array | None = None
    """A 4x4 transform in metres, given with `colour_intrinsics`."""
    imu: Array | None = None
    """Rows since the last frame: time, acceleration (m/s²), angular velocity (rad/s), in depth axes."""
    index: int = 0
    """The frame's index in its source. Skipped frames are counted."""
    fault: str | None = None
    """Why a live source has no images, such as "no_camera"."""
    conditions: tuple[str, ...] = ()
    """Other active conditions of a live source, such as "usb2"."""
    presses: tuple[str, ...] = ()
    """In a recording, the buttons that were pressed since the previous frame."""
    depth_unit_m: float = 0.001
    """The quantisation step of the raw depth."""
    pose: Array | None = None
    """In a recording that has them, a 4x4 transform from the depth camera's axes to the world's."""
    taken_at: float | None = None
    """The `time.monotonic` value at which a live source delivered it."""

    def __post_init__(self) -> None:
        if self.colour is not None and (self.colour.shape[2:] != (3,) or self.colour.dtype != np.uint8):
            raise ValueError(f"colour is {self.colour.shape} {self.colour.dtype}; expected (H, W, 3) uint8")
        if self.imu is not None and self.imu.shape[1:] != (7,):
            raise ValueError(f"imu has shape {self.imu.shape}; expected (N, 7)")
        if self.depth is not None:
            if (camera := self.intrinsics) is None:
                raise ValueError("intrinsics is None; it is required with depth")
            if self.depth.shape != (camera.height, camera.width):
                size = "x".join(map(str, self.depth.shape[::-1]))
                expected = f"{camera.width}x{camera.height}"
                raise ValueError(f"the depth picture is {size}, but the camera is {expected}")

    def in_colour(self, points: Array) -> Array:
        """Project (3, N) points in the depth camera's axes to (2, N) fractions of the colour image."""
        if (lens := self.colour_intrinsics or self.intrinsics) is None:
            raise ValueError("cannot project points: intrinsics and colour_intrinsics are None")
        if self.colour_from_depth is not None:
            points = self.colour_from_depth[:3, :3] @ points + self.colour_from_depth[:3, 3:]
        x, y = points[:2] / np.maximum(points[2], 0.01)
        return np.stack([(lens.fx * x + lens.cx) / lens.width, (lens.fy * y + lens.cy) / lens.height])

    def turned(self, clockwise_deg: int) -> Self:
        """Return this frame with its images, calibration, pose and IMU vectors rotated upright."""
        if clockwise_deg % 360 == 0:
            return self
        rotation_code = _ROTATION_CODES[clockwise_deg % 360]
        quarter_turn = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        axes = np.linalg.matrix_power(quarter_turn, clockwise_deg // 90 % 4)
        transform, imu = self.colour_from_depth, self.imu
        if imu is not None:
            rotation = axes[:3, :3]
            imu = np.hstack([imu[:, :1], imu[:, 1:4] @ rotation.T, imu[:, 4:] @ rotation.T])
        return replace(
            self,
            colour=None if self.colour is None else cv2.rotate(self.colour, rotation_code),
            depth=None if self.depth is None else cv2.rotate(self.depth, rotation_code),
            intrinsics=self.intrinsics and self.intrinsics.turned(clockwise_deg),
            colour_intrinsics=self.colour_intrinsics and self.colour_intrinsics.turned(clockwise_deg),
            colour_from_depth=None if transform is None else axes @ transform @ axes.T,
            pose=None if self.pose is None else self.pose @ axes.T,
            imu=imu,
        )


def depth_in_metres(raw: Array, unit_m: float) -> Array:
    """Convert a 16-bit depth image to `Frame.depth`. Zero and 65535 become NaN."""
    depth = raw.astype(np.float32)
    depth *= np.float32(unit_m)
    missing = cv2.bitwise_not(cv2.inRange(raw, np.array(1), np.array(65534)))
    return cv2.copyTo(np.full_like(depth, np.nan), missing, depth)
