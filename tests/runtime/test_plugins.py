"""Third-party plugins: discovery, settings, classifier fusion and isolation of their failures."""

import itertools
import sys
import threading
import time
from pathlib import Path

import pytest

import assistive
from assistive import Classifier, Detector, Engine, Finding, Frame, Outputs, load_profile
from assistive.plugin_api.registry import Registry
from assistive.simulator import simulate
from assistive.supervision.supervisor import POLICIES
from helpers import (
    DEPTH_ONLY,
    get_error_message,
    make_walk,
    make_wall,
    parse_json_lines,
    replay_events,
    run_cli,
    write_file,
    write_recording,
)
from rig import wait_until

PUDDLE_PLUGIN_SOURCE = '''
import assistive

class Depth(assistive.Settings):
    metres: float = 1.0

class Puddle(assistive.Detector):
    """Finds puddles."""
    name = "puddle"
    settings_model = Depth
    cues = [assistive.Cue("puddle", None, "Puddle", 30, (400,), hazard=False)]

    def detect(self, scene):
        yield assistive.Finding("puddle", distance_m=self.settings.metres, bearing_deg=-30)

class Sonar(assistive.Feedback):
    name = "sonar"

    @classmethod
    def unavailable(cls):
        return "No sonar is fitted."

def hello():
    """Say hello."""
    print("Hello")

@assistive.hookimpl
def assistive_detectors():
    return [Puddle]

@assistive.hookimpl
def assistive_feedback():
    return [Sonar]

@assistive.hookimpl
def assistive_commands():
    return [hello]
'''


@pytest.fixture
def installed_plugins(monkeypatch):
    write_file("site/puddles.py", PUDDLE_PLUGIN_SOURCE)
    write_file("site/broken.py", "import a_missing_library")
    write_file("site/puddles-1.dist-info/METADATA", "Name: puddles\nVersion: 1")
    write_file(
        "site/puddles-1.dist-info/entry_points.txt", "[assistive]\npuddles = puddles\ncracked = broken"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))


def make_engine(toml, detectors=(), classifiers=(), **engine_options):
    class Package:
        @assistive.hookimpl
        def assistive_detectors(self):
            return detectors

        @assistive.hookimpl
        def assistive_classifiers(self):
            return classifiers

    return Engine(load_profile(write_file("p.toml", toml), Registry(Package())), **engine_options)


def test_plugins_listing_includes_unavailability_reasons(installed_plugins):
    listing = run_cli("plugins").stdout
    for line in ("obstacle:", "puddle: Finds puddles.", "No sonar is fitted.", "a_missing_library", "hello:"):
        assert line in listing
    assert "metres = 1.0" in run_cli("plugins", "puddle").stdout
    assert run_cli("hello").stdout == "Hello\n"


def test_plugin_detector_alerts_only_in_its_mode_and_hazards_alert_in_both(installed_plugins):
    profile = write_file("p.toml", 'modes.door.detectors = ["puddle"]\nsettings.puddle.metres = 3')
    recording = write_recording(make_walk(make_wall(2), seconds=0.5))

    def collect_alert_texts(mode):
        return {
            e["text"]
            for e in replay_events(recording, "--profile", profile, "--mode", mode)
            if e["type"] == "alert"
        }

    assert collect_alert_texts("door") - collect_alert_texts("obstacle") == {"Puddle, three metres, left"}
    assert collect_alert_texts("obstacle") < collect_alert_texts("door") and collect_alert_texts("obstacle")
    first = parse_json_lines(run_cli("detect", recording, "--json", "--profile", profile).stdout)[0]
    assert {finding["kind"] for finding in first["findings"]} == {"obstacle", "puddle"}


def test_plugin_settings_are_validated(installed_plugins):
    message = get_error_message("demo", "--profile", write_file("p.toml", "settings.puddle.meters = 3"))
    assert "settings.puddle.meters" in message and "Did you mean 'metres'" in message


def test_classifier_votes_are_fused():
    class Doors(Detector):
        name = "doors"

        def detect(self, scene):
            return [Finding("door")]

    def make_classifier(name, votes):
        return type(name, (Classifier,), {"name": name, "classify": lambda *_: votes})

    classifiers = [
        make_classifier("a", {"open": 0.6, "closed": 0.4}),
        make_classifier("b", {"open": 0.1, "closed": 0.9}),
        make_classifier("c", {}),
    ]
    engine = make_engine(
        'modes.door.detectors = ["doors"]\nclassifiers.door = ["a", "b", "c"]', [Doors], classifiers
    )
    assert [finding.state for finding in engine.step(Frame()).findings] == ["closed"]


def test_detector_exception_is_a_fault_and_other_detectors_continue():
    class Crash(Detector):
        name = "crash"

        def detect(self, scene):
            raise ZeroDivisionError

    frame = next(assistive.read_frames(write_recording(make_walk(make_wall(2), seconds=0.01))))
    alerts = make_engine('modes.door.detectors = ["crash"]', [Crash]).step(frame).alerts
    assert [alert.text for alert in alerts] == ["A plugin failed, crash", "Obstacle, two metres, ahead"]


