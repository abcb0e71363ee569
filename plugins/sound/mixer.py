"""The mixer. Its clock is the rendered sample count, so file and sound card output are identical."""

from dataclasses import dataclass, field, replace

import numpy as np

from . import tones
from .tones import FADE_RAMP, FADE_SAMPLES, SAMPLE_RATE, Samples, compute_pan_gains

PEAK_AMPLITUDE = 0.7  # -3 dBFS, reached by speech plus a beep at full volume.
BEEP_LEVEL, SPEECH_LEVEL = 0.42, 0.58
SOFT_PERIOD_S, SOFT_GAIN = 1.2, 0.4
BEEP_TIMEOUT_S = 1.5  # Beeps stop unless renewed. This exceeds a slow recording's frame interval.


@dataclass(frozen=True, eq=False)
class Message:
    """Speech samples, preceded by an optional chime."""

    samples: Samples
    priority: int
    fresh_s: float  # Queue timeout: after it the message is stale and is discarded.
    topic: str = ""  # A newer message with the same topic replaces this one.
    urgent: bool = False
    restarts: bool = False  # Whether it restarts after an interruption.
    queued_at: int = 0


@dataclass(eq=False)
class _Clip:
    samples: Samples
    gains: Samples = field(default_factory=lambda: compute_pan_gains(0))
    offset: int = 0


class Mixer:
    def __init__(self, volume: float, mono: bool) -> None:
        self.position = 0  # Samples rendered so far.
        self.set_levels((volume, volume), mono)
        self._clips: list[_Clip] = []
        self._queue: list[Message] = []
        self._current: tuple[Message, _Clip] | None = None
        self._beep: tuple[tuple[float, ...], int, Samples] | None = None
        self._beep_deadline = 0
        self._last_beep = -SAMPLE_RATE

    @property
    def is_busy(self) -> bool:
        return bool(self._clips or self._queue)

    def set_levels(self, volumes: tuple[float, float], mono: bool) -> None:
        """Set the left and right channel volumes."""
        self._level, self._mono = np.array(volumes, np.float32) * np.float32(PEAK_AMPLITUDE), mono

    def set_beep(
        self, pitches_hz: tuple[float, ...], distance_m: float | None, side: float, soft: bool = False
    ) -> None:
        """Start or renew the repeating beep. Empty `pitches_hz` stops it."""
        period = round((SOFT_PERIOD_S if soft else tones.get_beep_period_s(distance_m)) * SAMPLE_RATE)
        if pitches_hz and self._beep and self._beep[0] != pitches_hz:
            # A new hazard beeps within 0.1 s.
            self._last_beep = min(self._last_beep, self.position - period + SAMPLE_RATE // 10)
        gains = compute_pan_gains(0 if self._mono else side) * (SOFT_GAIN if soft else 1)
        self._beep = (pitches_hz, period, gains) if pitches_hz else None
        self._beep_deadline = self.position + round(BEEP_TIMEOUT_S * SAMPLE_RATE)

    def play_clip(self, samples: Samples) -> None:
        """Mix `samples` into the output immediately."""
        self._clips.append(_Clip(samples * BEEP_LEVEL))

    def queue_message(self, message: Message) -> None:
        self._queue = [other for other in self._queue if other.topic != message.topic]
        self._queue.append(replace(message, queued_at=self.position))
        if self._current:
            current, clip = self._current
            is_superseded = current.topic == message.topic and (message.urgent or current.restarts)
            if message.priority > current.priority or is_superseded:
                tail = clip.samples[clip.offset : clip.offset + FADE_SAMPLES]
                clip.samples, clip.offset, self._current = tail * FADE_RAMP[::-1][: len(tail)], 0, None
                if current.restarts and not is_superseded:
                    self._queue.append(current)

    def render(self, count: int) -> Samples:
        """Return the next `count` stereo samples."""
        self._start_speech()
        self._start_beeps(count)
        block = np.zeros((count, 2), np.float32)
        for clip in self._clips:
            start = max(0, -clip.offset)
            part = clip.samples[max(0, clip.offset) : clip.offset + count]
            block[start : start + len(part)] += part[:, None] * clip.gains
            clip.offset += count
        self._clips = [clip for clip in self._clips if clip.offset < len(clip.samples)]
        self.position += count
        return block.clip(-1, 1) * self._level

    def _start_speech(self) -> None:
        if self._current and self._current[1] in self._clips:
            return
        self._current = None
        self._queue = [
            item for item in self._queue if self.position - item.queued_at <= item.fresh_s * SAMPLE_RATE
        ]
        if self._queue:
            message = max(self._queue, key=lambda entry: entry.priority)
            self._queue.remove(message)
            self._current = message, _Clip(message.samples * SPEECH_LEVEL, np.ones(2, np.float32))
            self._clips.append(self._current[1])

    def _start_beeps(self, count: int) -> None:
        if self._beep is None:
            return
        pitches_hz, period, levels = self._beep
        end = min(self.position + count, self._beep_deadline)
        while (start := max(self.position, self._last_beep + period)) < end:
            self._clips.append(
                _Clip(tones.synthesize_beep(pitches_hz) * BEEP_LEVEL, levels, self.position - start)
            )
            self._last_beep = start
