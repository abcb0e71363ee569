"""Accuracy and CPU time of the thesis's three methods, geometry alone and the default.

Usage: python benchmarks/door_methods.py DATA [DOORS]
"""

import itertools
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import assistive  # noqa: F401 (Disables ONNX Runtime's telemetry, so it is imported first.)

# isort: split
import onnxruntime

from assistive import Engine, Finding, GraphBuilder, load_profile
from assistive_plugins.door.classifiers import GeometryClassifier
from assistive_plugins.learning.door_simulation import SimulatedDoor, simulate_door
from assistive_plugins.learning.head_file import serialize_head
from assistive_plugins.learning.point_sampling import CLASSES
from assistive_plugins.learning.pointnet.plugins import PointNet
from assistive_plugins.learning.training.datasets import read_samples

STATES = CLASSES[:3]
METHODS = {
    "A": ("door", ["door-pointnet"]),
    "B": ("door-depth", []),
    "C": ("door", ["door-image"]),
    "Geometry": ("door", ["door-geometry"]),
    "The default: C and geometry": ("door", ["door-image", "door-geometry"]),
    "The default and A": ("door", ["door-image", "door-geometry", "door-pointnet"]),
}


def measure_pipeline(detector, classifiers, pairs):
    """Return the state accuracy, false-positive rate and CPU time in ms, on single images."""
    profile = (
        load_profile().with_detectors(detector).model_copy(update={"classifiers": {"door": classifiers}})
    )
    with closing(Engine(profile)) as engine:
        engine.step(pairs[0][0])
        start_s = time.process_time()
        findings = [engine.step(replace(frame, time=None)).findings[:1] for frame, _ in pairs]
    frame_ms = 1000 * (time.process_time() - start_s) / len(pairs)
    correct = [
        bool(f) and f[0].state == label
        for f, (_, label) in zip(findings, pairs, strict=True)
        if label != "none"
    ]
    return (
        np.mean(correct),
        np.mean([bool(f) for f, (_, label) in zip(findings, pairs, strict=True) if label == "none"]),
        frame_ms,
    )


def measure_state_accuracy(doors):
    """Return the top-1 state accuracy on known doors, as in the thesis, and PointNet's time in ms."""
    profile, network = load_profile(), PointNet("pointnet")
    engine, geometry, hits, seconds = (
        Engine(profile.with_detectors()),
        profile.start(GeometryClassifier),
        [],
        [],
    )
    for door in doors:
        scene, start_s = engine.step(door.frame).scene, time.process_time()
        votes = [(network.predict(scene, box) or [{}])[0] for box in (door.box, None)]
        seconds.append((time.process_time() - start_s) / 2)
        votes.append(
            geometry.classify(scene, Finding("door", box=door.box, distance_m=np.hypot(*door.position_m)))
        )
        hits.append([bool(vote) and max(STATES, key=vote.get) == door.label for vote in votes])
    return np.mean(hits, axis=0), 1000 * np.mean(seconds)


def detect_doors(pairs):
    engine = Engine(load_profile().with_detectors("door"))
    for frame, label in pairs:
        for finding in engine.step(frame := replace(frame, time=None)).findings[: label != "none"]:
            yield SimulatedDoor(frame, label, finding.box, (0, finding.distance_m or 2), sparse_depth=True)


def time_standard_pointnet():
    """Time the shared layers of the classifier and its two T-Nets: 10,000 points, random weights."""
    graph, rng, pooled = GraphBuilder(), np.random.default_rng(0), []

    def add_layers(x, widths):
        for inputs, outputs in itertools.pairwise(widths):
            x = graph.add_node(
                "Relu", graph.add_node("Conv", x, rng.normal(0, inputs**-0.5, (outputs, inputs, 1, 1)))
            )
        return x

    local = add_layers("features", (3, 64, 64))
    for x, width in (("features", 3), (local, 64), (local, 64)):
        pooled.append(graph.add_node("ReduceMax", add_layers(x, (width, 64, 128, 1024)), axes=[2]))
    graph.add_node("Sum", *pooled)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session, start_s = onnxruntime.InferenceSession(serialize_head(graph, {}), options), time.process_time()
    for _ in range(20):
        session.run(None, {"features": rng.random((1, 3, 10_000, 1), np.float32)})
    return 50 * (time.process_time() - start_s)


def main(data_directory, door_count=800):
    doors = [simulate_door(seed, 2) for seed in range(3 * 10**6, 3 * 10**6 + int(door_count))]
    for title, sparse_depth in (("ordinary depth", False), ("depth at edges only", True)):
        accuracies, pointnet_ms = measure_state_accuracy(
            subset := [door for door in doors if door.box and door.sparse_depth == sparse_depth]
        )
        print(
            "{} simulated doors, {}: A {:.0%}, B {:.0%}, geometry {:.0%}".format(
                len(subset), title, *accuracies
            )
        )
    standard_ms = time_standard_pointnet()
    speedup = standard_ms / pointnet_ms
    print(f"Ours, with sampling: {pointnet_ms:.1f} ms. Standard: {standard_ms:.0f} ms ({speedup:.0f}x)")
    worn = [
        (sample.frame, sample.label) for sample in read_samples(Path(data_directory, "worn-d435"), "door")
    ]
    print(
        "Real doors, even where it would abstain: A {:.0%}, B {:.0%}".format(
            *measure_state_accuracy(detect_doors(worn))[0]
        )
    )
    simulated = [(door.frame, door.label) for door in doors if not door.sparse_depth][:200]
    print("| Method | Worn: right | false | ms | Simulated: right | false | ms |")
    for name, method in METHODS.items():
        rows = (
            "{:.0%} | {:.0%} | {:.0f}".format(*measure_pipeline(*method, subset))
            for subset in (worn, simulated)
        )
        print(f"| {name} | {' | '.join(rows)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
