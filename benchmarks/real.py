"""Depth detector output on each real recording. Usage: python benchmarks/real.py DATA [PROFILE]"""

import sys
from collections import Counter
from pathlib import Path

import scenes
from assistive import Engine, load_profile, read_frames


def main(data_directory, profile=scenes.DEPTH_ONLY):
    patterns = ("worn-d435/*", "rgbd/*", "stairs/*-realsense", "stairs/*-kinect2")
    for directory in (
        path for pattern in patterns for path in sorted(Path(data_directory).glob(pattern)) if path.is_dir()
    ):
        engine = Engine(load_profile(profile), "obstacle")
        steps = [engine.step(frame) for frame in read_frames(directory)]
        levels = Counter(
            f.state or f.kind for step in steps for f in step.findings if f.kind in ("drop", "stairs")
        )
        print(f"{directory.name}: {len(steps)} frames; with a drop or stairs: {dict(levels) or 'none'}")
        if steps[0].scene.frame.time is not None:
            for alert in (alert for step in steps for alert in step.alerts):
                print(f"  {alert.time - steps[0].time:5.1f} s  {alert.text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
