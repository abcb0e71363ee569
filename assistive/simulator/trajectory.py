"""The continuous camera trajectory, from which both the images and the IMU samples are derived."""

import math
from dataclasses import dataclass, field

import numpy as np

from assistive.simulator.legs import BodyState, generate_states, get_state_rate_hz
from assistive.simulator.render import Solid
from assistive.simulator.world import Walk
from assistive.types.frame import Array

STEPS_PER_S = 1.8
_GAIT_HARMONICS = np.array([1, 1, 0.5, 0.5, 0.5])
"""Height and pitch oscillate once per step; yaw, roll and the cane once per two steps."""
_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


@dataclass(frozen=True)
class Pose:
    """The wearer's ground-truth state, in world axes."""

    x: float
    """The position of the feet to the right of the start, in metres."""
    y: float
    """The position of the feet ahead of the start, in metres."""
    z: float
    """The height of the feet, in metres."""
    heading_deg: float
    """The direction of forward travel, in degrees clockwise from y."""
    speed_mps: float
    """The speed along the heading, in metres per second."""
    roughness_m: float
    """The RMS bump height of the ground under the feet, in metres."""
    right_mps: float = 0.0
    """The side-step speed to the right of the heading, in metres per second."""
    camera: Array = field(default_factory=lambda: np.eye(4), compare=False, repr=False)
    """The 4x4 transform from the frame's camera axes (x right, y down, z forward) to the world's."""


class Trajectory:
    """A Catmull-Rom spline through the body states, plus the gait and the mount.

    States are generated on demand and discarded, so the earliest time of a query must not decrease by
    more than `history_s` from that of any earlier query.
    """

    def __init__(self, walk: Walk, solids: list[Solid], gait_phases: Array, history_s: float) -> None:
        self._walk, self._gait_phases, self._rate_hz = walk, gait_phases, get_state_rate_hz(walk)
        self._history_count = math.ceil(history_s * self._rate_hz) + 2
        self._generator = generate_states(walk, [solid for solid in solids if solid.box.ground])
        first, second = np.array(next(self._generator)), np.array(next(self._generator))
        # The first frame's IMU samples precede time 0, so the initial velocity is extrapolated backwards.
        self._first_index = -self._history_count
        self._states = [first + (second - first) * index for index in range(self._first_index, 1)] + [second]

    def get_pose(self, time: float) -> Pose:
        times = np.array([time])
        states = self._interpolate_states(times)
        state = BodyState(*states[0].tolist())
        camera = self._compute_cameras(times, states)[0]
        position, roughness_m = (state.x, state.y, state.z), max(0.0, state.roughness_m)
        return Pose(*position, state.heading_deg, state.speed_mps, roughness_m, state.right_mps, camera)

    def get_cameras(self, times: Array) -> Array:
        """Return (N, 4, 4) camera-to-world transforms at the N ascending `times`."""
        return self._compute_cameras(times, self._interpolate_states(times))

    def get_cane_sweep(self, time: float) -> float:
        """Return the lateral position of the cane's tip, from -1 to 1."""
        return float(self._compute_gait(np.array([time]))[4, 0])

    def _compute_gait(self, times: Array) -> Array:
        return np.sin(2 * math.pi * STEPS_PER_S * times[:, None] * _GAIT_HARMONICS + self._gait_phases).T

    def _interpolate_states(self, times: Array) -> Array:
        # Rounding makes a frame time select its state exactly when the two rates are equal.
        positions = np.round(times * self._rate_hz, 7)
        indices = np.floor(positions).astype(int)
        while self._first_index + len(self._states) < indices[-1] + 3:
            self._states.append(np.array(next(self._generator)))
        expired_count = max(0, int(indices[0]) - self._history_count - self._first_index)
        del self._states[:expired_count]
        self._first_index += expired_count
        weights = (positions - indices)[:, None] ** np.arange(4) @ _CATMULL_ROM
        neighbours = np.array(self._states)[indices[:, None] - self._first_index + np.arange(-1, 3)]
        return np.einsum("nk,nkf->nf", weights, neighbours)

    def _compute_cameras(self, times: Array, states: Array) -> Array:
        walk = self._walk
        x, y, z, heading, _, _, _, amplitude, look_right, look_down, lower_m = states.T
        heave, pitch, yaw, roll = self._compute_gait(times)[:4] * (walk.sway * amplitude)
        mount = np.array([[walk.tilt_deg], [walk.mount_roll_deg], [walk.mount_yaw_deg], [walk.mount_m]])
        for event in walk.mount_events:
            progress = (1 - np.cos(math.pi * np.clip((times - event.start_s) / event.seconds, 0, 1))) / 2
            mount = mount + np.outer(
                [event.tilt_deg, event.roll_deg, event.yaw_deg, -event.lower_m], progress
            )
        tilt, mount_roll, mount_yaw, mount_m = mount
        angles = np.radians(
            [
                heading,
                heading + 4 * yaw + look_right + mount_yaw,
                2 * pitch - tilt - look_down,
                2 * roll + mount_roll,
            ]
        )
        (sh, sy, sp, sr), (ch, cy, cp, cr) = np.sin(angles), np.cos(angles)
        level_right, level_down = np.array([cy, -sy, 0 * cy]), np.array([sy * sp, cy * sp, -cp])
        cameras = np.zeros((4, 4, len(times)))
        cameras[:3, 0] = cr * level_right + sr * level_down
        cameras[:3, 1] = cr * level_down - sr * level_right
        cameras[:3, 2] = sy * cp, cy * cp, sp
        cameras[:3, 3] = x + 0.025 * roll * ch, y - 0.025 * roll * sh, z + (mount_m + 0.02 * heave - lower_m)
        cameras[3, 3] = 1
        return cameras.transpose(2, 0, 1)
