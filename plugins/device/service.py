"""The systemd service. The device has no screen, so a start-up failure is reported by sound and vibration."""

import logging
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

import assistive
from assistive import Alert, Feedback, Outputs, Profile, Settings, Setup, Step, UserError

log = logging.getLogger(__name__)
POWER_OFF_STATUS = 100  # The unit powers the board off on this exit status.
PING_INTERVAL_S, SHUTDOWN_TIMEOUT_S = 0.25, 15
ALARM_PROFILE = Path(__file__).with_name("alarm.toml")


def run_service() -> int:
    outputs, log_faults = _create_log_outputs()
    for fallback in (False, True):
        try:
            # The last good profile skips any plugin that no longer loads.
            name = _get_last_good_path() if fallback else assistive.boot_profile()
            exit_reason = assistive.run(
                assistive.load_profile(name, forgiving=fallback),
                outputs=outputs,
                channels=[Service],
                conditions=log_faults + ["old_profile"] * fallback,
                follow=assistive.boot_profile,
            )
            return POWER_OFF_STATUS if exit_reason == "shutdown" else 0
        except UserError as error:
            log.error("Error: %s", error)
            if not _get_last_good_path().exists():
                break
        except Exception:
            log.exception("The guide failed.")
            break
    try:
        profile = assistive.load_profile(_get_last_good_path(), forgiving=True)
    except UserError:
        profile = assistive.load_profile(ALARM_PROFILE)
    assistive.sound_the_alarm(profile)
    return 1


class Service(Feedback[Settings]):
    """Notifies systemd's watchdog while the engine steps, and saves the running profile as last good."""

    name = "service"
    for_trainer = True

    def __init__(self, settings: Settings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._saved_profile: Profile | None = None
        self._pinged_at = 0.0
        self._watchdog = None
        if "NOTIFY_SOCKET" in os.environ:
            from systemd_watchdog import WatchDog

            self._watchdog = WatchDog()

    def observe(self, step: Step) -> None:
        if time.monotonic() - self._pinged_at >= PING_INTERVAL_S:
            self._ping_watchdog()
        if step.profile is not self._saved_profile:
            self._saved_profile = step.profile
            threading.Thread(target=_save_last_good, args=(step.profile,)).start()

    def announce(self, alert: Alert) -> None:
        if alert.type == "stop":
            threading.Thread(target=self._ping_during_shutdown, daemon=True).start()

    def _ping_during_shutdown(self) -> None:
        """Keep notifying during shutdown: the final messages can exceed the watchdog timeout."""
        for _ in range(round(SHUTDOWN_TIMEOUT_S / PING_INTERVAL_S)):
            self._ping_watchdog()
            time.sleep(PING_INTERVAL_S)

    def _ping_watchdog(self) -> None:
        if self._watchdog is not None:
            with suppress(OSError):
                # WatchDog.ping() uses the wall clock, which jumps at a Jetson's first time sync.
                self._watchdog.notify() if self._pinged_at else self._watchdog.ready()
        self._pinged_at = time.monotonic()


def _get_last_good_path() -> Path:
    return user_state_path("assistive", appauthor=False) / "last-good.toml"


def _save_last_good(profile: Profile) -> None:
    with suppress(UserError):
        assistive.save_text(_get_last_good_path(), profile.as_toml())


def _create_log_outputs() -> tuple[Outputs, list[str]]:
    try:
        events = assistive.new_log()
    except UserError as error:
        log.warning("No log is kept. %s", error)
        return Outputs(), ["no_log"]
    return Outputs(events=events, health=events.with_name(f"{events.stem}-health.csv")), []
