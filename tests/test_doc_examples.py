"""Runs the example of each hook in docs/plugins.md through the real registry and engine."""

import json
import re
import sys
from contextlib import closing
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

import assistive
from assistive.plugin_api import hookspecs
from assistive.simulator import Box, simulate
from assistive.testing import SCENES, play, walk_towards

PAGE_PATH = Path(__file__).parent.parent / "docs/plugins.md"
EXAMPLES = dict(
    re.findall(r"^### (assistive_\w+)\n.*?```python\n(.*?)```", PAGE_PATH.read_text("utf-8"), re.S | re.M)
)


@pytest.fixture
def load_examples(monkeypatch):
    """Return a function that builds a registry with the examples of the given hook roles."""

    def build_registry(*roles):
        modules = [ModuleType(f"example_{role}") for role in roles]
        for role, module in zip(roles, modules, strict=True):
            monkeypatch.setitem(sys.modules, module.__name__, module)
            exec(EXAMPLES[f"assistive_{role}"], vars(module))
        return assistive.Registry(*modules)

    return build_registry


def write_profile(registry, channel="captions", inputs=(), detectors=("obstacle",)):
    path = Path("example.toml")
    path.write_text(
        f"version = 1\nfeedback.channels = {json.dumps([channel])}\ndevice.inputs = {json.dumps(inputs)}\n"
        + "".join(f"modes.{mode}.detectors = {json.dumps(detectors)}\n" for mode in ("obstacle", "door"))
    )
    return assistive.load_profile(path, registry)


def write_walk(seconds):
    Path("walk.toml").write_text(f"legs = [{{ seconds = {seconds}, speed_mps = 1 }}]")
    return "walk.toml"


def test_every_hook_has_an_example():
    assert set(EXAMPLES) == {name for name in vars(hookspecs) if name.startswith("assistive_")}


@pytest.mark.parametrize(("brightness", "expected_count"), [(10, 1), (120, 0)])
def test_detector_example_announces_darkness(load_examples, brightness, expected_count):
    profile = write_profile(load_examples("detectors"), detectors=["obstacle", "darkness"])
    colour = np.full((48, 64, 3), brightness, np.uint8)
    with closing(assistive.Engine(profile, "obstacle")) as engine:
        steps = [engine.step(assistive.Frame(time=index / 10, colour=colour)) for index in range(8)]
    assert [alert.text for step in steps for alert in step.alerts].count("It is dark") == expected_count


def test_classifier_example_changes_the_obstacle_state(load_examples):
    classifier = load_examples("classifiers").classes("classifiers")["waist-high"]
    frames = [
        frame for frame, _ in simulate(walk_towards(Box(at=(0, 3, 0), size=(0.5, 0.4, 0.8)), seconds=1))
    ]
    assert play(frames).texts[0].startswith("Obstacle")
    assert play(frames, classifier).texts[0].startswith("Low obstacle")


def test_feedback_example_logs_messages(load_examples, caplog):
    profile = write_profile(load_examples("feedback"), channel="logging")
    assistive.run(profile, write_walk(0.3), outputs=assistive.Outputs(fast=True))
    assert "start: Guide on" in caplog.messages


def test_input_example_changes_the_mode(load_examples, caplog):
    profile = write_profile(load_examples("inputs", "feedback"), channel="logging", inputs=["trigger"])
    Path("switch-mode").touch()
    assistive.run(profile, write_walk(1))
    assert caplog.messages.count("mode: Door mode") == 1


def test_source_example_delivers_usable_depth(load_examples):
    np.save("wall.npy", [np.nan_to_num(frame.depth) for frame, _ in simulate(SCENES["wall"])])
    frames = assistive.read_frames("wall.npy", write_profile(load_examples("sources")))
    assert play(frames).texts[0].startswith("Obstacle")


def test_command_example_writes_its_output_and_protects_its_source(load_examples):
    app = Typer()
    for command in load_examples("commands").provided("commands"):
        if not isinstance(command, Typer):
            app.command()(command)
    source = write_walk(0.3)
    assert CliRunner().invoke(app, ["list-times", source, "times.txt"]).exit_code == 0
    assert Path("times.txt").read_text().startswith("0.0\n")
    assert isinstance(CliRunner().invoke(app, ["list-times", source, source]).exception, assistive.UserError)
