"""Masks the wearer's guide dog or sighted guide out of the depth image."""

from assistive.geometry.cloud import DepthCloud
from assistive.localization.floor import Floor

COMPANION_ZONES_M = {"dog": (1.45, 1.0), "guide": (1.25, 2.2)}
"""The forward extent and height of each mask. A dog leads by its length, and a guide by half a step."""
INNER_M, OUTER_M = 0.0, 1.0
"""The lateral extent from the centre of the path, on the companion's side."""
MIN_HEIGHT_M = 0.07
"""Lower points are floor and are not masked, so that a drop stays visible."""


def mask_companion(cloud: DepthCloud, floor: Floor, aid: str, side: str) -> DepthCloud:
    """Mark the companion's zone as unknown. An obstacle is announced before it enters the zone."""
    points, (ahead_m, height_m) = cloud.points(floor.axes, floor.height_m), COMPANION_ZONES_M[aid]
    lateral_m = points.right if side == "right" else -points.right
    inside = (lateral_m > INNER_M) & (lateral_m < OUTER_M) & (points.ahead < ahead_m)
    return cloud.without(inside & (points.up > MIN_HEIGHT_M) & (points.up < height_m))
