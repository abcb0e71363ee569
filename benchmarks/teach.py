"""Simulated lessons, with a dataset's labels as the trainer's answers: 5 boxes, then 30 answers.

Each is tested on held-out groups, against a baseline of 30 random queries.
Usage: python benchmarks/teach.py DATA [SEEDS]
"""

import json
import sys
import tempfile
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from assistive import Head, load_profile
from assistive_plugins.learning.teach.lesson import Lesson, ValidationResult
from assistive_plugins.learning.teach.pictures import Label, read_pictures

STAIRS = "stairs/walksense-updown stairs/roboflow-yob4 stairs/crosswalks stairs/floors stairs/halls"
ROOMS = "doors/scenes doors/bedrooms stairs/halls"
TASKS = {  # The labelled kind, the positive labels and the dataset directories.
    "Stairs": ("stairs", ("up", "down"), f"{STAIRS} doors/scenes doors/bedrooms"),
    "Stairs down, among stairs up": ("stairs", ("down",), STAIRS),
    "Person": ("person", ("present",), f"people/penn-fudan stairs/floors stairs/roboflow-yob4 {ROOMS}"),
    "Door, among cupboards": ("door", ("present", "open", "semi_open", "closed"), "doors/doordetect"),
    "One building's doorways": ("door", ("open", "closed"), f"doors/haifa rgbd/nyuv2-floor-stills {ROOMS}"),
}
BUILDINGS = ("deepdoors2-flat", "deepdoors2-changing-rooms")


def run_lesson(pool, negatives, truth, base, rng, active):
    lesson, slowest_s = Lesson([replace(p, label=None) for p in pool], negatives, base), 0
    truth = {copy: truth[p] for copy, p in zip(lesson.pictures, pool, strict=True)}
    if base is None:
        lesson.labels = dict([pair for pair in truth.items() if pair[1].boxes][:5])
    else:  # Start with two labelled doors per state.
        for state in base.states:
            lesson.labels |= dict([pair for pair in truth.items() if pair[1].answer == state][:2])
    lesson.fit_round()
    for _ in range(5 if base else 6):
        unlabelled = [p for p in lesson.pictures if p not in lesson.labels]
        queried = [p for p, _ in lesson.queries] if active else rng.choice(unlabelled, 5, replace=False)
        lesson.labels |= {p: Label(answer=truth[p].answer) for p in queried}
        start_s = time.process_time()
        lesson.fit_round()
        slowest_s = max(slowest_s, time.process_time() - start_s)
    return lesson, slowest_s


def measure_new_objects(data, seeds):
    print("| Thing | Precision | Recall | F1 | F1 of random questions | Slowest round |\n" + "|---" * 6 + "|")
    for name, (kind, positive_labels, directories) in TASKS.items():
        pictures, negatives = read_pictures(
            [str(data / f) for f in directories.split()], kind, load_profile()
        )
        truth = {
            p: Label(answer="present", boxes=p.label.boxes)
            if p.label and p.label.answer in positive_labels
            else Label(answer="none")
            for p in pictures
        }
        rows = []
        for seed, active in ((seed, active) for seed in seeds for active in (True, False)):
            rng = np.random.default_rng(seed)
            # Two datasets have too few groups, and are split by image.
            split = {p: p.name if p.name.startswith(("haifa", "penn")) else p.segment for p in pictures}
            test = [p for p in pictures if zlib.crc32(f"{seed}{split[p].split('/')[-1]}".encode()) % 5 < 2]
            pool = [p for p in rng.permutation(pictures) if p not in test]
            lesson, slowest_s = run_lesson(pool, negatives, truth, None, rng, active)
            result = ValidationResult([(truth[p].answer, lesson.predict(p)[0]) for p in test])
            hits, detected, positive = (
                result.true_positive_count,
                result.detected_count,
                result.positive_count,
            )
            rows.append([hits / detected, hits / positive, 2 * hits / (detected + positive), slowest_s])
        (precision, recall, f1, _), random_f1 = np.mean(rows[::2], axis=0), np.mean(rows[1::2], axis=0)[2]
        figures = (
            f"{precision:.0%} | {recall:.0%} | {f1:.3f} | {random_f1:.3f} | {np.max(rows, axis=0)[3]:.1f} s"
        )
        print(f"| {name} | {figures} |", flush=True)


def measure_door_tuning(data, seeds):
    pictures, negatives = [], []
    for group in BUILDINGS:
        pictures += _read_building(data, group, negatives)
    for name in BUILDINGS:
        members, rows = [p for p in pictures if p.segment == name], []
        for seed in seeds:
            # Consecutive images show the same door, so runs of eight share a segment.
            rng = np.random.default_rng(seed)
            runs = rng.permutation(len(members) // 8 + 1)
            segmented = [replace(p, segment=str(runs[index // 8])) for index, p in enumerate(members)]
            test = [p for p in segmented if int(p.segment) % 2]
            pool = [p for p in segmented if p not in test]
            truth = {p: p.label for p in pool}
            lesson, _ = run_lesson(pool, negatives, truth, Head("door"), rng, True)
            others = [p for p in pictures if p.segment != name]
            rows.append(
                [
                    ValidationResult(
                        [(p.label.answer, lesson.predict(p, layer)[0]) for p in subset]
                    ).correct_count
                    / len(subset)
                    for subset in (test, others)
                    for layer in (lesson.learner.zero_layer, lesson.layer)
                ]
                + [not lesson.get_rejection_reason()]
            )
        print(
            "{}: state right {:.0%} shipped and {:.0%} tuned; in the other building {:.0%} and {:.0%}; "
            "{:.0%} of lessons accepted".format(name, *np.mean(rows, axis=0))
        )


def _read_building(data, group, negatives):
    source = data / "doors/deepdoors2"
    lines = [
        line
        for line in (source / "frames.jsonl").read_text().splitlines()
        if json.loads(line)["group"] == group
    ]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "frames.jsonl").write_text("\n".join(lines))
        Path(directory, "images").symlink_to((source / "images").resolve())
        pictures, negatives[:] = read_pictures([directory], "door", load_profile())
    return pictures


if __name__ == "__main__":
    seeds = range(100, 100 + int((sys.argv[2:] or [5])[0]))
    measure_new_objects(Path(sys.argv[1]), seeds)
    measure_door_tuning(Path(sys.argv[1]), seeds)
