"""The timeout, back-off, probation and failure logging of every supervised process and thread."""

import logging
import math
from typing import NamedTuple

from assistive.common.timing import RECOVERY_CONFIRMATION_S, Backoff, WatchdogTimer


class RestartPolicy(NamedTuple):
    startup_timeout_s: float  # Until the first response.
    timeout_s: float  # Between responses.
    backoff_s: tuple[float, float]  # The base and maximum restart delay.
    probation_s: float = 0.0  # The fault stays active this long after the component works again.
    max_hang_count: float = math.inf  # Bounds the threads that stay blocked in native code.


# A process can be killed safely, so it times out and restarts sooner than a thread.
POLICIES = {
    "isolated camera": RestartPolicy(8.0, 1.2, (0.25, 4)),
    "threaded camera": RestartPolicy(8.0, 8.0, (0.25, 4)),
    "isolated peripheral": RestartPolicy(15.0, 0.65, (0.25, 4)),  # A plugin can override `timeout_s`.
    "threaded peripheral": RestartPolicy(15.0, 15.0, (1, 30), RECOVERY_CONFIRMATION_S),
    "quick detector": RestartPolicy(120.0, 5.0, (1, 30), RECOVERY_CONFIRMATION_S, 3),
    "slow detector": RestartPolicy(120.0, 15.0, (1, 30), RECOVERY_CONFIRMATION_S, 3),
}


class Supervisor:
    """The failure state of one component. A subclass starts and stops it, and chooses the clock of `now`."""

    def __init__(self, policy: RestartPolicy) -> None:
        self.policy, self.watchdog, self.backoff = policy, WatchdogTimer(), Backoff(*policy.backoff_s)
        self.is_faulty = False  # From a failure until the end of probation.
        self.is_disabled = False  # Never restarted again.
        self._healthy_since: float | None = None
        self._last_message = ""

    def get_timeout_s(self, has_started: bool) -> float:
        return self.policy.timeout_s if has_started else self.policy.startup_timeout_s

    def has_timed_out(self, has_started: bool) -> bool:
        return self.watchdog.read_elapsed_s() > self.get_timeout_s(has_started)

    def is_restart_due(self, now: float) -> bool:
        return not self.is_disabled and self.backoff.is_due(now)

    def record_failure(self, now: float, message: str, problem: object = None) -> None:
        self.log_once(message, problem)
        self.is_faulty, self._healthy_since = True, None
        self.backoff.record_failure(now)

    def record_success(self, now: float) -> None:
        """Start or continue probation. A recording's `now` can step back."""
        if self.is_faulty:
            self._healthy_since = now if self._healthy_since is None else self._healthy_since
            self.is_faulty = abs(now - self._healthy_since) < self.policy.probation_s

    def log_once(self, message: str, problem: object = None) -> None:
        """Log to the subclass's module logger, unless `message` repeats the previous one."""
        if message != self._last_message:
            logging.getLogger(type(self).__module__).warning("%s", message, extra={"problem": problem})
        self._last_message = message
