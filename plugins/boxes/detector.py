"""Estimates each obstacle's size and the sides with enough clearance to pass it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import assistive
from assistive import N_, Array, Cuboid, CuboidFilter, Cue, Detector, Finding, Scene, Settings, Setup, TopView

HEIGHT_PHRASES = {0.37: N_("knee high"), 0.66: N_("waist high"), 0.85: N_("chest high"), math.inf: N_("tall")}
"""Keyed by the upper limit, as a fraction of the wearer's height."""
WIDTH_PHRASES = {0.6: N_("narrow"), 1.5: N_("as wide as you"), math.inf: N_("wide")}
SIDES = {"left": N_("room on the left"), "right": N_("room on the right"), "both": N_("room on both sides")}
LANE_MARGIN_M, LANE_LENGTH_M = 0.2, 0.8  # Width added to the wearer's, and length past the front.
MAX_DETOUR_M = 0.9  # One side step does not reach clearance beyond this offset.
RESET_AFTER_S, RESET_TURN_DEG = 1.5, 40
MIN_COVERAGE = 0.35  # Sparser depth shows only parts of an obstacle.
FRONT_DEPTH_M = 0.2  # The thickness of the front face, including depth noise.
BORDER_FRACTION = 0.03  # A box this near the image edge can be truncated.


def _get_phrases(finding: Finding) -> tuple[str | None, ...]:
    return *finding.details.get("size", "").split(", "), SIDES.get(finding.details.get("room", ""))


class BoxDetector(Detector[Settings]):
    """An oriented box round each obstacle. "What is ahead" then gives its size, and the side with room."""

    name = "boxes"
    slow, every_s = True, 0.2
    cues = (
        Cue(
            "box", None, "", assistive.Priority.LOWEST, hazard=False, words=_get_phrases, describes="obstacle"
        ),
    )
    phrases = (*HEIGHT_PHRASES.values(), *WIDTH_PHRASES.values(), *SIDES.values())

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.reset()

    def reset(self) -> None:
        self._filter = CuboidFilter()
        self._blocked: set[str] = set()
        self._updated_at, self._heading_deg = -math.inf, 0.0

    def detect(self, scene: Scene) -> Iterator[Finding]:
        if scene.view != "open" or scene.cloud is None:
            return
        half_m = scene.wearer.width_m / 2 + 0.1
        if TopView.is_corridor_empty(scene, half_m):
            return
        top_view = TopView(scene)
        clusters = top_view.find_clusters(half_m, 2)
        boxes = [
            Cuboid.fit_to_points(cluster, scene.noise * float(cluster[1, 0]) ** 2) for cluster in clusters
        ]
        for cluster, box in zip(clusters, self._filter.update(scene, boxes), strict=True):
            right, ahead, up = cluster.compress(np.abs(cluster[0]) < half_m, axis=1)
            front_m = float(np.partition(ahead, len(ahead) // 20)[len(ahead) // 20])
            front = ahead < front_m + FRONT_DEPTH_M
            details = {"box_3d": box.as_json(), **self._find_clearance(scene, top_view, box, front_m)}
            # A box much taller than its front face contains several obstacles.
            if scene.cloud.coverage > MIN_COVERAGE and box.size_m[2] < up[front].max() + 0.3:
                details |= _describe_size(scene, box, cluster)
            bearing_deg = math.degrees(math.atan2(right[front].mean(), front_m))
            yield Finding("box", None, 1, front_m, bearing_deg, details=details)

    def _find_clearance(self, scene: Scene, top_view: TopView, box: Cuboid, front_m: float) -> dict[str, str]:
        """Return the clear sides. A blocker out of view persists until the wearer turns or passes."""
        time, heading_deg = scene.frame.time or 0.0, scene.motion.heading_deg
        if time - self._updated_at > RESET_AFTER_S or abs(heading_deg - self._heading_deg) > RESET_TURN_DEG:
            self._blocked, self._heading_deg = set(), heading_deg
        self._updated_at = time
        right, ahead, _ = box.corners
        width_m, near_m = scene.wearer.width_m + LANE_MARGIN_M, min(front_m, ahead.min()) - 0.15
        far_m, sides = near_m + min(LANE_LENGTH_M, np.ptp(ahead) + 0.4), []
        for name, sign, edge_m in (("left", -1, right.min()), ("right", 1, right.max())):
            # The obstacle occludes the floor behind it, so also test a lane further out.
            centres_m = (edge_m + sign * (width_m / 2 + gap_m) for gap_m in (0.07, 0.25))
            lanes = {top_view.classify_lane(centre_m, width_m, near_m, far_m) for centre_m in centres_m}
            if lanes == {"blocked"}:
                self._blocked.add(name)
            is_free = "free" in lanes and name not in self._blocked
            if is_free and sign * edge_m < MAX_DETOUR_M and scene.floor.seen:
                sides.append(name)
        return {"room": sides[0] if len(sides) == 1 else "both"} if sides else {}


def _describe_size(scene: Scene, box: Cuboid, points: Array) -> dict[str, Any]:
    """Return the size phrases. A truncated box can be larger, so it gets only the largest category."""
    right, ahead, up = box.centre_m
    across = box.corners[0]

    def select_phrase(phrases: dict[float, str], ratio: float, *ends: tuple[float, float]) -> str | None:
        limit = next(limit for limit in phrases if ratio < limit)
        pixels = [scene.project(right_m, ahead, up_m) for right_m, up_m in ends]
        is_in_view = all(
            pixel and min(pixel) > BORDER_FRACTION and max(pixel) < 1 - BORDER_FRACTION for pixel in pixels
        )
        return phrases[limit] if is_in_view or limit == math.inf else None

    is_grounded = points[2].min() < 0.5 * box.size_m[2] + 0.15
    height = is_grounded and select_phrase(HEIGHT_PHRASES, 2 * up / scene.wearer.height_m, (right, 2 * up))
    ends = (across.min(), up), (across.max(), up)
    width = select_phrase(WIDTH_PHRASES, np.ptp(across) / scene.wearer.width_m, *ends)
    return {"size": ", ".join(filter(None, [height or None, width]))} if height or width else {}
