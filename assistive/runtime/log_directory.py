"""Creates event logs in the user's log directory, and deletes the oldest to limit its size."""

import re
import sys
import time
from pathlib import Path

from platformdirs import user_state_path

from assistive.common.errors import UserError
from assistive.common.output_policy import is_registered

MAX_LOG_BYTES = 16_000_000  # A larger log continues in a new file.
MAX_DIRECTORY_BYTES = 1_000_000_000  # The oldest logs beyond this total are deleted.
GENERATED_NAME = re.compile(r"((\d{5,})-\d{4}-\d\d-\d\d-\d{4})(?:\.jsonl|-health\.csv)")
"""Matches the names from `new_log` and their health logs. The groups are the stem and the number."""
LESSON_EVENT = re.compile(rb'"type"\s*:\s*"mark"|"silent"\s*:\s*true.*"date"', re.IGNORECASE)
_generated_stems: set[Path] = set()


def get_log_directory() -> Path:
    return user_state_path("assistive", appauthor=False) / "logs"


def new_log() -> Path:
    """Create an empty event log in the user's log directory, and return its path.

    Logs are numbered, because a board without a clock battery boots with the same date each time.
    """
    directory = get_log_directory()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = filter(None, (GENERATED_NAME.fullmatch(path.name) for path in directory.iterdir()))
        newest_first = sorted(names, key=lambda name: -int(name[2]))
        _delete_old_logs(directory, newest_first)
        number = int(newest_first[0][2]) + 1 if newest_first else 1
        path = directory / f"{number:05}-{time.strftime('%Y-%m-%d-%H%M')}.jsonl"
        path.touch(0o600, exist_ok=False)
    except OSError as error:
        raise UserError(f"Cannot write to {directory}: {error.strerror}.") from None
    _generated_stems.add(path.with_suffix(""))
    return path


def is_generated_log(path: Path) -> bool:
    """Return whether `path` is an event log from this process's `new_log`, or the health log of one."""
    name = GENERATED_NAME.fullmatch(path.name)
    return name is not None and path.with_name(name[1]) in _generated_stems


def is_lesson_log(path: Path) -> bool:
    """Return whether the event log holds a trainer's mark or a silent baseline walk with the camera."""
    with path.open("rb") as file:
        return any(map(LESSON_EVENT.search, file))


def _delete_old_logs(directory: Path, newest_first: list[re.Match[str]]) -> None:
    total_bytes = 0
    for name in newest_first:
        path, event_log = directory / name[0], directory / f"{name[1]}.jsonl"
        total_bytes += path.lstat().st_size
        is_expired = total_bytes > MAX_DIRECTORY_BYTES and path.is_file() and not is_registered(path)
        if is_expired and not (event_log.is_file() and is_lesson_log(event_log)):
            path.unlink()


def create_announced_log() -> Path | None:
    """Create a log and print its path. A live or marked walk cannot be repeated, so it always has one."""
    try:
        print(f"The event log is {(path := new_log())}")
    except UserError as error:
        print(f"No log is kept. {error}", file=sys.stderr)
        return None
    return path
