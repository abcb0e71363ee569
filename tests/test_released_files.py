import csv
import inspect
import pkgutil
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from helpers import parse_json_lines, replay_events, run_cli, write_file

RELEASE_DIRECTORY = Path(__file__).with_name("fixtures") / "f7dbacf"


@pytest.fixture(autouse=True)
def copy_release(private_home):
    shutil.copytree(RELEASE_DIRECTORY, ".", dirs_exist_ok=True)


def detect_states(kind, *arguments):
    lines = parse_json_lines(run_cli("detect", *arguments, "--json").stdout)
    return [[finding["state"] for finding in line["findings"] if finding["kind"] == kind] for line in lines]


def test_the_recording_replays_under_the_profile():
    replayed = replay_events("recording", "--profile", "wearer.toml")
    assert replayed[0]["wearer"] == "Wearer 1"
    assert [event["mark"] for event in replayed if "mark" in event] == ["route_start", "contact", "route_end"]
    alert = next(event for event in replayed if event["type"] == "alert")
    assert alert["kind"] == "obstacle" and "steps away" in alert["text"]
    assert alert["distance_m"] == pytest.approx(3.3 - 1.2 * alert["time"], abs=0.15)


def test_the_event_log_is_reported():
    run_cli("report", "recording/events.jsonl", "--route-m", 1.54)
    (row,) = csv.DictReader(Path("report.csv").read_text("utf-8-sig").splitlines())
    assert (row["wearer"], row["contacts"], row["alerts"], row["ppws"]) == ("Wearer 1", "1", "1", "100")


def test_the_taught_detector_finds_its_object():
    assert detect_states("taught", "pictures", "--profile", "wearer.toml") == [[], ["Blue buoy"]] * 8


def test_the_lesson_resumes_and_updates_its_own_detector():
    shutil.copytree("lessons", "home/assistive/lessons")
    result = run_cli("teach", "Blue buoy", "pictures", "--no-page", "--use", "--profile", "wearer.toml")
    assert "14 have an answer already" in result.stdout
    assert [path.name for path in Path("wearer-taught").iterdir()] == ["blue-buoy.onnx"]


def test_the_head_loads():
    profile = write_file("head.toml", f'settings.door.head = "{Path("door-head.onnx").resolve()}"')
    assert detect_states("door", "pictures/00.jpg", "--profile", profile) == [["closed"]]


def test_the_tutorial_plugin_is_announced_and_passes_its_own_tests(monkeypatch):
    monkeypatch.chdir("ceiling")
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["assistive"].items()
    write_file("ceiling-1.dist-info/METADATA", f"Name: {project['name']}\nVersion: 1")
    write_file("ceiling-1.dist-info/entry_points.txt", f"[assistive]\n{name} = {module}")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    texts = [event["text"] for event in replay_events("walk.toml", "--profile", "profile.toml")]
    assert any(text.startswith("Ceiling comes down") for text in texts)
    result = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_every_documented_name_and_parameter_exists():
    missing = []
    for name, *parameters in map(str.split, Path("api.txt").read_text().splitlines()):
        owner_name, _, member = name.replace(":", ".").rpartition(".")
        owner = pkgutil.resolve_name(owner_name)
        fields = [field for base in getattr(owner, "__mro__", ()) for field in inspect.get_annotations(base)]
        if not (hasattr(owner, member) or member in fields):
            missing.append(name)
        elif parameters:
            current = [key for key in inspect.signature(getattr(owner, member)).parameters if key != "self"]
            missing += [name] * (current[: len(parameters)] != parameters)
    assert not missing
