"""Time and memory of every command on small and large inputs, and on oversized ones under a memory limit.

Usage: python benchmarks/scale.py [sizes|lengths|photos|crowds|commands|refusals]...
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

import assistive
import scenes
from assistive.simulator import Box, Leg, Sensor, Walk
from assistive_plugins.learning.head_file import serialize_head

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers import COMMAND, write_file, write_recording

MEMORY_LIMIT_BYTES = 2 * 2**30
LAUNCHER_SCRIPT = """import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)"""
"""A child inherits its parent's peak memory, so a small intermediate process launches the command."""


def measure_cli(title, *arguments, frame_count=None, expect_error=False, env=None):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))

    start_s = time.monotonic()
    command = [sys.executable, "-c", LAUNCHER_SCRIPT, *COMMAND, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=limit_memory if expect_error else None, env=env
    )
    status, cpu_s, peak_mb = map(float, result.stdout.split())
    per_frame = f", {1000 * cpu_s / frame_count:.1f} ms a frame" if frame_count else ""
    print(
        f"{title}: {time.monotonic() - start_s:.1f} s, CPU {cpu_s:.1f} s{per_frame}, {peak_mb:.0f} MB",
        flush=True,
    )
    if expect_error or status:
        print(f"    status {status:.0f}: {result.stderr.strip()[-170:]}")


def write_looped_walk(name, frame_count, width=424, height=240, boxes=None, colour=True):
    """Write a recording that plays a 2 s walk forwards and backwards for `frame_count` frames."""
    sensor = Sensor(width=width, height=height, focal_px=width / 2, fps=15)
    boxes = boxes or [
        *scenes.make_walls(np.random.default_rng(0), 9),
        Box(at=(0, 4, 0), size=(0.4, 0.4, 0.9)),
    ]
    directory = write_recording(Walk(legs=[Leg(seconds=2)], boxes=boxes, sensor=sensor), name)
    (directory / "imu.csv").unlink()
    lines = [
        {
            "time": index / 15,
            "depth": f"{(file_index := abs((index + 29) % 58 - 29))}.png",
            "image": f"{file_index}.jpg" if colour else None,
        }
        for index in range(frame_count)
    ]
    write_file(directory / "frames.jsonl", "\n".join(map(json.dumps, lines)))
    return directory


def measure_sizes():
    for width, height in ((320, 240), (640, 480), (848, 480), (1280, 720)):
        directory = write_looped_walk(f"size-{width}", 300, width, height)
        measure_cli(f"run --fast, {width}x{height}", "run", "--fast", "--source", directory, frame_count=300)
        frames = list(assistive.read_frames(directory))[:150]
        with closing(assistive.Engine(assistive.load_profile(), "obstacle")) as engine:
            steps = [engine.step(frame).seconds["step"] for frame in frames]
        print(f"Engine.step, {width}x{height}: median {1000 * np.median(steps):.1f} ms")


def measure_lengths():
    for seconds in (10, 360, 3600):
        directory = write_looped_walk(f"long-{seconds}", 15 * seconds, 320, 240, colour=False)
        outputs = "--events", f"{seconds}.jsonl", "--audio", "sound.wav"
        title = f"run --fast with sound, {seconds} s of depth"
        measure_cli(title, "run", "--fast", "--source", directory, *outputs, frame_count=15 * seconds)
        measure_cli(f"report on {seconds} s", "report", f"{seconds}.jsonl", "-o", f"{seconds}.html")


