"""Converts the set of active conditions into start, reminder and recovery alerts."""

import math
from collections.abc import Mapping

from assistive.alerts.conditions import Condition
from assistive.alerts.wording import Speaker
from assistive.types.alert import Alert


class FaultMonitor:
    def __init__(self) -> None:
        self.active_conditions: dict[str, Condition] = {}
        self._announced_at: dict[str, float] = {}

    @property
    def has_total_fault(self) -> bool:
        return any(condition.stops_all_warnings for condition in self.active_conditions.values())

    def update(self, time: float, active: Mapping[str, Condition], speaker: Speaker) -> list[Alert]:
        ended = {
            cause: condition for cause, condition in self.active_conditions.items() if cause not in active
        }
        self.active_conditions, alerts = dict(active), []
        for cause, condition in ended.items():
            self._announced_at.pop(cause, None)
            # "Guide working again" would be false while another condition stops all warnings.
            if condition.recovery_cue and not (condition.stops_all_warnings and self.has_total_fault):
                alerts.append(speaker.of_condition(time, cause, condition, condition.recovery_cue))
            if condition.blocks_output:
                self.schedule_reannouncement()
        for cause, condition in active.items():
            if not 0 <= time - self._announced_at.get(cause, math.inf) < (condition.repeat_s or math.inf):
                self._announced_at[cause] = time
                alerts.append(speaker.of_condition(time, cause, condition))
        return alerts

    def schedule_reannouncement(self) -> None:
        """Make the next `update` announce every active condition."""
        self._announced_at.clear()
