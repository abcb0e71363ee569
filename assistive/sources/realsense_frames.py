"""Converts RealSense SDK frames and stream profiles to the fields of `Frame`."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from assistive.types.frame import Array, Frame, Intrinsics, depth_in_metres


def build_frame(time_s: float, depth_frame: Any, colour: Array | None, colour_profile: Any) -> Frame:
    """Return an unrotated frame. `depth_frame` and `colour_profile` are SDK objects, and are optional.

    The colour calibration depends on `colour_profile` alone, so it stays constant while `colour` is None.
    """
    if not depth_frame:
        return Frame(time_s, colour)
    unit_m = depth_frame.get_units()
    depth = depth_in_metres(np.asarray(depth_frame.get_data()), unit_m)
    frame = Frame(time_s, colour, depth, _get_intrinsics(depth_frame.profile), depth_unit_m=unit_m)
    if colour_profile is None:
        return frame
    try:
        extrinsics = depth_frame.profile.get_extrinsics_to(colour_profile)
        colour_intrinsics = _get_intrinsics(colour_profile)
    except RuntimeError:  # Some recordings have no extrinsics.
        return frame
    transform = np.eye(4)
    transform[:3, :3] = np.reshape(extrinsics.rotation, (3, 3), order="F")
    transform[:3, 3] = extrinsics.translation
    return replace(frame, colour_intrinsics=colour_intrinsics, colour_from_depth=transform)


def convert_to_rgb(colour_frame: Any) -> Array | None:
    """Return a copy of an SDK frame's pixels as RGB, or None if its pixel format is unsupported."""
    pixels, pixel_format = np.asarray(colour_frame.get_data()), colour_frame.profile.format().name
    if pixel_format == "yuyv":
        return cv2.cvtColor(pixels.view(np.uint8).reshape(*pixels.shape, 2), cv2.COLOR_YUV2RGB_YUYV)
    channels = {"rgb8": slice(3), "rgba8": slice(3), "bgr8": slice(2, None, -1), "bgra8": slice(2, None, -1)}
    return pixels[..., channels[pixel_format]].copy() if pixel_format in channels else None


def _get_intrinsics(profile: Any) -> Intrinsics:
    pinhole = profile.as_video_stream_profile().get_intrinsics()
    return Intrinsics(pinhole.width, pinhole.height, pinhole.fx, pinhole.fy, pinhole.ppx, pinhole.ppy)
