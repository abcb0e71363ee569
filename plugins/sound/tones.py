"""Beep synthesis: pitch encodes the kind, repetition rate the distance, and pan the side."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[Any]
SAMPLE_RATE = 48_000
FADE_SAMPLES = SAMPLE_RATE // 125  # 8 ms: a shorter fade is audible as a click.
FADE_RAMP = np.sin(np.linspace(0, math.pi / 2, FADE_SAMPLES, dtype=np.float32)) ** 2
BEEP_S, CHIME_NOTE_S = 0.07, 0.08


@lru_cache(maxsize=128)
def synthesize_notes(pitches_hz: tuple[float, ...], note_s: float) -> Samples:
    """Return consecutive notes. The second harmonic keeps them audible in traffic and small earphones."""
    phase = 2 * math.pi * np.arange(max(2 * FADE_SAMPLES, round(note_s * SAMPLE_RATE))) / SAMPLE_RATE
    samples = np.array([0.85 * np.sin(phase * hz) + 0.15 * np.sin(2 * phase * hz) for hz in pitches_hz])
    samples[:, :FADE_SAMPLES] *= FADE_RAMP
    samples[:, -FADE_SAMPLES:] *= FADE_RAMP[::-1]
    return samples.astype(np.float32).ravel()


def synthesize_beep(pitches_hz: tuple[float, ...]) -> Samples:
    return synthesize_notes(pitches_hz, max(0.04, BEEP_S / len(pitches_hz)))


def get_beep_period_s(distance_m: float | None) -> float:
    """Return the beep period: 2 Hz at the warning distance, rising to 7 Hz at arm's length."""
    return 0.8 if distance_m is None else max(0.14, min(0.8, 0.22 * distance_m))


def compute_pan_gains(side: float) -> Samples:
    """Return equal-power left and right gains. The far channel stays nonzero for single-sided hearing."""
    angle = (1 + 0.8 * max(-1, min(1, side))) * math.pi / 4
    return np.array([math.cos(angle), math.sin(angle)], np.float32)
