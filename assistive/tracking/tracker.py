"""Confirms findings over time, measures how fast they close in, and remembers those out of view."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from assistive.localization.motion import Motion
from assistive.tracking.observation import Observation
from assistive.types.alert import Cue
from assistive.types.finding import Finding

CONFIRM_S = 0.15
"""Stereo mismatches flicker from frame to frame. Real things last."""
SURE = 0.8
"""A finding this confident stands alone when the frames are too far apart to wait for another."""
SPARSE_S = 0.35
SURE_IN_A_STILL = 0.6
"""No second frame will ever confirm what a still shows, so it is taken on less."""
LINGER_S = 0.55
"""A thing in plain view that goes unseen for this long is gone."""
UNDERFOOT_M = 0.15
UNKNOWN_S = 2.5
STALE_S = 2.0
"""What a slow detector saw longer ago than this is no longer vouched for."""
SPEED_WINDOW_S = 0.9
SLOWEST_MPS, WALKING_MPS, TOP_CLOSING_MPS = 0.25, 1.2, 3.0
STOP_LAG_S = 0.45
VOTE_S = 1.0
SWING_S = 1.0
"""Over a whole swing of the chest, what it adds to a thing's drift cancels."""
CROSSING_MPS = 0.3
TURN_DEG = 25
"""After a turn of the wearer's, a thing's drift is measured afresh."""


@dataclass(eq=False)
class Track:
    """One thing, followed from frame to frame."""

    finding: Finding
    """As it stands now: the state voted over time, the place carried forward while unseen."""
    first_seen: float
    last_seen: float
    closing_mps: float = 0.0
    timed: bool = False
    """Whether `closing_mps` was measured."""
    confirmed: bool = False
    remembered: bool = False
    """Whether its nearest part is out of the camera's view."""
    resting: bool = False
    """Whether the wearer stands still before a remembered thing."""
    reckoned_m: float = 0.0
    doubt: float = 1.0
    """The chance that every sighting so far was false."""
    hits: int = 0
    presence: float = 1.0
    """In about what share of the last four frames it was seen."""
    votes: dict[tuple[str, str | None], float] = field(default_factory=dict)
    walking: bool = False
    """Whether the wearer is."""
    crossing_mps: float = 0.0
    """How fast it moves to the right of the wearer's line."""
    drifts: deque[tuple[float, float, float]] = field(default_factory=deque)
    distances: deque[tuple[float, float]] = field(default_factory=deque)


