from dataclasses import replace

import numpy as np
import pytest

from assistive.simulator import Box, Flight, Leg, Sensor
from helpers import collect_alerts, collect_steps, make_walk, make_wall

NEAR_FLOOR = Box(at=(0, -6, -4), size=(20, 20, 4), ground=True)
"""Level ground up to an edge 4 m ahead."""


def make_edge_walk(count, riser_m, **options):
    flight = Flight(at=(0, 4, 0), steps=count, riser_m=riser_m, width_m=12, landing_m=9)
    return make_walk(NEAR_FLOOR, floor=False, flights=[flight], **options)


def collect_phrases(walk):
    return [alert.text.split(",")[0] for alert, _ in collect_alerts(walk)]


def make_manhole_walk(**options):
    rim = [Box(at=(x, 4.35, -4), size=(6, 0.7, 4)) for x in (-3.35, 3.35)]
    return make_walk(
        NEAR_FLOOR, *rim, Box(at=(0, 9.7, -4), size=(20, 10, 4), ground=True), floor=False, **options
    )


@pytest.mark.parametrize(
    "walk",
    [make_edge_walk(1, -0.12), make_edge_walk(1, -1.1), make_manhole_walk()],
    ids=["kerb", "platform", "manhole"],
)
def test_a_drop_is_announced_in_time_with_the_distance_to_its_edge(walk):
    (first, pose), (second, _) = collect_alerts(walk)
    assert (first.finding.kind, first.finding.state, second.urgent) == ("drop", None, True)
    assert 4 - pose.y >= 1.8
    assert first.finding.distance_m == pytest.approx(4 - pose.y, abs=0.15)


def test_a_drop_outranks_a_nearer_obstacle_and_has_its_own_sound():
    walk = make_edge_walk(1, -1, seconds=2.3)
    walk.boxes.append(Box(at=(0.2, 3.4, 0), size=(0.06, 0.06, 2)))
    step, _ = collect_steps(walk)[-1]
    assert {finding.kind for finding in step.findings} == {"obstacle", "drop"}
    assert step.warning.cue.kind == "drop"


@pytest.mark.parametrize("riser_m", [-0.15, -1])
def test_a_drop_under_the_view_is_remembered_through_a_long_wait_and_announced_again(riser_m):
    legs = [Leg(seconds=2.2), Leg(seconds=10, speed_mps=0), Leg(seconds=0.8, speed_mps=0.9)]
    history = collect_steps(
        make_edge_walk(1, riser_m, legs=legs, tilt_deg=5, sensor=Sensor(width=424, height=240))
    )
    waiting = [step for step, _ in history if 6 < step.time < 12]
    assert all(step.warning is None and step.findings[0].kind == "drop" for step in waiting)
    assert [a.cue.kind for step, _ in history if step.time > 12.2 for a in step.alerts][:1] == ["drop"]
    assert history[-1][0].warning.cue.kind == "drop"


@pytest.mark.parametrize(
    "next_leg", [Leg(seconds=2, speed_mps=0, turn_deg=180), Leg(seconds=2)], ids=["turn", "pass"]
)
def test_turning_away_from_a_kerb_or_passing_it_clears_its_track(next_leg):
    legs = [Leg(seconds=2.6), next_leg, Leg(seconds=1.5)]
    assert collect_steps(make_edge_walk(1, -0.15, legs=legs, tilt_deg=5))[-1][0].findings == []


def test_stairs_up_are_one_announcement_and_then_the_landing():
    (stairs, pose), (landing, top) = collect_alerts(make_edge_walk(8, 0.17, seconds=9, speed=0.8, cane=True))
    assert stairs.text == "Stairs up, two metres, about eight steps"
    assert stairs.finding.distance_m == pytest.approx(4 - pose.y, abs=0.15)
    assert stairs.finding.details["riser_m"] == pytest.approx(0.17, abs=0.02)
    assert (landing.text, top.z) == ("Landing", pytest.approx(1.36, abs=0.2))


def test_stairs_down_are_named_when_their_treads_show_and_are_quiet_underfoot():
    history = collect_steps(make_edge_walk(6, -0.17, seconds=8.5, speed=0.8, tilt_deg=25))
    phrases = [alert.text.split(",")[0] for step, _ in history for alert in step.alerts]
    assert phrases in (["Drop", "Stairs down", "Landing"], ["Stairs down", "Landing"])
    assert not any(step.warning for step, pose in history if pose.y > 4.2)
    assert next(step for step, pose in history if pose.y > 2.9).findings[0].details["steps"] == 6


