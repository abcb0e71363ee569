"""Floor IoU against the labels of NYU Depth V2. Usage: python benchmarks/floor.py DATA"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

from assistive import Engine, load_profile, read_frames

FLOOR_LABEL, MAT_LABEL = 1, 19


def main(directory: Path) -> None:
    entries = [json.loads(line) for line in (directory / "frames.jsonl").read_text().splitlines()]
    engine, scores = Engine(load_profile(Path(__file__).with_name("obstacles-only.toml"))), []
    for frame in read_frames(directory):
        scene = engine.step(frame).scene
        labels = cv2.imread(str(directory / entries[frame.index]["mask"]), cv2.IMREAD_UNCHANGED)
        step = round(len(labels) / len(scene.points.up))
        labels = labels[::step, :: 2 * step]
        predicted = scene.floor_mask if scene.floor.seen else np.zeros_like(labels, bool)
        truths = (labels == FLOOR_LABEL, np.isin(labels, (FLOOR_LABEL, MAT_LABEL)))
        truths = [truth & (scene.points.ahead > 0) for truth in truths]
        scores.append([(predicted & truth).sum() / (predicted | truth).sum() for truth in truths])
    strict, with_mats = np.array(scores).T
    print(f"{len(scores)} stills: mean IoU {strict.mean():.3f}, {with_mats.mean():.3f} with mats as floor")
    print("worst:", ", ".join(f"frame {i} {strict[i]:.2f}" for i in strict.argsort()[:6]))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "rgbd" / "nyuv2-floor-stills")
