"""Shared timeouts, the watchdog timer and exponential back-off."""

import math
import time

POLL_INTERVAL_S = 0.05  # The longest blocking wait of the run loop.
HEARTBEAT_TIMEOUT_S = 0.7  # Leaves time to announce a fault within one second.
RECOVERY_CONFIRMATION_S = 2.0  # A single success does not prove a recovery.
MAX_COUNTED_STALL_S = 0.25  # A longer gap between watchdog reads is the reader's own stall.
BACKOFF_RESET_S = 30.0  # Uptime after which a failure counts as the first again.


class WatchdogTimer:
    """Measures the time since `reset`, excluding stalls of the thread that reads it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._elapsed_s, self._read_at = 0.0, time.monotonic()

    def read_elapsed_s(self) -> float:
        previous, self._read_at = self._read_at, time.monotonic()
        self._elapsed_s += min(self._read_at - previous, MAX_COUNTED_STALL_S)
        return self._elapsed_s


class Backoff:
    """Retry delays of 0, 1, 3, 7... times `base_delay_s`, up to `max_delay_s`."""

    def __init__(self, base_delay_s: float, max_delay_s: float) -> None:
        self.failure_count = 0
        self._base_delay_s, self._max_delay_s = base_delay_s, max_delay_s
        self._failed_at, self._delay_s = -math.inf, 0.0

    def record_failure(self, now: float) -> None:
        was_stable = now - self._failed_at - self._delay_s > BACKOFF_RESET_S
        self.failure_count = 1 if was_stable else self.failure_count + 1
        self._failed_at = now
        exponent = min(20, self.failure_count - 1)  # The limit prevents a float overflow.
        self._delay_s = min(self._max_delay_s, self._base_delay_s * (2**exponent - 1))

    def is_due(self, now: float) -> bool:
        """Return whether the delay has elapsed, or a recording's time has stepped back."""
        return not 0 <= now - self._failed_at < self._delay_s
