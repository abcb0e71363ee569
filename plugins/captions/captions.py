"""Prints one line per message without colour, symbols or redrawing, so a screen reader reads it once."""

import os
import sys
import threading
from contextlib import suppress
from queue import Full, Queue

from assistive import Alert, Feedback, Settings, Setup

MAX_QUEUED_LINES = 1000  # Bounds the memory use while stdout is blocked.


class Captions(Feedback[Settings]):
    """Each message as a plain line on the terminal."""

    name = "captions"

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        # A paused terminal or a full pipe must not block the warnings.
        self._lines: Queue[str | None] = Queue(0 if setup.outputs.fast else MAX_QUEUED_LINES)
        self._print_thread = threading.Thread(target=self._print_lines, daemon=True)
        self._print_thread.start()
        self._start_time: float | None = None

    def announce(self, alert: Alert) -> None:
        if self._start_time is None:
            self._start_time = alert.time
        if alert.text:
            with suppress(Full):
                self._lines.put_nowait(f"{alert.text}. ({alert.time - self._start_time:.1f} s)")

    def close(self) -> None:
        with suppress(Full):
            self._lines.put_nowait(None)
        self._print_thread.join(None if self.setup.outputs.fast else 1)

    def _print_lines(self) -> None:
        try:
            for line in iter(self._lines.get, None):
                print(line, flush=True)
        except OSError:  # The reader closed stdout.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