def test_slow_detector_blocks_no_frame_and_its_result_is_used_later():
    release = threading.Event()

    class Slow(Detector):
        name, slow = "slow", True

        def detect(self, scene):
            release.wait()
            return [Finding("cat")]

    engine = make_engine('modes.door.detectors = ["slow"]', [Slow], outputs=Outputs(fast=False))
    assert [engine.step(Frame(i / 10)).findings for i in range(5)] == [[]] * 5
    release.set()
    assert wait_until(lambda: engine.step(Frame(0.5)).findings) == [Finding("cat")]


def collect_fault_alerts(engine, seconds):
    frames = (frame for frame, _ in simulate(make_walk(seconds=seconds, sensor={"fps": 2, "width": 60})))
    return [(round(a.time), a.text) for frame in frames for a in engine.step(frame).alerts if a.cause]


def test_hazard_detector_fault_repeats_until_recovery_and_other_faults_do_not():
    def make_failing_detector(name, hazard):
        def detect(self, scene):
            return [] if scene.frame.time > 30 else sys.exit()

        cues = [assistive.Cue(name, None, name, 30, hazard=hazard)]
        return type(name, (Detector,), {"name": name, "cues": cues, "detect": detect})

    engine = make_engine(
        'modes.door.detectors = ["a", "b"]',
        [make_failing_detector("a", True), make_failing_detector("b", False)],
    )
    assert collect_fault_alerts(engine, 62) == [
        (0, "Some warnings are off, a"),
        (0, "A plugin failed, b"),
        (20, "Some warnings are off, a"),
        (40, "Some warnings are off, a"),
        (58, "Plugin working again, a"),
        (58, "Plugin working again, b"),
    ]


@pytest.mark.parametrize(
    "members",
    [
        {"__init__": lambda *_: 1 / 0},
        {"detect": lambda *_: None},
        {"detect": lambda *_: (_ for _ in ()).throw(GeneratorExit)},
        {"detect": lambda *_: [Finding("cat", patience_s=None)]},
        {"detect": lambda *_: [Finding("cat", span_m=(0, 1, 2))]},
        {"detect": lambda *_: itertools.repeat(Finding("cat"))},
        {"detect": lambda *_: [Finding("cat", ["a list"])]},
        {"detect": lambda *_: [Finding("cat", details={"tail": object()})]},
        {
            "detect": lambda *_: [Finding("cat")],
            "cues": [assistive.Cue("cat", None, "", 1, words=int, hazard=False)],
        },
        {"detect": lambda *_: time.sleep(60)},
    ],
)
def test_hung_or_invalid_detector_is_reported_by_name(members, monkeypatch):
    monkeypatch.setitem(POLICIES, "quick detector", POLICIES["quick detector"]._replace(timeout_s=1))
    engine = make_engine(
        'modes.door.detectors = ["odd"]', [type("Odd", (Detector,), {"name": "odd"} | members)]
    )
    assert collect_fault_alerts(engine, 3) == [(0, "A plugin failed, odd")]


@pytest.mark.parametrize("votes", [{"body": float("nan")}, {"tall": 1}, "low"])
def test_failed_classifier_is_reported_and_the_warning_continues(votes):
    classifier = type("Faulty", (Classifier,), {"name": "faulty", "classify": lambda *_: votes})
    frame = next(simulate(make_walk(make_wall(2))))[0]
    alerts = make_engine('classifiers.obstacle = ["faulty"]', [], [classifier]).step(frame).alerts
    assert [alert.text for alert in alerts] == ["A plugin failed, faulty", "Obstacle, two metres, ahead"]


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: time.sleep(60)])
def test_failed_or_hung_channel_is_reported_on_other_channels(failure):
    class Package:
        @assistive.hookimpl
        def assistive_feedback(self):
            return [type("Belt", (assistive.Feedback,), {"name": "belt", "announce": lambda *_: failure()})]

    toml = DEPTH_ONLY.read_text() + 'feedback.channels = ["belt"]'
    profile = load_profile(write_file("p.toml", toml), Registry(Package()))
    assistive.run(
        profile,
        str(write_recording(make_walk(make_wall(3.5), seconds=2))),
        outputs=Outputs(events=Path("e.jsonl")),
    )
    texts = [event["text"] for event in parse_json_lines(Path("e.jsonl").read_text())]
    assert "Some warnings are off, belt" in texts and "Obstacle, two metres, ahead" in texts
    assert not any("working again" in text for text in texts)


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"state": "tall"},
        {"confidence": 2},
        {"distance_m": float("nan")},
        {"bearing_deg": 200},
        {"box": (0, 0, 9, 9)},
    ],
)
def test_finding_is_validated_on_construction(invalid_fields):
    with pytest.raises(ValueError, match=next(iter(invalid_fields))):
        Finding(**{"kind": "obstacle", "state": "low"} | invalid_fields)
