"""Door cues and state selection, shared by every door detector."""

from collections.abc import Mapping
from functools import partial

from assistive.common.translation import N_
from assistive.types.alert import Cue, Priority
from assistive.types.finding import Finding

SWING_PHRASES = {"towards": N_("opens towards you"), "away": N_("opens away from you")}
HANDLE_PHRASES = {"left": N_("handle on the left"), "right": N_("handle on the right")}
MIN_STATE_PROBABILITY = 0.42
MAX_CLOSED_PROBABILITY = 0.2
"""The limit for reporting "open". Calling a closed glass door open is the most harmful error."""


def select_door_state(probabilities: Mapping[str, float]) -> str | None:
    """Return the most probable door state, or None if it is too uncertain to announce."""
    state = max(probabilities, key=probabilities.__getitem__)
    may_be_closed = state == "open" and probabilities.get("closed", 0) > MAX_CLOSED_PROBABILITY
    return None if may_be_closed or probabilities[state] < MIN_STATE_PROBABILITY else state


def _get_door_phrases(finding: Finding) -> tuple[str | None, ...]:
    swing, handle = (str(finding.details.get(key)) for key in ("swing", "handle"))
    return None, SWING_PHRASES.get(swing), HANDLE_PHRASES.get(handle)


_make_cue = partial(Cue, "door", tone_hz=(660,), hazard=False, soft=True, words=_get_door_phrases, clock=True)
DOOR_CUES: tuple[Cue, ...] = (
    _make_cue("closed", N_("Door closed"), Priority.LANDMARK, buzz="--"),
    _make_cue("semi_open", N_("Door half open"), Priority.LANDMARK, buzz="--."),
    _make_cue("open", N_("Door open"), Priority.LANDMARK, buzz="--.."),
    _make_cue(None, N_("Door"), Priority.LANDMARK, buzz="---"),
)
"""`Detector.cues` for a door detector."""
DOOR_PHRASES: tuple[str, ...] = (*SWING_PHRASES.values(), *HANDLE_PHRASES.values())
"""`Detector.phrases` for a door detector."""
