from dataclasses import replace

import pytest

from assistive.simulator import Box, Cover, Leg, Sensor
from helpers import collect_alerts, make_walk, make_wall


def collect_events(*covers, seconds=7, **options):
    walk = make_walk(
        seconds=seconds,
        speed=0,
        covers=[Cover(start_s=start_s, seconds=duration_s, by=by) for start_s, duration_s, by in covers],
    )
    return [
        (alert.type, alert.mode or alert.cause, alert.time) for alert, _ in collect_alerts(walk, **options)
    ]


def approx_time(seconds):
    return pytest.approx(seconds, abs=0.15)


@pytest.mark.parametrize("cover_s", [1.2, 2.8])
def test_a_cover_ticks_after_one_second_and_switches_mode_once_on_release(cover_s):
    assert collect_events((1, cover_s, "hand")) == [
        ("tick", None, approx_time(2)),
        ("mode", "door", approx_time(1.2 + cover_s)),
    ]


def test_a_second_gesture_switches_back():
    modes = [name for kind, name, _ in collect_events((1, 1.5, "hand"), (4, 1.5, "hand")) if kind == "mode"]
    assert modes == ["door", "obstacle"]


def test_a_cover_is_detected_when_only_the_image_edge_is_visible():
    def cover_all_but_edge(frame):
        if frame.time > 1:
            frame.depth[:, 30:], frame.colour[:, 30:] = float("nan"), 20
        return frame

    assert [
        (kind, cause) for kind, cause, _ in collect_events(seconds=5, transform_frame=cover_all_but_edge)
    ][-1] == (
        "fault",
        "covered",
    )


def test_lost_depth_in_a_dark_room_is_a_fault_not_a_gesture():
    assert [kind for kind, _, _ in collect_events((0, 9, "dark"), (2, 2, "no_depth"))] == [
        "fault",
        "recovered",
    ]


def test_the_gesture_works_in_the_dark():
    assert [kind for kind, _, _ in collect_events((0, 9, "dark"), (2, 1.5, "hand"))] == ["tick", "mode"]


@pytest.mark.parametrize("cover", [(1, 0.7, "hand"), (1, 2, "dark"), (1, 0.6, "no_depth")])
def test_a_short_cover_darkness_or_a_depth_dropout_emits_no_event(cover):
    assert collect_events(cover, seconds=4) == []


def test_a_long_cover_is_a_fault_not_a_gesture():
    assert collect_events((1, 4, "hand"))[1:] == [
        ("fault", "covered", approx_time(4)),
        ("recovered", "covered", approx_time(5.2)),
    ]


def test_a_second_without_depth_is_a_fault_not_a_gesture():
    assert collect_events((1, 2, "no_depth")) == [
        ("fault", "no_depth", approx_time(1.9)),
        ("recovered", "no_depth", approx_time(3.2)),
    ]


def test_a_persistent_fault_is_repeated():
    faults = collect_events(seconds=23, transform_frame=lambda frame: replace(frame, depth=None))
    assert faults == [("fault", "no_depth", approx_time(0.9)), ("fault", "no_depth", approx_time(20.9))]


def test_approaching_and_leaving_a_wall_does_not_switch_mode():
    legs = [Leg(seconds=1.7, speed_mps=0.5), Leg(seconds=1.5, speed_mps=0), Leg(seconds=2, speed_mps=-0.5)]
    assert {alert.type for alert, _ in collect_alerts(make_walk(make_wall(1), legs=legs))} == {"alert"}


def test_sparse_depth_is_not_a_fault():
    assert not [
        alert for alert, _ in collect_alerts(make_walk(sensor=Sensor(holes=0.92))) if alert.type == "fault"
    ]


def test_a_gap_in_a_recording_is_not_a_fault():
    assert (
        collect_events(
            seconds=2, transform_frame=lambda frame: replace(frame, time=frame.time + 60 * (frame.time > 1))
        )
        == []
    )


@pytest.mark.parametrize("start_s", [2.0, 2.4, 2.8])
def test_depth_that_is_lost_in_a_doorway_is_a_fault_not_an_obstacle(start_s):
    jambs = [Box(at=(x, 3, 0), size=(2, 0.12, 2.6)) for x in (-1.45, 1.45)]
    covers = [{"start_s": start_s, "seconds": 2, "by": "no_depth"}]
    sensor = {"width": 424, "height": 240, "fps": 10}
    walk = make_walk(*jambs, seconds=start_s + 1.1, covers=covers, sensor=sensor)
    assert [alert.cause for alert, _ in collect_alerts(walk) if alert.text] == ["no_depth"]
