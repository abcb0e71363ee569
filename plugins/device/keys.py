"""Keyboard equivalents of the buttons."""

import os
import select
import sys
from contextlib import suppress
from typing import Any

from assistive import Input, Outputs, Profile, Settings, Setup

ACTION_BY_KEY = {
    "m": "mode",
    "r": "repeat",
    " ": "repeat",
    "x": "mute",
    "v": "volume",
    "+": "louder",
    "=": "louder",
    "-": "quieter",
    "q": "shutdown",
    "b": "contact",
    "f": "false_alert",
    "[": "route_start",
    "]": "route_end",
    **{key: f"label {key}" for key in "ocsudn"},
}
HELP = """Keys: m mode, r or space what is ahead, x mute, plus and minus volume, q quit.
Marks: b contact, f false alert, and the square brackets for the route's start and end."""


class Keys(Input[Settings]):
    """Mode, repeat, mute, volume and quit from the keyboard."""

    name = "keys"

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._saved_attributes: list[Any] | None = None
        print(HELP, file=sys.stderr)

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        return os.name == "posix" and os.isatty(0) and not outputs.fast

    def poll(self) -> list[str]:
        import termios
        import tty

        with suppress(OSError, termios.error):  # The terminal may have been closed.
            if _is_in_foreground():
                if termios.tcgetattr(0)[3] & termios.ICANON:  # The shell restores ICANON after Ctrl-Z.
                    self._saved_attributes = termios.tcgetattr(0)
                    tty.setcbreak(0, termios.TCSANOW)
                if select.select([0], [], [], 0)[0]:
                    text = os.read(0, 64).decode(errors="ignore").partition("\x1b")[0]  # Skip escape codes.
                    return [ACTION_BY_KEY[key] for key in text.lower() if key in ACTION_BY_KEY]
        return []

    def close(self) -> None:
        import termios

        with suppress(OSError, termios.error):
            if self._saved_attributes is not None and _is_in_foreground():
                termios.tcsetattr(0, termios.TCSANOW, self._saved_attributes)


def _is_in_foreground() -> bool:
    """Return whether the terminal is safe to access: job control stops a background job that does so."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # It is not the controlling terminal, so job control does not apply.
        return True
