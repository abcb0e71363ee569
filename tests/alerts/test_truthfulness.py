"""Mute, Repeat, the live view and the report state only what is true."""

import csv
import json
import re
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.request import urlopen

import pytest

from assistive import Cue, Detector, Engine, Finding, load_profile
from assistive.plugin_api.profile import Outputs
from assistive.runtime.detection import DetectionPipeline
from assistive.simulator import Box, simulate
from assistive.testing.playing import make_test_profile
from assistive_plugins.device.pattern_scheduler import PatternScheduler
from assistive_plugins.trainer.view import LiveView
from helpers import DEPTH_ONLY, make_walk, replay_events, run_cli, write_file, write_recording

FRAME_RATE_HZ = 10
NO_DETECTORS = "modes = {obstacle.detectors = [], door.detectors = []}"
SIGNAL_CUES = (
    Cue("signal", "off", "Signal off", 20, hazard=False, usual=True),
    Cue("signal", "on", "Signal on", 20, hazard=False),
)


@cache
def get_clear_frame():
    return next(simulate(make_walk(speed=0)))[0]


def make_detector(cues, get_findings):
    """Return a detector class whose findings are `get_findings(time)`."""
    members = {"name": "scripted", "cues": cues, "detect": lambda _, scene: get_findings(scene.frame.time)}
    return type("Scripted", (Detector,), members)


def collect_alerts(engine, end_s, presses=None, start_s=0, change_frame=lambda frame: frame):
    """Step `engine` over a clear floor. `presses` maps a time in seconds to an action."""
    alerts = []
    for index in range(round(start_s * FRAME_RATE_HZ), round(end_s * FRAME_RATE_HZ)):
        time = index / FRAME_RATE_HZ
        frame = replace(get_clear_frame(), time=time, index=index, imu=None)
        alerts += engine.step(change_frame(frame)).alerts
        if action := (presses or {}).get(time):
            alerts += engine.press(action)
    return alerts


def get_phrases(alerts):
    return [alert.text.split(",")[0] for alert in alerts]


def remove_depth_rows(frame, start_fraction, end_fraction):
    depth = frame.depth.copy()
    depth[round(start_fraction * len(depth)) : round(end_fraction * len(depth))] = 0
    return replace(frame, depth=depth)


def test_mute_does_not_silence_floor_without_depth():
    engine = Engine(load_profile(DEPTH_ONLY), "obstacle")
    alerts = collect_alerts(engine, 2, {0: "mute"}, change_frame=lambda f: remove_depth_rows(f, 0.3, 0.7))
    assert get_phrases(alerts) == ["Muted", "Floor not seen"]


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (["off", "on", "on", "on"], ["Signal on"]),
        (["off", "on", None, None], ["Signal on"]),
        (["off", "on", "off", "off"], []),
    ],
)
def test_a_state_change_during_a_mute_is_announced_after_it_unless_reverted(states, expected):
    detector = make_detector(SIGNAL_CUES, lambda t: [Finding("signal", s) for s in [states[int(t / 2)]] if s])
    alerts = collect_alerts(Engine(make_test_profile(detector), "obstacle"), 7, {1: "mute", 6: "mute"})
    assert get_phrases(alerts) == ["Muted", "Mute off", *expected]


def test_findings_delayed_by_a_mute_all_reach_the_motors():
    cues = [Cue(kind, None, kind, 20, hazard=False, buzz="---") for kind in ("bench", "lift")]
    detector = make_detector(cues, lambda time: [Finding(cue.kind) for cue in cues if time > 0.5])
    _, *alerts = collect_alerts(Engine(make_test_profile(detector), "obstacle"), 2, {0: "mute", 1: "mute"})
    rhythm = PatternScheduler(1)
    for alert in alerts:
        rhythm.announce(0, alert)
    levels = "".join(str(len(rhythm.get_active_motors(index / 100))) for index in range(600))
    assert len(re.findall("1+", levels)) == sum(len(alert.cue.buzz) for alert in alerts) == 9


@pytest.mark.parametrize("options", [{}, {"hazard": False}, {"moves": True}])
def test_repeat_names_a_finding_without_a_distance(options):
    detector = make_detector([Cue("cart", None, "Cart", 40, **options)], lambda _: [Finding("cart")])
    engine = Engine(make_test_profile(detector), "obstacle")
    collect_alerts(engine, 1)
    assert get_phrases(engine.press("repeat")) == ["Cart"]


def test_a_run_without_a_hazard_detector_announces_it_at_the_start():
    lines = replay_events(
        write_recording(make_walk(seconds=0.3)), "--profile", write_file("p.toml", NO_DETECTORS)
    )
    assert [line["text"] for line in lines] == ["Guide on", "Warnings are off", "Guide off"]


