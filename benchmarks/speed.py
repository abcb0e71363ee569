"""Time from depth frame to alert, compared with Open3D. Usage: python benchmarks/speed.py [DATA]"""

import os
import sys
import time
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[variable] = "1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np  # noqa: E402
import open3d as o3d  # noqa: E402

import obstacles  # noqa: E402
import scenes  # noqa: E402
from assistive import Engine, load_profile, read_frames  # noqa: E402
from assistive.simulator import simulate  # noqa: E402

PROFILES = {"obstacles": Path(__file__).with_name("obstacles-only.toml"), "all depth": scenes.DEPTH_ONLY}


def convert_to_open3d(frame):
    k = frame.intrinsics
    camera = o3d.camera.PinholeCameraIntrinsic(k.width, k.height, k.fx, k.fy, k.cx, k.cy)
    return o3d.geometry.Image(np.nan_to_num(frame.depth * 1000).clip(0, 65535).astype(np.uint16)), camera


def run_open3d(open3d_frame):
    """Run on every fourth pixel within 7 m: a 5 cm voxel grid, a RANSAC plane, and DBSCAN on the rest."""
    cloud = o3d.geometry.PointCloud.create_from_depth_image(*open3d_frame, depth_trunc=7, stride=4)
    cloud = cloud.voxel_down_sample(0.05)
    if len(cloud.points) > 3:
        _, floor_indices = cloud.segment_plane(distance_threshold=0.04, ransac_n=3, num_iterations=200)
        if len(floor_indices) < len(cloud.points):
            cloud.select_by_index(floor_indices, invert=True).cluster_dbscan(eps=0.12, min_points=8)


def measure_frame_ms(make_step, walks):
    """Return the mean time per frame in the fastest of three passes. `make_step` is called per walk."""
    pass_times_s = []
    for _ in range(3):
        total_s = 0
        for frames in walks:
            step = make_step()
            start_s = time.perf_counter()
            for frame in frames:
                step(frame)
            total_s += time.perf_counter() - start_s
        pass_times_s.append(total_s)
    return 1000 * min(pass_times_s) / sum(map(len, walks))


def measure_open3d_ms(walks):
    return measure_frame_ms(lambda: run_open3d, [list(map(convert_to_open3d, frames)) for frames in walks])


def simulate_walks(scale):
    walks = [obstacles.make_hazard_walk(seed, 1.2)[0] for seed in range(7)]
    walks += [scenes.make_clear_walk(seed, 3) for seed in range(3)]
    for walk in walks:
        size = {name: round(getattr(walk.sensor, name) * scale) for name in ("width", "height", "focal_px")}
        walk = walk.model_copy(update={"sensor": walk.sensor.model_copy(update=size)})
        yield [frame for frame, _ in simulate(walk)]


def load_inputs(data_directory):
    yield "simulated 848x480", list(simulate_walks(2))
    if data_directory:
        directories = [path for path in sorted(Path(data_directory, "worn-d435").glob("*/")) if path.is_dir()]
        yield "worn-d435", [list(read_frames(directory)) for directory in directories]
        for name in ("nyuv2-floor-stills", "tum-layout-excerpt", "icsl-corridor-b", "aims-realsense-lab"):
            yield name, [list(read_frames(Path(data_directory, "rgbd", name)))]


def main(data_directory=None):
    profiles = {name: load_profile(path) for name, path in PROFILES.items()}
    for title, walks in load_inputs(data_directory):
        peer_ms = measure_open3d_ms(walks)
        line = f"{title}: Open3D {peer_ms:.1f} ms"
        for name, profile in profiles.items():
            own_ms = measure_frame_ms(lambda profile=profile: Engine(profile, "obstacle").step, walks)
            line += f", {name} {own_ms:.2f} ms ({peer_ms / own_ms:.1f}x)"
        print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