def write_photo(width, height):
    rng = np.random.default_rng(0)
    coarse = Image.fromarray(rng.integers(0, 255, (height // 16, width // 16, 3), np.uint8))
    coarse.resize((width, height), Image.Resampling.BICUBIC).save(path := Path(f"{width}.jpg"), quality=90)
    return path.resolve()


def measure_photos():
    for size, counts in (((640, 480), (1, 1000, 10_000)), ((4000, 3000), (1, 100))):
        path = write_photo(*size)
        for count in counts:
            (directory := Path(f"photos-{size[0]}-{count}")).mkdir()
            for index in range(count):
                (directory / f"{index}.jpg").symlink_to(path)
            measure_cli(
                f"detect, {count} photos of {size[0]}x{size[1]}",
                "detect",
                directory,
                "--json",
                frame_count=count,
            )


def measure_crowds():
    rng = np.random.default_rng(0)
    clutter = [
        Box(at=(*rng.uniform((-2, 3), (2, 7)), 0), size=tuple(rng.uniform(0.05, (0.4, 0.4, 1.9))))
        for _ in range(200)
    ]
    for name, boxes in (("plain", None), ("200 things", clutter)):
        directory = write_looped_walk(name, 900, 848, 480, boxes, colour=False)
        measure_cli(f"run --fast, depth of {name}", "run", "--fast", "--source", directory, frame_count=900)
    write_file(
        "site/many.py",
        "import assistive\nclass Each(assistive.Detector):\n"
        "    def detect(self, scene):\n"
        "        return [assistive.Finding(self.name)] * (scene.coverage((0, 0, 1, 1)) > 0.5)\n"
        "@assistive.hookimpl\ndef assistive_detectors():\n"
        "    return [type('D', (Each,), {'name': f'd{n}'}) for n in range(20)]\n",
    )
    write_file("site/many-1.dist-info/METADATA", "Name: many\nVersion: 1")
    write_file("site/many-1.dist-info/entry_points.txt", "[assistive]\nmany = many")
    names = [*assistive.load_profile().modes.obstacle.detectors, *(f"d{n}" for n in range(20))]
    profile = write_file("many.toml", f"modes.obstacle.detectors = {json.dumps(names)}")
    arguments = "run", "--fast", "--source", "plain", "--profile", profile
    env = os.environ | {"PYTHONPATH": "site"}
    measure_cli("run --fast, plain, 20 more plugins", *arguments, frame_count=900, env=env)


def measure_commands():
    directory = write_looped_walk("walk", 150, 848, 480)
    for line in (
        "--help", "plugins", "profile list", "profile show home", "profile set home wearer.height_m 1.6",
        "profile check home", "plugin new mine", "plugin check obstacle", "doctor models", "voice",
        "demo --fast --audio demo.wav", "rehearse --audio lesson.wav --questions 0",
        f"fit --mount-only --source {directory}", f"detect {directory}", f"detect {directory} --draw drawn",
        f"record copy --fast --source {directory}", "report copy", f"export {directory} a.ply --frame 9",
        f"export {directory} a.pts --frame 9", f"export {directory} all/a.pcd",
    ):  # fmt: skip
        measure_cli(line, *line.split())


def measure_refusals():
    Image.new("1", (30_000, 30_000)).save("bomb.png")
    Image.new("RGBA", (10_900, 10_900)).save("large.png", compress_level=1)
    Path("cut.jpg").write_bytes(write_photo(640, 480).read_bytes()[:5000])
    for name in ("bomb.png", "large.png", "cut.jpg"):
        measure_cli(name, "detect", name, expect_error=True)
    for name, (file, text) in {
        "an index of one 300 MB line": ("frames.jsonl", "[" * 300_000_000),
        "an index of 2,000,000 broken lines": ("frames.jsonl", "{oops\n" * 2_000_000),
        "an index that is nested deeply": ("frames.jsonl", "[" * 500_000),
        "a camera of 100,000 pixels a side": (
            "camera.json",
            json.dumps(dict.fromkeys(["width", "height", "fx", "fy", "cx", "cy"], 100_000)),
        ),
        "an IMU log of one 300 MB line": ("imu.csv", "1," * 150_000_000),
        "poses of one 300 MB line": ("poses.txt", "1 " * 150_000_000),
    }.items():
        write_file(write_looped_walk(name, 3, 64, 48, colour=False) / file, text)
        measure_cli(name, "detect", name, expect_error=True)
        measure_cli("  and to teach", "teach", "Lift", name, "--no-page", expect_error=True)
    for name, text in {
        "a 50 MB profile": "#" * 50_000_000,
        "a profile that is nested deeply": "a = " + "[" * 100_000,
        "a profile of 80,000 keys": "".join(f"k{n} = 1\n" for n in range(80_000)),
    }.items():
        measure_cli(name, "profile", "check", write_file("bad.toml", text), expect_error=True)
    padded_graph = assistive.GraphBuilder()
    padded_graph.add_node("Conv", "features", np.zeros((3, 384, 1, 1)), pads=[50_000] * 4)
    profile = write_file(
        "taught.toml", 'modes.door.detectors = ["taught"]\nsettings.taught.files = ["x.onnx"]'
    )
    for name, content in {
        "a 300 MB taught file": bytes(300_000_000),
        "a taught file of noise": np.random.default_rng(0).bytes(1_000_000),
        "a taught file with a huge output": serialize_head(padded_graph, {"kind": "taught"}),
    }.items():
        Path("x.onnx").write_bytes(content)
        measure_cli(name, "profile", "check", profile, expect_error=True)


BENCHMARKS = {
    "sizes": measure_sizes,
    "lengths": measure_lengths,
    "photos": measure_photos,
    "crowds": measure_crowds,
    "commands": measure_commands,
    "refusals": measure_refusals,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        os.chdir(temp_directory)
        os.environ |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_STATE_HOME"), f"{temp_directory}/home")
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name]()
