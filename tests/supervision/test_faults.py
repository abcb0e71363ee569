"""Kills, suspends and throttles the real processes. benchmarks/faults.py measures the same faults."""

import os
import signal
import time
from pathlib import Path

import pytest

from helpers import make_walk, make_wall, write_file, write_recording
from rig import FAULT_HZ, OBSTACLE_HZ, PROFILE, RECOVERED_HZ, wait_until

MOTOR_PINS = (29, 31, 33)


@pytest.fixture
def running_rig(rig, loudspeaker):
    rig.install_camera()
    rig.start()
    wait_until(lambda: rig.find_vibration(".-="))
    return rig


def watch_events(rig):
    """Return a function that waits for a later event, and the current time."""
    event_count = len(rig.read_events())

    def wait_for_event(kind, cause):
        wait_until(
            lambda: [
                e for e in rig.read_events()[event_count:] if (e["type"], e.get("cause")) == (kind, cause)
            ]
        )

    return wait_for_event, time.monotonic()


def list_shared_memory():
    """Return the shared memory segments, except those of the audio libraries."""
    return {path for path in Path("/dev/shm").iterdir() if not path.name.startswith(("pulse", "jack"))}


def assert_obstacle_warning(rig, loudspeaker):
    started_at = time.monotonic()
    rig.set_camera_state("wall")
    wait_until(
        lambda: (
            loudspeaker.find_tone(OBSTACLE_HZ, started_at, share=0.3) and rig.find_vibration(".", started_at)
        )
    )
    assert rig.read_events(type="alert", kind="obstacle")


def test_camera_faults_trigger_sound_and_vibration_and_recover_automatically(running_rig, loudspeaker):
    failures = {
        "unplugged": lambda: running_rig.set_camera_state("unplugged"),
        "frozen": lambda: running_rig.set_camera_state("frozen"),
        "killed": lambda: running_rig.find_process("camera").kill(),
        "stopped": lambda: running_rig.find_process("camera").suspend(),
    }
    for inject_fault in failures.values():
        wait_for_event, started_at = watch_events(running_rig)
        inject_fault()
        wait_for_event("fault", "no_camera")
        wait_until(
            lambda started_at=started_at: (
                loudspeaker.find_tone(FAULT_HZ, started_at, share=0.3)
                and running_rig.find_vibration("=", started_at)
            )
        )
        running_rig.set_camera_state("clear")
        wait_for_event("recovered", "no_camera")
    assert_obstacle_warning(running_rig, loudspeaker)


def test_camera_hung_in_the_sdk_is_killed_and_exits_with_the_engine(running_rig):
    wait_for_event, _ = watch_events(running_rig)
    hung = running_rig.find_process("camera")
    running_rig.set_camera_state("hung")
    wait_for_event("fault", "no_camera")
    wait_until(lambda: not hung.is_running())
    time.sleep(2)
    assert running_rig.find_process("camera").is_running()
    running_rig.engine_process.kill()
    wait_until(lambda: not running_rig.find_child_processes())


def test_throttled_engine_reports_the_slow_condition(running_rig):
    wait_for_event, _ = watch_events(running_rig)
    for _ in range(6):
        running_rig.engine_process.suspend()
        time.sleep(0.4)
        running_rig.engine_process.resume()
        time.sleep(0.04)
    wait_for_event("fault", "slow")
    wait_for_event("recovered", "slow")


def test_engine_hang_and_recovery_are_announced_on_both_channels(running_rig, loudspeaker):
    wait_for_event, started_at = watch_events(running_rig)
    running_rig.engine_process.suspend()
    wait_until(
        lambda: (
            loudspeaker.find_tone(FAULT_HZ, started_at, share=0.3)
            and running_rig.find_vibration("===", started_at)
        )
    )
    assert running_rig.read_pin_levels(31)[-1][1] == 0
    started_at = time.monotonic()
    running_rig.engine_process.resume()
    wait_for_event("recovered", "engine")
    wait_until(
        lambda: (
            loudspeaker.find_tone(RECOVERED_HZ, started_at) and running_rig.find_vibration(".-=", started_at)
        )
    )
    assert not running_rig.read_events(cause="no_camera")


def test_killed_engine_is_announced_and_leaves_no_process_or_running_motor(running_rig, loudspeaker):
    started_at = time.monotonic()
    running_rig.engine_process.kill()
    wait_until(lambda: not running_rig.find_child_processes())
    assert loudspeaker.find_tone(FAULT_HZ, started_at, share=0.3) and running_rig.find_vibration(
        "===", started_at
    )
    assert [running_rig.read_pin_levels(pin)[-1][1] for pin in MOTOR_PINS] == [0, 0, 0]


