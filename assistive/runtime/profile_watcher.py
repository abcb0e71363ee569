"""Polls the profile files during a run, and starts a changed profile's detectors in the background."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from assistive.common.errors import UserError
from assistive.config import loading
from assistive.plugin_api.profile import Outputs, Profile
from assistive.runtime.detection import DetectionPipeline

log = logging.getLogger(__name__)
DEBOUNCE_S = 0.3  # The polling interval. Files must be unchanged for one, as an editor may still be writing.
ProfileChange = tuple[Profile, DetectionPipeline] | UserError


class ProfileWatcher:
    """Polling, unlike inotify, covers replaced files and directories that do not exist yet."""

    def __init__(self, profile: Profile, get_name: Callable[[], str], outputs: Outputs) -> None:
        self._profile, self._get_name, self._outputs = profile, get_name, outputs
        self._changes: SimpleQueue[ProfileChange] = SimpleQueue()
        self._closed, self._was_invalid = threading.Event(), False
        if not outputs.fast:
            threading.Thread(target=self._watch_files, args=(self._stat_files(),), daemon=True).start()

    def take_change(self) -> ProfileChange | None:
        """Return a new profile with its started detectors, the error that rejected one, or None."""
        return None if self._changes.empty() else self._changes.get()

    def close(self) -> None:
        self._closed.set()

    def _watch_files(self, loaded: list[object]) -> None:
        current = loaded
        while not self._closed.wait(DEBOUNCE_S):
            previous, current = current, self._stat_files()
            if current == previous and current != loaded:
                loaded = current
                self._reload_profile()

    def _reload_profile(self) -> None:
        try:
            profile = loading.load_profile(self._get_name(), self._profile.registry.afresh())
            if self._was_invalid or profile.model_dump() != self._profile.model_dump():
                self._changes.put((profile, DetectionPipeline(profile, self._outputs)))
            self._profile, self._was_invalid = profile, False
        except UserError as error:
            log.warning("The guide keeps its old profile. %s", error)
            self._changes.put(error)
            self._was_invalid = True

    def _stat_files(self) -> list[object]:
        signatures: list[object] = []
        user_files = loading.list_profile_files(loading.get_user_profile_directory())
        for path in sorted({*self._profile.files, *user_files, loading.get_boot_file()}):
            with suppress(OSError):
                status = path.stat()
                signatures.append((path, status.st_mtime_ns, status.st_size, status.st_ino))
        return signatures
