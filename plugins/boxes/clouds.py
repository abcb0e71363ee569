"""Point clouds as .pcd, .ply and .pts."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from assistive import Array, Frame, OutputPolicy, Profile, UserError, read_frames

POINT_DTYPE = np.dtype([("xyz", "<f4", 3), ("rgb", "u1", 3)])
VOXEL_M, MAX_POINTS = 0.01, 30_000_000
GREY = 128
BATCH_POINTS = 2_000_000  # Downsampling in batches bounds the memory use.


def export_clouds(source: str, output_path: Path, index: int | None, merge: bool, profile: Profile) -> str:
    if (encode := ENCODERS.get(output_path.suffix.lower())) is None:
        raise UserError(f"Cannot tell the format of {output_path}. End its name with {', '.join(ENCODERS)}.")
    if source.lower().partition(":")[0] == "camera" and index is None and not Path(source).exists():
        raise UserError("A camera never ends. Give --frame 30, or a recording.")
    policy = OutputPolicy("point cloud", [source])
    policy.check_path(output_path)
    frames = _read_depth_frames(source, index, profile)
    if merge:
        policy.save_file(output_path, encode(cloud := _merge_frames(frames, source)))
        return f"Wrote {len(cloud):,} points to {output_path}"
    count = 0
    for count, frame in enumerate(frames, start=1):  # noqa: B007
        path = output_path.with_stem(f"{output_path.stem}-{frame.index:06}") if index is None else output_path
        policy.save_file(path, encode(_unproject_frame(frame)))
    return f"Wrote {path}" if count == 1 else f"Wrote {count} files, the last {path}"


def _read_depth_frames(source: str, index: int | None, profile: Profile) -> Iterator[Frame]:
    found = False
    for frame in read_frames(source, profile):
        if frame.depth is not None and index in (None, frame.index):
            found = True
            yield frame
        if index is not None and frame.index >= index:
            break
    if not found:
        raise UserError(f"{source} has no {'frame' if index is None else f'frame {index}'} with depth.")


def _unproject_frame(frame: Frame) -> Array:
    """Return the points of `frame` in the upright camera's axes: x right, y down, z forward."""
    k = frame.intrinsics
    assert frame.depth is not None and k is not None
    rows, columns = np.nonzero(frame.depth > 0)
    rays = np.stack([(columns - k.cx) / k.fx, (rows - k.cy) / k.fy, np.ones(len(rows))])
    xyz = rays * frame.depth[rows, columns]
    cloud = np.empty(len(rows), POINT_DTYPE)
    cloud["xyz"], cloud["rgb"] = xyz.T, GREY
    if frame.colour is not None:
        size = np.array(frame.colour.shape[1::-1])[:, None]
        pixels = np.rint(frame.in_colour(xyz) * size).astype(np.intp)
        visible = ((pixels >= 0) & (pixels < size)).all(axis=0)
        cloud["rgb"][visible] = frame.colour[pixels[1, visible], pixels[0, visible]]
    return cloud


def _merge_frames(frames: Iterable[Frame], source: str) -> Array:
    """Return the points of all `frames` in world coordinates, with one point per voxel."""
    parts, pending_count = [np.empty(0, POINT_DTYPE)], 0
    for frame in frames:
        if frame.pose is not None:
            parts.append(cloud := _unproject_frame(frame))
            cloud["xyz"] = cloud["xyz"] @ frame.pose[:3, :3].T + frame.pose[:3, 3]
            if (pending_count := pending_count + len(cloud)) > max(BATCH_POINTS, len(parts[0])):
                parts, pending_count = [_voxel_downsample(parts)], 0
    if not len(cloud := _voxel_downsample(parts)):
        raise UserError(f"{source} has no camera poses, so its frames cannot be joined. Leave out --merge.")
    return cloud


def _voxel_downsample(parts: list[Array]) -> Array:
    cloud = np.concatenate(parts)
    voxel_keys = np.floor(cloud["xyz"] / VOXEL_M).astype(np.int64) % 2**21 @ (2**42, 2**21, 1)
    cloud = cloud[np.unique(voxel_keys, return_index=True)[1]]
    if len(cloud) > MAX_POINTS:
        raise UserError(f"The cloud passes {MAX_POINTS:,} points. Export a shorter recording.")
    return cloud


def _encode_ply(cloud: Array) -> bytes:
    fields = [(axis, "<f4") for axis in "xyz"] + [(name, "u1") for name in ("red", "green", "blue")]
    PlyData([PlyElement.describe(cloud.view(fields), "vertex")], byte_order="<").write(buffer := io.BytesIO())
    return buffer.getvalue()


def _encode_pcd(cloud: Array) -> bytes:
    """Encode `cloud` as PCD, whose colour is one four-byte field: blue, green, red and padding."""
    packed = np.zeros(len(cloud), [("xyz", "<f4", 3), ("bgr", "u1", 4)])
    packed["xyz"], packed["bgr"][:, :3] = cloud["xyz"], cloud["rgb"][:, ::-1]
    header = ["VERSION 0.7", "FIELDS x y z rgb", "SIZE 4 4 4 4", "TYPE F F F F", "COUNT 1 1 1 1"]
    header += [f"WIDTH {len(cloud)}", "HEIGHT 1", "VIEWPOINT 0 0 0 1 0 0 0", f"POINTS {len(cloud)}"]
    return "\n".join([*header, "DATA binary\n"]).encode() + packed.tobytes()


def _encode_pts(cloud: Array) -> bytes:
    """Encode `cloud` as PTS: the count, then rows of x, y, z, a zero intensity and the colour."""
    text = io.BytesIO()
    rows = np.column_stack([cloud["xyz"], cloud["rgb"]])
    np.savetxt(text, rows, "%.4f %.4f %.4f 0 %d %d %d", header=str(len(cloud)), comments="")
    return text.getvalue()


ENCODERS = {".pcd": _encode_pcd, ".ply": _encode_ply, ".pts": _encode_pts}
