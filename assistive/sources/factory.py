"""Selects the source class for a target, such as a path or "camera", and reads its frames."""

import logging
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from assistive.common.errors import UserError, format_plugin_failure
from assistive.plugin_api.base import Source
from assistive.plugin_api.profile import Profile
from assistive.types.frame import Frame

log = logging.getLogger(__name__)


def find_source(target: str, profile: Profile) -> type[Source[Any]]:
    # Third-party sources come first, because the built-in photo source claims any directory of images.
    classes = sorted(
        profile.registry.provided("sources"), key=lambda c: c.__module__.startswith("assistive.")
    )
    try:
        source_class = next((source for source in classes if target and _claims_target(source, target)), None)
        exists = source_class is None and bool(target) and Path(target).exists()
    except OSError as error:
        raise UserError(f"Cannot read {target}: {error.strerror}.") from None
    if source_class is not None:
        if reason := source_class.unavailable():
            raise UserError(f"Cannot read {target}. {reason}")
        return source_class
    if not exists:
        raise UserError(f"There is no file or folder '{target}'. Give a path, 'camera' or 'webcam'.")
    raise UserError(
        f"Cannot read {target}. Give a folder with frames.jsonl, a TUM folder, a .bag or .db3 recording, "
        "a video, or JPEG or PNG photos."
    )


def _claims_target(source: type[Source[Any]], target: str) -> bool:
    try:
        return source.claims(target)
    except OSError:
        raise
    except Exception as error:
        log.warning("%s", format_plugin_failure(source.name, repr(error)))
        return False


def read_checked_frames(reader: Source[Any], target: str) -> Generator[Frame, None, None]:
    """Yield the frames of `target`. Log the count of skipped frames; raise UserError if none is read."""
    frame_count = 0
    with closing(reader):
        try:
            for frame in reader.frames(target):
                frame_count += 1
                yield frame
        except OSError as error:
            raise UserError(f"Cannot read {error.filename or target}: {error.strerror or error}.") from None
        finally:
            if frame_count and reader.skipped_count:
                noun = "frame" if reader.skipped_count == 1 else "frames"
                log.warning(
                    "Skipped %d corrupt %s. First: %s", reader.skipped_count, noun, reader.first_error
                )
    if not frame_count:
        raise UserError(f"{target} holds no readable frame. {reader.first_error}".strip())
