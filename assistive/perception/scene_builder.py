"""Builds a `Scene` per frame, and keeps the floor, motion and terrain estimates between frames."""

from collections import deque
from statistics import fmean

import numpy as np

from assistive.geometry.cloud import USUAL_NOISE, DepthCloud
from assistive.localization.floor import FloorFinder
from assistive.localization.motion import Motion, Odometer
from assistive.localization.view import ViewWatcher
from assistive.mapping.lanes import side_views
from assistive.mapping.slopes import flight_underfoot
from assistive.mapping.steps import first_change
from assistive.mapping.terrain import TerrainFollower, one_level, void
from assistive.perception.companion import COMPANION_ZONES_M, mask_companion
from assistive.perception.scene import Scene
from assistive.types.frame import Frame
from assistive.types.settings import Wearer

CHEST_SHARE = 0.78
"""The height of a chest mount as a fraction of the wearer's height, used until the floor is measured."""


class SceneBuilder:
    def __init__(self, wearer: Wearer, with_terrain: bool) -> None:
        self.with_terrain = with_terrain
        self.wearer = wearer
        self._view_monitor = ViewWatcher()
        self._floor_estimator = FloorFinder(CHEST_SHARE * wearer.height_m)
        self._odometer = Odometer()
        self._terrain_tracker = TerrainFollower()
        self._noise_history: deque[float] = deque(maxlen=5)

    def build_scene(self, frame: Frame) -> Scene:
        time_s = frame.time or 0.0
        cloud = None
        if frame.depth is not None and frame.intrinsics is not None:
            cloud = DepthCloud(frame.depth, frame.intrinsics)
        view = self._view_monitor.update(time_s, frame, cloud)
        if cloud and view == "open" and self.wearer.aid in COMPANION_ZONES_M:
            cloud = mask_companion(cloud, self._floor_estimator.last, self.wearer.aid, self.wearer.aid_side)
        valid_cloud = cloud if view == "open" else None
        if valid_cloud:
            self._noise_history.append(valid_cloud.noise)
        noise = fmean(self._noise_history or [USUAL_NOISE])
        readings = valid_cloud.readings if valid_cloud else np.empty((3, 0), np.float32)
        edge = self._terrain_tracker.edge(time_s) if self._floor_estimator.settled else None
        if edge is not None:
            readings = one_level(readings, self._floor_estimator.last, edge)
        floor = self._floor_estimator.update(time_s, readings, noise, hold=edge is not None)
        change = None
        if (
            valid_cloud
            and self.with_terrain
            and not self._floor_estimator.settled
            and (flight := flight_underfoot(valid_cloud, floor, noise))
        ):
            change, floor = flight
            self._floor_estimator.disbelieve()
        motion = Motion() if frame.time is None else self._odometer.update(time_s, valid_cloud, floor)
        scene = Scene(frame, self.wearer, view, floor, motion, noise, cloud)
        if valid_cloud is None or not self.with_terrain:
            return scene
        points = scene.strip[0]
        lanes = side_views(points, floor.height_m, noise)
        if change is None and self._floor_estimator.known:
            _, ahead, up = scene.axes @ (0, valid_cloud.rays[1, 0], 1)
            change = first_change(lanes, points, noise, up / ahead, alone=not self._floor_estimator.settled)
            if change is None and not floor.seen and self._floor_estimator.settled:
                change = void(lanes, floor)
        scene.terrain = self._terrain_tracker.update(time_s, change, lanes, floor, motion)
        return scene
