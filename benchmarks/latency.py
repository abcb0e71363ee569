"""Measures the latency from frame to beep with the networks running, and from launch to first warning.

Usage: python benchmarks/latency.py [BEEPS]
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

sys.path[:0] = [str(Path(__file__).parent.parent / name) for name in ("tests", "tests/hardware")]
from rig import OBSTACLE_HZ, Loudspeaker, Rig, wait_until  # noqa: E402

# Runs the product in door mode, and prints the send time of each frame that starts a warning.
ENGINE_SCRIPT = """
import assistive
from software_camera import decode_send_time
class SendTimePrinter(assistive.Feedback):
    name, for_trainer, was_warning = "send_time", True, False
    def observe(self, step):
        if step.warning and not self.was_warning:
            print(decode_send_time(step.scene.frame.depth), flush=True)
        self.was_warning = bool(step.warning)
assistive.run(assistive.load_profile("quiet.toml"), mode="door", channels=[SendTimePrinter])
"""
PROFILE_WITHOUT_CAPTIONS = 'feedback.channels = ["sound", "vibration"]'


def measure_beep_delays_ms(rig, loudspeaker, beep_count):
    (rig.directory / "quiet.toml").write_text(PROFILE_WITHOUT_CAPTIONS)
    single_thread_env = dict.fromkeys(
        ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
    )  # As the CLI sets.
    env, delays = os.environ | rig.env | single_thread_env, []
    with subprocess.Popen(
        [sys.executable, "-c", ENGINE_SCRIPT], cwd=rig.directory, env=env, stdout=-1
    ) as engine:
        time.sleep(4)
        for _ in range(beep_count):
            rig.set_camera_state("wall")
            sent_time = float(engine.stdout.readline())
            rig.set_camera_state("clear")
            time.sleep(3.4)  # Until the wall's track expires.
            delays.append(loudspeaker.find_first_sound(sent_time) - sent_time)
        engine.send_signal(signal.SIGINT)
    return 1000 * np.array(delays)


def measure_startup_s(rig, loudspeaker):
    rig.set_camera_state("wall")
    started_at = time.monotonic()
    rig.start("")
    wait_until(lambda: rig.read_events(type="alert"))
    event_delay_s = time.monotonic() - started_at
    time.sleep(1)
    beep_delay_s = loudspeaker.find_tone(OBSTACLE_HZ, started_at, share=0.3) - started_at
    rig.close()
    return event_delay_s, beep_delay_s


def main(beep_count=200):
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        loudspeaker, rig = (stack.enter_context(closing(cls(directory))) for cls in (Loudspeaker, Rig))
        rig.env |= loudspeaker.env
        rig.install_camera((848, 480))
        event_delay_s, beep_delay_s = np.transpose([measure_startup_s(rig, loudspeaker) for _ in range(10)])
        for title, values in (
            ("Command to first warning", event_delay_s),
            ("  and to its beep", beep_delay_s),
        ):
            print(f"{title}: median {np.median(values):.2f} s, worst {values.max():.2f} s")
        rig.set_camera_state("clear")
        delays = measure_beep_delays_ms(rig, loudspeaker, int(beep_count))
        print(
            "Frame to beep: median {:.0f} ms, 99th percentile {:.0f} ms".format(
                *np.percentile(delays, [50, 99])
            )
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