def test_each_answer_reports_that_warnings_are_off_and_no_heartbeat_ticks():
    profile = load_profile(write_file("p.toml", f"{NO_DETECTORS}\nalerts.heartbeat_s = 0.5"))
    alerts = collect_alerts(Engine(profile, "obstacle"), 3, {1: "repeat", 2: "repeat"})
    assert [(alert.text, alert.cue.buzz) for alert in alerts] == [("Warnings are off", "===")] * 3


def test_recovered_depth_does_not_claim_that_warnings_work():
    engine = Engine(load_profile(write_file("p.toml", NO_DETECTORS)), "obstacle")
    alerts = collect_alerts(engine, 2, change_frame=lambda frame: replace(frame, depth=None))
    alerts += collect_alerts(engine, 4, start_s=2)
    assert get_phrases(alerts) == ["Warnings are off", "No depth", "Warnings are off"]


def test_a_profile_change_announces_whether_warnings_are_off():
    with_hazards, without_hazards = load_profile(DEPTH_ONLY), load_profile(write_file("p.toml", NO_DETECTORS))
    engine, phrases = Engine(with_hazards, "obstacle"), []
    for index, profile in enumerate((without_hazards, without_hazards, with_hazards)):
        engine.retune(profile, DetectionPipeline(profile, Outputs(fast=True)))
        phrases += get_phrases(collect_alerts(engine, index + 0.2, start_s=index))
    assert phrases == ["Warnings are off", "Warnings are off", "Guide working again"]


def test_repeat_does_not_report_a_clear_path_when_every_hazard_detector_has_failed():
    detector = make_detector([Cue("cart", None, "Cart", 40)], lambda _: 1 / 0)
    engine = Engine(make_test_profile(detector).with_detectors("scripted"), "obstacle")
    collect_alerts(engine, 0.5)
    assert get_phrases(engine.press("repeat")) == ["Some warnings are off", "Cannot see"]


def test_the_live_view_marks_the_warning_of_an_obstacle_with_an_oriented_box(capsys):
    profile = load_profile().with_detectors("obstacle", "ground", "boxes")
    engine = Engine(profile, "obstacle")
    frames = simulate(make_walk(Box(at=(0, 3, 0), size=(0.5, 0.5, 0.9)), seconds=2))
    steps = (engine.step(frame) for frame, _ in frames)
    step = next(s for s in steps if s.warning and "box_3d" in s.findings[0].details)
    with closing(profile.start(LiveView)) as view:
        view.observe(step)
        address = re.search(r"http://\S+", capsys.readouterr().out)[0]
        with urlopen(address.replace("/?", "/state?"), timeout=30) as response:
            findings = json.load(response)["findings"]
    assert [(finding["name"], finding["warned"]) for finding in findings] == [("Obstacle", True)]


def test_the_report_counts_only_hazards_as_warnings(monkeypatch):
    write_file(
        "site/benches.py",
        "import assistive\n"
        "class Bench(assistive.Detector):\n"
        "    name, cues = 'bench', [assistive.Cue('bench', None, 'Bench', 20, hazard=False)]\n"
        "@assistive.hookimpl\n"
        "def assistive_detectors():\n"
        "    return [Bench]\n",
    )
    write_file("site/benches-1.dist-info/METADATA", "Name: benches\nVersion: 1")
    write_file("site/benches-1.dist-info/entry_points.txt", "[assistive]\nbenches = benches")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()), prepend=":")
    uninstalled = make_detector([Cue("lift", None, "Lift", 20, hazard=False)], lambda _: [Finding("lift")])
    (logged,) = collect_alerts(Engine(make_test_profile(uninstalled), "obstacle"), 0.5)
    non_hazards = [
        {"kind": "taught", "state": "unknown"},
        {"kind": "bench"},
        {"kind": "door"},
        logged.as_json(),
    ]
    hazards = [{"kind": "surface", "state": "unknown"}, {"kind": "obstacle", "state": "low"}, {"kind": "pit"}]
    lines = [
        line
        for alert in non_hazards + hazards
        for line in (
            {"type": "start", "time": 0},
            alert | {"type": "alert", "time": 1, "lead_s": 2},
            {"type": "mark", "time": 2, "mark": "contact"},
            {"type": "stop", "time": 9},
        )
    ]
    run_cli("report", write_file("walks.jsonl", "\n".join(map(json.dumps, lines))))
    rows = csv.DictReader(Path("report.csv").read_text("utf-8-sig").splitlines())
    expected = [("1", "")] * len(non_hazards) + [("0", "2")] * len(hazards)
    assert [(row["contacts_unwarned"], row["warning_s"]) for row in rows] == expected
