"""Turns each frame into findings and alerts."""

from dataclasses import replace
from time import perf_counter

from assistive.alerts.conditions import CONDITIONS, REMINDER_INTERVAL_S, Condition
from assistive.alerts.controls import Controls
from assistive.alerts.cover_gesture import CoverGestureMonitor
from assistive.alerts.fault_monitor import FaultMonitor
from assistive.alerts.selection import AlertSelector
from assistive.alerts.system_cues import (
    CANNOT_SEE,
    GESTURE_TICK,
    HEARTBEAT,
    MARKS,
    MODES,
    NOTHING_AHEAD,
    PROFILE_CHANGED,
)
from assistive.alerts.wording import Speaker
from assistive.common.errors import UserError, suggest
from assistive.perception.scene import Scene
from assistive.perception.scene_builder import SceneBuilder
from assistive.plugin_api.profile import Outputs, Profile
from assistive.plugin_api.step import Step
from assistive.runtime.detection import DetectionPipeline
from assistive.runtime.detector_runner import DetectorRunner
from assistive.runtime.scheduling import Schedule
from assistive.types.alert import Alert
from assistive.types.finding import Finding
from assistive.types.frame import Frame

STILL_DURATION_S = 3.0  # A still has no time, so it gets this long for its alerts to play.
MAX_FRAME_GAP_S = 5.0  # After a longer gap, or a step back in time, a recording may show another scene.
MAX_ANSWER_COUNT = 3  # A longer answer to "repeat" is out of date before it ends.


