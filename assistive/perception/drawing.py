"""Draws findings on a frame's image."""

from collections.abc import Iterable

import cv2
import numpy as np

from assistive.types.finding import Finding
from assistive.types.frame import Array, Frame

OVERLAY_RGB, FONT = (255, 230, 0), cv2.FONT_HERSHEY_SIMPLEX


def draw(frame: Frame, findings: Iterable[Finding], longest_px: int = 800) -> Array:
    """Return an RGB image with each finding's box, mask and caption, drawn on depth if there is no colour."""
    if frame.colour is not None:
        image: Array = frame.colour
    else:
        brightness = np.zeros((3, 4)) if frame.depth is None else np.nan_to_num(255 / (1 + frame.depth / 2))
        image = np.dstack([brightness.astype(np.uint8)] * 3)
    scale = longest_px / max(image.shape[:2])
    width, height = size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    findings, font_scale = list(findings), max(0.4, width / 1100)
    for finding in findings:
        if finding.mask is not None:
            mask = cv2.resize(finding.mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
            image[mask] = image[mask] * 0.8 + np.array(OVERLAY_RGB) * 0.2
        if box := picture_box(frame, finding):
            left, top, right, bottom = (round(edge) for edge in np.array(box) * (size * 2))
            cv2.rectangle(image, (left, top), (right, bottom), OVERLAY_RGB, 2)
    for index, finding in enumerate(reversed(findings)):
        baseline = height - round((index + 0.3) * 36 * font_scale)
        caption_rows = slice(max(0, baseline - round(27 * font_scale)), baseline + round(9 * font_scale))
        image[caption_rows] = image[caption_rows] // 3
        cv2.putText(image, str(finding), (4, baseline), FONT, font_scale, OVERLAY_RGB, 1, cv2.LINE_AA)
    return image


def picture_box(frame: Frame, finding: Finding) -> tuple[float, ...] | None:
    """Return the finding's box in fractions of the image from `draw`, reprojected if it is a depth box."""
    depth, colour = frame.intrinsics, frame.colour_intrinsics
    is_depth_box = finding.span_m is not None and finding.mask is None
    if finding.box is None or not is_depth_box or frame.colour is None or not (depth and colour):
        return finding.box
    pixels = np.reshape(finding.box, (2, 2)) * (depth.width, depth.height)
    rays = (pixels - (depth.cx, depth.cy)) / (depth.fx, depth.fy)
    corners = (rays * (colour.fx, colour.fy) + (colour.cx, colour.cy)) / (colour.width, colour.height)
    return tuple(corners.clip(0, 1).ravel().tolist())


def jpeg(picture: Array, quality: int = 85) -> bytes:
    """Encode an RGB image as JPEG. `quality` is from 0 to 100."""
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
