"""The timed mute, the volume control and the heartbeat."""

from assistive.alerts.system_cues import HEARTBEAT, MUTED, UNMUTED, VOLUMES
from assistive.types.alert import Cue
from assistive.types.settings import AlertSettings

MIN_VOLUME, MAX_VOLUME = -4, 2
"""In 3 dB steps from the profile's volume."""


class Controls:
    def __init__(self) -> None:
        self.volume = 0
        self._muted_at: float | None = None
        self._last_output_at = 0.0

    @property
    def muted(self) -> bool:
        return self._muted_at is not None

    def toggle_mute(self, time: float) -> Cue:
        self._muted_at = None if self.muted else time
        return MUTED if self.muted else UNMUTED

    def change_volume(self, action: str) -> Cue:
        """Apply "louder", "quieter" or "volume". The last is for one button: it steps up and wraps."""
        previous = self.volume
        if action == "volume" and previous == MAX_VOLUME:
            self.volume = MIN_VOLUME
        else:
            self.volume = max(MIN_VOLUME, min(MAX_VOLUME, previous + (-1 if action == "quieter" else 1)))
        limit_state = {MIN_VOLUME: "quietest", MAX_VOLUME: "loudest"}.get(self.volume)
        return VOLUMES[limit_state or ("louder" if self.volume > previous else "quieter")]

    def update(self, time: float, settings: AlertSettings, all_clear: bool) -> Cue | None:
        """Return the cue of an expired mute, or the heartbeat after `heartbeat_s` of `all_clear`."""
        if self._muted_at is not None and not 0 <= time - self._muted_at < settings.mute_s:
            return self.toggle_mute(time)
        if not all_clear or time < self._last_output_at:
            self._last_output_at = time
        elif 0 < settings.heartbeat_s <= time - self._last_output_at + 1e-6:
            self._last_output_at = time
            return HEARTBEAT
        return None
