"""Sends commands to the feedback and input plugins, collects their status and restarts those that fail."""

import math
import time
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from assistive.alerts.conditions import Condition, get_condition, make_plugin_failure
from assistive.alerts.wording import Speaker
from assistive.common.errors import PluginStartError, UserError, format_plugin_failure
from assistive.common.timing import HEARTBEAT_TIMEOUT_S, POLL_INTERVAL_S
from assistive.plugin_api.base import Feedback, Peripheral
from assistive.plugin_api.profile import Outputs, Profile
from assistive.plugin_api.step import Step
from assistive.supervision.host import Command, CommandName, Status, run_peripheral
from assistive.supervision.supervisor import POLICIES, Supervisor
from assistive.supervision.worker import EXIT_TIMEOUT_S, Worker
from assistive.types.alert import Alert

OPEN_TIMEOUT_S = 2.0  # A live run then starts without the peripheral.
FAST_OPEN_TIMEOUT_S = 120.0  # A fast replay must be deterministic, so it waits longer.
CLOSE_TIMEOUT_S = 10.0  # Lets a channel finish its last announcement.
RETUNE_GRACE_S = 3.0  # Lets a channel finish a phrase before it is recreated for a new profile.
MAX_PERIODIC_BACKLOG, MAX_BACKLOG = 32, 3200  # Periodic commands are superseded, so they are dropped first.


class Peripherals:
    """All peripherals of a run. Construction starts their workers, and `open` creates the plugins."""

    def __init__(
        self,
        profile: Profile,
        outputs: Outputs,
        extra_plugins: Iterable[type[Peripheral[Any]]] = (),
        allowed_names: Container[str] | None = None,
    ) -> None:
        self._outputs, self._extra_plugins, self._allowed_names = outputs, list(extra_plugins), allowed_names
        self._active = [PeripheralSupervisor(cls, profile, outputs) for cls in self._select_plugins(profile)]
        self._removed: list[PeripheralSupervisor] = []
        self._started_s, self._heartbeat_at = 0.0, -math.inf

    def open(self, started_s: float = 0.0) -> None:
        self._started_s = started_s
        for peripheral in self._active:
            peripheral.open(started_s)
        deadline = time.monotonic() + (FAST_OPEN_TIMEOUT_S if self._outputs.fast else OPEN_TIMEOUT_S)
        for peripheral in self._active:
            peripheral.wait_until_idle(deadline)
            error = peripheral.worker.error
            if isinstance(error, UserError) and not isinstance(error, PluginStartError):
                raise error

    def announce(self, *alerts: Alert) -> None:
        for alert in alerts:
            is_withheld = self._outputs.silent and alert.type not in ("start", "stop")
            for channel in self._get_channels(trainer_only=is_withheld or alert.type == "mark"):
                channel.send_command("announce", alert.time, alert)

    def sustain(self, now: float, alert: Alert | None) -> None:
        for channel in self._get_channels():  # An audio file needs `now` even when `alert` is None.
            is_withheld = self._outputs.silent and not channel.for_trainer
            channel.send_command("sustain", now, None if is_withheld else alert)

    def observe(self, step: Step) -> None:
        for channel in self._get_channels(trainer_only=True):
            if not channel.plugin.isolated and channel.plugin.observe is not Feedback.observe:
                channel.send_command("observe", step.time, step)

    def apply_profile(self, profile: Profile) -> None:
        """Forward `profile`, start the plugins that it adds and close those that it removes."""
        previous, self._active = {peripheral.plugin: peripheral for peripheral in self._active}, []
        for plugin in self._select_plugins(profile):
            if (peripheral := previous.pop(plugin, None)) is None:
                peripheral = PeripheralSupervisor(plugin, profile, replace(self._outputs, resumed=True))
                peripheral.open(self._started_s)
            peripheral.apply_profile(profile)
            self._active.append(peripheral)
        for peripheral in previous.values():
            peripheral.send_command("close")
            self._removed.append(peripheral)

    def send_heartbeat(self, now: float) -> None:
        """Signal that the engine is alive. The first heartbeat arms each channel's engine alarm."""
        if not self._outputs.fast and time.monotonic() - self._heartbeat_at >= POLL_INTERVAL_S:
            self._heartbeat_at = time.monotonic()
            for channel in self._get_channels():
                channel.send_command("heartbeat", now)

    def poll(self) -> tuple[list[str], dict[str, Condition]]:
        """Return the wearer's actions since the last call, and the active conditions."""
        actions = [action for peripheral in self._active for action in peripheral.poll()]
        return actions, dict(item for active in self._active for item in active.get_conditions().items())

    def close(self) -> None:
        for peripheral in self._active:
            peripheral.worker.commands.put(None)
        requested_at = time.monotonic()
        for peripheral in self._active + self._removed:
            peripheral.close(requested_at)

    def _select_plugins(self, profile: Profile) -> list[type[Peripheral[Any]]]:
        def is_selected(plugin: type[Peripheral[Any]]) -> bool:
            is_allowed = self._allowed_names is None or plugin.name in self._allowed_names
            try:
                return is_allowed and plugin.wanted(profile, self._outputs)
            except Exception:  # If the plugin also fails in its worker, it is reported then.
                return True

        return list(filter(is_selected, dict.fromkeys([*profile.peripherals, *self._extra_plugins])))

    def _get_channels(self, trainer_only: bool = False) -> list["PeripheralSupervisor"]:
        return [p for p in self._active if (p.for_trainer if trainer_only else p.is_channel)]