def test_the_floor_fit_does_not_drift_onto_the_stairs():
    for step, _ in collect_steps(make_edge_walk(10, 0.15, seconds=8, speed=0.8)):
        assert step.scene.floor.pitch_deg == pytest.approx(15, abs=7)
        assert step.scene.floor.height_m == pytest.approx(1.35, abs=0.15)


def test_a_flight_with_no_floor_in_view_is_still_a_flight():
    flight = Flight(at=(0, 0.3, 0), steps=14)
    step, _ = collect_steps(
        make_walk(flights=[flight], seconds=0.3, speed=0, tilt_deg=0, sensor=Sensor(width=424, height=240))
    )[-1]
    assert [(finding.kind, finding.state) for finding in step.findings] == [("stairs", "up")]


def test_a_kerb_up_is_a_step_up_with_a_count_of_one():
    ((alert, _),) = collect_alerts(make_edge_walk(1, 0.15, seconds=5))
    assert alert.text.startswith("Step up, ")
    assert (alert.finding.kind, alert.finding.state, alert.finding.details["steps"]) == ("stairs", "up", 1)


def test_a_beam_over_the_stairs_is_still_announced():
    walk = make_edge_walk(8, 0.17, seconds=3)
    walk.boxes.append(Box(at=(0, 4.1, 1.65), size=(3, 0.2, 0.3)))
    assert set(collect_phrases(walk)) == {"Stairs up", "Head height"}


@pytest.mark.parametrize("slope_deg", [4.76, -4.76])
def test_ramps_are_silent(slope_deg):
    ramp = Box(
        at=(0, 10, 6 * np.tan(np.radians(slope_deg)) - 0.2),
        size=(9, 12.05, 0.2),
        slope_deg=slope_deg,
        ground=True,
    )
    assert collect_phrases(make_walk(NEAR_FLOOR, ramp, floor=False, seconds=7)) == []


@pytest.mark.parametrize("size", [(2, 2, 0.5), (0.4, 0.4, 0.2)], ids=["bed", "crate"])
def test_furniture_is_no_step_and_the_floor_behind_it_no_drop(size):
    assert set(collect_phrases(make_walk(Box(at=(0, 4 + size[1] / 2, 0), size=size)))) == {"Low obstacle"}


def test_floor_that_returns_no_depth_is_announced_once_and_ticks_while_it_lasts():
    mat = Box(at=(0, 4.5, 0), size=(3, 1.5, 0.005), dark=True)
    history = collect_steps(
        make_walk(mat, legs=[Leg(seconds=2), Leg(seconds=5, speed_mps=0), Leg(seconds=4)])
    )
    ((alert, pose),) = [(alert, pose) for step, pose in history for alert in step.alerts]
    assert (alert.finding.kind, alert.finding.state) == ("surface", "unknown")
    assert 3.75 - pose.y >= 1.8
    assert all(step.warning.cue.soft for step, _ in history if 2 < step.time < 7)
    assert history[-1][0].warning is None


def test_speckle_is_not_unseen_floor():
    assert collect_phrases(make_walk(seconds=8, sensor=Sensor(holes=0.55))) == []


def test_a_lamp_mirrored_in_a_glossy_floor_is_no_hole():
    def add_reflection(frame):
        depth = frame.depth.copy()
        depth[255:290, 85:155] *= 2.5
        return replace(frame, depth=depth)

    assert [
        alert.text
        for alert, _ in collect_alerts(make_walk(make_wall(9), tilt_deg=20), transform_frame=add_reflection)
    ] == []


def test_the_landing_between_two_flights_is_announced_and_so_is_the_second_flight():
    flights = [Flight(at=(0, 3, 0), steps=6, landing_m=1.8), Flight(at=(0, 6.2, 1.02), steps=6, landing_m=9)]
    assert collect_phrases(make_walk(flights=flights, seconds=12, speed=0.75)) == ["Stairs up", "Landing"] * 2


@pytest.mark.parametrize(("count", "riser_m"), [(12, -0.17), (1, -1.1)], ids=["stairs", "platform"])
def test_starting_at_an_edge_that_was_never_in_view_still_warns(count, riser_m):
    flight = Flight(at=(0, 0.5, 0), steps=count, riser_m=riser_m, width_m=12, landing_m=15)
    walk = make_walk(
        Box(at=(0, -1, -4), size=(9, 3, 4), ground=True), floor=False, flights=[flight], seconds=1, speed=0
    )
    assert collect_phrases(walk) in (["Drop"], ["Stairs down"])
