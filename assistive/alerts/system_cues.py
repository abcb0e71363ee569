"""Cues for system messages. Hazard alerts interrupt the routine ones."""

from functools import partial

from assistive.alerts.conditions import CONDITIONS
from assistive.common.translation import N_
from assistive.types.alert import Cue, Priority

_make_cue = partial(Cue, hazard=False)
_make_response = partial(_make_cue, priority=Priority.RESPONSE)

START = _make_cue("start", None, N_("Guide on"), Priority.STATUS, (523, 659, 784), buzz=".-=")
# The lowest priority lets a recording's last warning finish.
STOP = _make_cue("stop", None, N_("Guide off"), Priority.LOWEST, (784, 659, 523), buzz="=-.")
GESTURE_TICK = _make_cue("tick", None, "", Priority.STATUS, (2000,), buzz="''")
HEARTBEAT = _make_cue("tick", "heartbeat", "", Priority.HEARTBEAT, (1500,), soft=True, buzz="'")
MODES = {
    "obstacle": _make_response("mode", "obstacle", N_("Obstacle mode"), tone_hz=(988, 740), buzz="=."),
    "door": _make_response("mode", "door", N_("Door mode"), tone_hz=(740, 988), buzz="=.."),
}
NOTHING_AHEAD = _make_response("answer", "nothing", N_("Nothing found ahead"), buzz=".=")
CANNOT_SEE = _make_response("answer", "blind", N_("Cannot see"), buzz="===")
MUTED = _make_response("mute", "on", N_("Muted"), tone_hz=(659, 440), buzz="=.=")
UNMUTED = _make_response("mute", "off", N_("Mute off"), tone_hz=(440, 659), buzz=".=.")
VOLUMES = {
    phrase.lower(): _make_response("volume", phrase.lower(), phrase, buzz="")
    for phrase in (N_("Louder"), N_("Loudest"), N_("Quieter"), N_("Quietest"))
}
SILENT_START = _make_cue(
    "start", "silent", N_("Silent walk, warnings are off"), Priority.TOTAL_FAULT, (523, 392), buzz="==="
)
PROFILE_CHANGED = _make_cue("profile", None, N_("Profile changed"), Priority.NOTICE, (523, 659), buzz="-=")
MARKS = {
    mark: _make_cue("mark", mark, "", Priority.LOWEST, buzz="")
    for mark in ("contact", "false_alert", "route_start", "route_end")
}
"""A trainer's annotations of a walk. They are logged but not announced."""
OWN_CUES: tuple[Cue, ...] = (
    *(START, SILENT_START, STOP, GESTURE_TICK, HEARTBEAT, *MODES.values(), NOTHING_AHEAD, CANNOT_SEE),
    *(MUTED, UNMUTED, *VOLUMES.values(), PROFILE_CHANGED),
    *(cue for condition in CONDITIONS.values() for cue in (condition.cue, condition.recovery_cue) if cue),
)
"""The cue of every system message: start, stop, modes, controls, faults and notices."""