class PeripheralSupervisor(Supervisor):
    """The engine's side of one peripheral plugin."""

    def __init__(self, plugin: Any, profile: Profile, outputs: Outputs) -> None:
        self._response_timeout_s = plugin.poll_s + plugin.patience_s
        isolated_policy = POLICIES["isolated peripheral"]._replace(timeout_s=self._response_timeout_s)
        super().__init__(isolated_policy if plugin.isolated else POLICIES["threaded peripheral"])
        self.plugin, self._profile, self._outputs = plugin, profile, outputs
        self.is_channel = issubclass(plugin, Feedback)
        self.for_trainer = self.is_channel and plugin.for_trainer
        self._grace_until = self._now = self._started_s = 0.0
        self._actions: list[str] = []
        self._status: Status | None = None
        self._has_worked = self._is_stopped = False
        self._start_worker(outputs)

    def open(self, started_s: float) -> None:
        self._started_s = started_s
        self.send_command("open", started_s)

    def send_command(self, name: CommandName, now: float = 0.0, payload: Any = None) -> None:
        self._now = now or self._now
        max_backlog = MAX_PERIODIC_BACKLOG if name in ("sustain", "heartbeat", "observe") else MAX_BACKLOG
        if self._is_stopped or self._sent_count - self._acked_count > max_backlog:
            return
        if isinstance(payload, Alert) and self.plugin.isolated:  # Do not pickle `words` or `mask`.
            finding = payload.finding
            finding = finding and replace(finding, mask=None, details=dict(finding.details))
            payload = replace(payload, cue=replace(payload.cue, words=None), finding=finding)
        self.worker.commands.put(Command(name, now, payload, time.monotonic()))
        self._sent_count += 1

    def apply_profile(self, profile: Profile) -> None:
        self._profile, self._grace_until = profile, time.monotonic() + RETUNE_GRACE_S
        self.send_command("retune", payload=profile)

    def wait_until_idle(self, deadline: float) -> bool:
        """Return whether the worker acknowledged every command, or exited, before `deadline`."""
        while not (self._acked_count >= self._sent_count or self.worker.has_exited or self._is_stopped):
            if time.monotonic() > deadline:
                return False
            self._receive_status(POLL_INTERVAL_S)
        return True

    def poll(self) -> list[str]:
        """Stop a failed worker or restart a stopped one, and return the wearer's new actions."""
        fast = self._outputs.fast
        is_hung = fast and not self.wait_until_idle(time.monotonic() + self.policy.startup_timeout_s)
        self._receive_status(0)
        if (now := time.monotonic()) < self._grace_until:
            self.watchdog.reset()
        is_hung |= not fast and self.has_timed_out(has_started=self._status is not None)
        if self._is_stopped:
            # Waiting for the exit keeps blocked threads from accumulating.
            if self.worker.has_exited and self.is_restart_due(now) and not fast:
                self._restart_worker()
                self._start_probation()
        elif is_hung or self.worker.has_exited:
            problem = "it hung" if is_hung else self.worker.error
            self.record_failure(now, format_plugin_failure(self.plugin.name, problem))
            self.worker.stop()
            self._is_stopped, self._status = True, None
        else:
            self.record_success(now)
        actions, self._actions = self._actions, []
        return actions

    def get_conditions(self) -> dict[str, Condition]:
        cause = self.plugin.fault
        if self._status and not self.is_faulty and self._has_responded_within(self._response_timeout_s):
            conditions = {name: get_condition(name) for name in self._status.conditions}
        elif time.monotonic() < self._grace_until and not self._is_stopped:
            return {}
        elif cause:
            conditions = {cause: get_condition(cause)}
        else:
            return make_plugin_failure(self.plugin.name, self.is_channel and not self.for_trainer)
        if self.plugin.isolated and not (self._has_worked or self._outputs.worn):
            conditions.pop(cause, None)  # Missing hardware is no risk during a replay.
        return conditions

    def close(self, requested_at: float) -> None:
        is_responsive = self._status is not None and self._has_responded_within(HEARTBEAT_TIMEOUT_S)
        deadline = requested_at + (CLOSE_TIMEOUT_S if is_responsive else EXIT_TIMEOUT_S)
        self.worker.wait_for_exit(deadline - time.monotonic())
        if self.worker.error is not None and self._status is not None:
            self.log_once(format_plugin_failure(self.plugin.name, self.worker.error))
        has_exited_cleanly = self.worker.has_exited and not self.worker.error
        self.worker.stop()
        self.worker.wait_for_exit()
        if self.plugin.holds_pins and self._has_worked and not has_exited_cleanly:
            self._restart_worker()  # Opening and closing the plugin resets its pins.
            self.worker.stop(OPEN_TIMEOUT_S)

    def _has_responded_within(self, timeout_s: float) -> bool:
        return self._outputs.fast or self.watchdog.read_elapsed_s() <= timeout_s

    def _start_probation(self) -> None:
        """Send a threaded channel its own fault, so that a broken `announce` fails during probation."""
        self.record_success(time.monotonic())
        if self.is_channel and not (self.plugin.isolated or self.plugin.fault):
            for cause, condition in self.get_conditions().items():
                alert = Speaker(self._profile).of_condition(self._now, cause, condition)
                self.send_command("announce", self._now, alert)

    def _start_worker(self, outputs: Outputs) -> None:
        job = partial(run_peripheral, self.plugin, self._profile, outputs)
        self.worker = Worker(self.plugin.name, job, self.plugin.isolated)
        self._status = None
        self._sent_count = self._acked_count = 0
        self._is_stopped = False
        self.watchdog.reset()

    def _restart_worker(self) -> None:
        self._start_worker(replace(self._outputs, resumed=True))
        self.open(self._started_s)

    def _receive_status(self, timeout_s: float) -> None:
        for status in self.worker.take_reports(timeout_s):
            if not self._is_stopped:
                self._status, self._acked_count = status, status.acknowledged_count
                self._actions += status.actions
                self._has_worked |= self.plugin.fault not in status.conditions
                self.watchdog.reset()