class Tracker:
    def __init__(self, cue_for: Callable[[Finding], Cue]) -> None:
        self._cue_for = cue_for
        self.tracks: list[Track] = []
        self._gait_shows = False
        """A camera on a wheelchair never nods, so its keeping steady does not mean standing still."""
        self._time = self._looked_at = self._still_at = -math.inf

    def update(self, time: float, scene: Observation, findings: Sequence[Finding] | None) -> list[Track]:
        """The confirmed tracks after this frame's findings. None means that the detector did not look."""
        elapsed, self._time = time - self._time, time
        self._gait_shows |= bool(scene.motion.striding)
        if scene.motion.striding is False and self._gait_shows:
            self._still_at = time
        for track in self.tracks:
            self._advance(track, scene, elapsed)
            track.walking = bool(scene.motion.striding or (scene.motion.speed_mps or 0) > 2 * SLOWEST_MPS)
        if findings is None:
            return [track for track in self.tracks if track.confirmed and time - track.last_seen < STALE_S]
        elapsed, self._looked_at = time - self._looked_at, time
        unseen, new = list(self.tracks), list(findings)
        pairs = [
            (_cost(track, finding, time), track, finding)
            for track in unseen
            for finding in new
            if self._cue_for(track.finding).subject == self._cue_for(finding).subject
        ]
        for cost, track, finding in sorted(pairs, key=lambda pair: pair[0]):
            if cost < 1 and track in unseen and finding in new:
                unseen.remove(track)
                new.remove(finding)
                if self._cue_for(finding).moves:
                    _follow_across(track, finding, time, scene.motion.heading_deg)
                _observe(track, finding, time, elapsed)
        for track in unseen:
            track.presence *= 0.75
            if not self._outlasts(track, scene, time):
                self.tracks.remove(track)
        for finding in new:
            track = Track(finding, time, time, max(0, scene.motion.speed_mps or 0))
            _observe(track, finding, time, elapsed)
            track.confirmed |= scene.frame.time is None and finding.confidence >= SURE_IN_A_STILL
            self.tracks.append(track)
        return [track for track in self.tracks if track.confirmed]

    def _advance(self, track: Track, scene: Observation, elapsed: float) -> None:
        """Move a track to where the wearer's walk has brought it."""
        finding, motion = track.finding, scene.motion
        if finding.distance_m is None:
            return
        travel_m = self._reckon(track, motion, elapsed) if track.remembered else track.closing_mps * elapsed
        bearing = math.radians((finding.bearing_deg or 0) - motion.turned_deg)
        right = finding.distance_m * math.sin(bearing)
        ahead = finding.distance_m * math.cos(bearing) - travel_m
        if not track.remembered:
            ahead = max(ahead, 0.1)
        if finding.beyond_view:  # The detector vouches that it is still ahead.
            right, ahead = 0, max(ahead, UNDERFOOT_M)
        bearing_deg = math.degrees(math.atan2(right, ahead))
        track.remembered = finding.beyond_view or (
            track.confirmed and _out_of_view(scene, ahead, finding.span_m)
        )
        box = None if track.remembered else finding.box
        track.finding = replace(
            finding, distance_m=math.hypot(right, ahead), bearing_deg=bearing_deg, box=box
        )

    def _reckon(self, track: Track, motion: Motion, elapsed: float) -> float:
        """How far the wearer went towards something that cannot be seen."""
        setting_off = self._time - self._still_at < 2 * STOP_LAG_S and motion.striding
        if motion.speed_mps is not None and not (setting_off and motion.speed_mps < SLOWEST_MPS):
            # On stairs each step looks like the last, and only the stride shows that the wearer moves.
            track.resting = motion.speed_mps < SLOWEST_MPS and not motion.striding
            if motion.speed_mps >= SLOWEST_MPS:
                track.closing_mps, track.timed = motion.speed_mps, True
            track.reckoned_m = 0
            return motion.speed_mps * elapsed
        if not track.timed or (track.closing_mps < SLOWEST_MPS and setting_off):
            track.closing_mps = WALKING_MPS
        if motion.striding is False and self._gait_shows:
            # The stride is missed only a while after it ends, so the last of the reckoning never happened.
            overshoot_m = min(track.reckoned_m, track.closing_mps * STOP_LAG_S)
            track.resting, track.reckoned_m = True, 0
            return -overshoot_m
        track.resting = track.closing_mps < SLOWEST_MPS
        track.reckoned_m += track.closing_mps * elapsed
        return track.closing_mps * elapsed

    def _outlasts(self, track: Track, scene: Observation, time: float) -> bool:
        unseen_s = time - track.last_seen
        if not track.confirmed:
            return unseen_s <= 1.5 * CONFIRM_S
        if track.finding.beyond_view:
            return unseen_s <= LINGER_S or scene.view != "open"
        # A place that returns no depth has not been seen to be clear.
        unknown = track.finding.span_m and track.finding.box and scene.coverage(track.finding.box) < 0.25
        if not (track.remembered or (unknown and unseen_s < UNKNOWN_S)):
            return unseen_s <= LINGER_S + 1e-6
        bearing = math.radians(track.finding.bearing_deg or 0)
        distance_m = track.finding.distance_m or 0
        in_path = abs(distance_m * math.sin(bearing)) < scene.wearer.width_m / 2 + 0.25
        ahead = distance_m * math.cos(bearing) > 0.1
        return in_path and ahead and unseen_s < self._cue_for(track.finding).memory_s


def _out_of_view(scene: Observation, ahead_m: float, span_m: tuple[float, float] | None) -> bool:
    """Whether all of this span lies above or below the picture, or too near its edge to be found."""
    if span_m is None:
        return False
    if scene.view != "open":
        return scene.view != "too_close"
    bottom, top = (scene.project(0, ahead_m, up_m) for up_m in span_m)
    if span_m[1] < scene.floor.height_m:
        return top is None or top[1] > 0.94 or ahead_m < 0.6
    return span_m[0] > scene.floor.height_m and (bottom is None or bottom[1] < 0.06)


