"""The fault matrix: kills, suspends and throttles the real processes, and measures the alarm latency.

Usage: python benchmarks/faults.py [REPEATS] [NAME...]
"""

import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

sys.path[:0] = [str(Path(__file__).parent.parent / name) for name in ("tests", "tests/hardware")]
from rig import FAULT_HZ, RECOVERED_HZ, Loudspeaker, Rig, wait_until  # noqa: E402

PROFILE = """
modes.obstacle.detectors = ["obstacle", "ground", "stairs", "faulty"]
feedback.channels = ["sound", "vibration", "captions"]
"""
FAULT_DURATION_S = 2  # Twice the time within which a fault must be announced.


def throttle_process(process, seconds):
    """Let `process` run for 20 ms in every 400 ms."""

    def run_duty_cycle():
        with suppress(psutil.NoSuchProcess):
            for _ in range(round(seconds / 0.4)):
                process.suspend()
                time.sleep(0.38)
                process.resume()
                time.sleep(0.02)

    threading.Thread(target=run_duty_cycle).start()


def make_camera_fault(state):
    return lambda rig, _: rig.set_camera_state(state), lambda rig, _: rig.set_camera_state("clear")


def make_plugin_fault(failure_mode):
    return (
        lambda rig, _: (rig.directory / "failure_mode").write_text(failure_mode),
        lambda rig, _: (rig.directory / "failure_mode").unlink(),
    )


def make_signal_fault(name, signal_number):
    return lambda rig, _: rig.find_process(name).send_signal(signal_number), None


def make_throttle_fault(name):
    return lambda rig, _: throttle_process(rig.find_process(name), FAULT_DURATION_S), lambda *_: None


FAULTS = {
    **{f"camera {state}": make_camera_fault(state) for state in ("unplugged", "frozen", "hung")},
    **{
        f"{name} killed": make_signal_fault(name, signal.SIGKILL) for name in ("camera", "sound", "vibration")
    },
    **{
        f"{name} stopped": make_signal_fault(name, signal.SIGSTOP)
        for name in ("camera", "sound", "vibration")
    },
    **{f"{name} starved": make_throttle_fault(name) for name in ("camera", "sound", "engine")},
    "engine stopped": (
        lambda rig, _: rig.engine_process.suspend(),
        lambda rig, _: rig.engine_process.resume(),
    ),
    "engine killed": make_signal_fault("engine", signal.SIGKILL),
    "earphones unplugged": (
        lambda _, loudspeaker: loudspeaker.unplug(),
        lambda _, loudspeaker: loudspeaker.plug_in(),
    ),
    "sound server killed": (
        lambda _, loudspeaker: loudspeaker.close(),
        lambda _, loudspeaker: loudspeaker.start(),
    ),
    **{
        f"plugin {failure_mode}": make_plugin_fault(failure_mode)
        for failure_mode in ("raises", "sleeps", "spins", "returns garbage")
    },
}
"""A function that injects each fault, and one that clears it or None if the product does."""


def measure_fault(rig, loudspeaker, inject_fault, clear_fault):
    """Return the seconds from injection to the first tone and vibration, and from clearing to recovery."""
    event_count, started_at = len(rig.read_events()), time.monotonic()
    inject_fault(rig, loudspeaker)
    time.sleep(FAULT_DURATION_S)
    cleared_at = time.monotonic() if clear_fault else started_at
    if clear_fault:
        clear_fault(rig, loudspeaker)
    recovery_s = None
    if rig.engine_process.poll() is None:
        wait_until(lambda: any(event["type"] == "recovered" for event in rig.read_events()[event_count:]))
        recovery_s = time.monotonic() - cleared_at if clear_fault else None
        time.sleep(3)
        new_events = rig.read_events()[event_count:]
        assert {e["cause"] for e in new_events if e["type"] == "fault"} == {
            e["cause"] for e in new_events if e["type"] == "recovered"
        }, new_events
    deadline = started_at + FAULT_DURATION_S
    tone_times = [
        at
        for hz in (FAULT_HZ, RECOVERED_HZ)
        if (at := loudspeaker.find_tone(hz, started_at)) and at < deadline
    ]
    vibration_at = next(
        (at for at, level in rig.read_pin_levels(31, started_at) if level and at < deadline), None
    )
    return (
        min(tone_times) - started_at if tone_times else None,
        vibration_at and vibration_at - started_at,
        recovery_s,
    )


@contextmanager
def start_rig(profile):
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        loudspeaker, rig = (stack.enter_context(closing(cls(directory))) for cls in (Loudspeaker, Rig))
        rig.env |= loudspeaker.env
        rig.install_camera((848, 480))
        rig.start(profile)
        time.sleep(2.5)
        yield rig, loudspeaker


def run_trial(name):
    with start_rig(PROFILE) as (rig, loudspeaker):
        try:
            assert not rig.read_events(type="fault")
            return measure_fault(rig, loudspeaker, *FAULTS[name])
        except AssertionError:
            sys.exit(f"{name} failed.\n{rig.stdout_text}{rig.stderr_text}")


def main(repeat_count=3, *name_filters):
    print("Maximum seconds to: tone, vibration, recovery after the fault is cleared")
    for name in FAULTS:
        if not name_filters or any(text in name for text in name_filters):
            runs = [run_trial(name) for _ in range(int(repeat_count))]
            columns = ("-" if None in column else f"{max(column):.2f}" for column in zip(*runs, strict=True))
            print(f"{name:22}", *(f"{value:>6}" for value in columns), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
