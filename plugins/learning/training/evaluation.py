"""Runs a profile on labelled images, as `assistive detect` does, and scores its findings."""

import base64
import heapq
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure
from sklearn import metrics
from tqdm import tqdm

from assistive import Array, Engine, Finding, Head, OutputPolicy, Profile, UserError, draw, jpeg

from ..labels import STATES
from .cuboids import evaluate_cuboids
from .datasets import Dataset, matches_group

MAX_ERROR_IMAGES = 24  # Errors shown on the page.


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    truth: str
    predicted: str  # A state, "unsure" or "none".
    confidence: float
    score: float  # The head's highest score, even below the threshold.
    overlap: tuple[int, int, int] | None  # Pixel counts: intersection, union and image.


def evaluate_profile(profile: Profile, dataset: Dataset, groups: Sequence[str], page: Path) -> str:
    """Write the HTML report to `page`, and return the metrics as JSON."""
    kind = dataset.kind
    if kind == "boxes":
        return json.dumps(evaluate_cuboids(dataset.directories, profile))
    if kind not in STATES:
        raise UserError(f"There is no kind '{kind}' to evaluate. Valid: {', '.join(STATES)}, boxes.")
    if not page.parent.is_dir():
        raise UserError(f"Cannot write {page}. Name a file in a folder that exists.")
    policy = OutputPolicy("evaluation", [*dataset.directories, *dataset.negatives])
    policy.check_path(page)
    outcomes: list[Outcome] = []
    worst: list[tuple[Outcome, Array]] = []
    for outcome, image in _collect_outcomes(profile, dataset, groups):
        outcomes.append(outcome)
        if image is not None:
            worst = heapq.nlargest(MAX_ERROR_IMAGES, [*worst, (outcome, image)], lambda p: _rank_error(p[0]))
    if not outcomes:
        raise UserError(
            f"No picture there has a '{kind}' label, or none is in the groups that were asked for."
        )
    report = compute_metrics(outcomes, STATES[kind])
    policy.save_file(page, _render_page(kind, report, worst).encode(errors="replace"))
    return json.dumps(report)


def _render_page(kind: str, report: dict[str, Any], worst: list[tuple[Outcome, Array]]) -> str:
    """Return the report as self-contained HTML."""
    figure, png = Figure((4.5, 3.5), layout="constrained"), io.BytesIO()
    if report["curve"]["recall"]:
        axes = figure.add_subplot(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        axes.plot(report["curve"]["recall"], report["curve"]["precision"])
        figure.savefig(png, format="png")
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
    errors = [(outcome, base64.b64encode(jpeg(image)).decode()) for outcome, image in worst]
    curve = base64.b64encode(png.getvalue()).decode()
    return template.render(kind=kind, figures=report, curve=curve, errors=errors)


def _collect_outcomes(
    profile: Profile, dataset: Dataset, groups: Sequence[str]
) -> Iterator[tuple[Outcome, Array | None]]:
    """Yield each sample's outcome, with an annotated image if the prediction is wrong."""
    kind = dataset.kind
    head = Head(kind, profile.settings.get(kind, {}).get("head")) if kind in profile.detectors else None
    detectors = profile.registry.classes("detectors")
    if not any(cue.kind == kind for name in profile.detectors for cue in detectors[name].cues):
        raise UserError(f"The profile has no detector of '{kind}'.")
    with closing(Engine(profile)) as engine:
        for sample in tqdm(dataset.read(), "Evaluating", unit=" pictures", mininterval=2):
            if not matches_group(sample.group, groups):
                continue
            step = engine.step(sample.frame)
            if head and step.scene.backbone is None:
                raise UserError("The backbone did not load.")
            if sample.label is None:
                continue
            findings = [finding for finding in step.findings if finding.kind == kind]
            predicted = (findings[0].state or "unsure") if findings else "none"
            confidence = findings[0].confidence if findings else 0.0
            scores = [region.score for region in head.regions(step.scene.features)] if head else [confidence]
            best = max(scores, default=0.0)
            overlap = _count_overlap(sample.mask, findings)
            outcome = Outcome(sample.name, sample.label, predicted, confidence, best, overlap)
            yield outcome, draw(step.scene.frame, findings, 320) if _rank_error(outcome) else None


def _count_overlap(truth: Array | None, findings: list[Finding]) -> tuple[int, int, int] | None:
    if truth is None:
        return None
    mask = np.zeros_like(truth)
    for finding in findings:
        if finding.mask is not None:
            size = truth.shape[::-1]
            mask |= cv2.resize(finding.mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
    return int((mask & truth).sum()), int((mask | truth).sum()), truth.size


def _rank_error(outcome: Outcome) -> float:
    """Return 0 if correct. Closed as open, or down as up, ranks highest; then confident errors."""
    if outcome.predicted == outcome.truth or (outcome.truth == "present" and outcome.predicted != "none"):
        return 0
    if outcome.predicted in ("none", "unsure"):
        return 1 - outcome.score if outcome.predicted == "none" else 0.01
    return outcome.confidence + ((outcome.truth, outcome.predicted) in (("closed", "open"), ("down", "up")))


def compute_metrics(outcomes: Sequence[Outcome], states: Sequence[str]) -> dict[str, Any]:
    """Return the metrics. A metric that is undefined for these labels is None."""
    positive, detected = np.array([(o.truth != "none", o.predicted != "none") for o in outcomes]).T
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        positive, detected, average="binary", zero_division=0
    )
    two_classes, scores = 0 < positive.sum() < len(positive), [o.score for o in outcomes]
    with_state = [o for o in outcomes if o.truth in states]
    recalls = {s: _mean_or_none([o.predicted == s for o in with_state if o.truth == s]) for s in states}
    overlaps = [o.overlap for o in outcomes if o.overlap]
    mean_iou = None
    if overlaps:
        overlap, union, pixels = np.sum(overlaps, axis=0)
        mean_iou = float(overlap / (union or 1) + (pixels - union) / (pixels - overlap or 1)) / 2
    curve: Any = (
        metrics.precision_recall_curve(positive, np.round(scores, 2)) if two_classes else ([], [], [])
    )
    answers = [*states, "unsure", "none"]
    return {
        "pictures": len(outcomes),
        "precision": float(precision) if detected.any() else None,
        "recall": float(recall) if positive.any() else None,
        "f1": float(f1) if positive.any() else None,
        "false_rate": _mean_or_none(detected[~positive].tolist()),
        "mcc": float(metrics.matthews_corrcoef(positive, detected)) if two_classes else None,
        "ap": float(metrics.average_precision_score(positive, scores)) if two_classes else None,
        "miou": mean_iou,
        "state_accuracy": _mean_or_none([o.predicted == o.truth for o in with_state]),
        "state_mean_recall": _mean_or_none([value for value in recalls.values() if value is not None]),
        "state_recall": recalls,
        "confusion": {
            truth: {
                answer: sum((o.truth, o.predicted) == (truth, answer) for o in outcomes) for answer in answers
            }
            for truth in (*states, "present", "none")
        },
        "curve": {"precision": np.round(curve[0], 4).tolist(), "recall": np.round(curve[1], 4).tolist()},
    }


def _mean_or_none(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None
