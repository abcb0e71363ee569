import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from assistive import Classifier, Detector, Feedback, Finding, draw, load_profile
from assistive.simulator import simulate
from assistive.testing import SCENES, check_plugin, play
from helpers import COMMAND, ROOT, get_error_message, run_cli, write_file

BUILT_IN_PLUGINS = load_profile("shipped:home").registry.everything()
HARDWARE_PLUGINS = ("sound", "vibration", "buttons")


def get_failed_checks(plugin):
    return {check.subject: check for check in check_plugin(plugin) if check.fix}


@pytest.mark.parametrize("name", sorted(set(BUILT_IN_PLUGINS) - set(HARDWARE_PLUGINS)))
def test_every_built_in_plugin_passes_the_conformance_checks(name):
    assert not get_failed_checks(BUILT_IN_PLUGINS[name])


def test_hardware_plugins_pass_the_conformance_checks(rig, loudspeaker):
    output = subprocess.run(
        [*COMMAND, "plugin", "check", *HARDWARE_PLUGINS], capture_output=True, text=True
    ).stdout
    for subject in ("sound, every message", "vibration, every message", "buttons, polling"):
        assert f"OK, {subject}: Passed." in output


def test_check_plugin_reports_the_failing_case_the_line_and_the_mutated_attribute():
    class MutatingDetector(Detector):
        name = "careless"

        def detect(self, scene):
            scene.strip[0][2] -= 1
            return [Finding("thing", distance_m=float(scene.frame.depth[400, 240]))]

    failures = get_failed_checks(MutatingDetector)
    assert {"no depth", "only zeros", "shared scene"} <= set(failures)
    assert "scene.strip" in failures["shared scene"].found
    assert re.fullmatch(rf"See {__file__}, line \d+\.", failures["no depth"].fix)


def test_check_plugin_fails_a_classifier_and_a_channel_that_require_a_distance():
    class DistanceClassifier(Classifier):
        name = "near"

        def classify(self, scene, finding):
            return {"open": 1 / finding.distance_m}

    class DistanceFeedback(Feedback):
        name = "belt"

        def announce(self, alert):
            return alert.finding.distance_m

    assert "ordinary walks" in get_failed_checks(DistanceClassifier) and list(
        get_failed_checks(DistanceFeedback)
    ) == ["every message"]


def test_a_kind_without_a_cue_gets_speech_a_tone_a_vibration_and_an_overlay():
    class CatDetector(Detector):
        name = "cats"

        def detect(self, scene):
            yield Finding("cat", "asleep", distance_m=2, bearing_deg=-20, box=(0.1, 0.4, 0.5, 0.6))

    (alert,) = play(SCENES["clear"], CatDetector).alerts
    assert alert.text == "Cat asleep, two metres, left" and alert.cue.tone_hz and alert.cue.buzz
    frame = next(simulate(SCENES["clear"]))[0]
    assert (draw(frame, [alert.finding]) != draw(frame, []))[:500].any()


@pytest.mark.parametrize("kind", ["detector", "classifier", "feedback"])
def test_the_tests_of_a_generated_package_pass(kind):
    run_cli("plugin", "new", "Wet-floor", "--kind", kind)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd="Wet-floor", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


def test_plugin_new_rejects_an_existing_directory_and_a_used_or_invalid_name():
    write_file("mine/notes.txt", "kept")
    assert "exists already" in get_error_message("plugin", "new", "mine")
    assert list(Path("mine").iterdir()) == [Path("mine/notes.txt")]
    assert "installed already" in get_error_message("plugin", "new", "door")
    assert "cannot name" in get_error_message("plugin", "new", "3 cats")


def test_a_plugin_for_another_api_version_is_reported_and_skipped(monkeypatch):
    write_file(
        "site/future.py",
        "import assistive\nASSISTIVE_API = 2\n@assistive.hookimpl\ndef assistive_commands(): 1 / 0",
    )
    write_file("site/future-1.dist-info/METADATA", "Name: future\nVersion: 1")
    write_file("site/future-1.dist-info/entry_points.txt", "[assistive]\nfuture = future")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    result = run_cli("demo", "--fast", "--duration", 0.1)
    assert "future" in result.stderr and "API version 2" in result.stderr and "Guide on" in result.stdout


def test_the_api_reference_is_up_to_date():
    assert runpy.run_path(ROOT / "docs/make_api.py")["render_page"]() == (
        ROOT / "docs/reference/api.md"
    ).read_text("utf-8")
