"""Finds where one lane goes up: a kerb or stairs."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

import cv2
import numpy as np

from assistive.mapping.change import LEAST_M, RANGE_M, TALLEST_STEP_M, WINDOW, LevelChange
from assistive.mapping.flights import fit_flight
from assistive.mapping.grid import RAMP_SLOPE
from assistive.mapping.lanes import Lane
from assistive.types.frame import Array

LANDING_M = 0.6
"""Deeper than any tread, and than most things left lying on a floor."""


def rising_flight(lane: Lane, up: Array, at: int, top_slope: float) -> LevelChange | None:
    before = up[:at][lane.ahead[:at] < lane.ahead[at] - 0.35][-2 * WINDOW :]
    base_m = median((before if len(before) else up[:2]).tolist())
    # The first riser may have been lost in the margin for noise.
    while at > 1 and up[at - 1] > base_m + 0.03 + lane.error[at]:
        at -= 1
    if at < 2:
        return None
    foot_m = median(lane.ahead[at - 1 : at + 3].tolist())
    beyond = lane.only(slice(at, None))
    face = np.sort(beyond.up[(np.abs(beyond.ahead - foot_m) < 0.07) & (beyond.up < 0.8)])
    if len(face) > 2 and face[-3] - base_m > TALLEST_STEP_M + 0.03:
        return None
    flight = fit_flight(beyond, foot_m, base_m, 1)
    if flight is None:
        return None
    in_view = base_m + flight.height_m + 0.25 < lane.camera_m + top_slope * (
        foot_m + flight.height_m / flight.slope
    )
    return replace(flight, whole=bool(flight.whole and in_view))


def kerb(lane: Lane, sigmas: float) -> LevelChange | None:
    """A single step up: two level stretches, one above the other. The floor fit may lean to join them."""
    lane = lane.only((lane.ahead < RANGE_M + LANDING_M) & (lane.up < 0.8))
    if len(lane) < 2 * WINDOW:
        return None
    # Most lanes hold no long stretch that is higher than an earlier one, and need no search.
    smooth = cv2.blur(lane.up[None], (3, 1))[0]
    raised = lane.ahead[(smooth > np.minimum.accumulate(smooth) + LEAST_M) & (smooth < TALLEST_STEP_M + 0.05)]
    if len(raised) < 3 or raised.max() - raised.min() < 0.3:
        return None
    places = np.arange(lane.ahead[0] + 0.2, RANGE_M - 0.4, 0.1, dtype=np.float32)
    along = lane.ahead - places[:, None]
    sides = np.stack([(along < -0.08) & (along > -0.9), (along > 0.08) & (along < 0.9)]).astype(np.float32)
    a, u = lane.ahead, lane.up
    sums = sides @ np.stack([np.ones_like(a), a, u, a * a, a * u, u * u, lane.error]).T.astype(float)
    count, a, u, aa, au, uu, error = np.moveaxis(sums, 2, 0)
    n = np.maximum(count, 1)
    aa, au, uu = (aa - a * a / n).sum(axis=0), (au - a * u / n).sum(axis=0), (uu - u * u / n).sum(axis=0)
    slope = (au / (aa + 0.03)).clip(-0.06, RAMP_SLOPE)
    step = (u[1] - slope * a[1]) / n[1] - (u[0] - slope * a[0]) / n[0]
    scatter = np.sqrt(np.abs(uu - 2 * slope * au + slope * slope * aa) / n.sum(axis=0))
    error = error.sum(axis=0) / n.sum(axis=0)
    fits = (
        (count.min(axis=0, initial=99) > 2) & (a[1] / n[1] > places + 0.35) & (scatter < 0.012 + 1.4 * error)
    )
    fits &= (step > np.maximum(LEAST_M + 0.015, sigmas * error)) & (step < TALLEST_STEP_M)
    fits &= np.abs(u[0] / n[0]) < 0.1 + 0.05 * places
    if not fits.any():
        return None
    best = int(np.where(fits, step / (0.01 + scatter), 0).argmax())
    # A sill or a rail has the same floor behind it.
    behind = lane.up[(along[best] > 0.5) & (along[best] < 1.2)]
    if not len(behind) or np.median(behind) - u[0, best] / n[0, best] < 0.45 * step[best]:
        return None
    middle_m = float(u[0, best] / n[0, best] + u[1, best] / n[1, best]) / 2
    face = lane.ahead[(np.abs(along[best]) < 0.2) & (np.abs(lane.up - middle_m) < 0.35 * step[best])]
    foot_m = float(np.median(face) if len(face) else places[best])
    return LevelChange("up", foot_m, lane.right_m, float(step[best]), whole=True)
