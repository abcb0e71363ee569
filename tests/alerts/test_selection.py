from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

import assistive
from assistive import Cue, Detector, Engine, Finding, Frame, load_profile
from assistive.plugin_api.registry import Registry
from assistive.simulator import Box, Leg
from helpers import collect_alerts, collect_steps, make_walk, make_wall


def run_script(script, fps=10):
    """The engine's steps frame_index a detector reports these findings, a list for each frame."""

    class ScriptedDetector(Detector):
        name = "obstacle"
        settings_model = load_profile().registry.classes("detectors")["obstacle"].settings_model
        cues = (Cue("thing", "small", "Small", 40, (500,)), Cue("thing", "big", "Big", 70, (900,)))

        def detect(self, scene):
            return script[scene.frame.index]

    class Package:
        @assistive.hookimpl
        def assistive_detectors(self):
            return [ScriptedDetector]

    engine = Engine(load_profile("home", Registry(Package())), "obstacle")
    return [engine.step(Frame(index / fps, index=index)) for index in range(len(script))]


def get_alerts(steps):
    return [alert for step in steps for alert in step.alerts if alert.type == "alert"]


finding_strategy = st.builds(
    Finding,
    st.just("thing"),
    st.sampled_from(["small", "big"]),
    st.floats(0, 1),
    st.floats(0, 6),
    st.floats(-20, 20),
)


@given(st.lists(st.lists(finding_strategy, max_size=3), max_size=30))
def test_alerts_are_deterministic_and_precede_every_warning(script):
    steps = run_script(script)
    assert get_alerts(steps) == get_alerts(run_script(script))
    for index, step in enumerate(steps):
        assert step.warning is None or get_alerts(steps[: index + 1])


@given(st.floats(0.2, 2.2), st.sampled_from([1, 5, 15, 30]), st.floats(5, 6))
def test_an_approach_is_announced_by_1_8_m_and_again_when_urgent(speed, fps, start_m):
    distances = [start_m - speed * i / fps for i in range(int(start_m / speed * fps))]
    announced = get_alerts(run_script([[Finding("thing", "big", 0.9, d, 0)] for d in distances], fps))
    assert announced[0].finding.distance_m >= 1.8
    assert [alert.urgent for alert in announced] in ([False], [False, True])


@given(st.integers(1, 20), st.floats(0.3, 2))
def test_a_single_frame_detection_is_never_announced(frame_index, distance_m):
    assert (
        get_alerts(run_script([[]] * frame_index + [[Finding("thing", "big", 1, distance_m, 0)]] + [[]] * 5))
        == []
    )


def test_the_warning_follows_the_highest_priority_hazard():
    findings = [Finding("thing", "small", 1, 1.2, 0), Finding("thing", "big", 1, 2.0, 0)]
    assert run_script([findings] * 5)[-1].warning.cue.phrase == "Big"


def test_a_briefly_lost_hazard_is_not_announced_twice():
    detections = [[Finding("thing", "big", 1, 1.8, 0)]] * 5
    assert len(get_alerts(run_script(detections + [[]] * 8 + detections))) == 1


def test_the_warning_stops_while_standing_and_resumes_on_walking():
    legs = [Leg(seconds=1), Leg(seconds=4, speed_mps=0), Leg(seconds=0.6, speed_mps=0.8)]
    beeping = [step.warning is not None for step, _ in collect_steps(make_walk(make_wall(3), legs=legs))]
    assert [now for before, now in pairwise(beeping) if now != before] == [True, False, True]


def test_a_person_ahead_at_the_wearers_speed_is_announced_once():
    leader = Box(at=(0, 1.8, 0), size=(0.45, 0.25, 1.7), velocity_mps=(0, 1.2))
    assert len(collect_alerts(make_walk(leader, seconds=8))) == 1


def test_an_intermittent_detection_is_announced_once_it_is_stable():
    detections = [Finding("thing", "big", 0.5, 1.9, 0)]
    assert len(get_alerts(run_script([detections, [], [], []] * 8 + [detections] * 5, fps=20))) == 1
