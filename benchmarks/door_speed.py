"""CPU time per image of `assistive detect`, compared with ResNet-18.

Usage: python benchmarks/door_speed.py DATA
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import assistive  # noqa: F401 (Disables ONNX Runtime's telemetry, so it is imported first.)

# isort: split
import onnxruntime

from resnet import build_resnet18

SHORT_FRAME_COUNT, LONG_FRAME_COUNT = (
    20,
    220,
)  # Subtracting the short run from the long one removes the start-up time.


def measure_resnet_ms():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(build_resnet18(), options, ["CPUExecutionProvider"])
    inputs = {"image": np.random.default_rng(0).random((1, 3, 480, 640), np.float32)}
    session.run(None, inputs)
    start_s = time.process_time()
    for _ in range(40):
        session.run(None, inputs)
    return (time.process_time() - start_s) * 1000 / 40


def measure_detect_cpu_s(directory, frame_count):
    """Return the CPU seconds, over all threads, of `frame_count` frames cycled from `directory`."""
    with tempfile.TemporaryDirectory() as temp_directory:
        for path in directory.iterdir():
            if path.name != "frames.jsonl":
                Path(temp_directory, path.name).symlink_to(path.resolve())
        lines = (directory / "frames.jsonl").read_text().splitlines()
        Path(temp_directory, "frames.jsonl").write_text("\n".join((lines * frame_count)[:frame_count]))
        process = subprocess.Popen(
            [sys.executable, "-m", "assistive", "detect", temp_directory, "--json"], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def main(data_directory):
    for name in ("doors/deepdoors2", "doors/doordetect", "worn-d435/door-semi-open", "rgbd/icsl-corridor-b"):
        directory = Path(data_directory, name)
        short_s, long_s = (measure_detect_cpu_s(directory, n) for n in (SHORT_FRAME_COUNT, LONG_FRAME_COUNT))
        own_ms = (long_s - short_s) * 1000 / (LONG_FRAME_COUNT - SHORT_FRAME_COUNT)
        peer_ms = measure_resnet_ms()
        print(f"{name}: {own_ms:.1f} ms, ResNet-18 {peer_ms:.1f} ms ({peer_ms / own_ms:.1f}x)", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
