"""The per-frame data that detectors share, each part computed once."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from assistive.geometry.cloud import DepthCloud, Points
from assistive.localization.floor import Floor
from assistive.localization.motion import Motion
from assistive.localization.view import ViewState
from assistive.mapping.grid import CELL_M, LANES, HeightGrid
from assistive.mapping.terrain import Terrain
from assistive.types.finding import Finding
from assistive.types.frame import Array, Frame
from assistive.types.settings import Wearer

if TYPE_CHECKING:
    from assistive.inference.backbone import Backbone

DEFAULT_FOCAL_RATIO = 0.8
"""In units of the image's long side. An uncalibrated lens is assumed to be a phone's, at 64 degrees."""
MIN_POINT_COUNT = 8  # Fewer depth points in a box can be noise.
OBJECT_DEPTH_M = 0.4  # Points this near an object's distance belong to it.
MIN_RAISED_M = 0.3  # Lower points are used only for a flat object, such as a mat or a marking.
RISER_MARGIN_M, STAIRS_MARGIN_M = 0.25, 0.35  # How far a tread can be above the fitted ground or slope.
EDGE_MARGIN_M, FLIGHT_MARGIN_M, TOP_MARGIN_M = 0.2, 0.25, 0.1
"""The errors allowed in the distance of a step, the distance of a flight, and the height of its top."""
MIN_PROJECTION_DEPTH_M = 0.05  # Projection diverges at the camera plane.
STRIP_RANGE_M = 12.0
"""The ground beyond a drop can be far below, and so is first visible at a long range."""


@dataclass(eq=False)
class Scene:
    """One frame and the geometry derived from it. Detectors share it, so do not mutate it."""

    frame: Frame
    """The upright source frame."""
    wearer: Wearer
    """The profile's `wearer` settings, such as the height in metres."""
    view: ViewState
    """The camera's occlusion state. Depth is invalid or missing unless this is "open"."""
    floor: Floor
    """The estimated floor plane, which gives the camera's height and tilt."""
    motion: Motion
    """The wearer's estimated speed and rotation."""
    noise: float
    """The standard deviation of depth at 1 m, in metres. It grows with the square of the distance."""
    cloud: DepthCloud | None
    """The subsampled depth image as a point cloud, or None if the frame has no depth."""
    terrain: Terrain = field(default_factory=Terrain)
    """The level changes on the path, such as stairs and drops."""
    backbone: Backbone | None = None
    """The network that computes `features`, or None if it is not loaded."""

    @property
    def features(self) -> Array:
        """The (384, rows, columns) patch features of the colour image. Needs `uses_features`."""
        if self.backbone is None or self.frame.colour is None:
            raise ValueError("Scene.features needs a colour image and a detector with uses_features = True")
        return self.backbone.features(self.frame.colour)

    @cached_property
    def in_colour(self) -> Array:
        """Depth points as rows: right, ahead and up in metres, then x and y in colour image fractions."""
        if self.cloud is None or self.view != "open":
            return np.empty((5, 0), np.float32)
        wearer_points = self.axes @ self.cloud.readings + [[0], [0], [self.floor.height_m]]
        return np.vstack([wearer_points, self.frame.in_colour(self.cloud.readings)])

    def placed(self, finding: Finding) -> Finding:
        """Return `finding` with the distance and bearing of the nearest points in its colour box."""
        left, top, right, bottom = finding.box or (0, 0, 1, 1)
        lateral, ahead, up, x, y = self.in_colour
        inside = (x > left) & (x < right) & (y > top) & (y < bottom)
        central = inside & (np.abs(x - (left + right) / 2) < (right - left) / 4)
        central &= y > top + (bottom - top) / 8
        raised = up > MIN_RAISED_M
        if np.count_nonzero(central & raised) >= MIN_POINT_COUNT:
            inside, central = inside & raised, central & raised
        if np.count_nonzero(central) < MIN_POINT_COUNT:
            ray = self.colour_ray((left + right) / 2, (top + bottom) / 2)
            return replace(finding, bearing_deg=math.degrees(math.atan2(ray[0], ray[1])))
        ahead_m = float(np.quantile(ahead[central], 0.25))
        on_object = inside & (np.abs(ahead - ahead_m) < OBJECT_DEPTH_M)
        # Use the side nearest to the path, which stays in view the longest.
        extent_m = np.quantile(lateral[on_object if on_object.any() else central], (0.05, 0.95))
        right_m = float(np.clip(0, *extent_m))
        bearing_deg = math.degrees(math.atan2(right_m, ahead_m))
        return replace(finding, distance_m=math.hypot(right_m, ahead_m), bearing_deg=bearing_deg)

    def colour_ray(self, x: float, y: float) -> Array:
        """Return the ray (right, ahead, up) through `x` and `y`, given in fractions of the colour image."""
        k = self.frame.colour_intrinsics or self.frame.intrinsics
        if k is None:
            height, width = (1, 1) if self.frame.colour is None else self.frame.colour.shape[:2]
            focal = DEFAULT_FOCAL_RATIO * max(width, height)
            return np.array([(x - 0.5) * width / focal, 1, (0.5 - y) * height / focal])
        return self.axes @ [(x * k.width - k.cx) / k.fx, (y * k.height - k.cy) / k.fy, 1]

    @cached_property
    def axes(self) -> Array:
        """The unit vectors right, ahead and up as rows, in camera axes. Ahead is the direction of travel."""
        sway_rad = math.radians(self.motion.sway_deg)
        sin, cos = math.sin(sway_rad), math.cos(sway_rad)
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32) @ self.floor.axes

    @cached_property
    def points(self) -> Points | None:
        """The depth image in the wearer's axes in metres, subsampled to a row per centimetre at 2 m."""
        return self.cloud.points(self.axes, self.floor.height_m) if self.cloud else None

    @cached_property
    def strip(self) -> tuple[Array, Array]:
        """The points of the 1 m wide strip ahead, subsampled to a uniform density within 2 m.

        Returns rows of right, ahead and up in metres, and each point's index in the flattened `points`.
        """
        if self.cloud is None:
            return np.empty((3, 0), np.float32), np.empty(0, np.intp)
        return self.cloud.strip(self.axes, self.floor.height_m, LANES * CELL_M / 2, STRIP_RANGE_M)

    @cached_property
    def grid(self) -> HeightGrid:
        """The height grid of `strip`, in metres."""
        return HeightGrid.from_points(*self.strip[0][:, ::2])

    def ground_at(self, ahead_m: Array) -> tuple[Array, Array]:
        """Return the minimum and maximum ground height in metres at `ahead_m`, with ramps and stairs."""
        change, ground = self.terrain.change or self.terrain.expected, self.grid.ground_at(ahead_m)
        if change is None or (change.way != "up" and not change.beyond_view):
            return ground, ground
        if change.beyond_view:
            ground = self.grid.ground_at(ahead_m, on_stairs=True)
            return ground, ground + RISER_MARGIN_M * (change.way == "up")
        beyond_m = ahead_m - change.distance_m
        if not change.slope:
            ground = np.maximum(ground, (beyond_m > -EDGE_MARGIN_M) * np.float32(change.height_m))
            return ground, ground
        lowest = np.clip(change.slope * beyond_m, 0, change.height_m)
        top_m = change.height_m + TOP_MARGIN_M if change.whole else np.inf
        highest = np.minimum(change.slope * beyond_m + STAIRS_MARGIN_M, top_m)
        return np.maximum(ground, lowest), np.maximum(ground, highest * (beyond_m > -FLIGHT_MARGIN_M))

    @cached_property
    def floor_mask(self) -> Array | None:
        """The mask of `points` on the floor, excluding obstacle bases. None if no floor is seen."""
        if self.points is None or not self.floor.seen:
            return None
        tolerance = self.floor.tolerance_m(self.points.ahead)
        mask = np.abs(self.points.up) < tolerance
        mask[2:] &= ~(self.points.up[:-2] > tolerance[2:])
        return mask

    def transform_to_camera(self, points: Array) -> Array:
        """Convert rows of right, ahead and up to the depth camera's axes, in metres."""
        return self.axes.T @ (points - [[0], [0], [self.floor.height_m]])

    def coverage(self, box: tuple[float, float, float, float]) -> float:
        """Return the fraction of valid depth pixels in `box`, given in fractions of the depth image."""
        if self.cloud is None:
            return 0.0
        depth = self.cloud.coarse
        left, top, right, bottom = (int(edge) for edge in np.array(box) * (depth.shape[::-1] * 2))
        crop = depth[top : bottom + 1, left : right + 1]
        return np.count_nonzero(crop > 0) / max(1, crop.size)

    def project(self, right_m: float, ahead_m: float, up_m: float) -> tuple[float, float] | None:
        """Return a point's x and y in fractions of the depth image, or None if it is behind the camera."""
        k = self.frame.intrinsics
        x, y, z = (np.array([right_m, ahead_m, up_m - self.floor.height_m]) @ self.axes).tolist()
        if k is None or z < MIN_PROJECTION_DEPTH_M:
            return None
        return (k.fx * x / z + k.cx) / k.width, (k.fy * y / z + k.cy) / k.height
