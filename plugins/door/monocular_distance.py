"""Estimates a doorway's distance from its image box and the nominal size of a door."""

import itertools
import math

import cv2
import numpy as np

from assistive import Region, Scene

HEIGHT_M, WIDTH_M = 2.05, 0.95  # Including the door frame.
BORDER_MARGIN = 0.02  # Fraction of the image. A box this near the border is truncated.
THICKNESS_M = 0.2  # The wall's thickness, because EPnP needs points that are not coplanar.


def estimate_distance_m(scene: Scene, region: Region) -> float | None:
    """Return the distance by EPnP, or None if the image truncates both the height and the width."""
    left, top, right, bottom = region.box
    corners = np.array([scene.colour_ray(x, y) for y in (top, bottom) for x in (left, right)])
    if corners[:, 1].min() <= 0.1:
        return None
    # Normalised image coordinates of a level camera: x right, y down.
    image_points = corners[:, ::2] / corners[:, 1:2] * (1, -1)
    x_extent, y_extent = np.ptp(image_points[:, 0]), np.ptp(image_points[:, 1])
    if top > BORDER_MARGIN and bottom < 1 - BORDER_MARGIN:
        width_m, height_m = HEIGHT_M * x_extent / y_extent, HEIGHT_M
    elif left > BORDER_MARGIN and right < 1 - BORDER_MARGIN:
        width_m, height_m = WIDTH_M, WIDTH_M * y_extent / x_extent
    else:
        return None
    unit_cube = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))[:, ::-1]
    model, observed = unit_cube * (width_m, height_m, THICKNESS_M), np.vstack([image_points, image_points])
    solved, _, translation = cv2.solvePnP(model, observed, np.eye(3), None, flags=cv2.SOLVEPNP_EPNP)
    distance_m = math.hypot(translation[0, 0], translation[2, 0])
    return round(distance_m, 1) if solved and 0.3 < distance_m < 30 else None
