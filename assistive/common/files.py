"""Atomic file output."""

import errno
import os
import threading
from contextlib import suppress
from pathlib import Path

from assistive.common.errors import UserError


def save_text(path: Path, text: str, private: bool = False) -> None:
    """Write `text` as UTF-8 with `save_bytes`."""
    save_bytes(path, text.encode(errors="replace"), private)


def save_bytes(path: Path, content: bytes, private: bool = False) -> None:
    """Write a file atomically, so a power loss cannot corrupt it. `private` limits it to its owner."""
    write_atomically(path, content, 0o600 if private else 0o666)


def write_atomically(path: Path, content: bytes, mode: int) -> None:
    """The file gets at most the permissions in `mode`, and at most those of the file that it replaces."""
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}")
    try:
        path.parent.mkdir(mode | (mode & 0o444) >> 2, parents=True, exist_ok=True)
        try:
            with open(temporary_path, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError, PermissionError):  # FAT has no permission bits.
                temporary_path.chmod(path.stat().st_mode & mode)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def refuse_unless_full(path: Path, error: OSError) -> None:
    """Raise `UserError` for an output that failed to open, unless `error` is a full disk."""
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
