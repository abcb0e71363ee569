"""Trains a head from labelled images and writes its model card."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from assistive import Backbone, Frame, Head, OutputPolicy, UserError

from ..features import generate_blank_images
from ..labels import STATES
from .boxes import BoxExample, compute_average_precision, fit_box_network, make_box_examples
from .datasets import Dataset, Sample, TrainingOptions, matches_group
from .examples import Example, make_examples
from .network import export_network, fit_state_network, predict_maps
from .pointnet import train_pointnet

COPY_COUNT, BOX_COPY_COUNT = 4, 16  # Augmented copies per image.
BOX_THRESHOLD = 0.45
BOX_EPOCH_FACTOR = 5  # Box regression needs this many times the epochs of state classification.
MAX_FALSE_RATE = 0.04  # The false-positive rate on held-out negatives that sets the threshold.
MIN_NEGATIVE_COUNT = 20  # Held-out negatives must exceed this to calibrate the threshold.
MIN_GROUP_SIZE = 25  # Smaller groups share one row of the card.
GroupPairs = dict[str, list[tuple[str, str]]]  # (label, prediction) pairs by group.


def train_head(options: TrainingOptions, scene_count: int, sampling: str, group_size: int) -> str:
    """Write the head and its model card, and return the card. The last three arguments are for PointNet."""
    dataset, output = options.dataset, options.output
    if output.suffix.lower() != ".onnx" or not output.parent.is_dir():
        raise UserError(f"Cannot write the head to {output}. Name an .onnx file in a folder that exists.")
    policy = OutputPolicy("head", [*dataset.directories, *dataset.negatives])
    policy.check_path(output)
    policy.check_path(card_path := output.with_suffix(".md"))
    if dataset.kind == "pointnet":
        head, card = train_pointnet(options, scene_count, sampling, group_size)
    elif not dataset.directories:
        raise UserError(f"Give a folder with labelled pictures of '{dataset.kind}'.")
    else:
        head, card = _train_states(options) if STATES.get(dataset.kind) else _train_boxes(options)
    policy.save_file(output, head, regenerable=False)
    policy.save_file(card_path, card.encode(), regenerable=False)
    return card


def _train_states(options: TrainingOptions) -> tuple[bytes, str]:
    kind, sources = options.dataset.kind, Counter[str]()
    samples = _read_counted(options.dataset, sources)
    train, test = _build_splits(samples, partial(make_examples, kind), options)
    labels = Counter(example.label for example in train if example.original)
    if not set(labels) - {"none"}:
        raise UserError(f"No picture left for training shows '{kind}'. Label some, or hold out fewer groups.")
    if not any(example.label == "none" and not example.group.startswith("blank-") for example in train):
        raise UserError(
            f"Every picture shows '{kind}', so the head would find it everywhere. Add --negatives."
        )
    states = list(STATES[kind])
    network = fit_state_network(train, states, options.epochs)
    results = [(example, Head.decode(predict_maps(network, example.features), states)) for example in test]
    scores = [max((r.score for r in regions), default=0) for e, regions in results if e.label == "none"]
    threshold = 0.5
    if len(scores) > MIN_NEGATIVE_COUNT:
        threshold = float(np.clip(np.quantile(scores, 1 - MAX_FALSE_RATE), 0.5, 0.9))
    head = export_network(network, {"kind": kind, "states": states, "threshold": threshold})
    rows: GroupPairs = {}
    for example, regions in results:
        detections = [region for region in regions if region.score >= threshold]
        predicted = max(states, key=detections[0].states.__getitem__) if detections else "none"
        rows.setdefault(example.group, []).append((example.label, predicted))
    return head, _format_state_card(options, threshold, sources, labels, rows)


def _train_boxes(options: TrainingOptions) -> tuple[bytes, str]:
    kind, sources = options.dataset.kind, Counter[str]()

    def augment(sample: Sample, backbone: Backbone, copies: int) -> list[BoxExample]:
        copies = copies * BOX_COPY_COUNT // COPY_COUNT if sample.boxes else min(1, copies)
        return make_box_examples(sample, backbone, copies)

    samples = (s for s in _read_counted(options.dataset, sources) if s.boxes or s.label == "none")
    train, test = _build_splits(samples, augment, options)
    if not any(len(example.boxes) for example in train):
        raise UserError(
            f"No picture left for training has a box of '{kind}'. Draw some, or hold out fewer groups."
        )
    card = {"kind": kind} if kind in STATES else {"kind": "taught", "words": kind}
    network = fit_box_network(train, BOX_EPOCH_FACTOR * options.epochs)
    head = export_network(network, card | {"states": [], "threshold": BOX_THRESHOLD, "boxes": True})
    regions = [Head.decode_boxes(predict_maps(network, example.features)) for example in test]
    detections = [[(region.score, np.array(region.box)) for region in image] for image in regions]
    ap, curve = compute_average_precision(detections, [example.boxes for example in test])
    _, precision, recall = np.vstack([np.zeros(3), curve[curve[:, 0] >= BOX_THRESHOLD]])[-1]
    result = f"Over {len(test)} pictures, AP at an IoU of 0.5 is {ap:.2f}. At its threshold, precision is"
    result += f" {precision:.0%} and recall {recall:.0%}.\n"
    return head, "\n".join(
        [
            f"# {options.output.name}\n",
            f"A convolutional head that boxes each `{kind}`, on the frozen patch features of",
            f"`facebook/dinov2-small`. It reports a box from a score of {BOX_THRESHOLD}.\n",
            _format_sources(sources),
            "\n## Groups left out\n",
            result if any(len(example.boxes) for example in test) else "None with boxes.\n",
        ]
    )


def _format_sources(sources: Counter[str]) -> str:
    rows = (f"| {name} | {count} |" for name, count in sources.items())
    return "\n".join(["## Data\n\n| Source | Pictures |\n|---|---|", *rows])


def _read_counted(dataset: Dataset, sources: Counter[str]) -> Iterator[Sample]:
    """Yield the labelled samples, and count them by source in `sources`."""
    for sample in dataset.read():
        if sample.label is not None:
            sources[sample.name.partition("/")[0] if "/" in sample.name else sample.group] += 1
            yield sample


def _build_splits[E: (Example, BoxExample)](
    samples: Iterator[Sample], augment: Callable[[Sample, Backbone, int], list[E]], options: TrainingOptions
) -> tuple[list[E], list[E]]:
    train: list[E] = []
    test: list[E] = []
    first = list(itertools.islice(samples, 1))  # Reject an invalid directory before the backbone downloads.
    samples = itertools.chain(first, samples)
    with (
        closing(Backbone(options.profile.inference)) as backbone,
        ThreadPoolExecutor(os.cpu_count()) as pool,
        tqdm(desc="Features", unit=" pictures", mininterval=2) as progress,
    ):

        def augment_sample(sample: Sample) -> list[E]:
            is_test = matches_group(sample.group, options.hold_out)
            return augment(sample, backbone, 0 if is_test else COPY_COUNT)

        while batch := list(itertools.islice(samples, 64)):
            for examples in pool.map(augment_sample, batch):
                (test if matches_group(examples[0].group, options.hold_out) else train).extend(examples)
                progress.update()
        images = enumerate(generate_blank_images(len(train) // 30))
        blanks = (Sample(Frame(colour=image), "", f"blank-{index}", "none") for index, image in images)
        negatives = pool.map(lambda blank: augment(blank, backbone, 1), blanks)
        train.extend(replace(example, original=False) for examples in negatives for example in examples)
    return train, test


def _format_state_card(
    options: TrainingOptions, threshold: float, sources: Counter[str], labels: Counter[str], rows: GroupPairs
) -> str:
    kind, epochs = options.dataset.kind, options.epochs
    merged: GroupPairs = {}
    for group, pairs in sorted(rows.items()):
        merged.setdefault(group if len(pairs) >= MIN_GROUP_SIZE else "All smaller groups", []).extend(pairs)

    def format_hits(hits: list[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}" if hits else "-"

    table = [
        f"| {group} | {format_hits([predicted != 'none' for truth, predicted in pairs if truth != 'none'])} "
        f"| {format_hits([predicted != 'none' for truth, predicted in pairs if truth == 'none'])} "
        f"| {format_hits([predicted == truth for truth, predicted in pairs if truth in STATES[kind]])} |"
        for group, pairs in merged.items()
    ]
    return "\n".join(
        [
            f"# {options.output.name}\n",
            f"A convolutional head for `{kind}` on the frozen patch features of `facebook/dinov2-small`,",
            f"trained for {epochs} epochs. It reports a region from a score of {threshold:.2f}: the least,",
            f"from 0.5 up, that keeps false finds in the groups left out to {MAX_FALSE_RATE:.0%}.\n",
            _format_sources(sources),
            f"\nTrained on: {', '.join(f'{count} {label}' for label, count in sorted(labels.items()))}.\n",
            "## Groups left out\n",
            "The head alone, on single pictures, with its likeliest state. A miss counts as a wrong state.\n",
            *(["| Group | Found | False | State right |\n|---|---|---|---|", *table] if table else ["None."]),
            "",
        ]
    )
