"""One long live run of `home`, with a software camera, a real sound server and random faults.

Sound faults are injected only in the first fifth, because a restart resets the underrun count.
Usage: python benchmarks/soak_live.py [MINUTES [SEED]]
"""

import random
import sys
import time

import numpy as np

from faults import FAULTS, measure_fault, start_rig
from rig import wait_until

PROFILE = """
modes.obstacle.detectors = ["obstacle", "ground", "stairs", "person", "boxes", "faulty"]
feedback.channels = ["sound", "vibration", "captions"]
"""
WALLS_PER_FAULT = 8


def measure_beep_delay_s(rig, loudspeaker):
    """Return the delay from a wall's appearance to its beep, including 0.15 s of confirmation."""
    loudspeaker.clear_recording()
    event_count, started_at = len(rig.read_events(type="alert")), time.monotonic()
    rig.set_camera_state("wall")
    wait_until(lambda: len(rig.read_events(type="alert")) > event_count)
    rig.set_camera_state("clear")
    time.sleep(4)
    return loudspeaker.find_first_sound(started_at) - started_at


def main(minutes=30, seed=0):
    rng, samples, faults = random.Random(seed), [], []
    with start_rig(PROFILE) as (rig, loudspeaker):
        started_at, seconds = time.monotonic(), 60 * float(minutes)
        while (progress := (time.monotonic() - started_at) / seconds) < 1:
            delays = [measure_beep_delay_s(rig, loudspeaker) for _ in range(WALLS_PER_FAULT)]
            processes = [rig.engine_process, *rig.find_child_processes()]
            memory_mb = sum(process.memory_info().rss for process in processes) / 2**20
            samples.append(
                (
                    memory_mb,
                    sum(p.num_fds() for p in processes),
                    rig.engine_process.num_threads(),
                    1000 * np.median(delays),
                )
            )
            # Only systemd restarts a killed engine, and a plugin is disabled after its third hang.
            hang_count = sum(name in ("plugin sleeps", "plugin spins") for name, *_ in faults)
            names = [
                name
                for name in FAULTS
                if name != "engine killed"
                and (progress < 0.2 or not name.startswith(("sound", "earphones")))
                and (hang_count < 2 or name not in ("plugin sleeps", "plugin spins"))
            ]
            loudspeaker.clear_recording()
            faults.append((name := rng.choice(names), *measure_fault(rig, loudspeaker, *FAULTS[name])[:2]))
            print(*faults[-1], samples[-1], flush=True)
            time.sleep(3)
        announced_count = len(rig.read_events(type="fault"))
        rig.engine_process.terminate()
        rig.engine_process.wait(20)
        print([line for line in rig.stderr_text.splitlines() if "Gaps" in line] or "No gaps in the sound")
    alarm_delays_s = [min(filter(None, times), default=np.inf) for _, *times in faults]
    print(f"{len(faults)} faults injected, {announced_count} announced, slowest {max(alarm_delays_s):.2f} s")
    print("In each third: MB, open files, the engine's threads, ms from a wall to its beep")
    for chunk in np.array_split(samples, 3):
        print("{:.0f} {:.0f} {:.0f} {:.0f}".format(*np.median(chunk, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
