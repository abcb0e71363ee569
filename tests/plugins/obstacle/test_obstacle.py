from dataclasses import replace

import numpy as np
import pytest

from assistive.simulator import Box, Leg, Sensor
from helpers import collect_alerts, collect_steps, make_walk, make_wall, write_file

LANDSCAPE = Sensor(width=424, height=240)
HAZARDS = {
    "pole": (Box(at=(0.1, 4.525, 0), size=(0.05, 0.05, 2.2)), "body"),
    "rope": (Box(at=(0, 4.51, 0.9), size=(4, 0.02, 0.02)), "body"),
    "door edge": (Box(at=(-0.15, 4.9, 0), size=(0.04, 0.8, 2)), "body"),
    "table top": (Box(at=(0, 4.9, 0.72), size=(1.2, 0.8, 0.03)), "body"),
    "box": (Box(at=(0, 4.625, 0), size=(0.25, 0.25, 0.25)), "low"),
    "sign": (Box(at=(0, 4.52, 1.6), size=(0.7, 0.04, 0.4)), "head"),
}
CLEAR_SCENES = {
    "corridor": [Box(at=(x, 5, 0), size=(0.1, 14, 3)) for x in (-0.65, 0.65)],
    "doorway": [Box(at=(x, 4, 0), size=(2, 0.12, 2.5)) for x in (-1.43, 1.43)],
    "high sign": [Box(at=(0, 4, 2.05), size=(1.5, 0.05, 0.4))],
    "bin": [Box(at=(0.7, 4, 0), size=(0.4, 0.4, 0.9))],
    "ramp": [Box(at=(0, 9, 0.3), size=(4, 12, 0.2), slope_deg=4.76, ground=True)],
}


@pytest.mark.parametrize("name", HAZARDS)
@pytest.mark.parametrize(("mount_m", "tilt_deg", "holes"), [(1.0, 5, 0.1), (1.7, 30, 0.6)])
def test_a_hazard_is_announced_in_time_with_its_height_and_distance(name, mount_m, tilt_deg, holes):
    box, state = HAZARDS[name]
    alerts = collect_alerts(
        make_walk(box, seconds=2.6, mount_m=mount_m, tilt_deg=tilt_deg, sensor=Sensor(holes=holes), cane=True)
    )
    ((alert, pose),) = alerts
    assert alert.finding.state == state
    assert 4.5 - pose.y >= 1.8
    assert alert.finding.distance_m == pytest.approx(4.5 - pose.y, rel=0.1)


@pytest.mark.parametrize("name", CLEAR_SCENES)
def test_objects_outside_the_corridor_raise_no_alert(name):
    assert collect_alerts(make_walk(*CLEAR_SCENES[name], seconds=5, cane=True, tilt_deg=25)) == []


def test_a_slow_walker_is_warned_by_1_8_m_and_a_fast_one_sooner():
    slow, fast = (
        5 - collect_alerts(make_walk(make_wall(5), seconds=3.4 / v, speed=v))[0][1].y for v in (0.4, 1.8)
    )
    assert 1.8 <= slow < 2.3
    assert fast > slow + 0.8


@pytest.mark.parametrize(("x", "word"), [(-0.25, "left"), (0, "ahead"), (0.25, "right")])
def test_the_side_is_announced(x, word):
    alert, _ = collect_alerts(make_walk(Box(at=(x, 2, 0), size=(0.1, 0.1, 2)), seconds=0.5, speed=0, sway=0))[
        0
    ]
    assert alert.text == f"Obstacle, two metres, {word}"


def test_a_sign_behind_a_box_is_announced_as_well():
    sign = Box(at=(0, 5.2, 1.6), size=(0.7, 0.04, 0.4))
    states = [
        alert.finding.state for alert, _ in collect_alerts(make_walk(HAZARDS["box"][0], sign, seconds=2.85))
    ]
    assert states == ["low", "head"]


def test_a_wall_behind_a_pole_that_is_only_brushed_is_announced_in_time():
    alerts = collect_alerts(
        make_walk(Box(at=(0.27, 3.5, 0), size=(0.05, 0.05, 2)), make_wall(4.6), seconds=2.4)
    )
    _, (alert, pose) = [(alert, pose) for alert, pose in alerts if not alert.urgent]
    assert 1.8 <= 4.6 - pose.y == pytest.approx(alert.finding.distance_m, rel=0.1)


def test_a_bed_whose_edge_has_left_the_view_is_dead_reckoned():
    walk = make_walk(Box(at=(0, 4, 0), size=(2, 2, 0.5)), seconds=4.2, speed=0.6, sensor=LANDSCAPE)
    step, pose = collect_steps(walk)[-1]
    assert step.findings[0].distance_m == pytest.approx(3 - pose.y, abs=0.25)


def test_the_wearers_height_decides_what_is_overhead():
    sign = Box(at=(0, 4, 1.8), size=(1, 0.04, 0.4))
    assert collect_alerts(make_walk(sign))
    assert not collect_alerts(make_walk(sign), profile=write_file("short.toml", "wearer.height_m = 1.5"))


def test_a_sign_that_left_the_top_of_the_view_is_still_announced():
    sign = Box(at=(0, 5.02, 1.65), size=(0.7, 0.04, 0.4))
    alert, pose = collect_alerts(make_walk(sign, mount_m=1.2, tilt_deg=21, sensor=LANDSCAPE))[0]
    assert (alert.finding.state, alert.finding.box) == ("head", None)
    assert alert.finding.distance_m == pytest.approx(5 - pose.y, abs=0.25)


def test_warnings_continue_with_no_floor_in_view():
    ((step, _),) = collect_steps(make_walk(make_wall(1.2), seconds=0.05, tilt_deg=0, sensor=LANDSCAPE))
    assert not step.scene.floor.seen
    assert step.findings[0].distance_m == pytest.approx(1.2, rel=0.1)


def test_a_wall_inside_the_minimum_range_is_still_a_wall():
    legs = [Leg(seconds=3.7, speed_mps=0.5), Leg(seconds=4, speed_mps=0)]
    history = collect_steps(make_walk(make_wall(2), legs=legs))
    assert {alert.type for step, _ in history for alert in step.alerts} == {"alert"}
    assert all(step.findings[0].distance_m < 0.5 for step, pose in history if pose.y > 1.6)


def test_frames_a_second_apart_are_still_in_time():
    assert 6 - collect_alerts(make_walk(make_wall(6), seconds=4.5, sensor=Sensor(fps=1)))[0][1].y >= 1.8


def test_depth_outliers_are_no_obstacle():
    random = np.random.default_rng(0)

    def add_outliers(frame):
        outliers = random.uniform(0.3, 3, frame.depth.shape).astype(np.float32)
        return replace(frame, depth=np.where(random.random(outliers.shape) < 0.02, outliers, frame.depth))

    assert collect_alerts(make_walk(seconds=5, sensor=Sensor(specks=30)), transform_frame=add_outliers) == []


def test_something_carried_at_the_waist_is_no_obstacle():
    phone = Box(at=(0, 0.4, 1.0), size=(0.25, 0.15, 0.05), velocity_mps=(0, 1.2))
    assert collect_alerts(make_walk(phone, tilt_deg=25)) == []
