"""Schedules vibration patterns. The caller supplies the time, so the module reads no clock."""

import math
from dataclasses import dataclass

from assistive import Alert

PULSE_DURATIONS_S = {"'": 0.05, ".": 0.09, "-": 0.26, "=": 0.55}  # A coin motor needs 50 ms to spin up.
PULSE_GAP_S, PATTERN_GAP_S = 0.08, 0.22  # Between pulses, and the minimum between patterns.
WARNING_TIMEOUT_S = 1.5  # A warning stops unless renewed. This exceeds a slow recording's frame interval.


def get_repeat_pause_s(alert: Alert) -> float:
    """Return the pause between repeats: 1 s at the warning distance, 0.25 s at arm's length."""
    distance_m = alert.finding.distance_m if alert.finding else None
    pause_s = 1.2 if distance_m is None else max(PATTERN_GAP_S, min(1.2, 0.45 * distance_m - 0.05))
    return 1 + 2 * pause_s if alert.cue.soft else pause_s


def select_motors(alert: Alert, count: int) -> set[int]:
    """Return the motor indices for `alert`, counted from the left. An alert without a side uses all."""
    side = round(alert.side * 1.15)
    if alert.finding is None or alert.finding.bearing_deg is None or (count == 2 and not side):
        return set(range(count))
    return {(1 + side) * (count - 1) // 2}


@dataclass(frozen=True)
class _Pattern:
    alert: Alert
    pulses: list[tuple[float, float]]
    repeat: bool


class PatternScheduler:
    """Plays each pattern fully unless a higher rank preempts it. Warnings and messages alternate."""

    def __init__(self, motor_count: int) -> None:
        self._motor_count = motor_count
        self._queue: list[tuple[Alert, float]] = []
        self._warning: Alert | None = None
        self._warning_until = 0.0
        self._playing: _Pattern | None = None
        self._idle_at = self._warned_at = -math.inf
        self._is_warning_next = False

    @property
    def is_busy(self) -> bool:
        return bool(self._playing or self._queue)

    def announce(self, now: float, alert: Alert) -> None:
        if not alert.cue.buzz or (alert.type == "tick" and self.is_busy):
            return
        self._queue = [(other, queued_at) for other, queued_at in self._queue if other.topic != alert.topic]
        self._queue.append((alert, now))
        if (playing := self._playing) is not None:
            is_superseded = playing.alert.topic == alert.topic and playing.alert.insists
            preempts = alert.rank > playing.alert.rank and alert.cue.buzz != playing.alert.cue.buzz
            if is_superseded or preempts:
                self._playing, self._idle_at = None, now + 1.5 * PULSE_GAP_S
                if playing.alert.insists and not is_superseded:
                    self._queue.append((playing.alert, now))

    def sustain(self, now: float, alert: Alert | None) -> None:
        self._warning = alert if alert and alert.cue.buzz else None
        self._warning_until = now + WARNING_TIMEOUT_S

    def get_active_motors(self, now: float) -> set[int]:
        if self._playing and now >= self._playing.pulses[-1][1]:
            ended, self._playing, self._idle_at = self._playing, None, now + PATTERN_GAP_S
            if ended.alert.type == "alert":
                self._warned_at = now
            self._is_warning_next = not ended.repeat
        if self._playing is None and now >= self._idle_at:
            self._start_next_pattern(now)
        if self._playing and any(on <= now < off for on, off in self._playing.pulses):
            return select_motors(self._playing.alert, self._motor_count)
        return set()

    def _start_next_pattern(self, now: float) -> None:
        self._queue = [(alert, time) for alert, time in self._queue if now - time <= alert.fresh_s]
        head = max(self._queue, key=lambda entry: entry[0].rank, default=None)
        warning = self._warning if now < self._warning_until else None
        is_due = warning is not None and now - self._warned_at >= get_repeat_pause_s(warning)
        if warning and is_due and (not head or (self._is_warning_next and warning.rank > head[0].rank)):
            self._playing = _Pattern(warning, _schedule_pulses(warning.cue.buzz, now), repeat=True)
        elif head:
            self._queue = [entry for entry in self._queue if entry is not head]
            self._playing = _Pattern(head[0], _schedule_pulses(head[0].cue.buzz, now), repeat=False)


def _schedule_pulses(buzz: str, start: float) -> list[tuple[float, float]]:
    pulses = []
    for symbol in buzz:
        pulses.append((start, start + PULSE_DURATIONS_S[symbol]))
        start += PULSE_DURATIONS_S[symbol] + PULSE_GAP_S
    return pulses
