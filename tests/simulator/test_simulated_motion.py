"""The simulated trajectory, and the IMU that is derived from it."""

import cv2
import numpy as np
import pytest

from assistive.simulator import Leg, MountEvent, Sensor, Walk, simulate

IDEAL_IMU = {"gyroscope_noise": 0, "gyroscope_bias": 0, "accelerometer_noise": 0, "accelerometer_bias": 0}
ABRUPT_LEGS = [Leg(seconds=1), Leg(seconds=1, turn_deg=70), Leg(seconds=1, speed_mps=0)]
SMOOTH_LEGS = [
    Leg(seconds=1),
    Leg(seconds=1, turn_deg=70, right_mps=0.4, look_right_deg=-40),
    Leg(seconds=1, speed_mps=0, look_down_deg=20, lower_m=0.4),
]


def simulate_motion(legs, sensor=None, **options):
    """Return the frames and the poses of a walk with 16-pixel images."""
    sensor = Sensor(**{"width": 16, "height": 16, "fps": 10} | (sensor or {}))
    return zip(*simulate(Walk(legs=legs, sensor=sensor, **options)), strict=True)


@pytest.mark.parametrize("legs", [ABRUPT_LEGS, SMOOTH_LEGS])
@pytest.mark.parametrize(("fps", "rotate"), [(5, 0), (25, 90)])
def test_integrated_imu_matches_the_true_rotation_and_position(legs, fps, rotate):
    events = [MountEvent(start_s=0.5, tilt_deg=-20, roll_deg=10, yaw_deg=5)]
    frames, poses = simulate_motion(legs, IDEAL_IMU | {"fps": fps, "rotate": rotate}, mount_events=events)
    samples = np.vstack([frame.imu for frame in frames])
    samples = samples[samples[:, 0] >= 0]
    assert np.diff(samples[:, 0]) == pytest.approx(0.01)
    rotations = [poses[0].camera[:3, :3]]
    for rate in (samples[:-1, 4:] + samples[1:, 4:]) / 2:
        rotations.append(rotations[-1] @ cv2.Rodrigues(rate * 0.01)[0])
    stride = 100 // fps
    assert np.array(rotations[::stride]) == pytest.approx(
        np.array([p.camera[:3, :3] for p in poses]), abs=0.01
    )
    acceleration = np.einsum("nij,nj->ni", rotations, samples[:, 1:4]) - (0, 0, 9.81)
    displacement = (acceleration.cumsum(axis=0).cumsum(axis=0) - acceleration.cumsum(axis=0)) * 0.01**2
    residual = np.array([pose.camera[:3, 3] for pose in poses]) - displacement[::stride]
    # The initial position and velocity are unobservable, so the residual is linear in time.
    design = np.vander(samples[::stride, 0], 2)
    assert np.abs(residual - design @ np.linalg.lstsq(design, residual)[0]).max() < 0.03


def test_stationary_imu_reads_upward_force_and_a_constant_bias():
    frames, _ = simulate_motion([Leg(seconds=4, speed_mps=0)], {"gyroscope_bias": 0.05}, sway=0, tilt_deg=0)
    first, second = np.split(np.vstack([frame.imu for frame in frames]), 2)
    assert first[:, 1:4].mean(axis=0) == pytest.approx([0, -9.81, 0], abs=0.2)
    assert np.linalg.norm(first[:, 4:].mean(axis=0)) > 0.01
    assert first[:, 4:].mean(axis=0) == pytest.approx(second[:, 4:].mean(axis=0), abs=0.002)


def test_side_step_and_posture_leave_the_heading_unchanged():
    posture = {"speed_mps": 0, "look_right_deg": 90, "look_down_deg": 30, "lower_m": 0.45}
    legs = [Leg(seconds=1, speed_mps=0), Leg(seconds=2, right_mps=0.5, **posture), Leg(seconds=1, **posture)]
    frames, poses = simulate_motion(legs, sway=0, tilt_deg=0)
    assert poses[-1].heading_deg == 0
    assert poses[-1].camera[:3, 3] == pytest.approx([1, 0, 0.9], abs=0.01)
    assert poses[-1].camera[:3, 2] == pytest.approx([3**0.5 / 2, 0, -0.5])
    forces = np.linalg.norm(np.vstack([frame.imu for frame in frames])[:, 1:4], axis=1)
    assert np.abs(forces - 9.81).max() < 2
    assert frames[0].pose is None


def test_mount_event_is_gradual_and_permanent():
    events = [MountEvent(start_s=1, seconds=2, tilt_deg=40)]
    _, poses = simulate_motion([Leg(seconds=4)], sway=0, tilt_deg=10, mount_events=events)
    tilts_deg = [np.degrees(np.arcsin(-poses[index].camera[2, 2])) for index in (10, 20, 30, 39)]
    assert tilts_deg == pytest.approx([10, 30, 50, 50])
