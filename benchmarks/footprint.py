"""Measures start-up time and peak memory per process. Usage: python benchmarks/footprint.py RECORDING"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

import scenes

COMMAND = [str(Path(sys.executable).with_name("assistive"))]


def measure_help_time_s():
    started_at = time.perf_counter()
    subprocess.run([*COMMAND, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started_at


def measure_peak_memory_mb(source, profile):
    peaks = {}
    with tempfile.TemporaryDirectory() as directory:
        options = [
            "--source",
            source,
            "--profile",
            profile,
            "--mode",
            "door",
            "--audio",
            f"{directory}/a.wav",
        ]
        engine = psutil.Popen(
            [*COMMAND, "run", *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while engine.poll() is None:
            with suppress(psutil.Error):
                for name, process in zip(("engine", "sound"), (engine, *engine.children()), strict=False):
                    peaks[name] = max(peaks.get(name, 0), round(process.memory_info().rss / 2**20))
            time.sleep(0.02)
    return peaks


if __name__ == "__main__":
    print(f"--help: {median(measure_help_time_s() for _ in range(15)):.2f} s")
    print("depth only, MB:", measure_peak_memory_mb(sys.argv[1], str(scenes.DEPTH_ONLY)))
    print("with the networks, MB:", measure_peak_memory_mb(sys.argv[1], "home"))
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
        os.environ["XDG_CACHE_HOME"] = cache
        print("on first use, while the model is converted, MB:", measure_peak_memory_mb(sys.argv[1], "home"))
