"""Shared test helpers: CLI calls, simulated walks and recordings."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

from assistive import Engine, load_profile
from assistive.simulator import Box, Leg, Walk, simulate

COMMAND = [sys.executable, "-m", "assistive"]
ROOT = Path(__file__).parent.parent
DEPTH_ONLY = Path(__file__).with_name("depth-only.toml")


def run_cli(*args, stdin_text=""):
    result = subprocess.run(
        [*COMMAND, *map(str, args)], input=stdin_text, capture_output=True, text=True, timeout=180
    )
    assert result.returncode == 0, result.stderr
    return result


def get_error_message(*args, allow_progress=False, stdin_text=""):
    """Run a command that must fail, and return its one-line error message."""
    result = subprocess.run(
        [*COMMAND, *map(str, args)], input=stdin_text, capture_output=True, text=True, timeout=60
    )
    assert result.returncode != 0
    *earlier_lines, line = result.stderr.splitlines()
    assert "Traceback" not in result.stderr and (allow_progress or not earlier_lines)
    return line


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def replay_events(source, *args):
    run_cli("run", "--fast", "--source", source, "--events", "events.jsonl", *args)
    return parse_json_lines(Path("events.jsonl").read_text())


def write_file(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def make_wall(y):
    return Box(at=(0, y + 0.05, 0), size=(8, 0.1, 3))


def make_walk(*boxes, seconds=3.0, speed=1.2, **overrides):
    return Walk(**{"legs": [Leg(seconds=seconds, speed_mps=speed)], "boxes": list(boxes)} | overrides)


def collect_steps(walk, profile=DEPTH_ONLY, transform_frame=lambda frame: frame):
    """Return each engine step along `walk`, with the ground-truth pose."""
    engine = Engine(load_profile(profile), "obstacle")
    return [(engine.step(transform_frame(frame)), pose) for frame, pose in simulate(walk)]


def collect_alerts(walk, **options):
    return [(alert, pose) for step, pose in collect_steps(walk, **options) for alert in step.alerts]


def write_recording(walk, directory="walk", rotate=0, with_timestamps=True):
    """Write `walk` as a frame directory, oriented so that `rotate` makes it upright."""
    directory = Path(directory)
    directory.mkdir()
    lines, imu = [], []
    for upright, _ in simulate(walk):
        frame = upright.turned(360 - rotate)
        imu += frame.imu.tolist()
        line = {"image": f"{frame.index}.jpg", "depth": f"{frame.index}.png"}
        Image.fromarray(frame.colour).save(directory / line["image"])
        Image.fromarray(convert_to_millimetres(frame)).save(directory / line["depth"], compress_level=1)
        lines.append(json.dumps(line | ({"time": frame.time} if with_timestamps else {})) + "\n")
    np.savetxt(directory / "imu.csv", imu, "%.4f", ",", header="time,ax,ay,az,rx,ry,rz", comments="")
    write_file(directory / "frames.jsonl", "".join(lines))
    camera = asdict(frame.intrinsics) | {"depth_unit_m": 0.001, "rotate": rotate}
    write_file(directory / "camera.json", json.dumps(camera))
    return directory


def convert_to_millimetres(frame):
    return np.nan_to_num(frame.depth * 1000).round().clip(0, 65535).astype(np.uint16)
