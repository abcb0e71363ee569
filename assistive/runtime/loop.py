"""The run loop: passes frames through the engine and its alerts to the peripherals."""

import itertools
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from assistive.alerts.conditions import CONDITIONS, Condition, get_condition
from assistive.alerts.system_cues import SILENT_START, START, STOP
from assistive.common.errors import UserError
from assistive.common.timing import HEARTBEAT_TIMEOUT_S, POLL_INTERVAL_S
from assistive.plugin_api.profile import Outputs
from assistive.runtime.engine import Engine
from assistive.runtime.profile_watcher import ProfileWatcher
from assistive.supervision.camera import CameraSupervisor
from assistive.supervision.peripherals import Peripherals
from assistive.types.frame import Frame

ExitReason = Literal["ended", "interrupted", "shutdown"]
"""Why a run returned: the source or duration ended, Ctrl-C, or the wearer asked to shut down."""
FrameStream = CameraSupervisor | Generator[Frame | None, None, None]
"""Yields frames, and None at least every `POLL_INTERVAL_S` between them unless the replay is fast."""


@dataclass
class RunLoop:
    frames: FrameStream
    engine: Engine
    peripherals: Peripherals
    watcher: ProfileWatcher
    outputs: Outputs
    time: float = 0.0

    def process_frames(self, first: Frame, duration_s: float | None, causes: Iterable[str]) -> ExitReason:
        """Run until the frames end, `duration_s` passes or the wearer shuts down. `causes` stay active."""
        engine, peripherals = self.engine, self.peripherals
        run_conditions = {cause: get_condition(cause) for cause in causes}
        reported: dict[str, Condition] = {}
        queued: list[str] = []
        start_time = self.time = first.time or 0.0
        iterated_at, start_cue = monotonic(), SILENT_START if self.outputs.silent else START
        peripherals.announce(engine.speaker.plain("start", self.time, start_cue))
        for frame in itertools.chain([first], self.frames):
            peripherals.send_heartbeat(self.time)
            interval_s, iterated_at = monotonic() - iterated_at, monotonic()
            if not self.outputs.fast and interval_s > HEARTBEAT_TIMEOUT_S - POLL_INTERVAL_S:
                # The channels have announced this stall. Reporting it makes the engine announce its end.
                reported = reported | {"engine": CONDITIONS["engine"]}
                peripherals.announce(*engine.report(reported))
            if frame is not None:
                step = engine.step(frame)
                if duration_s is not None and step.time - start_time > duration_s:
                    self.time = start_time + duration_s
                    break
                self.time = step.time
                peripherals.announce(*step.alerts)
                peripherals.sustain(step.time, step.warning)
                peripherals.observe(step)
            self._apply_profile_change(run_conditions)
            actions, conditions = peripherals.poll()
            if conditions | run_conditions != reported:
                reported = conditions | run_conditions
                peripherals.announce(*engine.report(reported))
            if "shutdown" in actions:
                return "shutdown"
            queued += actions
            # While worn, "repeat" waits for a new frame or the fault that replaces it.
            while queued and not (queued[0] == "repeat" and frame is None and self.outputs.worn):
                peripherals.announce(*engine.press(queued.pop(0)))
        return "ended"

    def announce_stop(self) -> None:
        self.peripherals.sustain(self.time, None)
        self.peripherals.announce(self.engine.speaker.plain("stop", self.time, STOP))

    def _apply_profile_change(self, run_conditions: dict[str, Condition]) -> None:
        change = self.watcher.take_change()
        if isinstance(change, UserError):
            run_conditions["old_profile"] = CONDITIONS["old_profile"]
        elif change is not None:
            profile, detection = change
            run_conditions.pop("old_profile", None)
            if isinstance(self.frames, CameraSupervisor):
                self.frames.apply_profile(profile)
            self.peripherals.apply_profile(profile)
            self.peripherals.announce(*self.engine.retune(profile, detection))
