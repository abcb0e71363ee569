"""Texture, reflections, people and depth errors in simulated images."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from assistive.simulator import Box, Leg, Person, Sensor, Walk, simulate

WALL = Box(at=(0, 5, 0), size=(20, 0.1, 6))


def simulate_images(sensor=None, seconds=0.2, speed_mps=0, **options):
    """Return (frame, pose) pairs at 10 frames per second, without depth errors by default."""
    sensor = Sensor(**{"fps": 10, "noise": 0, "holes": 0, "specks": 0} | (sensor or {}))
    return list(simulate(Walk(legs=[Leg(seconds=seconds, speed_mps=speed_mps)], sensor=sensor, **options)))


def compute_world_points(frame, pose):
    k, (rows, columns) = frame.intrinsics, np.indices(frame.depth.shape)
    rays = np.dstack([(columns - k.cx) / k.fx, (rows - k.cy) / k.fy, np.ones(rows.shape)])
    return rays * frame.depth[..., None] @ pose.camera[:3, :3].T + pose.camera[:3, 3]


@pytest.mark.parametrize("rotate", [0, 90])
def test_true_camera_transform_maps_the_floor_to_zero_height(rotate):
    frame, pose = simulate_images({"rotate": rotate}, speed_mps=1, mount_roll_deg=10)[-1]
    assert frame.depth.shape == ((240, 424) if rotate else (424, 240))
    assert np.nanmax(np.abs(compute_world_points(frame, pose)[..., 2])) < 0.002


def test_texture_is_fixed_in_the_world():
    (first, first_pose), *_, (last, last_pose) = simulate_images(
        seconds=0.4, speed_mps=1, texture=0.6, boxes=[WALL]
    )
    local = (compute_world_points(last, last_pose) - first_pose.camera[:3, 3]) @ first_pose.camera[:3, :3]
    k = first.intrinsics
    pixels = (local[..., :2] / local[..., 2:] * k.fx + (k.cx, k.cy)).astype(np.float32)
    warped = cv2.remap(first.colour, pixels, None, cv2.INTER_LINEAR)
    for rows in (slice(40, 150), slice(250, 380)):
        expected = last.colour[rows, 40:200, 0].astype(float)
        assert expected.std() > 10
        assert np.abs(warped[rows, 40:200, 0] - expected).mean() < 3


def test_texture_fades_at_range_and_a_box_overrides_it():
    frame, _ = simulate_images(texture=1, tilt_deg=0, sway=0)[0]
    assert np.ptp(frame.colour[213:222, :, 0]) == 0
    frame, _ = simulate_images(texture=1, boxes=[WALL.model_copy(update={"texture": 0})])[0]
    assert np.ptp(frame.colour[:100, :, 0]) == 0


def test_glossy_floor_mirrors_the_wall_in_patches_that_grow_at_grazing_angles():
    frame, pose = simulate_images(gloss=0.8, boxes=[WALL], tilt_deg=40, sway=0)[0]
    points = compute_world_points(frame, pose)
    is_mirrored = points[..., 2] < -0.01
    assert points[is_mirrored][:, 1] == pytest.approx(4.95, abs=0.01)
    assert 0.9 > is_mirrored[125:210].mean() > is_mirrored[330:].mean()


def test_person_follows_the_path_and_stops_at_its_end():
    person = Person(path=[(-1, 3), (0, 3), (1, 3)], speed_mps=2, start_s=0.2)
    images = simulate_images(seconds=1.6, people=[person])
    for index, expected_x in ((1, -1), (7, 0), (15, 1)):
        points = compute_world_points(*images[index])
        assert points[points[..., 2] > 1][:, 0].mean() == pytest.approx(expected_x, abs=0.15)


@pytest.mark.parametrize("persistence", [0, 0.8])
def test_noise_persistence_is_the_correlation_between_frames(persistence):
    options = {"sway": 0, "tilt_deg": 0, "boxes": [WALL]}
    images = simulate_images({"noise": 0.005, "noise_persistence": persistence}, **options)
    first, second = (frame.depth[40:200].ravel() for frame, _ in images)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(persistence, abs=0.05)
    assert second.std() == pytest.approx(first.std(), rel=0.05)


def test_sensor_omits_colour_and_imu_and_scales_depth():
    expected, _ = simulate_images()[1]
    frame, _ = simulate_images({"colour": False, "imu": False, "depth_scale": 2})[1]
    assert frame.colour is None and frame.imu is None
    np.testing.assert_allclose(frame.depth, 2 * expected.depth, atol=0.002)


def test_walk_without_texture_loads_no_compiled_kernel():
    script = (
        "import sys; from assistive.simulator import Walk, simulate;"
        "next(simulate(Walk(legs=[{'seconds': 1}]))); assert 'assistive.simulator.texture' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
