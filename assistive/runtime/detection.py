"""Runs a profile's detectors on a scene and merges their findings into confirmed tracks."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from itertools import product
from time import monotonic
from typing import Any

from assistive.alerts.conditions import CONDITIONS, Condition, get_condition, make_plugin_failure
from assistive.alerts.wording import Speaker
from assistive.common.errors import PluginStartError, UserError
from assistive.perception.scene import Scene
from assistive.plugin_api.base import Detector
from assistive.plugin_api.profile import Outputs, Profile
from assistive.runtime.backbone_loader import BackboneLoader
from assistive.runtime.detector_runner import FRAME_BUDGET_S, DetectorRunner
from assistive.runtime.plugin_slot import PluginSlot
from assistive.runtime.scheduling import Schedule
from assistive.supervision.threads import DaemonExecutor
from assistive.tracking.tracker import SPARSE_S, Track, Tracker, compute_position_m
from assistive.types.alert import Cue, Priority
from assistive.types.finding import Finding, compute_prominence
from assistive.types.settings import HeadSettings

STARTUP_WAIT_S = 1.0  # Warnings begin without a plugin that takes longer to start.
SPARSE_WAIT_S = 0.2  # With sparse frames, a result that waited for the next frame would be a stride late.
SAME_OBJECT_RADIUS_M = 0.45  # About a body's width.
MAX_ANNOTATION_AGE_S = 0.45  # Older advice on how to pass an obstacle may be wrong.
MAX_PART_AHEAD_M, MAX_PART_BEHIND_M = 0.3, 0.7  # An obstacle in this range is part of a named object.


def _get_cues(detector: type[Detector[Any]], profile: Profile) -> Sequence[Cue]:
    try:
        return detector.cues_in(profile)
    except Exception:  # The detector then fails to start too, and is reported there.
        return detector.cues


def _compute_separation_m(first: Finding, second: Finding) -> float:
    return math.dist(compute_position_m(first), compute_position_m(second))


def _start_detector(profile: Profile, cls: type[Detector[Any]], outputs: Outputs, require_head: bool) -> Any:
    """Unless `require_head`, an unusable `head` file disables only this detector, not the run."""
    try:
        return profile.start(cls, outputs)
    except UserError as error:
        settings = profile.settings_of(cls)
        has_optional_head = not require_head and isinstance(settings, HeadSettings) and settings.head
        if isinstance(error, PluginStartError) or not has_optional_head:
            raise
        raise PluginStartError(f"The plugin '{cls.name}' cannot start. {error}") from None


class DetectionPipeline:
    """The started detectors and classifiers of one profile, with a tracker for each detector."""

    def __init__(self, profile: Profile, outputs: Outputs, require_heads: bool = False) -> None:
        classes = profile.registry.classes("classifiers")
        detectors = [profile.registry.classes("detectors")[name] for name in profile.detectors]
        # If two detectors define a cue for the same kind and state, the first listed wins.
        cues = [cue for detector in detectors[::-1] for cue in _get_cues(detector, profile)]
        self.cues: dict[tuple[str, str | None], Cue] = {(cue.kind, cue.state): cue for cue in cues}
        classifiers = {
            kind: [PluginSlot(name, partial(profile.start, classes[name], outputs)) for name in names]
            for kind, names in profile.classifiers.items()
        }
        self._classifier_slots = [slot for slots in classifiers.values() for slot in slots]
        self._speaker, self.runners = Speaker(profile), list[DetectorRunner]()
        for detector in detectors:
            create_plugin = partial(_start_detector, profile, detector, outputs, require_heads)
            slot = PluginSlot(detector.name, create_plugin, detector.slow or detector.uses_features)
            runner = DetectorRunner(detector, slot, classifiers, self._describe_finding, outputs.fast)
            self.runners.append(runner)
        started_at = monotonic()
        for runner in self.runners:
            timeout_s = runner.slot.policy.startup_timeout_s if outputs.fast else STARTUP_WAIT_S
            runner.wait_for_startup(started_at + timeout_s)
        self.has_hazard_detector = any(runner.detects_hazards for runner in self.runners)
        self.uses_terrain = any(detector.uses_terrain for detector in detectors)
        self._loader = BackboneLoader(profile.inference, is_blocking=outputs.fast)
        self._trackers: dict[DetectorRunner, Tracker] = {}
        self._time, self._is_worn = -math.inf, outputs.worn
        self._annotations: list[Finding] = []

    @property
    def detects_hazards(self) -> bool:
        """Whether at least one hazard detector is neither faulty nor overdue."""
        working = (r for r in self.runners if not r.slot.is_faulty and r.overdue_slot is not r.slot)
        return any(runner.detects_hazards for runner in working)

    def get_cue(self, finding: Finding) -> Cue:
        """Return the cue of `finding`. A kind without one gets a default cue that speaks its name."""
        for key in ((finding.identity or "", None), (finding.kind, finding.state), (finding.kind, None)):
            if key in self.cues:
                return self.cues[key]
        name = f"{finding.kind} {finding.state or ''}".replace("_", " ").strip().capitalize()
        return Cue(finding.kind, finding.state, name, Priority.INFORMATION, tone_hz=(880, 880), hazard=False)

    def _describe_finding(self, finding: Finding) -> str:
        return self._speaker.describe(self.get_cue(finding), finding)

    def warm_up(self, time: float) -> None:
        if any(runner.detector.uses_features for runner in self.runners):
            self._loader.start_loading(time, STARTUP_WAIT_S)

    def reset_runners(self, runners: Iterable[DetectorRunner]) -> None:
        for runner in runners:
            runner.reset()
            self._trackers[runner] = Tracker(self.get_cue)

    def inherit_state(self, previous: "DetectionPipeline") -> None:
        """Take the trackers and the backbone from `previous`, and close it in the background."""
        trackers = {runner.detector: tracker for runner, tracker in previous._trackers.items()}
        self._trackers = {r: trackers.get(r.detector) or Tracker(self.get_cue) for r in self.runners}
        if self._loader.settings == previous._loader.settings:
            self._loader, previous._loader = previous._loader, self._loader
        DaemonExecutor("closing").submit(previous.close)

    def update_tracks(
        self, time: float, scene: Scene, runners: list[DetectorRunner], schedule: Schedule
    ) -> dict[Track, DetectorRunner]:
        """Run `runners` on `scene`. Return the confirmed tracks, the most important of each kind first."""
        due_runners = self._select_due_runners(time, scene, runners, schedule)
        for runner in sorted(due_runners, key=lambda r: (r.slot.is_slow, not r.detector.inline)):
            runner.submit_scene(time, scene)
        if not self._is_worn and time - self._time > SPARSE_S:
            wait([runner.pending for runner in due_runners if not runner.overdue_slot], SPARSE_WAIT_S)
        self._time, deadline = time, monotonic() + FRAME_BUDGET_S
        owners: dict[Track, DetectorRunner] = {}
        for runner in runners:
            tracks = self._trackers[runner].update(time, scene, runner.take_findings(time, deadline))
            # If two detectors report the same kind and state, the first listed wins.
            reported = {(track.finding.kind, track.finding.state) for track in owners}
            owners |= {t: runner for t in tracks if (t.finding.kind, t.finding.state) not in reported}
        tracks = sorted(owners, key=lambda track: self._get_sort_key(track.finding))
        recent = [track.finding for track in tracks if time - track.last_seen < MAX_ANNOTATION_AGE_S]
        self._annotations = [f for f in recent if self.get_cue(f).describes and f.distance_m]
        tracks = [track for track in tracks if not self.get_cue(track.finding).describes]
        self._identify_obstacles(tracks)
        parts = {a for a, b in product(tracks, tracks) if self._is_part_of(a.finding, b.finding)}
        return {track: owners[track] for track in tracks if track not in parts}

    def annotate_finding(self, finding: Finding) -> tuple[Finding, list[str]]:
        """Return `finding` with the details of the nearest finding that describes it, and their phrases."""
        candidates = [a for a in self._annotations if self.get_cue(a).describes == finding.kind]
        nearest = min(candidates, key=partial(_compute_separation_m, finding), default=None)
        if nearest is None or _compute_separation_m(nearest, finding) > SAME_OBJECT_RADIUS_M:
            return finding, []
        get_phrases = self.get_cue(nearest).words
        phrases = list(filter(None, get_phrases(nearest) if get_phrases else ()))
        return replace(finding, details={**nearest.details, **finding.details}), phrases

    def take_durations_s(self) -> dict[str, float]:
        """Return the run time of each detector that has produced a result since the last call."""
        durations_s: dict[str, float] = {}
        for runner in self.runners:
            durations_s, runner.durations_s = runner.durations_s | durations_s, {}
        return durations_s

    def get_conditions(self, time: float) -> dict[str, Condition]:
        conditions: dict[str, Condition] = {}
        is_vital = dict.fromkeys(self._classifier_slots, False)
        is_vital |= {runner.slot: runner.detects_hazards for runner in self.runners}
        for slot in is_vital:
            if slot.is_faulty or any(runner.overdue_slot is slot for runner in self.runners):
                conditions |= make_plugin_failure(slot.name, is_vital[slot])
            conditions |= {cause: get_condition(cause) for cause in slot.start_conditions}
        if self._loader.is_unavailable(time) or any(runner.has_nonfinite_output for runner in self.runners):
            conditions["doors_off"] = CONDITIONS["doors_off"]
        return conditions

    def close(self) -> None:
        wait([runner.close() for runner in self.runners], timeout=1)
        executor, jobs = DaemonExecutor("closing"), [slot.close for slot in self._classifier_slots]
        wait([executor.submit(job) for job in (self._loader.close, *jobs)], timeout=1)

    def _select_due_runners(
        self, time: float, scene: Scene, runners: list[DetectorRunner], schedule: Schedule
    ) -> list[DetectorRunner]:
        """The detectors that share the backbone start together, so that it runs once per frame."""
        sharing = [runner for runner in runners if runner.detector.uses_features]
        others = [r for r in runners if r not in sharing and schedule.is_due(r, time - r.submitted_time)]
        if sharing and scene.frame.colour is not None:
            self._loader.start_loading(time)
            scene.backbone = self._loader.backbone
        if not sharing or scene.backbone is None or any(r.is_busy and not r.overdue_slot for r in sharing):
            return others
        elapsed_s = time - max(runner.submitted_time for runner in sharing)
        is_urgent = any(not track.confirmed for runner in sharing for track in self._trackers[runner].tracks)
        is_urgent |= any(runner.has_nonfinite_output for runner in sharing)
        return sharing + others if schedule.is_due(sharing[0], elapsed_s, is_urgent) else others

    def _identify_obstacles(self, tracks: list[Track]) -> None:
        """Set each obstacle's `identity` from a nearby finding. Its position still comes from depth."""
        labels = [t.finding for t in tracks if t.finding.kind != "obstacle" and t.finding.distance_m]
        for track, label in product(tracks, labels):
            finding = track.finding
            can_identify = finding.kind == "obstacle" and finding.state in self.get_cue(label).names
            if can_identify and _compute_separation_m(label, finding) < SAME_OBJECT_RADIUS_M:
                track.finding = replace(finding, identity=label.kind)

    def _is_part_of(self, part: Finding, whole: Finding) -> bool:
        """Return whether `part` is only the front of `whole`, which is announced under its own name."""
        if part.kind != "obstacle" or part.state not in self.get_cue(whole).covers:
            return False
        return -MAX_PART_AHEAD_M < (part.distance_m or 0) - (whole.distance_m or math.inf) < MAX_PART_BEHIND_M

    def _get_sort_key(self, finding: Finding) -> tuple[str, float]:
        if finding.box and not self.get_cue(finding).hazard:
            return finding.kind, -compute_prominence(finding.box)
        return finding.kind, math.inf if finding.distance_m is None else finding.distance_m
