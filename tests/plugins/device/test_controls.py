import os
import pty
import termios

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from assistive import Engine, Frame, Outputs, Stage, load_profile
from assistive.simulator import Box, Cover, simulate
from assistive_plugins.device.buttons import ButtonDebouncer
from helpers import DEPTH_ONLY, make_walk, make_wall, write_file
from rig import PROFILE, wait_until

BUTTON_PROFILE = PROFILE + "settings.buttons = {mode = 11, repeat = 13, mute = 15, volume = 16}"
SIGN = Box(at=(0, 3.5, 1.6), size=(0.7, 0.05, 0.4))
LEDGE = {
    "floor": False,
    "boxes": [
        Box(at=(0, 0, -1), size=(9, 7, 1), ground=True),
        Box(at=(0, 0, -2), size=(99, 99, 1), ground=True),
    ],
}


def collect_messages(walk, presses=(), extra_toml=""):
    """Return the alert texts and tick times of `walk`. `presses` holds (time, action) pairs."""
    engine, alerts = (
        Engine(load_profile(write_file("p.toml", DEPTH_ONLY.read_text() + extra_toml)), "obstacle"),
        [],
    )
    for frame, _ in simulate(walk):
        alerts += engine.step(frame).alerts
        alerts += [
            a
            for start_time, action in presses
            if round(start_time * 15) == frame.index
            for a in engine.press(action)
        ]
    return [alert.text.split(",")[0] or round(alert.time) for alert in alerts]


def test_mute_silences_an_obstacle_until_it_expires():
    standing = make_walk(make_wall(1.5), seconds=6, speed=0)
    assert collect_messages(standing, [(0, "mute")], "alerts.mute_s = 5")[-3:] == [
        "Muted",
        "Mute off",
        "Obstacle",
    ]
    assert collect_messages(make_walk(make_wall(4), seconds=2.5), [(0, "mute")]) == ["Muted"]


@pytest.mark.parametrize(
    ("walk", "text"),
    [
        (make_walk(SIGN, seconds=1.5), "Head height"),
        (make_walk(seconds=1.5, **LEDGE), "Drop"),
        (make_walk(seconds=2, covers=[Cover(start_s=0.5, seconds=9, by="no_depth")]), "No depth"),
    ],
)
def test_mute_never_silences_head_height_a_drop_or_a_fault(walk, text):
    assert collect_messages(walk, [(0, "mute")])[:2] == ["Muted", text]


def test_what_is_ahead_reports_the_present_and_never_calls_a_lost_view_clear():
    assert collect_messages(
        make_walk(make_wall(3.4), seconds=1, speed=0), [(0, "mute"), (0.8, "repeat")]
    ) == [
        "Muted",
        "Obstacle",
    ]
    covered = make_walk(seconds=5, covers=[Cover(start_s=1, seconds=9)])
    presses = [(start_time, "repeat") for start_time in (0.5, 1.4, 4.6)]
    assert collect_messages(covered, presses) == [
        "Nothing found ahead",
        "Cannot see",
        2,
        *["Camera covered"] * 2,
    ]


def test_the_heartbeat_ticks_only_while_depth_is_available():
    no_depth_walk = make_walk(seconds=9, covers=[Cover(start_s=4.5, seconds=9, by="no_depth")])
    assert collect_messages(no_depth_walk, extra_toml="alerts.heartbeat_s = 2") == [2, 4, "No depth"]
    assert collect_messages(make_walk(seconds=3)) == []


def test_the_volume_steps_up_to_the_limit_and_wraps_around():
    profile = load_profile(DEPTH_ONLY)
    engine = Engine(profile, "obstacle")
    engine.step(Frame(0))
    stage = Stage(profile, ["sound"], Outputs(fast=True, audio=write_file("a.wav", "")))
    for _ in range(4):
        stage.play(*engine.press("volume"), seconds=2)
    stage.close()
    peaks = np.abs(soundfile.read("a.wav")[0][: 8 * 48_000]).reshape(4, -1).max(axis=1)
    assert peaks / peaks[1] == pytest.approx([0.85, 1, 0.15, 0.21], abs=0.01)


def collect_actions(action, *intervals):
    button, levels = ButtonDebouncer(action), [pressed for pressed, ticks in intervals for _ in range(ticks)]
    return [result for tick, pressed in enumerate(levels) if (result := button.update(tick / 100, pressed))]


@given(st.lists(st.integers(1, 2), max_size=6), st.lists(st.integers(1, 2), max_size=6))
def test_a_bouncing_press_counts_once(pressing, releasing):
    press = [interval for ticks in pressing for interval in ((True, ticks), (False, ticks))]
    release = [interval for ticks in releasing for interval in ((False, ticks), (True, ticks))]
    for action in ("mode", "mute"):
        assert collect_actions(action, (False, 9), *press, (True, 15), *release, (False, 9)) == [action]


def test_only_a_deliberate_long_press_shuts_down():
    assert collect_actions("mode", (False, 9), (True, 400), (False, 9)) == ["shutdown"]
    assert collect_actions("mode", (False, 9), (True, 200), (False, 9)) == []
    assert collect_actions("mode", (True, 900), (False, 9)) == []


def test_the_buttons_work_through_the_header(rig, loudspeaker):
    rig.install_camera()
    rig.start(BUTTON_PROFILE)
    wait_until(lambda: rig.find_vibration(".-="))
    for pin, text in {11: "Door mode", 13: "Nothing found ahead", 15: "Muted", 16: "Louder"}.items():
        rig.press(pin)
        wait_until(lambda text=text: rig.read_events(text=text))
    rig.press(11, seconds=3.6)
    assert rig.engine_process.wait(30) == 0 and rig.read_events()[-1]["type"] == "stop"


def test_keys_do_the_same_and_the_terminal_is_restored(rig):
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    rig.start(PROFILE, "--source", write_file("walk.toml", "legs = [{seconds = 600}]"), stdin=terminal)
    wait_until(lambda: termios.tcgetattr(terminal) != before)
    for key, text in {"M": "Door mode", " ": "Nothing found ahead", "x": "Muted", "-": "Quieter"}.items():
        os.write(keyboard, key.encode())
        wait_until(lambda text=text: text in rig.stdout_text)
    os.write(keyboard, b"q")
    assert rig.engine_process.wait(30) == 0 and termios.tcgetattr(terminal) == before
