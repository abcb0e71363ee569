"""`assistive record`: a run that also stores its frames."""

import logging
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import assistive
from assistive import Feedback, FolderWriter, Outputs, Profile, Settings, Setup, Step, UserError

log = logging.getLogger(__name__)
EVENTS_FILE, SOUND_FILE = "events.jsonl", "sound.wav"
LABELS = {
    "o": {"door": "open"},
    "c": {"door": "closed"},
    "s": {"door": "semi_open"},
    "u": {"stairs": "up"},
    "d": {"stairs": "down"},
    "n": {"door": "none", "stairs": "none"},
}
HELP = (
    "Labels: o open door, c closed, s half open, u stairs up, d down, n neither. The same key again ends one."
)


def record_walk(
    directory: Path,
    profile: Profile,
    source: str,
    mode: str,
    outputs: Outputs,
    duration_s: float | None,
    colour: bool,
    view: bool,
) -> None:
    sound = directory / SOUND_FILE if "sound" in profile.feedback.channels else None
    output_files = [directory / EVENTS_FILE, *filter(None, [sound])]
    created = _create_output_files(directory, output_files)
    recorder = type("Recorder", (Recorder,), {"directory": directory, "colour": colour})
    if sys.stdin.isatty():
        print(HELP)
    try:
        outputs = replace(outputs, events=directory / EVENTS_FILE, audio=sound, permanent=True)
        assistive.run(profile, source, mode, outputs, duration_s, channels=[recorder, *["view"] * view])
    finally:
        if not any(path.stat().st_size for path in directory.iterdir()):  # The run failed to start.
            for path in output_files:
                path.unlink()
            if created:
                directory.rmdir()


def _create_output_files(directory: Path, files: list[Path]) -> bool:
    """Create `files` with mode 0600 in an empty `directory`. Return whether the directory was created."""
    try:
        if (existed := directory.exists()) and (not directory.is_dir() or any(directory.iterdir())):
            raise FileExistsError
        directory.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):  # FAT has no permission bits.
            directory.chmod(0o700)
        for path in files:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        message = f"{directory} is in use, and a recording never overwrites. Name a new folder."
        raise UserError(message) from None
    except OSError as error:
        raise UserError(f"Cannot write to {directory}: {error.strerror}.") from None
    return not existed


class Recorder(Feedback[Settings]):
    """Stores each processed frame, with the button presses that preceded it."""

    name = "recorder"
    for_trainer = True
    fault, patience_s = "no_log", 10.0
    directory: ClassVar[Path]
    colour: ClassVar[bool]

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._writer = FolderWriter(self.directory, wait=setup.outputs.fast)
        self._label: dict[str, str] = {}
        self._has_started = False

    def observe(self, step: Step) -> None:
        presses = [f"start in {step.mode}"] * (not self._has_started and step.mode != "obstacle")
        self._has_started = True
        for action in step.presses:
            if label := LABELS.get(action.removeprefix("label ")):
                self._label = {} if label == self._label else label
                description = ", ".join(f"{kind} {state}" for kind, state in self._label.items())
                print(f"Labelling: {description.replace('_', ' ') or 'nothing'}.", flush=True)
            else:
                presses.append(action)
        frame = replace(step.scene.frame, presses=tuple(presses))
        group = {"group": self.directory.resolve().name} if self._label else {}
        self._writer.write(frame if self.colour else replace(frame, colour=None), self._label | group)

    def conditions(self) -> list[str]:
        return [self.fault] if self._writer.is_stopped else []

    def close(self) -> None:
        self._writer.close()
        directories = " and ".join(map(str, self._writer.directories))
        print(f"Recorded {self._writer.written_count} frames in {directories}.", flush=True)
        if self._writer.dropped_count:
            log.warning("Frames left out because the disk was too slow: %d.", self._writer.dropped_count)
