import re
from pathlib import Path

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from assistive import Draft, load_profile
from assistive.simulator import Sensor
from assistive_plugins.trainer.dialogue import Dialogue, parse_length_m
from assistive_plugins.trainer.mount import check_mount
from helpers import get_error_message, make_walk, run_cli, write_file, write_recording
from rig import SAMPLE_RATE_HZ

LANDSCAPE = Sensor(width=424, height=240)
TYPED_ANSWERS = (
    "<b>Ana</b>\n5 ft 4\n60\n9,5\nDog\nr\nspeech and beeps\n3\n2\nno\nspanish\nclock\nsteps\n\n160\nno\n"
)


def test_typed_answers_make_the_profile_and_the_tones_are_played(loudspeaker):
    output = run_cli("fit", "ana", stdin_text=TYPED_ANSWERS).stdout
    assert output.isascii() and "\x1b" not in output and "could not be played" not in output
    profile = load_profile("ana")
    assert list(profile.wearer.model_dump().values()) == ["<b>Ana</b>", 1.63, 0.5, 0.6, 1.053, "dog", "right"]
    assert list(profile.wording.model_dump().values()) == ["es", "clock", "steps", "full"]
    sound = profile.settings["sound"]
    assert (sound["balance_db"], sound["pitch"], sound["words_per_minute"]) == (6, 0.6, 160)
    assert loudspeaker.find_tone(780) < loudspeaker.find_tone(2000)
    run_cli("fit", "ana", "--answers", write_file("a.toml", "mount = false"))
    assert load_profile("ana").model_dump() == profile.model_dump()


def test_a_file_of_answers_fits_a_deaf_ear_or_vibration_alone():
    run_cli("fit", "one", "--answers", write_file("a.toml", 'left_ear = 0\nmount = "no"'))
    assert load_profile("one").settings["sound"]["ear"] == "right"
    run_cli(
        "fit", "two", "--answers", write_file("a.toml", 'channels = ["vibration"]\nmotors = 2\nmount = false')
    )
    two = load_profile("two")
    assert two.feedback.channels == ("vibration", "captions") and two.alerts.heartbeat_s
    assert two.settings["vibration"]["pins"] == [29, 33]


@pytest.mark.parametrize(("channel", "reference"), [("vibration", "deafblind"), ("speech", "speech-only")])
def test_channels_without_beeps_get_the_shipped_alert_settings_and_keep_adjustments(channel, reference):
    answers = write_file("a.toml", f'channels = ["{channel}"]\nmount = false')
    run_cli("fit", "ana", "--answers", answers)
    assert load_profile("ana").alerts == load_profile(reference).alerts
    draft = Draft("ana")
    draft.set("alerts.distance_m", 2.2)
    draft.save()
    run_cli("fit", "ana", "--answers", answers)
    assert load_profile("ana").alerts.distance_m == 2.2


def test_a_new_wearer_inherits_the_devices_settings_and_nothing_of_another_wearer():
    run_cli(
        "fit",
        "--answers",
        write_file(
            "a.toml", 'name = "Bo"\naid = "dog"\nleft_ear = 0\nstride = 90\nten_metres = 8\nmount = false'
        ),
    )
    run_cli("profile", "set", "home", "camera.rotate", 90)
    run_cli("fit", "ana", "--answers", write_file("a.toml", "height = 164\nmount = false"))
    ana = load_profile("ana")
    assert ana.wearer == load_profile("shipped:home").wearer.model_copy(update={"height_m": 1.64})
    assert (ana.camera.rotate, ana.settings["sound"]["ear"]) == (90, "both")


def test_an_invalid_or_missing_answer_is_named_and_saves_nothing():
    assert "Did you mean 'height'" in get_error_message(
        "fit", "ana", "--answers", write_file("a.toml", "hieght = 170")
    )
    assert "90 to 230" in get_error_message("fit", "ana", "--answers", write_file("a.toml", "height = 17"))
    assert "one step" in get_error_message("fit", "ana", stdin_text="Ana\n170\n")
    assert not list(Path("home").rglob("*.toml"))


