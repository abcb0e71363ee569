"""Integrates a walk's legs into regularly spaced states of the wearer's body, without the gait."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, count
from typing import NamedTuple

from assistive.simulator.render import Solid
from assistive.simulator.world import Leg, Walk

RAMP_S = 0.6
"""The duration of a smooth change of speed: about one step."""
SMOOTH_RATE_HZ = 30.0
"""The state rate of a smooth walk. Other walks are integrated at the frame rate."""
HEIGHT_LAGS_S, SMOOTH_HEIGHT_LAGS_S = (0.15,), (0.07, 0.07, 0.07)
"""Cascaded time constants from ground height to foot height. Three keep a stair's acceleration near 1 g."""
AMPLITUDE_LAG_S = 0.2
"""The time constant from speed to gait amplitude."""


class BodyState(NamedTuple):
    x: float
    y: float
    z: float
    heading_deg: float
    speed_mps: float
    roughness_m: float
    right_mps: float
    gait_amplitude: float
    look_right_deg: float
    look_down_deg: float
    lower_m: float


def is_smooth(walk: Walk) -> bool:
    if walk.smooth is not None:
        return walk.smooth
    return any(leg.right_mps or leg.look_right_deg or leg.look_down_deg or leg.lower_m for leg in walk.legs)


def get_state_rate_hz(walk: Walk) -> float:
    return SMOOTH_RATE_HZ if is_smooth(walk) else walk.sensor.fps


def generate_states(walk: Walk, grounds: list[Solid]) -> Iterator[BodyState]:
    """Yield states at `get_state_rate_hz` from time 0, without end: the last leg continues."""
    smooth, rate_hz = is_smooth(walk), get_state_rate_hz(walk)
    step_s, lags_s = 1 / rate_hz, SMOOTH_HEIGHT_LAGS_S if smooth else HEIGHT_LAGS_S
    starts_s = [0.0, *accumulate(leg.seconds for leg in walk.legs[:-1])]
    start_headings = [0.0, *accumulate(leg.turn_deg for leg in walk.legs)]
    x = y = heading = 0.0
    heights = [0.0] * len(lags_s)
    amplitude = min(1, math.hypot(walk.legs[0].speed_mps, walk.legs[0].right_mps) * 1.5)
    for index in count():
        leg_index = bisect_right(starts_s, index / rate_hz + 1e-9) - 1
        leg, previous = walk.legs[leg_index], walk.legs[max(0, leg_index - 1)]
        elapsed_s = index / rate_hz - starts_s[leg_index]
        progress = _ease(elapsed_s / leg.seconds)
        speed, right = leg.speed_mps, leg.right_mps
        if smooth:
            ramp = _ease(elapsed_s / min(RAMP_S, leg.seconds))
            speed += (previous.speed_mps - speed) * (1 - ramp)
            right += (previous.right_mps - right) * (1 - ramp)
            heading = start_headings[leg_index] + leg.turn_deg * progress
        tops = [(top, s.box.roughness_m) for s in grounds if (top := s.get_top_height(x, y)) is not None]
        z, roughness_m = max(tops, default=(heights[-1], 0.0))
        for stage, lag_s in enumerate(lags_s):
            z = heights[stage] = heights[stage] + (z - heights[stage]) * (
                min(1, step_s / lag_s) if index else 1
            )
        posture = _interpolate_posture(previous, leg, progress)
        yield BodyState(x, y, z, heading, speed, roughness_m, right, amplitude, *posture)
        target_amplitude = min(1, 0.05 + math.hypot(speed, right) * 1.5)
        amplitude += (target_amplitude - amplitude) * min(1, step_s / AMPLITUDE_LAG_S)
        if not smooth:
            heading += leg.turn_deg * step_s / leg.seconds
        sin, cos = math.sin(math.radians(heading)), math.cos(math.radians(heading))
        x += speed * step_s * sin + right * step_s * cos
        y += speed * step_s * cos - right * step_s * sin


def _ease(fraction: float) -> float:
    """Return the smoothstep of `fraction`, clipped to 0..1."""
    fraction = min(1, max(0, fraction))
    return fraction * fraction * (3 - 2 * fraction)


def _interpolate_posture(start: Leg, end: Leg, progress: float) -> tuple[float, float, float]:
    return (
        start.look_right_deg + (end.look_right_deg - start.look_right_deg) * progress,
        start.look_down_deg + (end.look_down_deg - start.look_down_deg) * progress,
        start.lower_m + (end.lower_m - start.lower_m) * progress,
    )
