"""Finds the floor without being told the mount, and follows it as the body sways."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import cv2
import numpy as np

from assistive.geometry.cloud import BLURRED
from assistive.types.frame import Array

WORN_M = (0.93, 1.8)
"""Chest mounts of 1.0 to 1.7 m, with room for the bob of a stride."""
LOWEST_M = 0.4
"""A camera on a wheelchair. Below WORN_M a plane is more often a table, so it needs more proof."""
FOLLOW_S = 2.0
"""For this long after the floor was seen, a plane at another height is a table or a lower level."""
SETTLED = 9
STRIDE_M = 0.25
"""How far bobbing, or the foot of a ramp, can move the floor from its usual height."""
RANGE_M = 7.0
SEARCH_POINTS, FIT_POINTS = 400, 1000
SAMPLES_PER_ERROR = 20
"""Neighbouring readings err together, so this many tell no more than one."""
_WORN = (0, 0.3, 0.3, 1, 1, 0)
_PEAK = np.array([[-0.2, -0.2, -0.2, 0, 0.6, 1, 0.6, 0, -0.6, -0.6, -0.6]], np.float32)
"""Walls fill every level alike, so a level counts only for what it holds beyond its neighbours.
Things stand on a floor and little shows under it, so the side below weighs more."""


@dataclass(frozen=True)
class Floor:
    """The plane the wearer stands on, given as the camera's pose above it."""

    height_m: float
    """The camera's height above the floor."""
    pitch_deg: float
    """Positive when the camera looks down."""
    roll_deg: float = 0.0
    """The camera's rotation about its optical axis."""
    seen: bool = False
    """False when the pose is remembered or assumed."""
    doubt: float = 0.0
    """How far a height may be off, in metres per metre of distance, from noise or an unseen floor."""
    share: float = 0.0
    """Of the readings, how many lie on it."""

    @classmethod
    def under(cls, down: Array, height_m: float) -> Floor:
        """The floor that lies this far from the camera in this direction."""
        x, y, z = down.tolist()
        return cls(
            height_m, math.degrees(math.atan2(z, math.hypot(x, y))), math.degrees(math.atan2(x, y)), True
        )

    @cached_property
    def axes(self) -> Array:
        """Rows of right, ahead and up, in the camera's axes."""
        pitch, roll = math.radians(self.pitch_deg), math.radians(self.roll_deg)
        sp, cp, sr, cr = math.sin(pitch), math.cos(pitch), math.sin(roll), math.cos(roll)
        return np.array([[cr, -sr, 0], [-sr * sp, -cr * sp, cp], [-sr * cp, -cr * cp, -sp]], np.float32)

    def tolerance_m(self, distance_m: Array) -> Array:
        """How far from the plane a reading of the floor itself may lie."""
        return 0.025 + np.float32(0.4 * self.doubt) * distance_m


@dataclass(frozen=True)
class _Belief:
    """What is expected of the floor before looking, and how firmly."""

    floor: Floor
    following: bool
    noise: float
    hold: bool

    @property
    def spreads(self) -> tuple[float, float, float]:
        """Standard deviations of roll and pitch in radians, and of height in metres."""
        if self.hold:
            return 0.04, 0.04, 0.08
        return (0.07, 0.09, 0.08) if self.following else (0.08, 0.16, 0.15)

    def band_m(self, z: Array) -> Array:
        """How far the floor's own readings scatter about it."""
        return 0.025 + np.float32(max(0.01, 2.5 * self.noise * self.floor.height_m)) * z


