"""Agreement of the shipped heads' decisions across the backbone's int8, FP16 and FP32 graphs.

Usage: python benchmarks/precision.py DATA
All three graphs run on ONNX Runtime on the CPU. Each head is evaluated on images of its own category.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from assistive import Backbone, Head, load_profile
from assistive.inference.runtimes import OnnxRuntime

SAMPLES = {"door": ("doors", 70), "stairs": ("stairs", 50), "person": ("people", 30)}
"""For each head, the subdirectory of DATA and the number of images."""


def sample_images(directory, image_count):
    """Return `image_count` RGB images, evenly spaced over the frame directories in `directory`."""
    paths = [
        index_path.parent / json.loads(line)["image"]
        for index_path in sorted(directory.glob("*/frames.jsonl"))
        for line in index_path.read_text().splitlines()
    ]
    indices = np.linspace(0, len(paths) - 1, image_count).astype(int)
    return [np.asarray(Image.open(paths[index]).convert("RGB")) for index in indices]


def get_decision(head, features):
    """Return the state of the first region above the threshold, "present" if it has no states, or None."""
    for region in head.regions(features):
        if region.score >= head.threshold:
            return max(region.states, key=region.states.get, default="present")
    return None


def print_comparison(label, features, reference_features):
    """Compare two dictionaries that map a head's kind to the features of its images."""
    similarities = [
        np.vdot(actual, expected) / np.linalg.norm(actual) / np.linalg.norm(expected)
        for kind in SAMPLES
        for actual, expected in zip(features[kind], reference_features[kind], strict=True)
    ]
    print(f"{label}: cosine similarity median {np.median(similarities):.5f}, minimum {min(similarities):.5f}")
    for kind in SAMPLES:
        head = Head(kind)
        pairs = [
            (get_decision(head, actual), get_decision(head, expected))
            for actual, expected in zip(features[kind], reference_features[kind], strict=True)
        ]
        detection_changes = sum((actual is None) != (expected is None) for actual, expected in pairs)
        state_changes = [actual != expected for actual, expected in pairs if actual and expected]
        print(
            f"  {kind}: detection differs in {detection_changes} of {len(pairs)} images, "
            f"state in {sum(state_changes)} of {len(state_changes)} detections"
        )


def main(data_directory):
    images = {kind: sample_images(data_directory / name, count) for kind, (name, count) in SAMPLES.items()}
    backbone, features = Backbone(load_profile().inference), {}
    backbone.close()
    for precision in ("int8", "float16", "float32"):
        backbone._runtime = OnnxRuntime(backbone._build_graph(precision))
        features[precision] = {kind: list(map(backbone.compute, images[kind])) for kind in SAMPLES}
    for precision, reference in (("int8", "float16"), ("int8", "float32"), ("float16", "float32")):
        print_comparison(f"{precision} against {reference}", features[precision], features[reference])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