class Engine:
    """Runs a profile's detectors over frames. With `mode=None`, it runs those of every mode.

    >>> from assistive import load_profile
    >>> Engine(load_profile("home")).step(Frame(time=0.0)).findings
    []
    """

    def __init__(self, profile: Profile, mode: str | None = None, outputs: Outputs | None = None) -> None:
        self.mode = mode and mode.lower()
        """The current mode, or None if every mode's detectors run."""
        if self.mode is not None and self.mode not in MODES:
            raise UserError(f"There is no mode '{mode}'. {suggest(self.mode, MODES)}")
        self._profile, self.speaker = profile, Speaker(profile)
        self._detection = DetectionPipeline(
            profile, outputs or Outputs(fast=True), require_heads=outputs is None
        )
        self._cover, self._faults, self._controls = CoverGestureMonitor(), FaultMonitor(), Controls()
        self._external_conditions: dict[str, Condition] = {}
        self._time: float | None = None
        self._scene: Scene | None = None
        self._findings_ahead: list[Finding] = []
        self._presses: list[str] = []
        self._was_muted = False
        self._selector: AlertSelector
        self._reset_tracking()

    def step(self, frame: Frame) -> Step:
        """Process `frame`, and return its scene, findings and alerts."""
        started_at, detection = perf_counter(), self._detection
        alerts = [alert for action in frame.presses for alert in self.press(action)]
        presses, self._presses = tuple(self._presses), []
        next_still_time = 0.0 if self._time is None else self._time + STILL_DURATION_S
        time = next_still_time if frame.time is None else frame.time
        if frame.time is None or not 0 <= time - (self._time or 0) <= MAX_FRAME_GAP_S:
            self._reset_tracking()
        self._time = time
        self._scene = scene = self._scene_builder.build_scene(frame)
        durations_s = {"scene": perf_counter() - started_at}
        alerts += [] if frame.time is None else self._update_cover_gesture(time, scene)
        schedule = Schedule(self.mode, scene.motion, self._external_conditions)
        active_runners = list(filter(self._is_active, detection.runners))
        tracks = detection.update_tracks(time, scene, active_runners, schedule)
        relevant = [t for t in tracks if detection.get_cue(t.finding).hazard or self._is_in_mode(tracks[t])]
        self._findings_ahead = [track.finding for track in relevant]
        selected, warning = self._selector.update(time, relevant, self._controls.muted)
        if self._was_muted:
            selected = [replace(alert, deferred=not alert.cue.hazard) for alert in selected]
        self._was_muted = self._controls.muted
        alerts += self._update_faults() + selected
        is_clear = not (alerts or warning) and self._can_detect_hazards()
        if cue := self._controls.update(time, self._profile.alerts, is_clear):
            alerts.append(self.speaker.plain("tick" if cue is HEARTBEAT else "notice", time, cue))
        findings = [detection.annotate_finding(track.finding)[0] for track in tracks]
        durations_s |= detection.take_durations_s() | {"step": perf_counter() - started_at}
        alerts = self._apply_volume(alerts)
        return Step(time, scene, findings, alerts, warning, self._profile, self.mode, presses, durations_s)

    def warm_up(self, frame: Frame) -> None:
        """Wait up to a second for the networks to load, so that they process a recording's first `frame`."""
        if frame.colour is not None:
            self._detection.warm_up(frame.time or 0.0)

    def press(self, action: str) -> list[Alert]:
        """Perform `action`, one of those listed in `Peripheral.poll`, and return the resulting alerts."""
        time = self._time or 0.0
        self._presses.append(action)
        alerts = []
        if action == "mode":
            alerts = self._switch_mode(time)
        elif action == "repeat":
            self._faults.schedule_reannouncement()
            alerts = self._update_faults() + self._describe_findings_ahead(time)
        elif action == "mute":
            alerts = [self.speaker.plain("notice", time, self._controls.toggle_mute(time))]
        elif action in ("volume", "louder", "quieter"):
            alerts = [self.speaker.plain("notice", time, self._controls.change_volume(action))]
        elif self.mode and (mode := action.removeprefix("start in ")) in MODES:  # A recording's initial mode.
            self.mode = mode
        elif action in MARKS:
            alerts = [Alert("mark", time, MARKS[action])]
        return self._apply_volume(alerts)

    def retune(self, profile: Profile, detection: DetectionPipeline) -> list[Alert]:
        """Switch to `profile` and its started detectors, keeping the tracks of hazards out of view."""
        has_new_camera = profile.camera != self._profile.camera
        detection.inherit_state(self._detection)
        self._profile, self._detection, self.speaker = profile, detection, Speaker(profile)
        self._scene_builder.wearer = profile.wearer
        self._scene_builder.with_terrain = detection.uses_terrain
        previous_selector, self._selector = self._selector, self._create_selector()
        self._selector.take_over(previous_selector)
        if not detection.has_hazard_detector:  # "Profile changed" alone would imply that warnings work.
            self._faults.schedule_reannouncement()
        if has_new_camera:
            self._reset_tracking()
        return self._apply_volume([self.speaker.plain("notice", self._time or 0.0, PROFILE_CHANGED)])

    def report(self, conditions: dict[str, Condition]) -> list[Alert]:
        """Set the `conditions` that are active outside the engine, and return the resulting alerts."""
        self._external_conditions = conditions
        return self._apply_volume(self._update_faults())

    def close(self) -> None:
        """Close the detectors, the classifiers and the backbone."""
        self._detection.close()

    def _reset_tracking(self) -> None:
        self._scene_builder = SceneBuilder(self._profile.wearer, self._detection.uses_terrain)
        self._detection.reset_runners(self._detection.runners)
        self._selector = self._create_selector()

    def _create_selector(self) -> AlertSelector:
        detection = self._detection
        return AlertSelector(self._profile.alerts, self.speaker, detection.get_cue, detection.cues.values())

    def _is_active(self, runner: DetectorRunner) -> bool:
        return runner.detects_hazards or self._is_in_mode(runner)

    def _is_in_mode(self, runner: DetectorRunner) -> bool:
        return self.mode is None or runner.detector.name in getattr(self._profile.modes, self.mode).detectors

    def _can_detect_hazards(self) -> bool:
        return self._scene is not None and self._scene.view == "open" and self._detection.detects_hazards

    def _update_cover_gesture(self, time: float, scene: Scene) -> list[Alert]:
        event = self._cover.update(time, scene.view, scene.frame.fault)
        if event == "tick":
            return [self.speaker.plain("tick", time, GESTURE_TICK)]
        return self._switch_mode(time) if event == "switch" else []

    def _switch_mode(self, time: float) -> list[Alert]:
        if self.mode is None:
            return []
        modes = list(MODES)
        self.mode = modes[(modes.index(self.mode) + 1) % len(modes)]
        self._selector.forget_announcements()
        self._detection.reset_runners(r for r in self._detection.runners if not self._is_active(r))
        return [replace(self.speaker.plain("mode", time, MODES[self.mode]), mode=self.mode)]

    def _describe_findings_ahead(self, time: float) -> list[Alert]:
        """Describe the current findings, even while muted. The last warning could be out of date."""
        answers: dict[tuple[str, str | None], Alert] = {}
        for finding in self._findings_ahead:
            if not (cue := self._detection.get_cue(finding)).usual:
                finding, phrases = self._detection.annotate_finding(finding)
                text = ", ".join([self.speaker.describe(cue, finding), *map(self.speaker.say, phrases)])
                answer = Alert("answer", time, cue, text, finding=finding)
                answers.setdefault((cue.subject, cue.state if cue.hazard else None), answer)
        if answers or self._faults.has_total_fault:
            return sorted(answers.values(), key=lambda alert: -alert.rank)[:MAX_ANSWER_COUNT]
        cue = NOTHING_AHEAD if self._can_detect_hazards() else CANNOT_SEE
        return [self.speaker.plain("answer", time, cue)]

    def _update_faults(self) -> list[Alert]:
        """Return the alerts for conditions that start, end or are due for a reminder."""
        if (time := self._time) is None or (scene := self._scene) is None:
            return []
        view_fault = self._cover.fault
        if scene.frame.time is None:
            view_fault = scene.view if scene.view in CONDITIONS else None
        active = {view_fault: CONDITIONS.get(view_fault, CONDITIONS["no_depth"])} if view_fault else {}
        active |= self._detection.get_conditions(time) | self._external_conditions
        active |= {cause: CONDITIONS[cause] for cause in scene.frame.conditions if cause in CONDITIONS}
        if "doors_off" in active and self.mode == "door":  # In this mode the wearer expects door alerts.
            active["doors_off"] = replace(active["doors_off"], repeat_s=REMINDER_INTERVAL_S)
        if not self._detection.has_hazard_detector:
            active = {"warnings_off": CONDITIONS["warnings_off"]} | active
            # No recovery is announced while warnings are off, so a reminder marks the end of the fault.
            if any(
                old.stops_all_warnings and cause not in active
                for cause, old in self._faults.active_conditions.items()
            ):
                self._faults.schedule_reannouncement()
        return self._faults.update(time, active, self.speaker)

    def _apply_volume(self, alerts: list[Alert]) -> list[Alert]:
        return [replace(alert, volume=self._controls.volume) for alert in alerts]
