"""The person head against a boosted cascade and OpenCV's HOG, each tested on a held-out site.

Usage: python benchmarks/people.py DATA CURVES.png
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
import cv2
import numpy as np
from matplotlib.figure import Figure

from assistive import Backbone, Head, load_profile
from assistive_plugins.learning.training.boxes import compute_average_precision
from assistive_plugins.learning.training.datasets import read_samples
from assistive_plugins.people.cascade import CascadeDetector

SITES = ("fudan", "penn")


def detect_hog(colour, detector=None):
    """Return scored boxes, without the HOG window's margin, so that IoU is comparable."""
    boxes, weights = detector.detectMultiScale(
        colour, hitThreshold=-0.3, winStride=(8, 8), padding=(16, 16), scale=1.05
    )
    size = colour.shape[1::-1] * 2
    return [
        (weight, np.array([x + 0.17 * w, y + 0.1 * h, x + 0.83 * w, y + 0.9 * h]) / size)
        for (x, y, w, h), weight in zip(boxes, np.ravel(weights), strict=True)
    ]


def main(data, plot_path):
    data, profile = Path(data), load_profile("shipped:home")
    directory = data / "people/penn-fudan"
    samples, backbone, heads = list(read_samples(directory, "person")), Backbone(profile.inference), {}
    with tempfile.TemporaryDirectory() as temporary:
        for site in SITES:
            arguments = [
                "train",
                "person",
                directory,
                "--negatives",
                data / "stairs/floors",
                "--hold-out",
                site,
            ]
            subprocess.run(
                [sys.executable, "-m", "assistive", *arguments, "--out", f"{temporary}/h.onnx"],
                check=True,
                capture_output=True,
            )
            heads[site] = Head("person", f"{temporary}/h.onnx")
    features = {sample: backbone.compute(sample.frame.colour) for sample in samples}
    cascade = profile.model_copy(update={"settings": {"cascade": {"neighbours": 1}}}).start(CascadeDetector)
    detector = cv2.HOGDescriptor()
    detector.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    methods = {
        "Head, beyond the backbone": lambda s: [
            (r.score, r.box) for r in heads[s.group].regions(features[s])
        ],
        "Cascade": lambda s: cascade.detect_boxes(s.frame.colour),
        "HOG": lambda s: detect_hog(s.frame.colour, detector),
    }
    figure = Figure((8, 3.6), layout="constrained")
    panels = dict(zip(SITES, figure.subplots(1, 2), strict=True))
    for name, method in methods.items():
        start_s = time.process_time()
        detections = {sample: method(sample) for sample in samples}
        line = f"{name}: {(time.process_time() - start_s) / len(samples) * 1000:.1f} ms a picture"
        for site, axes in panels.items():
            test_samples = [sample for sample in samples if sample.group == site]
            truths = [np.array([box for _, box in sample.boxes]) for sample in test_samples]
            ap, curve = compute_average_precision([detections[sample] for sample in test_samples], truths)
            axes.plot(curve[:, 2], curve[:, 1], label=f"{name.split(',')[0]}, AP {ap:.2f}")
            axes.set(
                title=f"Tested on {site.capitalize()}",
                xlabel="Recall",
                ylabel="Precision",
                xlim=(0, 1),
                ylim=(0, 1.02),
            )
            axes.legend(loc="lower right")
            line += f", AP {ap:.3f} on {site}"
        print(line)
    figure.savefig(plot_path, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