def _cost(track: Track, finding: Finding, time: float) -> float:
    """Under 1 when the finding may be this track."""
    known = track.finding
    if finding.beyond_view and (known.distance_m or 0) < (finding.distance_m or 0) + 1:
        return 0.5
    unseen_s = time - track.last_seen
    slack_s = min(unseen_s, 0.3 if track.remembered else 1.5)
    turn = math.radians(abs((known.bearing_deg or 0) - (finding.bearing_deg or 0)))
    penalty = 0.15 * (known.state != finding.state)
    if known.distance_m is None or finding.distance_m is None:
        return turn / (0.3 + 0.3 * slack_s) + penalty
    along = abs(finding.distance_m - known.distance_m) / (
        0.25 + 0.08 * known.distance_m + (1.2 if track.timed else 2) * slack_s
    )
    across = turn * finding.distance_m / (0.3 + 0.4 * track.confirmed + 0.3 * slack_s)
    return max(along, across) + penalty


def _observe(track: Track, finding: Finding, time: float, elapsed: float) -> None:
    fade = math.exp(-(time - track.last_seen) / VOTE_S)
    track.votes = {state: votes * fade for state, votes in track.votes.items()}
    if finding.kind != track.finding.kind:  # The detector has changed its mind, and knows best.
        track.votes = {}
    name = finding.kind, finding.state
    track.votes[name] = track.votes.get(name, 0) + finding.confidence * (1 if finding.state else 0.4)
    track.hits += 1
    track.presence += (1 - track.presence) / 4
    track.last_seen = time
    lasted = time - track.first_seen >= max(CONFIRM_S, finding.patience_s) - 1e-6 and track.presence > 0.74
    track.doubt *= 1 - finding.confidence
    track.confirmed |= track.doubt <= 1 - SURE + 1e-6 and (lasted or elapsed > SPARSE_S)
    _, state = max(track.votes, key=track.votes.__getitem__)
    known_m, distance_m = track.finding.distance_m, finding.distance_m
    if finding.beyond_view:
        track.finding = replace(finding, distance_m=min(known_m or 0, distance_m or 0))
        return
    if (
        track.remembered
        and known_m is not None
        and distance_m is not None
        and distance_m > known_m + 0.05
        and finding.span_m != (0, 0)
    ):
        return  # Only its far part is still in view.
    track.finding = replace(finding, state=state)
    if distance_m is not None and known_m is not None and track.hits > 3 and abs(distance_m - known_m) < 0.4:
        track.finding = replace(
            track.finding, distance_m=known_m + min(1, elapsed / 0.15) * (distance_m - known_m)
        )
    if distance_m is not None:
        track.distances.append((time, distance_m))
        while len(track.distances) > 2 and time - track.distances[0][0] > SPEED_WINDOW_S:
            track.distances.popleft()
        if time - track.distances[0][0] >= SPEED_WINDOW_S / 2.5:
            track.closing_mps = max(-1, min(TOP_CLOSING_MPS, -_slope(track.distances)))
            track.timed = True


def _follow_across(track: Track, finding: Finding, time: float, heading_deg: float) -> None:
    """In the wearer's own axes. Where a walker is all that depth sees, their drift passes for a slow turn."""
    if finding.distance_m is None:
        return
    drifts = track.drifts
    drifts.append((time, compute_position_m(finding)[0], heading_deg))
    while time - drifts[0][0] > 2 * SWING_S or abs(heading_deg - drifts[0][2]) > TURN_DEG:
        drifts.popleft()
    span_s, track.crossing_mps = time - drifts[0][0], 0
    if span_s >= SWING_S and len(drifts) > 3:
        slope = _slope([drift[:2] for drift in drifts])
        # The chest's swing moves a far thing further, and averages out with time.
        track.crossing_mps = slope * (abs(slope) > CROSSING_MPS + 0.08 * finding.distance_m / span_s**2)


def compute_position_m(finding: Finding) -> tuple[float, float]:
    """Right and ahead. With no distance, it is infinitely far ahead."""
    if finding.distance_m is None:
        return 0, math.inf
    bearing = math.radians(finding.bearing_deg or 0)
    return finding.distance_m * math.sin(bearing), finding.distance_m * math.cos(bearing)


def _slope(samples: Sequence[tuple[float, float]]) -> float:
    mean = sum(time for time, _ in samples) / len(samples)
    return sum((time - mean) * value for time, value in samples) / sum((t - mean) ** 2 for t, _ in samples)
