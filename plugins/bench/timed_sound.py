"""The sound channel with latency logging. It is isolated, so its class must be importable by name."""

import os
import time
from pathlib import Path
from typing import Any

from assistive import Alert, Registry, Settings, Setup

from .stored_camera import DIRECTORY_VARIABLE

TIMING_FILE_NAME = "sound.txt"
Sound: Any = Registry().classes("feedback")["sound"]


class TimedSound(Sound):  # type: ignore[misc]
    """Logs the time at which a beep for each frame would leave the sound card."""

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._timing_file = Path(os.environ[DIRECTORY_VARIABLE], TIMING_FILE_NAME).open("a")  # noqa: SIM115

    def sustain(self, source_time: float, alert: Alert | None) -> None:
        super().sustain(source_time, alert)
        delay_s, is_measured, underflow_count, _ = self.output_status
        output_time = time.monotonic() + delay_s
        print(source_time, output_time, int(is_measured), underflow_count, file=self._timing_file)

    def conditions(self) -> list[str]:
        return super().conditions() if self.output_status.has_played else []

    def close(self) -> None:
        self._timing_file.close()
        super().close()
