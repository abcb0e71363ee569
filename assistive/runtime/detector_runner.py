"""Runs one detector and its classifiers, on a separate thread unless the detector is inline."""

import json
import logging
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from itertools import islice
from time import monotonic
from typing import Any

from assistive.common.errors import NonFiniteError, PluginStartError, UserError
from assistive.common.timing import HEARTBEAT_TIMEOUT_S
from assistive.perception.scene import Scene
from assistive.plugin_api.base import Detector
from assistive.runtime.plugin_slot import PluginSlot
from assistive.supervision.threads import DaemonExecutor, JobCancelled
from assistive.types.finding import Finding

log = logging.getLogger(__name__)
MIN_VOTE_PROBABILITY = 0.02  # No single classifier can rule a state out.
MAX_FINDINGS = 100  # Per frame. Bounds the tracker's work, and an endless generator.
FRAME_BUDGET_S = 0.015  # A frame's alerts wait this long for all quick detectors together.
STARTUP_OVERDUE_S = 2.0  # A detector that takes longer to start is a fault until it has started.
FIRST_RUN_OVERDUE_S = 5.0  # For a slow detector whose usual duration is not yet known.


class DetectorRunner:
    def __init__(
        self,
        detector: type[Detector[Any]],
        slot: PluginSlot,
        classifiers: Mapping[str, Sequence[PluginSlot]],
        describe_finding: Callable[[Finding], str],
        is_synchronous: bool,
    ) -> None:
        self.detector, self.slot = detector, slot
        self.detects_hazards = any(cue.hazard for cue in detector.cues)
        self.submitted_time = -math.inf
        self.durations_s: dict[str, float] = {}  # Of the newest result. The reader clears it.
        self.has_nonfinite_output = False
        self.overdue_slot: PluginSlot | None = None
        self._classifiers, self._describe_finding = classifiers, describe_finding
        self._slots = [slot, *(other for cue in detector.cues for other in classifiers.get(cue.kind, ()))]
        self._executor = None if detector.inline and len(self._slots) == 1 else DaemonExecutor(detector.name)
        self._running_slot, self._is_synchronous = slot, is_synchronous
        self._max_duration_s = self._last_duration_s = 0.0
        self._hang_count, self._needs_reset = 0, False
        self._result: list[Finding] | None = None
        self._consumed: Future[Any] | None = None
        self.pending = self._startup = self._submit_job(self._create_plugins)

    @property
    def is_busy(self) -> bool:
        return not self.pending.done()

    def wait_for_startup(self, deadline: float) -> None:
        """Raise a profile error from start-up. A plugin that misses `deadline` joins the run later."""
        has_started = wait([self._startup], max(0, deadline - monotonic())).done
        if has_started and isinstance(error := self._startup.exception(), UserError):
            raise error

    def reset(self) -> None:
        self._needs_reset, self._consumed = True, self.pending

    def submit_scene(self, time: float, scene: Scene) -> None:
        """Start detection on `scene`, unless an earlier job is still running."""
        if self.is_busy:
            return
        self._collect_result()
        self.submitted_time, self.pending = time, self._submit_job(lambda: self._detect_findings(time, scene))
        if self._is_synchronous and not wait([self.pending], self.slot.policy.timeout_s).done:
            self._cancel_hung_job(time)

    def take_findings(self, time: float, deadline: float) -> list[Finding] | None:
        """Return the new findings, or None. Wait until `deadline` for a detector that is usually quick."""
        is_quick = not self.slot.is_slow and self._last_duration_s < FRAME_BUDGET_S
        if self.is_busy and is_quick and self.slot.watchdog.read_elapsed_s() < FRAME_BUDGET_S:
            wait([self.pending], max(0, deadline - monotonic()))
        self._collect_result()
        self._check_timeouts(time)
        result, self._result = self._result, None
        return result

    def close(self) -> Future[Any]:
        return self._submit_job(self.slot.close)

    def _submit_job(self, job: Callable[[], Any]) -> Future[Any]:
        self.slot.watchdog.reset()
        return self._executor.submit(job) if self._executor else _make_finished_future(job())

    def _collect_result(self) -> None:
        if not self.is_busy and self.pending is not self._consumed:
            self._consumed = self.pending
            self._result = None if self.pending.exception() else self.pending.result()

    def _check_timeouts(self, time: float) -> None:
        slot, has_started = self.slot, self.pending is not self._startup
        limit_s = HEARTBEAT_TIMEOUT_S if has_started else STARTUP_OVERDUE_S
        if has_started and slot.is_slow:
            limit_s = max(limit_s, 2 * self._max_duration_s) if self._max_duration_s else FIRST_RUN_OVERDUE_S
        is_overdue = self.is_busy and slot.watchdog.read_elapsed_s() > limit_s
        was_late = not (slot.is_slow or self._is_synchronous) and self._last_duration_s > HEARTBEAT_TIMEOUT_S
        stays_overdue = was_late and self.overdue_slot is slot
        self.overdue_slot = self._running_slot if is_overdue else slot if stays_overdue else None
        # A classifier only refines warnings, so it is cancelled as soon as it delays them.
        is_blocked = is_overdue and has_started and not slot.is_slow and self._running_slot is not slot
        if is_blocked or (self.is_busy and slot.has_timed_out(has_started)):
            self._cancel_hung_job(time)

    def _cancel_hung_job(self, time: float) -> None:
        assert self._executor is not None
        hung_slot = self._running_slot
        self._executor.cancel()
        self._hang_count += 1
        hung_slot.discard_plugin(time, "it hung")
        is_at_limit = self._hang_count >= self.slot.policy.max_hang_count
        hung_slot.is_disabled = is_at_limit or self._is_synchronous or self.pending is self._startup
        self._executor, self.pending = DaemonExecutor(self.detector.name), _make_finished_future([])

    def _create_plugins(self) -> None:
        for slot in self._slots:
            self._running_slot = slot
            try:
                slot.get_or_create_plugin()
            except PluginStartError as error:
                slot.discard_plugin(0, error)

    def _detect_findings(self, time: float, scene: Scene) -> list[Finding]:
        if not self.slot.is_available(time):
            return []
        self._running_slot, started_at = self.slot, monotonic()
        try:
            detector = self.slot.get_or_create_plugin()
            if self._needs_reset:
                self._needs_reset = False
                detector.reset()
            if self.detector.uses_features:
                _ = scene.features
            backbone_s = monotonic() - started_at
            findings = list(islice(detector.detect(scene), MAX_FINDINGS + 1))
            if len(findings) > MAX_FINDINGS or not all(isinstance(item, Finding) for item in findings):
                raise TypeError(f"detect() must return up to {MAX_FINDINGS} Finding objects")
            findings = [self._classify_finding(time, scene, detector, finding) for finding in findings]
        except (KeyboardInterrupt, JobCancelled):
            raise
        except BaseException as error:
            if not (isinstance(error, NonFiniteError) and self.detector.uses_features):
                self.slot.discard_plugin(time, error)
            elif not self.has_nonfinite_output:
                log.warning("%s.", error)
                self.has_nonfinite_output = True
            return []
        self.has_nonfinite_output, self._last_duration_s = False, monotonic() - started_at
        self.durations_s = {self.slot.name: self._last_duration_s - backbone_s}
        self.durations_s |= {"backbone": backbone_s} if self.detector.uses_features else {}
        self._max_duration_s = max(self._max_duration_s, self._last_duration_s)
        self.slot.record_success(time)
        return findings

    def _validate_finding(self, finding: Finding) -> Finding:
        """Serialize and describe `finding` now, so that an error is attributed to its plugin."""
        if self._executor is not None:
            json.dumps(finding.as_json(), allow_nan=False)
            self._describe_finding(finding)
        return finding

    def _classify_finding(self, time: float, scene: Scene, detector: Any, finding: Finding) -> Finding:
        def get_vote(classifier: Any) -> Mapping[str, float]:
            vote = dict(classifier.classify(scene, finding) or {})
            for state, probability in vote.items():
                replace(finding, state=state)  # Raises for an invalid state.
                if not 0 <= probability < math.inf:
                    raise ValueError(
                        f"classify() returned {probability} for state {state!r}; expected a finite value >= 0"
                    )
            return vote

        def add_details(classifier: Any) -> Finding:
            details = {**finding.details, **classifier.measure(scene, finding)}
            return self._validate_finding(replace(finding, details=details))

        slots = self._classifiers.get(self._validate_finding(finding).kind, ())
        votes = [self._call_classifier(time, slot, get_vote) for slot in slots]
        if fused := fuse_votes(list(filter(None, votes))):
            finding = replace(finding, state=detector.settle(fused))
        for slot in slots:
            finding = self._call_classifier(time, slot, add_details) or finding
            slot.record_success(time)
        return finding

    def _call_classifier(self, time: float, slot: PluginSlot, call: Callable[[Any], Any]) -> Any:
        """Return `call(classifier)`, or None if the classifier is unavailable or fails."""
        result, self._running_slot = None, slot
        try:
            result = call(slot.get_or_create_plugin()) if slot.is_available(time) else None
        except (KeyboardInterrupt, JobCancelled, NonFiniteError):
            raise
        except BaseException as error:
            slot.discard_plugin(time, error)
        self._running_slot = self.slot
        return result


def _make_finished_future(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future


def fuse_votes(votes: Collection[Mapping[str, float]]) -> dict[str, float]:
    """Return the probability of each state, treating `votes` as independent."""
    states = sorted({state for vote in votes for state in vote})
    odds = {state: math.prod(max(MIN_VOTE_PROBABILITY, v.get(state, 0)) for v in votes) for state in states}
    return {state: value / sum(odds.values()) for state, value in odds.items()}
