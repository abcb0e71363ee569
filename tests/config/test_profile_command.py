from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistive import Draft, Engine, Outputs, UserError, load_profile
from assistive.runtime.detection import DetectionPipeline
from assistive.simulator import Box, Leg, simulate
from helpers import DEPTH_ONLY, ROOT, get_error_message, make_walk, run_cli, write_file
from rig import OBSTACLE_HZ, PROFILE, wait_until

USER_DIRECTORY = Path("home/assistive/profiles")


def test_a_profile_is_created_set_shown_checked_and_selected_for_boot():
    run_cli("profile", "create", "Ana", "--from", "street")
    run_cli("profile", "set", "ana", "Wearer.Height_m", "1,62")
    run_cli("profile", "set", "ana", "settings.sound.balance_db", "-6")
    lines = run_cli("profile", "show", "ana").stdout.splitlines()
    assert f"wearer.height_m = 1.62, from {USER_DIRECTORY.resolve()}/ana.toml" in lines
    assert "alerts.distance_m = 2.3, from the shipped street" in lines
    assert "settings.sound.pitch = 1.0, from the default" in lines
    assert "is valid" in run_cli("profile", "check", "ana").stdout
    assert "no profile 'bob'" in get_error_message("profile", "boot", "bob")
    run_cli("profile", "boot", "ANA")
    assert [
        line.split(":")[0] for line in run_cli("profile", "list").stdout.splitlines() if "at boot" in line
    ] == ["ana"]
    run_cli("profile", "unset", "ana", "wearer.height_m")
    assert load_profile("ana").wearer.height_m == 1.75
    assert "already" in get_error_message("profile", "create", "ana")
    assert "cannot name" in get_error_message("profile", "create", "../ana")


def test_setting_a_shipped_profile_writes_a_user_profile():
    before = (ROOT / "profiles/street.toml").read_bytes()
    run_cli("profile", "set", "street", "wording.units", "feet")
    street = load_profile("street")
    assert (street.wording.units, street.alerts.distance_m) == ("feet", 2.3)
    assert (ROOT / "profiles/street.toml").read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "# Ana\r\n[WEARER]\r\nHeight_m = 1.6 # with shoes\r\n\r\n[settings.sound]\r\nmono = true\r\n",
        "# Ana\nwearer.height_m = 1.6 # with shoes\nsettings.sound.mono = true\nwearer.width_m = 0.5",
        "# Ana\nwearer = {height_m = 1.6} # with shoes\nsettings = {sound = {mono = true}}\n",
        "# Ana\nsettings.sound.mono = true\n[wearer]\nheight_m = 1.6 # with shoes",
    ],
)
def test_a_change_keeps_comments_line_endings_and_all_other_settings(text):
    expected = load_profile(write_file("p.toml", text)).model_dump()
    draft = Draft("p.toml")
    for key, typed in {
        "wearer.height_m": "1.7",
        "settings.obstacle.side_margin_m": "0.1",
        "camera.rotate": "90",
    }.items():
        draft.type_in(key, typed)
    draft.save()
    expected["wearer"]["height_m"], expected["camera"]["rotate"] = 1.7, 90
    expected["settings"]["obstacle"]["side_margin_m"] = 0.1
    assert load_profile("p.toml").model_dump() == expected
    saved_text = Path("p.toml").read_bytes().decode()
    assert "# Ana" in saved_text and "# with shoes" in saved_text
    assert saved_text.count("\r\n") == saved_text.count("\n") * ("\r" in text)


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("feedback.channels", "Sound, vibration", ["sound", "vibration"]),
        ("feedback.channels", "sound", ["sound"]),
        ("settings.vibration.pins", "29,33", [29, 33]),
        ("settings.sound.mono", "Yes", True),
        ("wearer.name", "007", "007"),
        ("wearer.name", "1,5", "1,5"),
    ],
)
def test_values_are_parsed_without_toml_syntax(key, typed, value):
    assert Draft("new", new=True).type_in(key, typed) == value


def test_any_name_round_trips_as_a_string():
    draft = Draft("new", new=True)

    @given(st.text(st.characters(exclude_categories=["Cs"]), max_size=30))
    def check_round_trip(name):
        draft.set("wearer.name", name)
        assert draft.load().wearer.name == name

    check_round_trip()


@pytest.mark.parametrize(
    ("key", "typed", "reason"),
    [
        ("wearer.height_m", "175", "less than or equal to 2.3"),
        ("wearer.hight_m", "1.7", "Did you mean 'height_m'"),
        ("feedback.channels", "sound, speech", "unknown plugin 'speech'"),
        ("wearer.height_m.cm", "1", "single setting"),
    ],
)
def test_an_invalid_value_is_rejected_and_changes_nothing(key, typed, reason):
    write_file("p.toml", "wearer.height_m = 1.6")
    assert reason in get_error_message("profile", "set", "p.toml", key, typed)
    assert Path("p.toml").read_text() == "wearer.height_m = 1.6"


def test_a_failed_write_preserves_the_old_file(monkeypatch):
    draft = Draft(str(write_file("own/p.toml", "wearer.height_m = 1.6")))
    draft.set("wearer.height_m", 1.7)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(UserError, match="No space"):
        draft.save()
    assert [path.read_text() for path in Path("own").iterdir()] == ["wearer.height_m = 1.6"]


def test_a_run_reloads_a_changed_profile_and_survives_an_invalid_one(rig, loudspeaker):
    rig.install_camera()
    rig.start(PROFILE.replace('"vibration", ', ""))
    path = rig.directory / "p.toml"
    write_file(path, PROFILE + 'wording.language = "es"\nsettings.sound.pitch = 0.5')
    wait_until(lambda: rig.read_events(text="Perfil cambiado") and rig.find_vibration("-="))
    write_file(path, "wording.language = ")
    wait_until(lambda: rig.read_events(cause="old_profile"))
    rig.set_camera_state("wall")
    wait_until(
        lambda: [alert for alert in rig.read_events(type="alert") if alert["text"].startswith("Obstáculo")]
    )
    wait_until(lambda: loudspeaker.find_tone(OBSTACLE_HZ / 2, share=0.3))
    write_file(path, PROFILE.replace('"vibration", ', ""))
    wait_until(lambda: rig.read_events(text="Profile changed") and len(rig.find_child_processes()) == 2)
    assert not rig.read_events(type="fault") and len(rig.read_events(type="alert")) == 1


def test_a_drop_below_the_view_stays_tracked_across_a_profile_change():
    boxes = [
        Box(at=(0, 0, -1), size=(9, 7, 1), ground=True),
        Box(at=(0, 0, -1.3), size=(99, 99, 1), ground=True),
    ]
    legs = [Leg(seconds=2.4), Leg(seconds=3, speed_mps=0)]
    engine = Engine(load_profile(DEPTH_ONLY), "obstacle")
    for frame, _ in simulate(make_walk(*boxes, legs=legs, floor=False, tilt_deg=5)):
        if frame.index == 55:
            engine.retune(street := load_profile("street"), DetectionPipeline(street, Outputs(fast=True)))
        step = engine.step(replace(frame, colour=None))
    assert [(finding.kind, finding.box) for finding in step.findings][:1] == [("drop", None)]
