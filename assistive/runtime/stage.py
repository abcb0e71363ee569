"""Runs peripherals without an engine, for a self-test or a rehearsal."""

import time
from contextlib import closing
from dataclasses import replace

from assistive.alerts.conditions import CONDITIONS
from assistive.alerts.wording import Speaker
from assistive.common.timing import POLL_INTERVAL_S
from assistive.plugin_api.profile import Outputs, Profile
from assistive.runtime.run_files import RunFiles
from assistive.supervision.peripherals import Peripherals
from assistive.types.alert import Alert


class Stage:
    """Plays alerts through the named channels, and polls the named inputs."""

    def __init__(self, profile: Profile, names: list[str], outputs: Outputs | None = None) -> None:
        self.faults: list[str] = []
        """The causes of the active faults, such as "no_sound", as of the last `wait`."""
        self._outputs, self._time = outputs or Outputs(worn=True), 0.0
        self._files = RunFiles(self._outputs, [], regenerable=self._outputs.fast)
        self._files.create_files()
        self._peripherals = Peripherals(profile, self._outputs, allowed_names=names)
        try:
            self._peripherals.open()
        except BaseException:
            self.close()
            raise
        self.wait(POLL_INTERVAL_S)

    def play(self, alert: Alert, seconds: float) -> None:
        """Announce `alert` and wait for `seconds`. A warning is sustained for that time."""
        self._peripherals.announce(replace(alert, time=self._time))
        is_sustained = alert.type == "alert" and (alert.cue.hazard or alert.cue.soft)
        self.wait(seconds, alert if is_sustained else None)
        self._peripherals.sustain(self._time, None)

    def wait(self, seconds: float, warning: Alert | None = None) -> list[str]:
        """Sustain `warning` for `seconds`, and return the wearer's actions during that time."""
        actions = []
        for _ in range(round(seconds / POLL_INTERVAL_S)):
            self._peripherals.sustain(self._time, warning)
            time.sleep(0 if self._outputs.fast else POLL_INTERVAL_S)
            self._time += POLL_INTERVAL_S
            new_actions, conditions = self._peripherals.poll()
            actions += new_actions
            self.faults = list(conditions)
        return actions

    def close(self) -> None:
        """Close the peripherals and their output files."""
        self._peripherals.close()
        self._files.close()


def sound_the_alarm(profile: Profile) -> None:
    """Announce on the channels of `profile` that the engine has stopped, so there are no warnings."""
    with closing(Stage(profile, list(profile.feedback.channels))) as stage:
        stage.play(Speaker(profile).of_condition(0, "engine", CONDITIONS["engine"]), seconds=3)
