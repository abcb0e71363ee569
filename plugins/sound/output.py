"""The audio output: one persistent stream, reopened by device name after it is lost."""

import logging
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from .alsa import set_playback_volume
from .mixer import Mixer
from .tones import SAMPLE_RATE, Samples

log = logging.getLogger(__name__)
BLOCK_SAMPLES = SAMPLE_RATE // 100
LATENCY_S = 0.04
STREAM_TIMEOUT_S, START_TIMEOUT_S = 0.4, 2.5
"""Callback timeouts while playing and at start-up. An idle sound server takes 2 s to start."""
MAX_GAP_S = 0.25  # A longer gap between callbacks can drop the first word of a warning.
RETRY_INTERVAL_S, OPEN_TIMEOUT_S, DRAIN_TIMEOUT_S = 0.3, 4.0, 8.0


def list_output_names() -> list[str]:
    import sounddevice

    return [device["name"] for device in sounddevice.query_devices() if device["max_output_channels"] > 1]


def find_output(name_part: str | None) -> dict[str, Any]:
    """Return the first stereo output whose name contains `name_part`, or the default if it is None."""
    import sounddevice

    if not name_part:
        return sounddevice.query_devices(kind="output")
    for device in sounddevice.query_devices():
        if device["max_output_channels"] > 1 and name_part.casefold() in device["name"].casefold():
            return device
    raise LookupError(f"no output has '{name_part}' in its name")


class OutputStatus(NamedTuple):
    delay_s: float = LATENCY_S + BLOCK_SAMPLES / SAMPLE_RATE / 2  # From mixing a sample to its output.
    is_measured: bool = False  # Whether `delay_s` comes from PortAudio. Otherwise it is nominal.
    underflow_count: int = 0
    has_played: bool = False


class AudioOutput:
    """Keeps the stream open, so that device wake-up cannot truncate the start of a message."""

    def __init__(self, make_mixer: Callable[[], Mixer], name: str | None) -> None:
        self.open_error: str | None = None  # The error from the first attempt to open it.
        self.has_played = False
        self._make_mixer, self._name = make_mixer, name
        self._mixer, self._lock = make_mixer(), threading.Lock()
        self._stream: Any = None
        self._deadline = self._retried_at = self._gap_until = self._filled_at = 0.0
        self.underflow_count = 0
        self._open_thread = threading.Thread()
        try:
            self._open_stream()
        except Exception as error:  # PortAudio may be missing, or have no device, or none of that name.
            self.open_error = str(error)

    @property
    def is_active(self) -> bool:
        return time.monotonic() < self._deadline

    @property
    def has_recent_gap(self) -> bool:
        return time.monotonic() < self._gap_until

    def get_status(self) -> OutputStatus:
        status = OutputStatus(underflow_count=self.underflow_count, has_played=self.has_played)
        if not (self.is_active and self.has_played and (stream := self._stream)):
            return status
        next_block_s = max(0, self._filled_at + BLOCK_SAMPLES / SAMPLE_RATE - time.monotonic())
        return status._replace(delay_s=next_block_s + stream.latency, is_measured=True)

    def apply_update(self, update: Callable[[Mixer], None]) -> None:
        with self._lock:
            update(self._mixer)

    def reconnect_stream(self) -> None:
        """Reopen a lost stream. Opening can block, so it runs in a background thread."""
        elapsed_s = time.monotonic() - self._retried_at
        if self._open_thread.is_alive():
            if elapsed_s > OPEN_TIMEOUT_S:
                raise TimeoutError(f"opening the audio stream timed out after {OPEN_TIMEOUT_S} s")
        elif not self.is_active and elapsed_s > RETRY_INTERVAL_S:
            self._retried_at = time.monotonic()
            self._open_thread = threading.Thread(target=self._reopen_stream, daemon=True)
            self._open_thread.start()

    def close(self) -> None:
        deadline = time.monotonic() + DRAIN_TIMEOUT_S
        while self._mixer.is_busy and self.is_active and time.monotonic() < deadline:
            time.sleep(0.02)
        if self.is_active:
            self._stream.stop()
            self._stream.close()
        if self.underflow_count:
            log.warning("Gaps in the sound: %d.", self.underflow_count)

    def _open_stream(self) -> None:
        import sounddevice

        device = find_output(self._name)
        # amixer can block on a faulty card, so the stream does not wait for it.
        threading.Thread(target=set_playback_volume, args=(device["name"],), name="alsa", daemon=True).start()
        self._mixer = self._make_mixer()  # Queued messages are stale.
        options = {"channels": 2, "dtype": "float32", "latency": LATENCY_S, "callback": self._fill_buffer}
        self._stream = sounddevice.OutputStream(SAMPLE_RATE, BLOCK_SAMPLES, device["index"], **options)
        self._stream.start()
        self._deadline = max(self._deadline, time.monotonic() + (0 if self.has_played else START_TIMEOUT_S))
        self._retried_at = time.monotonic() + START_TIMEOUT_S
        # After reconnection the card number and the default output can differ, so keep the name.
        self._name = self._name or re.sub(r" \(hw:.*", "", device["name"])

    def _reopen_stream(self) -> None:
        with suppress(Exception):
            import sounddevice

            stream, self._stream = self._stream, None
            if stream is not None:
                stream.close()
            # PortAudio enumerates devices only at initialization.
            with suppress(sounddevice.PortAudioError):
                sounddevice._terminate()
            sounddevice._initialize()
            self._open_stream()

    def _fill_buffer(self, buffer: Samples, count: int, _: Any, status: Any) -> None:
        self.underflow_count += status.output_underflow and self._mixer.position > SAMPLE_RATE
        previous_time, self._filled_at = self._filled_at, time.monotonic()
        if self._filled_at - previous_time > MAX_GAP_S and self._mixer.position > SAMPLE_RATE:
            self._gap_until = self._filled_at + 2 * STREAM_TIMEOUT_S
        with self._lock:
            buffer[:] = self._mixer.render(count)
        if self._mixer.position > 4 * LATENCY_S * SAMPLE_RATE:  # Earlier blocks only prime the buffers.
            self._deadline, self._retried_at, self.has_played = time.monotonic() + STREAM_TIMEOUT_S, 0.0, True