@pytest.mark.parametrize(
    "stdin_text", ["170", "1.70", "1,7", "170 cm", "1.7M", "1m70", "5'7\"", "5 ft 7", "67 in"]
)
def test_a_height_is_parsed_in_common_formats(stdin_text):
    assert parse_length_m(stdin_text, 90, 230) == 1.7


@given(st.text("0123456789.,' cmftin", max_size=12))
def test_any_typed_length_is_in_range_or_rejected(stdin_text):
    try:
        assert 0.9 <= parse_length_m(stdin_text, 90, 230) <= 2.3
    except ValueError as error:
        assert "90 to 230" in str(error)


@pytest.fixture
def get_advice(capsys, tmp_path_factory):
    def measure_mount(**mount):
        directory = write_recording(
            make_walk(seconds=1, speed=0, **mount), tmp_path_factory.mktemp("mount") / "walk"
        )
        check_mount(Dialogue(write_file("a.toml", "")), Draft("home"), str(directory))
        return capsys.readouterr().out

    return measure_mount


@pytest.mark.parametrize(
    "mount", [{"tilt_deg": 2, "sensor": LANDSCAPE}, {"tilt_deg": 28, "sensor": LANDSCAPE}, {"tilt_deg": 36}]
)
def test_following_the_mount_checks_advice_gives_a_good_mount(get_advice, mount):
    output = get_advice(**mount)
    height_cm, tilt_deg = map(int, re.search(r"(\d+) centimetres high, tilted (\d+)", output).groups())
    assert abs(height_cm - 135) <= 3 and abs(tilt_deg - mount["tilt_deg"]) <= 1
    direction, change_deg = re.search(r"Tilt it (up|down) by about (\d+)", output).groups()
    assert "mount is good" in get_advice(
        **mount | {"tilt_deg": mount["tilt_deg"] + int(change_deg) * (1 if direction == "down" else -1)}
    )


def test_the_mount_check_reports_when_the_camera_is_too_low_or_sees_no_floor(get_advice):
    assert "Raise the camera" in get_advice(mount_m=0.8)
    assert "Too little floor" in get_advice(floor=False)


def test_the_mount_check_finds_that_the_camera_is_worn_sideways(rig):
    rig.install_camera(rotate=270)
    assert "Too little floor" in run_cli("fit", "--mount-only", stdin_text="no\n").stdout
    assert load_profile("home").camera.rotate == 0
    assert "mount is good" in run_cli("fit", "--mount-only", stdin_text="yes\n").stdout
    assert load_profile("home").camera.rotate == 270


def test_a_rehearsal_plays_each_cue_then_quizzes_and_scores():
    quiz = ["rehearse", "--profile", "deafblind", "--questions", 6, "--seed", 1]
    assert "channels works" in get_error_message(*quiz, allow_progress=True)
    quiz = ["rehearse", "--profile", "one-ear", "--questions", 6, "--seed", 1, "--audio", "a.wav"]
    output = run_cli(*quiz, stdin_text="1\n" * 6).stdout
    lesson = output.partition("The quiz")[0]
    assert all(
        f"\n{phrase}.\n" in lesson for phrase in ("Drop", "Head height", "Door half open", "Door mode")
    )
    assert len(soundfile.read("a.wav")[0]) > 2 * SAMPLE_RATE_HZ * lesson.count("\n")
    answers = re.findall(r"(?:Right|It was): (.*)\.", output)
    assert f"Score: {output.count('Right:')} of 6" in output and "To practise" in output
    assert "Score: 6 of 6" in run_cli(*quiz, "--no-lesson", stdin_text="\n".join(answers) + "\n").stdout


def test_a_rehearsal_reaches_the_motors_with_the_side(rig):
    write_file(
        "p.toml", 'extends = "deafblind"\nmodes = {obstacle.detectors = ["obstacle"], door.detectors = []}'
    )
    command = ["rehearse", "--profile", "p.toml", "--questions", 1, "--no-lesson", "--seed", 1]
    side = re.search(r", (left|ahead|right)\.\n(?:Score)", run_cli(*command, stdin_text="1\nleft\n").stdout)[
        1
    ]
    pins = {"left": 29, "ahead": 31, "right": 33}
    assert [name for name, pin in pins.items() if any(level for _, level in rig.read_pin_levels(pin))] == [
        side
    ]
