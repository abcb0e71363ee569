"""The thesis's protocol: state accuracy on cropped doors from buildings in the training set.

Usage: python benchmarks/door_crops.py DATA
A head is trained on 90% of each building's images and tested on crops of the rest.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from assistive import Backbone, Head, load_profile, read_frames


def main(directory):
    lines = (directory / "frames.jsonl").read_text().splitlines()
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary, "images").symlink_to((directory / "images").resolve())
        Path(temporary, "frames.jsonl").write_text("\n".join(line for i, line in enumerate(lines) if i % 10))
        command = ["train", "door", temporary, "--out", f"{temporary}/door.onnx", "--hold-out", "0%"]
        subprocess.run([sys.executable, "-m", "assistive", *command], check=True, capture_output=True)
        head = Head("door", f"{temporary}/door.onnx")
    backbone, correct = Backbone(load_profile().inference), []
    for frame in read_frames(directory):
        entry = json.loads(lines[frame.index])
        if frame.index % 10 == 0 and entry.get("boxes"):
            height, width, _ = frame.colour.shape
            left, top, right, bottom = entry["boxes"][0]["box"]
            rows = slice(max(0, int((top - 0.05) * height)), int((bottom + 0.05) * height))
            crop = frame.colour[rows, max(0, int((left - 0.05) * width)) : int((right + 0.05) * width)]
            states = head.regions(backbone.features(crop))[0].states
            correct.append(max(states, key=states.get) == entry["door"])
    print(f"{sum(correct)} of {len(correct)} crops right: {sum(correct) / len(correct):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1], "doors", "deepdoors2"))
