"""Tells why a camera sees nothing: a cover, a wall inside its minimum range, or lost depth."""

from __future__ import annotations

from collections import deque
from typing import Literal

import cv2
import numpy as np

from assistive.geometry.cloud import MIN_RANGE_M, DepthCloud
from assistive.types.frame import Array, Frame

ViewState = Literal["open", "too_close", "covered", "no_depth"]
"""Whether the camera has a usable view, or why it has none."""

EMPTY_SHARE = 0.015
"""A worn D435 indoors can leave all but 5% of the picture without a reading, and still see."""
NEAR_M = 0.55
"""The largest minimum range among the supported cameras."""
DARK = 45
"""Of 255. Under a hand the picture stays darker than this even at full exposure, or else is a blur."""
BLACK = 8
BLANK = 6
"""The mean step in brightness between neighbouring eighths of a picture that shows only a blur."""
WALL_S, UNAPPROACHED_S = 12.0, 2.0
"""Nobody keeps their chest to a wall for longer. One that came from nowhere may be a pale coat."""


class ViewWatcher:
    """All three look alike in depth. They differ in what came before, and in the colour picture."""

    def __init__(self) -> None:
        self._view: ViewState = "open"
        self._colour: Array | None = None
        """From the last frame with an open view."""
        self._recent: deque[tuple[float, float, float]] = deque()
        """Time, and the share of readings and their median in the middle, of the last open frames."""
        self._lost_at = 0.0
        self._walled = False

    def update(self, time: float, frame: Frame, cloud: DepthCloud | None) -> ViewState:
        view = "no_depth" if cloud is None else self._judge(time, frame, cloud)
        if view != "open" and self._view == "open":
            self._lost_at = time
        self._view = view
        if view == "too_close" and time - self._lost_at > (WALL_S if self._walled else UNAPPROACHED_S):
            return "no_depth"
        return view

    def _judge(self, time: float, frame: Frame, cloud: DepthCloud) -> ViewState:
        z, width = cloud.readings[2], cloud.coarse.shape[1]
        # A cover that leaves only the rim of the picture open hides the path all the same.
        middle = cloud.coarse[:, width // 4 : width - width // 4]
        share = np.count_nonzero(middle > 0) / max(1, middle.size)
        few = np.sort(z[:: len(z) // 200 + 1])
        median_m = float(few[len(few) // 2]) if len(few) else np.inf
        filled = median_m < NEAR_M - 0.1 and share > 0.15
        faded = share < min(0.15, 0.3 * max((s for _, s, _ in self._recent), default=0))
        if filled or faded or share < 0.06:
            readings, agreement = _quality(cloud.depth)
            junk = readings >= EMPTY_SHARE and agreement < 0.5
            lost = filled or junk or readings < EMPTY_SHARE
            if self._at_wall(time):
                return "too_close"
            if (lost or faded) and self._covered(frame.colour, bool(lost), junk):
                return "covered"
            if lost:
                return "too_close" if filled or junk else "no_depth"
        self._colour = frame.colour
        ahead = np.sort(middle[::4][middle[::4] > 0])
        self._recent.append((time, share, float(ahead[len(ahead) // 2]) if len(ahead) else median_m))
        while len(self._recent) > 2 and time - self._recent[0][0] > 1:
            self._recent.popleft()
        return "open"

    def _at_wall(self, time: float) -> bool:
        """Whether the view filled with something that drew nearer and nearer, unlike a sudden hand."""
        if self._view == "open":
            self._walled = False
            if len(self._recent) > 1:
                first_at, _, first_m = self._recent[0]
                # Inside the minimum range a wall's readings fade, and only far ones are left.
                # If they are still whole, whatever was nearest has been passed.
                nearest, newest = min(reversed(self._recent), key=lambda entry: entry[2]), self._recent[-1]
                last_at, _, last_m = newest if newest[1] > 0.8 * nearest[1] else nearest
                closing = (first_m - last_m) / max(0.1, last_at - first_at)
                self._walled = closing < 2.2 and last_m - closing * min(1.5, time - last_at + 0.1) < NEAR_M
        return self._walled

    def _covered(self, colour: Array | None, lost: bool, junk: bool) -> bool:
        """When the colour picture cannot tell, false readings do: a dead stream gives none at all."""
        if colour is None:
            return junk and bool(self._recent)
        now = _thumbnail(colour)
        if self._colour is None:
            return bool(lost and now.mean() < DARK)
        before = _thumbnail(self._colour)
        darkened = now.mean() < min(DARK, 0.6 * before.mean()) and before.mean() > BLACK
        blank = (np.abs(np.diff(now, axis=0)).mean() + np.abs(np.diff(now, axis=1)).mean()) / 2 < BLANK
        changed = blank and np.abs(now - before).mean() > 15
        if not lost:  # A light that goes out takes some depth with it, but not this much in one place.
            return bool(darkened and before.mean() > DARK) or bool(changed and _is_skin(now))
        return bool(
            darkened or (changed and (now.mean() < 2 * DARK or _is_skin(now))) or (junk and now.mean() < DARK)
        )


def _is_skin(picture: Array) -> bool:
    """Light that gets past or through a hand is red."""
    red, green, blue = picture.mean(axis=(0, 1))
    return bool(red > 1.15 * green and red > 1.3 * blue)


def _quality(depth: Array) -> tuple[float, float]:
    """The share of samples with a reading, and the share of neighbouring readings that agree."""
    gap = np.abs(depth[:, 1:] - depth[:, :-1]) / np.fmax(depth[:, 1:], MIN_RANGE_M)
    pairs = np.count_nonzero(gap >= 0)
    agreement = np.count_nonzero(gap < 0.08) / pairs if pairs else 0.0
    return np.count_nonzero(depth > MIN_RANGE_M) / depth.size, agreement


def _thumbnail(colour: Array) -> Array:
    return cv2.resize(
        colour[::4, colour.shape[1] // 4 : colour.shape[1] * 3 // 4 + 1 : 4],
        (8, 8),
        interpolation=cv2.INTER_AREA,
    ).astype(np.float32)
