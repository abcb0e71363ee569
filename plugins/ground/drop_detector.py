"""Reports drops, stairs, landings and floor without depth as findings."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from assistive import N_, Cue, Detector, Finding, LevelChange, Priority, Retention, Scene, Settings, Setup

from .depth_gap import DepthGapTracker

STEP_COUNT_PHRASES = {
    2: N_("two steps"),
    3: N_("about three steps"),
    4: N_("about four steps"),
    5: N_("about five steps"),
    6: N_("about six steps"),
    7: N_("about seven steps"),
    8: N_("about eight steps"),
    9: N_("about nine steps"),
    10: N_("about ten steps"),
    11: N_("about eleven steps"),
    12: N_("about twelve steps"),
    13: N_("about thirteen steps"),
    14: N_("about fourteen steps"),
    15: N_("about fifteen steps"),
    16: N_("a long flight"),
}
STEP_UP = N_("Step up")
EDGE_MARGIN_M = 0.6  # An edge hides the floor, so a depth gap this near it or beyond it is expected.


def _get_stair_phrases(finding: Finding) -> tuple[str | None, str | None]:
    steps = int(finding.details.get("steps", 0))
    phrase = STEP_UP if steps == 1 and finding.state == "up" else None
    return phrase, STEP_COUNT_PHRASES.get(min(steps, max(STEP_COUNT_PHRASES)))


_FALL: dict[str, Any] = {"tone_hz": (1100, 740, 440), "topic": "fall", "memory_s": Retention.UNTIL_PASSED}
_ASCENT: dict[str, Any] = {"tone_hz": (440, 587, 740), "covers": ("low", "body")}
_DEPTH_GAP: dict[str, Any] = {"tone_hz": (330,), "topic": "unseen", "urges": False, "soft": True}
_make_stairs_cue = partial(Cue, "stairs", urges=False, words=_get_stair_phrases)


class GroundDetector(Detector[Settings]):
    """Drops, kerbs, stairs and floor that returns no depth."""

    name = "ground"
    uses_terrain = inline = True
    cues = (
        Cue("drop", None, N_("Drop"), Priority.DROP, buzz="-", **_FALL),
        _make_stairs_cue("down", N_("Stairs down"), Priority.STAIRS_DOWN, buzz="-..", **_FALL),
        _make_stairs_cue("up", N_("Stairs up"), Priority.STAIRS_UP, buzz="..-", **_ASCENT),
        Cue("surface", "unknown", N_("Floor not seen"), Priority.UNSEEN_FLOOR, buzz="-.", **_DEPTH_GAP),
        Cue("landing", None, N_("Landing"), Priority.LANDING, (587, 587), hazard=False, buzz=".-."),
    )
    phrases = (STEP_UP, *STEP_COUNT_PHRASES.values())

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.reset()

    def reset(self) -> None:
        self._gap_tracker = DepthGapTracker()

    def detect(self, scene: Scene) -> Iterator[Finding]:
        change = scene.terrain.change
        if change is not None:
            yield self._report_drop_or_stairs(scene, change)
        if scene.terrain.landing:
            yield Finding("landing")
        gap_m = self._gap_tracker.update(scene)
        if gap_m is None:
            return
        if change is None or (gap_m < change.distance_m - EDGE_MARGIN_M and not change.beyond_view):
            yield Finding("surface", "unknown", 0.9, gap_m, 0.0)

    def _report_drop_or_stairs(self, scene: Scene, change: LevelChange) -> Finding:
        corners = scene.project(-0.4, change.distance_m, 0), scene.project(0.4, change.distance_m, 0)
        far = scene.project(0, change.distance_m + 1, change.height_m * (change.way == "up"))
        box = None
        if corners[0] and corners[1] and far and not change.beyond_view:
            axes = zip(corners[0], corners[1], far, strict=True)
            xs, ys = (sorted(min(1, max(0, value)) for value in axis) for axis in axes)
            box = (xs[0], ys[0], xs[-1], ys[-1])
        details = {"riser_m": round(change.riser_m or 0, 3), "steps": change.steps}
        return Finding(
            "drop" if change.way == "drop" else "stairs",
            None if change.way == "drop" else change.way,
            confidence=change.confidence,
            distance_m=change.distance_m,
            bearing_deg=math.degrees(math.atan2(change.right_m * 1.5, change.distance_m)),
            box=box,
            span_m=None if change.beyond_view else (0, 0),
            beyond_view=change.beyond_view,
            details={key: value for key, value in details.items() if value},
        )
