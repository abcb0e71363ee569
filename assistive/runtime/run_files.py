"""Applies the output policy to the files that a run streams: events, audio and health."""

from collections.abc import Sequence
from pathlib import Path

from assistive.common.errors import UserError
from assistive.common.output_policy import OutputPolicy
from assistive.plugin_api.profile import Outputs
from assistive.runtime.log_directory import is_generated_log, is_lesson_log


class RunFiles:
    """Construction checks the paths. No file is touched before `create_files`."""

    def __init__(self, outputs: Outputs, sources: Sequence[str | Path], regenerable: bool) -> None:
        paths = {"events": outputs.events, "audio": outputs.audio, "health": outputs.health}
        self._paths = {kind: path for kind, path in paths.items() if path and not is_generated_log(path)}
        self._policies = {kind: OutputPolicy(kind, sources) for kind in self._paths}
        self._regenerable, self._created = regenerable, False
        kinds_by_file: dict[Path, str] = {}
        for kind, path in self._paths.items():
            self._policies[kind].check_path(path)
            other_kind = kinds_by_file.setdefault(path.resolve(), kind)
            if other_kind != kind and (path.is_file() or not path.exists()):
                raise UserError(f"--{other_kind} and --{kind} both name {path}. Give each its own file.")

    def create_files(self) -> None:
        for kind, path in self._paths.items():
            self._policies[kind].create_file(path)
        self._created = True

    def close(self) -> None:
        """Sensor readings and a trainer's marks cannot be regenerated, even from a replay."""
        for kind, path in self._paths.items():
            if self._created and self._regenerable and kind != "health" and path.is_file():
                self._policies[kind].register_file(path, kind != "events" or not is_lesson_log(path))
