"""Reads image files. An unreadable or invalid file raises ValueError."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from assistive.types.frame import Array, depth_in_metres

MAX_PIXELS = 120_000_000
"""Bounds the memory of a decoded image, and admits a 108-megapixel phone photo."""
MAX_DEPTH_PIXELS = 4096 * 4096
MAX_PHOTO_SIDE_PX = 1280
"""No detector benefits from a larger photo, and JPEG decodes faster at a reduced size."""


def read_colour(path: Path, is_photo: bool) -> Array:
    """Return an RGB image. If `is_photo`, downscale it and apply its EXIF orientation."""
    with _open_image(path, MAX_PIXELS) as image:
        if is_photo:
            image.thumbnail((MAX_PHOTO_SIDE_PX, MAX_PHOTO_SIDE_PX), Image.Resampling.BOX, reducing_gap=1)
            ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_depth(path: Path, unit_m: float) -> Array:
    with _open_image(path, MAX_DEPTH_PIXELS) as image:
        if not image.mode.startswith("I"):
            raise ValueError("depth must be a 16-bit picture with one channel")
        return depth_in_metres(np.asarray(image, np.uint16), unit_m)


@contextmanager
def _open_image(path: Path, max_pixels: int) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(path)
        with image:
            if image.width * image.height > max_pixels:
                raise ValueError(f"it has more than {max_pixels // 1_000_000} megapixels")
            yield image
    except UnidentifiedImageError:
        raise ValueError(f"{path}: it is not a picture.") from None
    except Image.DecompressionBombError:
        raise ValueError(f"{path}: it has more than {max_pixels // 1_000_000} megapixels.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise ValueError(f"{path}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.") from None
