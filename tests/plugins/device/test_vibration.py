from dataclasses import replace
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistive import Alert, Cue, Finding, Speaker, load_profile
from assistive.alerts.conditions import CONDITIONS
from assistive.alerts.system_cues import (
    GESTURE_TICK,
    HEARTBEAT,
    MODES,
    MUTED,
    NOTHING_AHEAD,
    START,
    STOP,
    UNMUTED,
)
from assistive.simulator import Box
from assistive_plugins.device.pattern_scheduler import PULSE_DURATIONS_S, PatternScheduler
from helpers import get_error_message, make_walk, run_cli, write_file, write_recording
from rig import wait_until

CUES = {
    (cue.kind, cue.state): cue for kind in load_profile().registry.provided("detectors") for cue in kind.cues
}


def make_alert(kind="obstacle", state="body", distance_m=1.0, bearing_deg=0):
    return Alert("alert", 0, CUES[kind, state], finding=Finding(kind, state, 1, distance_m, bearing_deg))


def collect_pulses(announced=(), warning=None, motors=3, seconds=6):
    """Return the start time, symbol and active motors of each pulse."""
    rhythm, ticks = PatternScheduler(motors), []
    for tick in range(seconds * 100):
        for start_time, message in announced:
            if round(start_time * 100) == tick:
                rhythm.announce(tick / 100, message)
        rhythm.sustain(tick / 100, warning)
        ticks.append((tick / 100, rhythm.get_active_motors(tick / 100)))
    runs = [(list(run), on) for on, run in groupby(ticks, lambda tick: tick[1]) if on]
    return [
        (run[0][0], min(PULSE_DURATIONS_S, key=lambda m: abs(PULSE_DURATIONS_S[m] - len(run) / 100)), on)
        for run, on in runs
    ]


def collect_symbols(*args, **options):
    return "".join(symbol for _, symbol, _ in collect_pulses(*args, **options))


def test_every_hazard_door_state_mode_and_kind_of_fault_has_a_distinct_pattern():
    system_cues = [*MODES.values(), START, STOP, GESTURE_TICK, HEARTBEAT, MUTED, UNMUTED, NOTHING_AHEAD]
    system_cues += [
        CONDITIONS[cause].cue for cause in ("no_camera", "vital_plugin", "doors_off", "no_sound", "hot")
    ]
    announced = [cue for cue in CUES.values() if not cue.describes]
    patterns = [
        collect_symbols([(0, Alert("notice", 0, cue))])
        for cue in [*announced, *system_cues, Cue("new", None, "", 1)]
    ]
    assert all(patterns) and len(set(patterns)) == len(patterns)


@pytest.mark.parametrize(
    ("motors", "expected"), [(1, [{0}] * 3), (2, [{0}, {0, 1}, {1}]), (3, [{0}, {1}, {2}])]
)
def test_the_motor_gives_the_side(motors, expected):
    assert [
        collect_pulses(warning=make_alert(bearing_deg=b), motors=motors)[0][2] for b in (-20, 0, 20)
    ] == expected


def test_pulses_speed_up_as_the_hazard_nears():
    far, middle, near = (len(collect_pulses(warning=make_alert(distance_m=d))) for d in (2.3, 1.3, 0.6))
    assert near > 1.4 * middle > 2 * far


def test_a_drop_preempts_a_message_which_then_restarts():
    played_pulses = collect_pulses([(0, Alert("mode", 0, MODES["door"])), (0.3, make_alert("drop", None))])
    assert played_pulses[1][0] < 0.45 and "".join(symbol for _, symbol, _ in played_pulses[1:]) == "-=.."


def test_a_sustained_warning_does_not_starve_a_fault():
    fault = Speaker(load_profile()).of_condition(0, "no_sound", CONDITIONS["no_sound"])
    assert "-==.-" in collect_symbols([(1, fault)], make_alert("drop", None, distance_m=0.5))


@given(st.lists(st.tuples(st.floats(0, 3), st.sampled_from(sorted(CUES, key=str))), max_size=12))
def test_motors_stop_after_any_alert_sequence(announced):
    played_pulses = collect_pulses(
        [(start_time, replace(make_alert(*key), time=start_time)) for start_time, key in announced], seconds=8
    )
    assert len(played_pulses) >= bool(announced) and all(start < 7 for start, _, _ in played_pulses)


def test_the_deafblind_profile_reports_a_sign_on_the_left_by_the_left_motor(rig):
    source = write_recording(make_walk(Box(at=(-0.45, 4.6, 1.6), size=(0.7, 0.05, 0.4)), seconds=3))
    rig.start(command=["run", "--profile", "deafblind", "--source", source])
    wait_until(lambda: rig.engine_process.poll() is not None)
    assert rig.find_vibration("....", pin=29) and not rig.find_vibration("....", pin=33)


def test_a_button_cannot_share_a_motors_pin():
    profile = write_file("p.toml", 'extends = "deafblind"\nsettings.buttons.mode = 29')
    assert "drives a motor" in get_error_message("demo", "--profile", profile)


def test_without_motors_a_replay_logs_the_cause_and_continues():
    result = run_cli("demo", "--profile", "deafblind", "--duration", 0.5)
    assert "GPIO header cannot be opened" in result.stderr and "Guide off" in result.stdout


@pytest.mark.parametrize(("pins", "reason"), [("[29, 29]", "only once"), ("[6]", "place on the header")])
def test_invalid_pins_are_rejected(pins, reason):
    assert reason in get_error_message(
        "demo", "--profile", write_file("p.toml", f"settings.vibration.pins = {pins}")
    )
