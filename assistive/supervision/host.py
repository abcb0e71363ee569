"""Runs one peripheral plugin inside its worker, and raises the alarm if the engine's heartbeat stops."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, Literal, NamedTuple

from assistive.alerts.conditions import CONDITIONS
from assistive.alerts.wording import Speaker
from assistive.common.timing import HEARTBEAT_TIMEOUT_S, POLL_INTERVAL_S
from assistive.plugin_api.base import Feedback, Peripheral
from assistive.plugin_api.profile import Outputs, Profile, Setup
from assistive.types.alert import Alert

ALARM_INTERVAL_S = 5.0  # Between repeats while the engine hangs.
MAX_COMMAND_AGE_S = 1.5  # An older warning no longer matches the wearer's position.
STATUS_INTERVAL_S = 2 * POLL_INTERVAL_S  # An unchanged status is the peripheral's heartbeat.
CommandName = Literal["open", "announce", "sustain", "observe", "retune", "heartbeat", "close"]


class Command(NamedTuple):
    name: CommandName
    time: float
    payload: Any  # An alert, a step or a profile, depending on `name`.
    sent_at: float


class Status(NamedTuple):
    acknowledged_count: int
    actions: list[str]
    conditions: list[str]


def run_peripheral(
    plugin_class: type[Peripheral[Any]],
    profile: Profile,
    outputs: Outputs,
    commands: SimpleQueue[Command | None],
    report: Callable[[Status], None],
) -> None:
    """Wait for "open", then execute commands. Recreate the plugin when it rejects a new profile."""
    if (command := commands.get()) is None:
        return
    outputs = replace(outputs, started_s=command.time)
    command_count, last_status, reported_at = 1, Status(0, [], []), 0.0
    while True:
        plugin: Any = profile.start(plugin_class, outputs)
        with closing(plugin):
            alarm = _EngineAlarm(plugin, Speaker(profile))
            while True:
                status = Status(command_count, _to_strings(plugin.poll()), _to_strings(plugin.conditions()))
                is_heartbeat_due = time.monotonic() - reported_at > STATUS_INTERVAL_S
                if status != last_status or status.actions or is_heartbeat_due:
                    report(status)
                    last_status, reported_at = status, time.monotonic()
                try:
                    command = commands.get(timeout=plugin.poll_s)
                except Empty:
                    alarm.raise_if_due()
                    continue
                if command is None:
                    alarm.raise_if_due(has_engine_exited=True)
                if command is None or command.name == "close":
                    return
                command_count += 1
                if not _execute_command(plugin, command, alarm, outputs):
                    break
        profile, outputs = command.payload, replace(outputs, resumed=True)


def _execute_command(plugin: Any, command: Command, alarm: "_EngineAlarm", outputs: Outputs) -> bool:
    """Return False if `plugin` must be recreated for the profile in `command`."""
    alarm.record_command(command)
    name, now, payload, sent_at = command
    is_stale = plugin.isolated and not outputs.fast and time.monotonic() - sent_at > MAX_COMMAND_AGE_S
    if name == "retune":
        alarm.speaker = Speaker(payload)
        return plugin.retune(payload.settings_of(type(plugin)), Setup(payload, outputs))
    if name == "observe":
        plugin.observe(payload)
    elif name == "sustain" and not is_stale:
        plugin.sustain(now, payload)
    elif name == "announce" and not ((is_stale and payload.finding) or alarm.consume_duplicate(payload)):
        plugin.announce(payload)
    return True


def _to_strings(values: Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) and values else list(map(str, values))


class _EngineAlarm:
    """Announces through `channel` that the engine has exited or hangs."""

    def __init__(self, channel: Feedback[Any], speaker: Speaker) -> None:
        self._channel, self.speaker = channel, speaker
        self._is_armed = self._was_raised = False
        self._time = self._received_at = self._due_at = 0.0

    def record_command(self, command: Command) -> None:
        is_stopping = command.name == "announce" and command.payload.type == "stop"
        self._is_armed = (self._is_armed or command.name == "heartbeat") and not is_stopping
        self._time, self._received_at = command.time or self._time, time.monotonic()
        self._due_at = self._received_at + HEARTBEAT_TIMEOUT_S

    def consume_duplicate(self, alert: Alert) -> bool:
        """Return whether `alert` is the engine's own report of a stall that this alarm has announced."""
        if alert.type != "fault" or alert.cause != "engine":
            return False
        was_raised, self._was_raised = self._was_raised, False
        return was_raised

    def raise_if_due(self, has_engine_exited: bool = False) -> None:
        if self._is_armed and (has_engine_exited or time.monotonic() >= self._due_at):
            # A threaded channel keeps the engine's last time, so that a log stays in order.
            now = self._time + (time.monotonic() - self._received_at if self._channel.isolated else 0)
            self._channel.sustain(now, None)
            self._channel.announce(self.speaker.of_condition(now, "engine", CONDITIONS["engine"]))
            self._was_raised, self._due_at = True, time.monotonic() + ALARM_INTERVAL_S
