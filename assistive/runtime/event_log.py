"""Writes the alerts of a run as JSON lines."""

import json
import logging
from contextlib import suppress
from datetime import datetime
from typing import Any, TextIO

from assistive.alerts.system_cues import START
from assistive.common.errors import UserError
from assistive.common.files import refuse_unless_full
from assistive.plugin_api.base import Feedback
from assistive.plugin_api.profile import Outputs, Profile, Setup
from assistive.runtime.log_directory import MAX_LOG_BYTES, is_generated_log, new_log
from assistive.types.alert import Alert
from assistive.types.settings import Settings

log = logging.getLogger(__name__)


class EventLog(Feedback[Settings]):
    """Writes a flushed JSON line per alert. A write error stops only the log."""

    name = "events"
    for_trainer = True
    fault, patience_s = "no_log", 10.0

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._file: TextIO | None = None
        path = setup.outputs.events
        assert path is not None
        self._rotates = is_generated_log(path)
        try:
            self._file = path.open("a", encoding="utf-8")
        except OSError as error:
            refuse_unless_full(path, error)
            self._stop_logging(error)

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        return outputs.events is not None

    def announce(self, alert: Alert) -> None:
        if alert.type != "tick" and self._file is not None:
            try:
                print(json.dumps(self._build_event(alert), ensure_ascii=False), file=self._file, flush=True)
                if self._rotates and alert.type != "stop" and self._file.tell() > MAX_LOG_BYTES:
                    self._rotate_file(alert.time)
            except (OSError, UserError) as error:
                self._stop_logging(error)

    def conditions(self) -> list[str]:
        return [] if self._file else [self.fault]

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                file.close()

    def _rotate_file(self, time: float) -> None:
        """Continue in a new file. It begins with a start event, so that a report can read it alone."""
        self.close()
        self._file = new_log().open("w", encoding="utf-8")
        self.announce(Alert("start", time, START))

    def _build_event(self, alert: Alert) -> dict[str, Any]:
        event, profile, outputs = alert.as_json(), self.setup.profile, self.setup.outputs
        if alert.type == "start":  # Reports read this metadata.
            metadata = {
                "wearer": profile.wearer.name,
                "preferred_speed_mps": profile.wearer.preferred_speed_mps,
                "silent": outputs.silent,
                # A replay has no date, so that it gives the same log each time.
                "date": outputs.worn and datetime.now().astimezone().isoformat(timespec="seconds"),
            }
            event |= {key: value for key, value in metadata.items() if value}
        elif outputs.silent and alert.type in ("alert", "answer"):
            event["type"] = "withheld"
        return event

    def _stop_logging(self, error: Exception) -> None:
        reason = getattr(error, "strerror", error)
        log.warning("The event log %s stops here: %s.", self.setup.outputs.events, reason)
        self.close()
