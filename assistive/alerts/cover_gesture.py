"""Classifies a lost view as the mode gesture or as a fault."""

from assistive.localization.view import ViewState

GESTURE_MIN_S, GESTURE_MAX_S = 1.0, 2.85
"""A cover of this duration changes the mode. A longer one is a fault, announced within three seconds."""
DEPTH_TIMEOUT_S = 0.85
"""Leaves one frame interval to announce the fault within a second."""
DEBOUNCE_S = 0.2
"""A briefly lifted hand is not a release, and one valid frame is not a recovery."""
EPSILON_S = 1e-6


class CoverGestureMonitor:
    def __init__(self) -> None:
        self.fault: str | None = None
        """The cause of the active camera fault."""
        self._lost_at: float | None = None
        self._covered_at: float | None = None
        self._restored_at: float | None = None
        self._previous_time: float | None = None
        self._armed = self._had_view = False

    def update(self, time: float, view: ViewState, cause: str | None) -> str | None:
        """Return "tick" when the gesture arms and "switch" on its release. `cause` is `Frame.fault`."""
        elapsed_s = 0 if self._previous_time is None else time - self._previous_time
        self._previous_time = time
        if elapsed_s > GESTURE_MAX_S:  # The view during a gap in a recording is unknown.
            self._lost_at = self._covered_at = None
            self._armed = False
        if view in ("open", "too_close"):
            return self._handle_open_view(time, elapsed_s)
        self._restored_at = None
        if self._lost_at is None:
            self._lost_at = time
        lost_s = time - self._lost_at + EPSILON_S
        if view == "covered":
            if self._covered_at is None:
                self._covered_at = time
            can_arm = self._had_view and not (self._armed or self.fault)
            if lost_s >= GESTURE_MAX_S:
                self.fault = self.fault or "covered"
            elif time - self._covered_at + EPSILON_S >= GESTURE_MIN_S and can_arm:
                self._armed = True
                return "tick"
        elif cause or lost_s >= (DEPTH_TIMEOUT_S if self._covered_at is None else GESTURE_MAX_S):
            self.fault = cause or self.fault or "no_depth"
        return None

    def _handle_open_view(self, time: float, elapsed_s: float) -> str | None:
        self._had_view = True
        if not self._armed:  # Separate short covers, as by a sleeve, do not accumulate.
            self._covered_at = None
        if self._restored_at is None:
            self._restored_at = time
        if time - self._restored_at + EPSILON_S < DEBOUNCE_S and elapsed_s < DEBOUNCE_S:
            return None
        is_gesture = self._armed and not self.fault
        self.fault = self._lost_at = self._covered_at = None
        self._armed = False
        return "switch" if is_gesture else None
