"""Moves the simulated camera along a walk and assembles its frames."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assistive.simulator.actors import make_cane, make_person
from assistive.simulator.images import render_images
from assistive.simulator.imu import IMU_HZ, ImuModel
from assistive.simulator.render import Solid
from assistive.simulator.stereo import StereoModel
from assistive.simulator.trajectory import Pose, Trajectory
from assistive.simulator.world import Box, Walk
from assistive.types.frame import Frame, Intrinsics

HAND_RGB = (38, 14, 10)


def simulate(walk: Walk) -> Iterator[tuple[Frame, Pose]]:
    """Yield each frame of `walk` with its ground-truth pose.

    >>> frame, pose = next(simulate(Walk(legs=[{"seconds": 1}])))
    >>> frame.depth.shape, pose.y
    ((424, 240), 0.0)
    """
    sensor, rng = walk.sensor, np.random.default_rng(walk.seed)
    cx, cy = (sensor.width - 1) / 2, (sensor.height - 1) / 2
    k = Intrinsics(sensor.width, sensor.height, sensor.focal_px, sensor.focal_px, cx, cy)
    floor = Box(at=(0, 0, -1), size=(1e5, 1e5, 1), ground=True, colour=(120, 105, 90), gloss=walk.gloss)
    steps = [box for flight in walk.flights for box in flight.boxes()]
    solids = [Solid.from_box(box) for box in [floor] * walk.floor + walk.boxes + steps]
    trajectory = Trajectory(walk, solids, rng.uniform(0, 2 * math.pi, 5), 1 / sensor.fps + 2 / IMU_HZ)
    stereo, imu = StereoModel(sensor, rng), ImuModel(walk, trajectory)
    duration_s, index = sum(leg.seconds for leg in walk.legs), 0
    while (time := index / sensor.fps) < duration_s - 1e-9:
        pose = trajectory.get_pose(time)
        actors = [solid for person in walk.people for solid in make_person(person, time)]
        if walk.cane:
            actors.append(make_cane(pose, trajectory.get_cane_sweep(time)))
        true_depth, colour = render_images(walk, solids + actors, time, pose.camera, k)
        occlusions = {cover.by for cover in walk.covers if 0 <= time - cover.start_s < cover.seconds}
        if "hand" in occlusions:
            true_depth[:] = 0.02
        if "hand" in occlusions and colour is not None:
            colour[:] = HAND_RGB
        if "dark" in occlusions and colour is not None:
            colour //= 30
        depth = stereo.add_noise(true_depth)
        if "no_depth" in occlusions:
            depth[:] = np.nan
        samples = imu.sample_interval(time, pose) if sensor.imu else None
        frame = Frame(time, colour, depth, k, imu=samples, index=index)
        if sensor.rotate:
            rotated = replace(frame, pose=pose.camera).turned(sensor.rotate)
            assert rotated.pose is not None
            frame, pose = replace(rotated, pose=None), replace(pose, camera=rotated.pose)
        yield frame, pose
        index += 1
