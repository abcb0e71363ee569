"""Derives gyroscope and accelerometer samples from the camera trajectory."""

import math

import numpy as np

from assistive.simulator.trajectory import Pose, Trajectory
from assistive.simulator.world import Walk
from assistive.types.frame import Array

IMU_HZ = 100
GRAVITY_MPS2 = 9.81
BODY_VIBRATION_MPS2 = 0.15
"""The standard deviation of vertical vibration on smooth ground."""
ROUGHNESS_GAIN = 30
"""Vertical vibration in m/s² per metre of ground roughness and per m/s of speed."""


class ImuModel:
    def __init__(self, walk: Walk, trajectory: Trajectory) -> None:
        sensor = walk.sensor
        self._trajectory, self._interval_s = trajectory, 1 / sensor.fps
        # A separate stream keeps the images independent of the IMU settings.
        self._rng = np.random.default_rng([walk.seed, 1])
        self._bias = self._rng.normal(0, np.repeat([sensor.accelerometer_bias, sensor.gyroscope_bias], 3))
        self._noise_std = np.repeat([sensor.accelerometer_noise, sensor.gyroscope_noise], 3)

    def sample_interval(self, time: float, pose: Pose) -> Array:
        """Return the `Frame.imu` rows of the frame at `time`, by central differences of the trajectory."""
        first_tick = math.floor((time - self._interval_s) * IMU_HZ + 1e-6) + 1
        ticks = np.arange(first_tick - 1, math.floor(time * IMU_HZ + 1e-6) + 2)
        cameras = self._trajectory.get_cameras(ticks / IMU_HZ)
        rotations, positions = cameras[:, :3, :3], cameras[:, :3, 3]
        force = np.diff(positions, 2, axis=0) * IMU_HZ**2
        shake_mps2 = ROUGHNESS_GAIN * pose.roughness_m * math.hypot(pose.speed_mps, pose.right_mps)
        force[:, 2] += self._rng.normal(GRAVITY_MPS2, math.hypot(BODY_VIBRATION_MPS2, shake_mps2), len(force))
        increments = rotations[:-1].transpose(0, 2, 1) @ rotations[1:]
        sine_vectors = (increments - increments.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / 2
        angles = np.arcsin(np.minimum(np.linalg.norm(sine_vectors, axis=1, keepdims=True), 1))
        rates = sine_vectors / np.sinc(angles / math.pi) * IMU_HZ
        values = np.hstack([np.einsum("nji,nj->ni", rotations[1:-1], force), (rates[:-1] + rates[1:]) / 2])
        values += self._bias + self._noise_std * self._rng.standard_normal(values.shape)
        return np.column_stack([ticks[1:-1] / IMU_HZ, values])
