"""The table of faults and notices, with the cues that announce their start and end."""

from dataclasses import dataclass, replace

from assistive.common.translation import N_
from assistive.types.alert import Cue, Priority

REMINDER_INTERVAL_S = 20.0
FAULT_TONE_HZ = (311, 220, 311, 220)


@dataclass(frozen=True)
class Condition:
    """A fault or notice about the device itself."""

    cue: Cue
    """Announces its start. The kind is "fault" if it reduces protection, otherwise "notice"."""
    recovery_cue: Cue | None = None
    """Announces its end."""
    repeat_s: float | None = None
    """The interval between reminders. None announces it once."""
    plugin_name: str | None = None
    """The plugin that failed, which is spoken after the phrase."""
    blocks_output: bool = False
    """Whether announcements are lost while it is active, and must be repeated afterwards."""

    @property
    def stops_all_warnings(self) -> bool:
        """Whether it stops all warnings."""
        return self.recovery_cue is _FULL_RECOVERY_CUE


def _make_total_fault(phrase: str, priority: Priority = Priority.TOTAL_FAULT) -> Condition:
    cue = Cue("fault", None, phrase, priority, FAULT_TONE_HZ, hazard=False, buzz="===")
    return Condition(cue, _FULL_RECOVERY_CUE, REMINDER_INTERVAL_S)


def _make_fault(
    phrase: str, buzz: str, recovery_phrase: str, repeat_s: float | None = REMINDER_INTERVAL_S
) -> Condition:
    cue = Cue("fault", None, phrase, Priority.PARTIAL_FAULT, FAULT_TONE_HZ, hazard=False, buzz=buzz)
    return Condition(cue, _make_recovery_cue(recovery_phrase), repeat_s)


def _make_output_fault(phrase: str, recovery_phrase: str) -> Condition:
    return replace(_make_fault(phrase, "==.", recovery_phrase), blocks_output=True)


def _make_notice(phrase: str, buzz: str = "=--", recovery_cue: Cue | None = None) -> Condition:
    cue = Cue("notice", None, phrase, Priority.NOTICE, (392, 311), hazard=False, buzz=buzz)
    return Condition(cue, recovery_cue)


def _make_recovery_cue(phrase: str, buzz: str = "-=") -> Cue:
    return Cue("recovered", None, phrase, Priority.RECOVERY, (392, 523), hazard=False, buzz=buzz)


_FULL_RECOVERY_CUE = _make_recovery_cue(N_("Guide working again"), ".-=")
CONDITIONS: dict[str, Condition] = {
    "engine": _make_total_fault(N_("Guide stopped, no warnings"), Priority.ENGINE_FAILURE),
    "covered": _make_total_fault(N_("Camera covered, no warnings")),
    "no_depth": _make_total_fault(N_("No depth, no warnings")),
    "no_camera": _make_total_fault(N_("No camera, check the cable")),
    "warnings_off": replace(_make_total_fault(N_("Warnings are off")), repeat_s=None),
    "slow": _make_fault(N_("Guide is slow, warnings may be late"), "==", N_("Guide at full speed")),
    "vital_plugin": _make_fault(N_("Some warnings are off"), "==", N_("Plugin working again")),
    "plugin": _make_fault(N_("A plugin failed"), "==-", N_("Plugin working again"), repeat_s=None),
    "doors_off": _make_fault(N_("Doors are off"), "==-", N_("Doors are on"), repeat_s=None),
    "no_sound": _make_output_fault(N_("No sound, check the earphones"), N_("Sound is back")),
    "no_vibration": _make_output_fault(N_("No vibration"), N_("Vibration is back")),
    "overheated": _make_fault(N_("Too hot, switch off soon"), "==..", N_("Cooling down"), repeat_s=60),
    "hot": _make_notice(
        N_("Guide is hot, doors are slower"), "=-..", _make_recovery_cue(N_("Guide has cooled"))
    ),
    "battery_empty": replace(_make_notice(N_("Battery nearly empty"), "==..."), repeat_s=60),
    "battery_low": _make_notice(N_("Battery low"), "=-..."),
    "usb2": _make_notice(N_("Slow camera link, plug it in again")),
    "no_log": _make_notice(N_("Logging has stopped, warnings go on")),
    "old_profile": _make_notice(N_("Profile has a mistake, using the last good one")),
    "taught_missing": _make_notice(N_("A taught thing is missing")),
}
"""Every built-in fault and notice, by the `cause` in its events."""


def get_condition(cause: str) -> Condition:
    """Return the built-in condition, or a one-time notice that speaks `cause` verbatim."""
    return CONDITIONS.get(cause) or _make_notice(cause)


def make_plugin_failure(name: str, vital: bool) -> dict[str, Condition]:
    """Return the condition of a failed plugin, by cause. `vital` means that warnings are lost."""
    return {f"plugin:{name}": replace(CONDITIONS["vital_plugin" if vital else "plugin"], plugin_name=name)}
