import subprocess
import sys
from pathlib import Path

import pytest

import assistive
from assistive.simulator import Cover
from helpers import (
    get_error_message,
    make_walk,
    make_wall,
    parse_json_lines,
    replay_events,
    run_cli,
    write_file,
    write_recording,
)


def test_detect_prints_a_json_line_with_the_documented_keys_for_each_frame():
    lines = parse_json_lines(
        run_cli("detect", write_recording(make_walk(make_wall(2), seconds=0.2, sway=0)), "--json").stdout
    )
    assert [(line["frame"], round(line["time"], 2)) for line in lines] == [(0, 0), (1, 0.07), (2, 0.13)]
    (finding,) = lines[0]["findings"]
    assert list(finding) == [
        "box_3d",
        "size",
        "kind",
        "state",
        "confidence",
        "distance_m",
        "bearing_deg",
        "box",
    ]
    assert (finding["kind"], finding["state"]) == ("obstacle", "body")
    assert (finding["distance_m"], finding["bearing_deg"]) == (
        pytest.approx(2, abs=0.1),
        pytest.approx(0, abs=2),
    )


def test_no_state_is_kept_between_stills():
    directory = write_recording(
        make_walk(make_wall(2), seconds=0.1, covers=[Cover(start_s=0.05, seconds=1, by="no_depth")]),
        with_timestamps=False,
    )
    lines = parse_json_lines(run_cli("detect", directory, "--json").stdout)
    assert [(line["time"], len(line["findings"])) for line in lines] == [(None, 1), (None, 0)]
    assert (
        run_cli("detect", directory).stdout.splitlines()[1]
        == "Frame 1: nothing found, but there is no depth to check."
    )


def test_a_replay_gives_the_same_events_at_any_speed():
    directory = write_recording(make_walk(make_wall(3), seconds=2))
    fast_events = replay_events(directory)
    assert [event["type"] for event in fast_events] == ["start", "alert", "alert", "stop"]
    assert {"time", "kind", "state", "distance_m", "bearing_deg", "text"} < set(fast_events[1])
    run_cli("run", "--source", directory, "--events", "slow.jsonl")
    assert parse_json_lines(Path("slow.jsonl").read_text()) == fast_events


def test_duration_is_measured_in_source_time():
    assert replay_events(write_recording(make_walk(seconds=2)), "--duration", 1)[-1] == {
        "type": "stop",
        "time": 1,
        "text": "Guide off",
    }


def test_the_demo_shows_each_kind_of_warning_in_plain_lines():
    result = run_cli("demo", "--profile", "street", "--fast", "--events", "e.jsonl")
    events = parse_json_lines(Path("e.jsonl").read_text())
    assert {event.get("state") for event in events} >= {"low", "body", "head", "up", "unknown", "rough"}
    assert {event.get("kind") for event in events} >= {"drop", "landing"}
    assert [event["mode"] for event in events if event["type"] == "mode"] == ["door"]
    assert [line.rpartition(". (")[0] for line in result.stdout.splitlines()] == [
        event["text"] for event in events
    ]
    assert result.stdout.isascii() and "\x1b" not in result.stdout and not result.stderr


@pytest.mark.parametrize(
    ("args", "expected_text"),
    [
        (["run", "--profile", "hom"], "Did you mean 'home'"),
        (["run", "--source", "nowhere"], "no file or folder 'nowhere'"),
        (["demo", "--mode", "dor"], "Did you mean 'door'"),
        (["demo", "--fast", "--events", "no/e.jsonl"], "Cannot write no/e.jsonl"),
        (["demo", "--fast", "--audio", "no/a.wav"], "Cannot write no/a.wav"),
        (["plugins", "sond"], "Did you mean 'sound'"),
    ],
)
def test_invalid_arguments_give_one_error_message(args, expected_text):
    assert expected_text in get_error_message(*args)


def test_an_invalid_source_does_not_overwrite_the_event_log():
    write_file("e.jsonl", "kept")
    get_error_message("run", "--source", "nowhere", "--events", "e.jsonl")
    assert Path("e.jsonl").read_text() == "kept"


def test_building_the_cli_imports_no_slow_library():
    code = "import sys, assistive.cli.app; assistive.cli.app.build_app(); "
    code += "print({'numpy', 'cv2', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_public_name_loads():
    assert all(getattr(assistive, name) is not None for name in assistive.__all__)