def test_sound_fault_triggers_vibration_and_recovers(running_rig, loudspeaker):
    failures = [
        (loudspeaker.unplug, loudspeaker.plug_in),
        (loudspeaker.close, loudspeaker.start),
        (lambda: running_rig.find_process("sound").suspend(), None),
    ]
    for inject_fault, clear_fault in failures:
        wait_for_event, started_at = watch_events(running_rig)
        inject_fault()
        wait_for_event("fault", "no_sound")
        if clear_fault:
            wait_until(lambda started_at=started_at: running_rig.find_vibration("==.", started_at))
            clear_fault()
        wait_for_event("recovered", "no_sound")
        wait_until(lambda started_at=started_at: loudspeaker.find_tone(RECOVERED_HZ, started_at))
    assert_obstacle_warning(running_rig, loudspeaker)


def test_vibration_fault_triggers_sound_and_stops_the_motor(running_rig, loudspeaker):
    wait_for_event, started_at = watch_events(running_rig)
    running_rig.find_process("vibration").suspend()
    wait_for_event("fault", "no_vibration")
    wait_for_event("recovered", "no_vibration")
    assert running_rig.read_pin_levels(31, started_at) and wait_until(
        lambda: loudspeaker.find_tone(FAULT_HZ, started_at, share=0.3)
    )
    assert_obstacle_warning(running_rig, loudspeaker)


def test_sound_never_falls_back_to_a_differently_named_device(rig, loudspeaker):
    rig.install_camera()
    rig.start(PROFILE + 'settings.sound.device = "Earphones"')
    wait_until(lambda: rig.find_vibration("==."))
    assert not loudspeaker.get_samples().any()
    with Path(os.environ["ALSA_CONFIG_PATH"]).open("a") as alsa:
        alsa.write("\npcm.usb_earphones { type pulse }")
    wait_until(
        lambda: rig.read_events(type="recovered", cause="no_sound") and loudspeaker.get_samples().any()
    )


@pytest.mark.parametrize("failure_mode", ["sleeps", "spins"])
def test_hung_plugin_is_reported_while_warnings_continue(rig, loudspeaker, failure_mode):
    rig.install_camera()
    rig.start(PROFILE.replace('"ground"]', '"ground", "faulty"]'))
    wait_for_event, _ = watch_events(rig)
    write_file(rig.directory / "failure_mode", failure_mode)
    wait_for_event("fault", "plugin:faulty")
    (rig.directory / "failure_mode").unlink()
    assert_obstacle_warning(rig, loudspeaker)
    wait_for_event("recovered", "plugin:faulty")
    assert "Some warnings are off, faulty" in rig.stdout_text


def test_full_disk_stops_the_log_files_but_not_the_warnings(rig):
    source = write_recording(make_walk(make_wall(2.6), seconds=1))
    output_options = [
        argument for option in ("--events", "--audio", "--health") for argument in (option, "/dev/full")
    ]
    rig.start(
        command=["run", "--source", source, "--profile", write_file("p.toml", PROFILE), *output_options]
    )
    assert rig.engine_process.wait(30) == 0
    assert "Logging has stopped" in rig.stdout_text and "Obstacle" in rig.stdout_text
    assert rig.stderr_text.count("No space left") == 3


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_shutdown_releases_all_resources_despite_a_second_signal(rig, stop_signal):
    initial_segments = list_shared_memory()
    rig.install_camera()
    rig.start(preexec_fn=lambda: signal.signal(stop_signal, signal.SIG_DFL))
    wait_until(lambda: rig.read_pin_levels(31)[-1:] and rig.read_pin_levels(31)[-1][1])
    for process in (rig.engine_process, *rig.find_child_processes() * (stop_signal == signal.SIGTERM)):
        process.send_signal(stop_signal)
    wait_until(lambda: "Guide off" in rig.stdout_text)
    rig.engine_process.send_signal(signal.SIGINT)
    assert rig.engine_process.wait(30) == 0 and "Traceback" not in rig.stderr_text
    assert not rig.find_child_processes() and rig.find_vibration("=-.")
    assert [(rig.read_pin_levels(pin)[0][1], rig.read_pin_levels(pin)[-1][1]) for pin in MOTOR_PINS] == [
        (0, 0)
    ] * 3
    assert not list_shared_memory() - initial_segments


def test_shutdown_stops_the_motors_even_if_their_process_hangs(rig):
    rig.install_camera()
    rig.start()
    vibration_process = rig.find_process("vibration")
    wait_until(lambda: [level for _, level in rig.read_pin_levels(31)][-1:] == [1])
    vibration_process.suspend()
    rig.engine_process.terminate()
    assert rig.engine_process.wait(30) == 0
    assert [rig.read_pin_levels(pin)[-1][1] for pin in MOTOR_PINS] == [
        0,
        0,
        0,
    ] and not rig.find_child_processes()
