import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistive import Frame, Intrinsics
from assistive.simulator import Box, Leg, Sensor
from helpers import collect_steps, make_walk, make_wall


@given(st.floats(1.0, 1.7), st.floats(0, 30), st.floats(0.05, 0.6), st.booleans())
def test_the_floor_is_found_at_any_mount_height_and_tilt(mount_m, tilt_deg, holes, sideways):
    sensor = Sensor(holes=holes) if sideways else Sensor(holes=holes, width=424, height=240)
    walk = make_walk(make_wall(6), seconds=0.01, mount_m=mount_m, tilt_deg=tilt_deg, sway=0, sensor=sensor)
    floor = collect_steps(walk)[0][0].scene.floor
    assert floor.seen
    assert floor.height_m == pytest.approx(mount_m, abs=0.05)
    assert floor.pitch_deg == pytest.approx(tilt_deg, abs=1)


def test_a_table_is_not_fitted_as_the_floor():
    table = Box(at=(0, 3, 0.7), size=(4, 3, 0.04))
    for step, _ in collect_steps(make_walk(table, seconds=1.5, speed=0.8, mount_m=1.7, tilt_deg=25)):
        assert step.scene.floor.height_m == pytest.approx(1.7, abs=0.06)


def test_the_floor_mask_includes_the_floor_and_excludes_the_wall():
    scene = collect_steps(make_walk(make_wall(3), seconds=0.01))[0][0].scene
    assert scene.floor_mask[scene.points.ahead < 2.6].mean() > 0.9
    assert not scene.floor_mask[scene.points.up > 0.1].any()


@pytest.mark.parametrize("speed", [0, 0.6, 1.4])
def test_speed_is_estimated_from_a_wall_ahead(speed):
    motion = collect_steps(make_walk(make_wall(5), seconds=1.5, speed=speed))[-1][0].scene.motion
    assert motion.speed_mps == pytest.approx(speed, abs=0.2)
    assert motion.striding == (speed > 0)


def test_a_turn_is_measured():
    room = [make_wall(3), Box(at=(2.5, 0, 0), size=(0.1, 8, 3))]
    legs = [Leg(seconds=1.5, speed_mps=0, turn_deg=60), Leg(seconds=1.5, speed_mps=0)]
    assert sum(
        step.scene.motion.turned_deg for step, _ in collect_steps(make_walk(*room, legs=legs))
    ) == pytest.approx(60, abs=8)


@given(st.sampled_from([90, 180, 270]), st.integers(0, 5), st.integers(0, 3))
def test_rotating_a_frame_preserves_depth_to_colour_registration(degrees, column, row):
    def get_projected_colour(frame):
        ((v, u),) = np.argwhere(frame.depth > 0)
        k, colour_intrinsics = frame.intrinsics, frame.colour_intrinsics
        x, y, z, _ = frame.colour_from_depth @ [(u - k.cx) / k.fx, (v - k.cy) / k.fy, 1, 1]
        return frame.colour[
            round(colour_intrinsics.fy * y / z + colour_intrinsics.cy),
            round(colour_intrinsics.fx * x / z + colour_intrinsics.cx),
        ].tolist()

    depth, colour_from_depth = np.full((4, 6), np.nan, np.float32), np.eye(4)
    depth[row, column], colour_from_depth[:2, 3] = 1, (0.2, 0.1)
    colour = np.random.default_rng(0).integers(0, 255, (20, 30, 3), np.uint8)
    frame = Frame(
        0, colour, depth, Intrinsics(6, 4, 10, 10, 2, 1), Intrinsics(30, 20, 20, 20, 11, 7), colour_from_depth
    )
    assert get_projected_colour(frame.turned(degrees)) == get_projected_colour(frame)
