"""Runs the product's processes with a software camera, a fake GPIO chip and a private PulseAudio server."""

import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from assistive.simulator import Sensor, simulate
from fake_header import LINE_BY_PIN
from helpers import COMMAND, convert_to_millimetres, make_walk, make_wall, write_file

HARDWARE_DIRECTORY = Path(__file__).with_name("hardware")
SAMPLE_RATE_HZ = 48_000
FAULT_HZ, RECOVERED_HZ, OBSTACLE_HZ = 311, 392, 780
MAX_SHORT_S, MAX_MEDIUM_S = 0.18, 0.41  # Between the pulse lengths ".", "-" and "=".
MIN_AUDIBLE_AMPLITUDE = 0.01
BLOCK_SAMPLES, WINDOW_BLOCKS = 240, 8  # A 40 ms window separates the tones.
PROFILE = """
modes.obstacle.detectors = ["obstacle", "ground"]
modes.door.detectors = ["obstacle", "ground"]
feedback.channels = ["sound", "vibration", "captions"]
"""


def wait_until(condition, timeout_s=30):
    """Return the first truthy `condition()`. The timeout only bounds a failing test."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout_s} s"
        time.sleep(0.03)
    return result


class Loudspeaker:
    """A PulseAudio server with a null sink. It records each audio block with its arrival time."""

    def __init__(self, directory):
        write_file(directory / "asound.conf", "pcm.!default { type pulse }\nctl.!default { type pulse }")
        self.env = {
            "ALSA_CONFIG_PATH": str(directory / "asound.conf"),
            "PULSE_SERVER": f"unix:{directory}/sock",
        }
        self._env = os.environ | self.env | {"HOME": str(directory), "XDG_RUNTIME_DIR": str(directory)}
        self._socket_module = f"module-native-protocol-unix auth-anonymous=1 socket={directory}/sock"
        self._blocks = []
        self.start()

    def start(self):
        command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        self.server = subprocess.Popen(
            [*command, "-L", self._socket_module], stderr=subprocess.DEVNULL, env=self._env
        )
        wait_until(lambda: self._run_pactl("info"))
        self.plug_in()

    def plug_in(self):
        self._run_pactl(
            "load-module", "module-null-sink", "sink_name=t", f"rate={SAMPLE_RATE_HZ}", "norewinds=1"
        )
        count = len(self._blocks)
        threading.Thread(target=self._record_blocks, daemon=True).start()
        wait_until(lambda: len(self._blocks) > count)

    def unplug(self):
        self._run_pactl("unload-module", "module-null-sink")

    def close(self):
        self.server.kill()
        self.server.wait()

    def clear_recording(self):
        self._blocks.clear()

    def get_samples(self, since=0):
        return np.concatenate(
            [np.zeros(0), *(block for timestamp, block in list(self._blocks) if timestamp >= since)]
        )

    def find_first_sound(self, since):
        return next(
            timestamp
            for timestamp, block in list(self._blocks)
            if timestamp >= since and np.abs(block).max() > MIN_AUDIBLE_AMPLITUDE
        )

    def find_tone(self, frequency_hz, since=0, share=0.6):
        """Return when a tone with options than `share` of the power began, or None. Speech does not match."""
        blocks = [(timestamp, block) for timestamp, block in list(self._blocks) if timestamp >= since]
        reference = np.exp(
            2j * np.pi * frequency_hz * np.arange(WINDOW_BLOCKS * BLOCK_SAMPLES) / SAMPLE_RATE_HZ
        )
        for index in range(len(blocks) - WINDOW_BLOCKS):
            window = np.concatenate([block for _, block in blocks[index : index + WINDOW_BLOCKS]])
            is_loud = np.abs(blocks[index][1]).max() > MIN_AUDIBLE_AMPLITUDE
            if is_loud and 2 * abs(np.mean(window * reference)) ** 2 > share * np.mean(window**2):
                return blocks[index][0]
        return None

    def _run_pactl(self, *arguments):
        return not subprocess.run(["pactl", *arguments], capture_output=True, env=self._env).returncode

    def _record_blocks(self):
        command = (
            f"parec -d t.monitor --format=float32le --rate={SAMPLE_RATE_HZ} --channels=1 --latency-msec=5"
        )
        with subprocess.Popen(command.split(), stdout=-1, stderr=subprocess.DEVNULL, env=self._env) as parec:
            while len(raw := parec.stdout.read(4 * BLOCK_SAMPLES)) == 4 * BLOCK_SAMPLES:
                self._blocks.append((time.monotonic(), np.frombuffer(raw, np.float32)))


class Rig:
    def __init__(self, directory):
        self.directory, self.engine_process = directory, None
        self.env = {
            "RIG": str(directory),
            "PYTHONPATH": f"{HARDWARE_DIRECTORY}:{HARDWARE_DIRECTORY / 'site'}",
        }

    def install_camera(self, size=(424, 240), rotate=0, **camera_options):
        """Render the camera images: a clear floor, and for the state "wall" a wall 1.9 m away."""
        width, height = size[::-1] if rotate else size
        sensor = Sensor(width=width, height=height, focal_px=size[0] / 2)
        for name, boxes in {"clear": [], "wall": [make_wall(1.9)]}.items():
            scene = make_walk(*boxes, seconds=0.3, speed=0, sensor=sensor, sway=0)
            frames = [frame.turned(360 - rotate) for frame, _ in simulate(scene)]
            np.save(self.directory / f"{name}.npy", [convert_to_millimetres(frame) for frame in frames])
        np.save(self.directory / "colour.npy", frames[0].colour)
        write_file(
            self.directory / "camera.json", json.dumps({"k": asdict(frames[0].intrinsics), **camera_options})
        )
        self.set_camera_state("clear")

    def set_camera_state(self, state):
        write_file(self.directory / "next", state).replace(self.directory / "camera")

    def start(self, profile=PROFILE, *options, command=None, **popen_options):
        """Start the product, and wait for its start announcement."""
        self.event_log_path = self.directory / "events.jsonl"
        self.event_log_path.unlink(missing_ok=True)
        default_command = [
            "run",
            "--profile",
            write_file(self.directory / "p.toml", profile),
            "--events",
            self.event_log_path,
            *options,
        ]
        with (self.directory / "stdout").open("w") as stdout, (self.directory / "stderr").open("w") as stderr:
            self.engine_process = psutil.Popen(
                [*COMMAND, *map(str, command or default_command)],
                env=os.environ | self.env,
                **{"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr} | popen_options,
            )
        wait_until(lambda: "Guide on" in self.stdout_text or self.engine_process.poll() is not None)
        assert "Guide on" in self.stdout_text, self.stderr_text

    @property
    def stdout_text(self):
        return (self.directory / "stdout").read_text()

    @property
    def stderr_text(self):
        return (self.directory / "stderr").read_text()

    def read_events(self, **expected):
        lines = (
            self.event_log_path.read_text().splitlines(keepends=True) if self.event_log_path.exists() else []
        )
        return [
            event
            for line in lines
            if line[-1] == "\n" and expected.items() <= (event := json.loads(line)).items()
        ]

    def find_process(self, name):
        return (
            self.engine_process
            if name == "engine"
            else next(p for p in self.find_child_processes() if p.cmdline()[-1] == name)
        )

    def find_child_processes(self):
        """Return the engine's child processes, including any that outlive it."""
        children = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if "assistive.supervision.child" in process.cmdline():
                    children += [process] * (process.environ().get("RIG") == str(self.directory))
        return children

    def read_pin_levels(self, pin, since=0):
        text = (self.directory / "levels").read_text() if (self.directory / "levels").exists() else ""
        rows = [line.split() for line in text.splitlines()]
        return [
            (float(timestamp), int(level))
            for timestamp, line, level in rows
            if int(line) == LINE_BY_PIN[pin] and float(timestamp) >= since
        ]

    def find_vibration(self, pattern, since=0, pin=31):
        """Return when `pattern` first began on the motor at `pin`, or None."""
        levels = self.read_pin_levels(pin, since)
        pulses = [(on, off - on) for (on, high), (off, _) in pairwise(levels) if high]
        symbols = "".join(".-="[(length > MAX_SHORT_S) + (length > MAX_MEDIUM_S)] for _, length in pulses)
        return pulses[symbols.find(pattern)][0] if pattern in symbols else None

    def press(self, pin, seconds=0.25):
        (self.directory / f"low-{LINE_BY_PIN[pin]}").touch()
        time.sleep(seconds)
        (self.directory / f"low-{LINE_BY_PIN[pin]}").unlink()
        time.sleep(0.2)

    def close(self):
        if self.engine_process and self.engine_process.poll() is None:
            self.engine_process.kill()
            self.engine_process.wait()
        for process in self.find_child_processes():
            with suppress(psutil.Error):
                process.kill()
