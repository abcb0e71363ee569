"""Holds a detector or classifier instance, discards it when it fails and recreates it after a back-off."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from assistive.common.errors import UserError, format_plugin_failure
from assistive.supervision.supervisor import POLICIES, Supervisor


class PluginSlot(Supervisor):
    """Uses source time, so that a replay fails and recovers at the same frames."""

    def __init__(self, name: str, create_plugin: Callable[[], Any], is_slow: bool = False) -> None:
        super().__init__(POLICIES["slow detector" if is_slow else "quick detector"])
        self.name, self.is_slow = name, is_slow
        self.start_conditions: Sequence[str] = ()
        self._create_plugin, self._lock = create_plugin, threading.Lock()
        self._plugin: Any = None
        self._failed_plugin: Any = None  # Closed later, on the detector's thread.

    def is_available(self, time: float) -> bool:
        return self._plugin is not None or self.is_restart_due(time)

    def get_or_create_plugin(self) -> Any:
        with self._lock:
            if self._plugin is None:
                self.close()
                self._plugin = self._create_plugin()
                self.start_conditions = tuple(self._plugin.start_conditions)
            return self._plugin

    def record_success(self, now: float) -> None:
        if self._plugin is not None:
            super().record_success(now)

    def discard_plugin(self, time: float, problem: object) -> None:
        needs_type = isinstance(problem, BaseException) and not isinstance(problem, UserError)
        reason = f"{type(problem).__name__}: {problem}" if needs_type else problem
        self._failed_plugin, self._plugin = self._plugin, None
        self.record_failure(time, format_plugin_failure(self.name, reason), problem)

    def close(self) -> None:
        plugin, self._plugin, self._failed_plugin = self._plugin or self._failed_plugin, None, None
        if plugin is not None:
            with suppress(Exception, SystemExit):
                plugin.close()
