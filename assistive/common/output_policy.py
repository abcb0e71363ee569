"""Decides what an output may replace, and who may read it."""

import hashlib
import itertools
import logging
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from platformdirs import user_state_path

from assistive.common.errors import UserError
from assistive.common.files import refuse_unless_full, write_atomically

log = logging.getLogger(__name__)
RECORDING_FILES = ("frames.jsonl", "camera.json", "imu.csv", "poses.txt")
"""A reader opens these by name, so even a new file of that name would change a recording."""
PERMISSION_SAMPLE_COUNT = 20
"""Entries of a source directory whose permissions are read. A recording's files share one mode."""


class OutputPolicy:
    """Writes outputs of one `kind`, such as "audio", that are derived from the paths in `sources`.

    An output replaces only an empty file, or an unmodified, regenerable output of the same kind. A file of
    a source or of any recording raises `UserError`. Any other file is renamed to `NAME-earlier-N`.
    An output is readable only by those who can read every source. With `private`, or with a source that
    is not a path (a camera), that is the owner alone.
    """

    def __init__(self, kind: str, sources: Iterable[str | Path] = (), private: bool = False) -> None:
        self._kind, self._private = kind, private
        self._sources = [Path(source) for source in sources]

    def check_path(self, path: Path) -> None:
        """Raise `UserError` if `path` must not be written. Call it before any long computation."""
        if path.is_dir():
            raise UserError(f"Cannot write {path}: it is a directory. Name a file.")
        target = path.resolve()
        reserved = target.name in RECORDING_FILES and _is_recording(target.parent)
        in_source = any(target.is_relative_to(root) for root in self._source_roots)
        in_recording = any(map(_is_recording, (*target.parents[:2], *path.absolute().parents[:2])))
        occupied = path.is_file() and not self.can_replace(path)
        if reserved or target in self._source_roots or ((in_source or in_recording) and occupied):
            owner = "the source" if in_source else "a recording"
            raise UserError(f"{path} belongs to {owner}, and would be overwritten. Name another path.")

    def can_replace(self, path: Path) -> bool:
        """Whether the existing file at `path` may be overwritten without loss."""
        return not path.stat().st_size or _query_ledger(path) == self._compute_fingerprint(path)

    def save_file(self, path: Path, content: bytes, regenerable: bool = True) -> None:
        """Write `content` atomically, creating any missing directory."""
        self._vacate_path(path)
        write_atomically(path, content, self._mode)
        self.register_file(path, regenerable)

    def create_file(self, path: Path) -> None:
        """Create an empty file for a streamed output. Call `register_file` when it is complete."""
        self._vacate_path(path)
        try:
            if path.is_file():
                os.truncate(path, 0)
                with suppress(PermissionError):  # FAT has no permission bits.
                    path.chmod(path.stat().st_mode & self._mode)
            elif not path.exists():  # A pipe or a device is written as it is.
                path.touch(self._mode)
        except OSError as error:
            refuse_unless_full(path, error)
        self.register_file(path, regenerable=False)

    def register_file(self, path: Path, regenerable: bool) -> None:
        """Record whether a later output of this kind may replace the file as it is now."""
        if path.is_file():
            _query_ledger(path, self._compute_fingerprint(path) if regenerable else "permanent")

    def _vacate_path(self, path: Path) -> None:
        try:
            self.check_path(path)
            if path.is_file() and not self.can_replace(path):
                names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in itertools.count(1))
                renamed = path.rename(next(name for name in names if not os.path.lexists(name)))
                log.warning("%s already exists, and is kept as %s.", path, renamed)
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror}.") from None

    def _compute_fingerprint(self, path: Path) -> str:
        status = path.stat()
        return f"{self._kind} {status.st_size} {status.st_mtime_ns}"

    @cached_property
    def _source_roots(self) -> list[Path]:
        """The sources, and the targets of their symbolic links."""
        links = [entry for source in self._sources for entry in source.glob("*") if entry.is_symlink()]
        return [path.resolve() for path in (*self._sources, *links) if path.exists()]

    @cached_property
    def _mode(self) -> int:
        if self._private or not all(source.exists() for source in self._sources):
            return 0o600
        mode = 0o666
        for source in self._sources:
            for path in (source, *itertools.islice(source.rglob("*"), PERMISSION_SAMPLE_COUNT)):
                with suppress(OSError):
                    mode &= path.stat().st_mode
        return mode | 0o600


def is_registered(path: Path) -> bool:
    """Whether a user has ever named `path` as an output."""
    return _query_ledger(path) is not None


def _is_recording(directory: Path) -> bool:
    return os.path.isfile(directory / RECORDING_FILES[0])  # noqa: PTH113 (Path.is_file can raise on 3.12.)


def _query_ledger(path: Path, fingerprint: str | None = None) -> str | None:
    """Return the stored fingerprint of `path`, after storing `fingerprint` if one is given.

    The ledger holds hashes of paths. If it is unusable, no file counts as replaceable.
    """
    key = hashlib.sha256(os.fsencode(path.resolve())).digest()
    directory = user_state_path("assistive", appauthor=False)
    with suppress(OSError, sqlite3.Error):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(directory / "outputs.db", autocommit=True)) as ledger:
            ledger.execute("CREATE TABLE IF NOT EXISTS outputs (key PRIMARY KEY, fingerprint) WITHOUT ROWID")
            if fingerprint is not None:
                ledger.execute("REPLACE INTO outputs VALUES (?, ?)", (key, fingerprint))
            row = ledger.execute("SELECT fingerprint FROM outputs WHERE key = ?", (key,)).fetchone()
            return row and row[0]
    return None
