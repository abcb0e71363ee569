"""Chooses what to tell, if anything. It has no clock and no I/O, so a replay tells the same."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from assistive.alerts.wording import Speaker
from assistive.tracking.tracker import SLOWEST_MPS, Track, compute_position_m
from assistive.types.alert import Alert, Cue
from assistive.types.finding import Finding
from assistive.types.settings import AlertSettings

URGENT_M, URGENT_S = 0.8, 0.8
"""One more step, or the time it takes to stop."""
UNDERFOOT_M = 0.35
"""Stairs this near are being walked on."""
LAST_SIGHT_M = 3.6
CALM_S = 2.0
PROGRESS_M = 0.2
"""Closing in by less than this in CALM_S is standing still, or following someone."""
APART_M = 0.6
"""A lesser hazard this close behind another is not told as well."""
RELEASE_M = 0.4
"""How far past the warning distance a told hazard may drift and still be kept up."""
SAME_S, SAME_M = 2.5, 0.8
"""A hazard lost and found again within this time and distance is not news."""
PACE_MPS, FOLLOWING_M = 0.2, 1.0
"""Someone who closes in more slowly than this, and is further off, is being followed."""
MEETING_M = 0.7
"""Two who pass this near may touch."""


@dataclass(eq=False)
class _Told:
    track: Track
    cue: Cue
    time: float
    """When it was last due."""
    mark_m: float
    mark_time: float
    """The distance and time at which the wearer last made progress towards it."""
    urgent: bool = False
    calm: bool = False
    rested: bool = False


class AlertSelector:
    def __init__(
        self,
        settings: AlertSettings,
        speaker: Speaker,
        cue_for: Callable[[Finding], Cue],
        cues: Iterable[Cue],
    ) -> None:
        self._conditions = {cue.subject: cue for cue in cues if cue.usual}
        """The state last told, for the kinds of which only changes are."""
        self._settings, self._speaker, self._cue_for = settings, speaker, cue_for
        self._told: list[_Told] = []
        self._time: float | None = None
        self._deferred: dict[str, Finding] = {}
        """The latest muted finding of each subject in `_conditions`."""

    def take_over(self, old: AlertSelector) -> None:
        """Go on from another, so that nothing is told twice."""
        self._told, self._time = old._told, old._time
        self._deferred = {key: finding for key, finding in old._deferred.items() if key in self._conditions}
        self._conditions |= {key: cue for key, cue in old._conditions.items() if key in self._conditions}

    def update(
        self, time: float, tracks: Sequence[Track], muted: bool = False
    ) -> tuple[list[Alert], Alert | None]:
        """The alerts that start or change now, most important first, and the one to keep up.

        Within a kind, the tracks come in the order in which they matter. If `muted`, only vital cues alert.
        """
        alerts = self._update_states(time, tracks, muted)
        tracks = [track for track in tracks if not muted or self._cue_for(track.finding).vital]
        interval_s = 0 if self._time is None else min(1, time - self._time)
        self._time = time
        self._told = [
            told
            for told in self._told
            if time - told.time <= SAME_S or (told.track in tracks and not told.cue.hazard)
        ]
        active: list[_Told] = []
        subjects: set[str] = set()
        for track in tracks:
            cue = self._cue_for(track.finding)
            if not cue.hazard and cue.subject in subjects:  # Of several doors, only the one that is faced.
                continue
            subjects.add(cue.subject)
            if not cue.hazard and cue.subject in self._conditions:
                continue
            told = self._recall(track, tracks)
            if cue.hazard and not self._due(track, cue, told, active, interval_s):
                continue
            news = told is None
            if told is None:
                told = _Told(track, cue, time, _distance_m(track), time)
                self._told.append(told)
            told.track, told.time = track, time
            if self._changed(told, cue, time) or news:
                text = self._speaker.describe(cue, track.finding, told.urgent)
                alerts.append(
                    Alert(
                        "alert",
                        time,
                        cue,
                        text,
                        told.urgent,
                        track.finding,
                        lead_s=_lead_s(track),
                        again=not news,
                    )
                )
            if cue.hazard or cue.soft:
                active.append(told)
        sounding = [
            Alert("alert", time, self._cue_for(told.track.finding), "", told.urgent, told.track.finding)
            for told in active
            if not told.calm
        ]
        return sorted(alerts, key=_rank, reverse=True), max(sounding, key=_rank, default=None)

    def forget_announcements(self) -> None:
        """Let what is no hazard be told afresh, as after a change of mode."""
        self._told = [told for told in self._told if told.cue.hazard]

    def _update_states(self, time: float, tracks: Sequence[Track], muted: bool) -> list[Alert]:
        """Return the state changes of subjects with a `usual` cue.

        Such a state holds until another is found, so a muted change is kept even after its track ends.
        """
        for track in reversed(tracks):  # The first track of a subject decides its state.
            if (subject := self._cue_for(track.finding).subject) in self._conditions:
                self._deferred[subject] = track.finding
        alerts = []
        while self._deferred and not muted:
            subject, finding = self._deferred.popitem()
            if not (cue := self._cue_for(finding)).hazard and cue != self._conditions[subject]:
                self._conditions[subject] = cue
                alerts.append(Alert("alert", time, cue, self._speaker.say(cue.phrase), finding=finding))
        return alerts

    def _recall(self, track: Track, tracks: Sequence[Track]) -> _Told | None:
        for told in self._told:
            if told.track is track:
                return told
        for told in self._told:
            orphan = told.track not in tracks or told.track.last_seen < track.last_seen
            # One that was passed, or is known to lie under the view, is not the one in sight further on.
            reach_m = APART_M / 2 if told.track.remembered or told.urgent else SAME_M
            gap_m = (
                _distance_m(track) - _distance_m(told.track)
                if track.finding.distance_m and told.track.finding.distance_m
                else 0
            )
            near = (told.cue.soft and told.cue.hazard) or -2 * SAME_M < gap_m < reach_m
            if orphan and near and told.cue.subject == self._cue_for(track.finding).subject:
                return told
        return None

    def _due(self, track: Track, cue: Cue, told: _Told | None, nearer: list[_Told], step_s: float) -> bool:
        for other in nearer:
            beside = not _distance_m(track) > _distance_m(other.track) + APART_M
            if beside and other.cue.subject == cue.subject and other.cue.priority >= cue.priority:
                return False
        if cue.moves and not _on_course(track, cue, told is not None):
            return False
        if track.finding.distance_m is None:
            return True
        # An early warning is only for what is in sight now, or out of view for good.
        glimpsed = track.last_seen != self._time and not track.remembered and told is None
        closing = 0 if glimpsed else max(0, track.closing_mps)
        # By the next frame it must not be too late.
        limit_m = max(self._settings.distance_m + closing * step_s, closing * self._settings.lead_time_s)
        if cue.memory_s == math.inf and track.remembered and not track.resting:
            # From here on its distance is only reckoned, which is no ground for waiting.
            limit_m = max(limit_m, LAST_SIGHT_M)
        if told is not None:
            limit_m = max(limit_m, told.mark_m) + RELEASE_M
        return track.finding.distance_m <= limit_m

    def _changed(self, told: _Told, cue: Cue, time: float) -> bool:
        """Bring the record up to date, and say whether the wearer must hear of it again."""
        if not cue.hazard:
            # Growing unsure of a state is no news.
            changed = cue != told.cue and cue.state is not None
            told.cue = cue if changed else told.cue
            return changed
        distance_m = _distance_m(told.track)
        changed = cue.priority > told.cue.priority
        if changed:
            told.cue, told.mark_time, told.calm = cue, time, False
            told.urgent &= cue.urges
        # The reckoned distance to a drop may have run out, so any step after a rest counts as closing in.
        lasting, track = cue.memory_s == math.inf, told.track
        set_off = lasting and told.rested and not track.resting
        told.rested = track.remembered and track.resting and told.calm
        if set_off:
            told.mark_m, told.mark_time, told.calm, changed = distance_m, time, False, True
        elif distance_m < told.mark_m - PROGRESS_M:
            changed |= told.calm and (cue.urges or (lasting and not track.finding.beyond_view))
            told.mark_m, told.mark_time, told.calm = distance_m, time, False
        elif distance_m > told.mark_m + 2 * PROGRESS_M:
            told.mark_m = min(distance_m, self._settings.distance_m + RELEASE_M)
            told.urgent &= distance_m < URGENT_M + RELEASE_M
        underfoot = not cue.urges and distance_m < UNDERFOOT_M
        told.calm = not cue.soft and (told.calm or underfoot or time - told.mark_time > CALM_S)
        if (
            cue.urges
            and not (told.urgent or told.calm)
            and distance_m < max(URGENT_M, told.track.closing_mps * URGENT_S)
        ):
            told.urgent = changed = True
        return changed


def _distance_m(track: Track) -> float:
    return math.inf if track.finding.distance_m is None else track.finding.distance_m


def _on_course(track: Track, cue: Cue, told: bool) -> bool:
    """Of a thing that moves by itself."""
    right_m, ahead_m = compute_position_m(track.finding)
    if track.finding.kind != cue.kind:  # Depth has found it in the path.
        keeps_pace = track.walking and track.timed and track.closing_mps < PACE_MPS
        return ahead_m < FOLLOWING_M or not keeps_pace
    inward_mps = -math.copysign(1, right_m) * track.crossing_mps
    if ahead_m == math.inf or track.closing_mps < PACE_MPS or (inward_mps <= 0 and not told):
        return False
    return abs(right_m + track.crossing_mps * ahead_m / track.closing_mps) < MEETING_M + RELEASE_M * told


def _lead_s(track: Track) -> float | None:
    closing = track.closing_mps >= SLOWEST_MPS and track.finding.distance_m is not None
    return round(_distance_m(track) / track.closing_mps, 1) if closing else None


def _rank(alert: Alert) -> int:
    return alert.rank
