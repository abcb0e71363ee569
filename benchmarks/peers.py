"""Runs `assistive bench` live on the shipped `home` profile, and Open3D and ResNet-18 for comparison.

Usage: python benchmarks/peers.py [DATA]
"""

import json
import os
import subprocess
import sys
from pathlib import Path

CORES = os.sched_getaffinity(0)

import door_speed  # noqa: E402
import speed  # noqa: E402
from assistive import read_frames  # noqa: E402
from assistive_plugins.bench.measurement import simulate_default_walk  # noqa: E402


def run_bench(*options):
    command = [sys.executable, "-m", "assistive", "bench", "--json", "--duration", "10", *map(str, options)]
    result = subprocess.run(
        command, capture_output=True, check=True, preexec_fn=lambda: os.sched_setaffinity(0, CORES)
    )
    return json.loads(result.stdout)


def main(data_directory=None):
    names = ("icsl-corridor-b", "aims-realsense-lab", "eyeq-walk-to-door") if data_directory else ()
    for source in (None, *(Path(data_directory, "rgbd", name) for name in names)):
        frames = read_frames(source) if source else simulate_default_walk()
        peer_ms = speed.measure_open3d_ms([frames])
        metrics = run_bench(*(("--source", source) if source else ()))
        own_ms = metrics["stages"]["step"]["median_ms"]
        summary = f"{own_ms} ms, Open3D {peer_ms:.1f} ms ({peer_ms / own_ms:.1f}x)"
        print(f"{source or 'Simulated'}: {summary}", metrics)
    print(f"Door mode: {run_bench('--mode', 'door')}")
    print(f"ResNet-18 on every frame would take {door_speed.measure_resnet_ms() * 30 / 1000:.1f} cores")


if __name__ == "__main__":
    main(*sys.argv[1:])