class FloorFinder:
    """Keeps the mount's usual pose, so that a frame with no floor in it still has one."""

    def __init__(self, assumed_height_m: float) -> None:
        self._usual = self.last = Floor(assumed_height_m, pitch_deg=15, doubt=0.17)
        self._seen_at = self._searched_at = -math.inf
        self._sightings = 0
        self._before = self._usual, self.last, self._seen_at, self._sightings
        self.settled = False
        """Whether the mount has been seen for long enough to be trusted over what one frame shows."""

    @property
    def known(self) -> bool:
        return self._sightings > 0

    def disbelieve(self) -> None:
        """Take back the last sighting, which was a flight of stairs."""
        self._usual, self.last, self._seen_at, self._sightings = self._before

    def update(self, time: float, readings: Array, noise: float, hold: bool = False) -> Floor:
        """The floor under these rows of x, y and z. With `hold`, no other level is ever taken for it."""
        self._before = self._usual, self.last, self._seen_at, self._sightings
        points = readings[:, :: readings.shape[1] // FIT_POINTS + 1]
        points = points.compress(points[2] < min(RANGE_M, 0.12 / noise), axis=1)
        since = time - self._seen_at
        following = since < FOLLOW_S or hold
        belief = _Belief(self._usual, following and self._sightings > 1, noise, hold)
        found = None
        if points.shape[1] >= 30:
            if since < 0.3:
                found = _settle(points, -self.last.axes[2], self.last.height_m, belief)
                if found is None or found.share < 0.9 * self.last.share:
                    found = _find(points, _poses_near(self.last), belief)
            elif hold:
                found = _find(points, _poses_near(self._usual), belief)
            if found is None and time - self._searched_at > 0.2 and not hold:
                self._searched_at = time
                found = _find(points, _all_poses(), belief)
        doubt = 3.5 * noise * self._usual.height_m
        if found is None:
            if not self._sightings:
                return _under_wall(points, self._usual)
            # The body sways about its usual pose, so that is the best guess once the last one is stale.
            return replace(_blend(self.last, self._usual, min(1, since / 0.3)), doubt=math.hypot(doubt, 0.06))
        self._sightings = self._sightings + 1 if following else 1
        self.settled |= self._sightings >= SETTLED
        usual = _blend(self._usual, found, max(1 / self._sightings, min(0.5, since / 3)))
        self._usual = self._usual if hold else usual
        self.last, self._seen_at = found, time
        if hold and abs(found.height_m - self._usual.height_m) > 0.06:
            # The next level gives the tilt, but the wearer's feet are not on it yet.
            found = replace(found, height_m=self._usual.height_m)
        return replace(found, doubt=doubt)


def _under_wall(points: Array, assumed: Floor) -> Floor:
    """With no floor seen yet, a flat surface straight ahead is taken to be upright, which gives the tilt."""
    _, y, z = points.compress(np.abs(points[0]) < 0.08 * points[2], axis=1)
    if len(z) < 20 or np.ptp(y) < 0.2:
        return assumed
    (slope, _), misfit, *_ = np.polyfit(y, z, 1, full=True)
    pitch_deg = math.degrees(math.atan(slope))
    flat = misfit.sum() < len(z) * (0.04 * z.mean()) ** 2
    return replace(assumed, pitch_deg=pitch_deg, doubt=0.1) if flat and -12 < pitch_deg < 40 else assumed


def _blend(a: Floor, b: Floor, share: float) -> Floor:
    return Floor(
        a.height_m + share * (b.height_m - a.height_m),
        a.pitch_deg + share * (b.pitch_deg - a.pitch_deg),
        a.roll_deg + share * (b.roll_deg - a.roll_deg),
    )


def _downs(pitch_deg: Array, roll_deg: Array) -> Array:
    """The direction of down for every pairing of these angles."""
    pitch, roll = np.radians(pitch_deg)[:, None], np.radians(roll_deg)
    downs = np.empty((len(pitch), len(roll), 3), np.float32)
    downs[..., 0], downs[..., 1] = np.cos(pitch) * np.sin(roll), np.cos(pitch) * np.cos(roll)
    downs[..., 2] = np.sin(pitch)
    return downs.reshape(-1, 3)


@cache
def _all_poses() -> Array:
    return _downs(np.arange(-8, 50, 2), np.arange(-16, 17, 4))


def _poses_near(floor: Floor) -> Array:
    return _downs(floor.pitch_deg + np.arange(-4, 5), floor.roll_deg + np.arange(-4, 5, 2))


def _find(points: Array, downs: Array, belief: _Belief) -> Floor | None:
    """Search these directions of down for the floor."""
    return _settle(points, *_vote(points[:, :: points.shape[1] // SEARCH_POINTS + 1], downs, belief), belief)


def _settle(points: Array, down: Array, height_m: float, belief: _Belief) -> Floor | None:
    """The floor near this plane, if it is one that the wearer can be standing on."""
    usual = belief.floor
    floor = _fit(points, down, height_m, belief)
    if floor is None:
        return None
    nearer = _nearer_level(points, floor, belief)
    if nearer is not None:
        floor = replace(floor, height_m=nearer)
    if belief.following:
        plausible = abs(floor.height_m - usual.height_m) < STRIDE_M
        return (
            floor
            if plausible and abs(floor.pitch_deg - usual.pitch_deg) < (7 if belief.hold else 14)
            else None
        )
    if floor.height_m < WORN_M[0]:
        return floor if floor.height_m > LOWEST_M and _is_wide_and_lowest(points, floor) else None
    return floor if floor.height_m < WORN_M[1] + 0.1 else None


def _vote(points: Array, downs: Array, belief: _Belief) -> tuple[Array, float]:
    """The direction of down, and the depth below the camera, at which the points pile up most sharply."""
    bin_m = max(0.04, 4 * belief.noise)
    bins = int(3 / bin_m)
    below = (downs / np.float32(bin_m)) @ points
    np.clip(below, 0, bins - 1, out=below)
    below += np.arange(0, len(downs) * bins, bins, dtype=np.float32)[:, None]
    counts: Array = np.bincount(below.astype(np.intp).ravel(), minlength=len(downs) * bins)
    counts = counts.reshape(-1, bins).astype(np.float32)
    counts[:, 0] = counts[:, -1] = 0
    votes: Array = cv2.filter2D(counts, -1, _PEAK, borderType=cv2.BORDER_CONSTANT)
    heights = (np.arange(bins, dtype=np.float32) + 0.5) * np.float32(bin_m)
    if belief.following:
        votes *= np.abs(heights - belief.floor.height_m) < STRIDE_M
    else:
        votes *= np.interp(heights, [LOWEST_M - 0.05, LOWEST_M, WORN_M[0] - 0.05, *WORN_M, 1.85], _WORN)
    # The noisier the camera, the likelier a chance pile, and the more the expected pose counts.
    off = np.square(downs @ belief.floor.axes[:2].T / belief.spreads[:2]).sum(axis=1, keepdims=True)
    votes *= np.exp(-off * (0.12 * (belief.noise / 0.02) ** 2)).astype(np.float32)
    # A slice through furniture has the real floor under it. So has a floor that ends at a drop, but
    # that one is sharp enough to win all the same.
    above = counts.cumsum(axis=1)
    under = above[:, -1:] - above[:, np.minimum(np.arange(bins) + 3, bins - 1)]
    votes /= 1 + under * np.float32(150 * belief.noise / points.shape[1])
    pose, level = divmod(int(votes.argmax()), bins)
    return downs[pose], float(heights[level])


def _fit(points: Array, down: Array, height_m: float, belief: _Belief) -> Floor | None:
    """Refine a plane on the points near it, or return None if they are no floor.

    Stereo noise is even in inverse depth, where a plane is linear: 1/z = plane . (x/z, y/z, 1).
    The expected pose joins the least squares, and decides what the points leave open.
    """
    inverse = 1 / points[2]
    rays = points * inverse
    band = belief.band_m(points[2])
    usual = belief.floor
    firmness = usual.axes * (usual.height_m / np.array(belief.spreads) * (1, 1, usual.height_m))[:, None]
    hold = firmness.T @ firmness * (SAMPLES_PER_ERROR * belief.noise**2)
    pull = hold @ usual.axes[2] / -usual.height_m
    plane = down / np.float32(height_m)
    for width in (1.6, 1.0, 1.0)[: 2 + (belief.noise > BLURRED)]:
        off = (plane @ points - 1) * (height_m / width) / band
        weighted = rays * np.maximum(0, 1 - off * off)
        solved = cv2.solve(weighted @ rays.T + hold, (weighted @ inverse + pull)[:, None])[1]
        plane = solved.ravel().astype(np.float32)
        height_m = 1 / max(0.1, math.hypot(*plane))
    floor = Floor.under(plane, height_m)
    under_m = (plane @ points - 1) * height_m
    off_m = np.abs(under_m)
    on = off_m < band
    count = np.count_nonzero(on)
    beside = np.count_nonzero(off_m < 3 * band) - count
    if count < max(20, 0.03 * len(on)) or count < 0.9 * beside:
        return None
    if np.count_nonzero(under_m > 2 * band) * belief.noise > 0.008 * count + 0.004 * len(on) * (
        count > 2 * beside
    ):
        return None
    if not (-12 < floor.pitch_deg < 55 and abs(floor.roll_deg) < 22):
        return None
    # A slice through a wall or along a tread is a line, and a floor has breadth each way.
    spread = floor.axes[:2] @ points.compress(on, axis=1)
    spread -= spread.sum(axis=1, keepdims=True) / count
    (a, b), (_, d) = (spread @ spread.T / count).tolist()
    broad = (a + d) / 2 - math.hypot((a - d) / 2, b) > 0.11**2
    return replace(floor, share=count / len(on)) if broad else None


def _nearer_level(points: Array, floor: Floor, belief: _Belief) -> float | None:
    """The height of a level in the path that comes before this plane, which then lies past a step."""
    right, ahead, up = floor.axes @ points
    path, on = np.abs(right) < 0.5, np.abs(up + floor.height_m) < belief.band_m(ahead)
    if np.count_nonzero(on & path) < 5:
        return None
    nearer = ahead < np.partition(ahead[on & path], 2)[2]
    before = np.sort(-up[path & nearer])
    if len(before) < 12:
        return None
    low, level, high = before[[len(before) // 5, len(before) // 2, -1 - len(before) // 5]]
    flat = high - low < 0.04 and abs(level - belief.floor.height_m) < (STRIDE_M if belief.following else 0.4)
    # It overrules a plane with more support, so with no history it must be well within the mounts' range.
    worn = level > WORN_M[0] + 0.06 * (not belief.following)
    return float(level) if flat and worn and abs(level - floor.height_m) > 0.06 else None


def _is_wide_and_lowest(points: Array, floor: Floor) -> bool:
    """Whether a plane runs on further than a bed or a table does, with nothing under it."""
    _, ahead, up = floor.axes @ points
    up = up + floor.height_m
    on = np.abs(up) < floor.tolerance_m(ahead)
    return bool(on.mean() > 0.25 and (up < -0.25).mean() < 0.02 and np.percentile(ahead[on], 99) > 3.2)
