"""Alerts, and the cues that define how each one is rendered."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any, Literal

from assistive.types.finding import STATES, Finding

AlertType = Literal[
    "alert", "answer", "mode", "fault", "recovered", "notice", "start", "stop", "tick", "mark"
]
"""The `type` of an alert in the event log."""
POSSIBLE_DROPS = {("drop", None), ("stairs", "down"), ("surface", "unknown")}
"""Kinds and states. A drop with no depth readings beyond its edge is reported as an unknown surface."""
STANDARD_KINDS = {*STATES, "landing"}
"""Kinds for which a log reader knows which states are hazards."""
QUEUE_TIMEOUTS_S = {"alert": 1.5, "answer": 5.0, "tick": 0.2}
"""By alert type. A warning expires after nearly two metres of walking."""
DEFAULT_TIMEOUT_S = 10.0
DEFERRED_TIMEOUT_S = 5.0
"""Queue timeout of a deferred alert. It covers the "Mute off" notice and two other messages."""
URGENT_PRIORITY_BOOST = 25
"""Ranks an urgent obstacle above a distant head-height one."""
FULL_PAN_OFFSET_M = 0.35
"""Lateral offset of a finding at the wearer's shoulder."""
FULL_PAN_BEARING_DEG = 25
"""Bearing of a steering target near the edge of the image."""
MAX_TONE_HZ = 12_000
"""Keeps a note's second harmonic under the Nyquist frequency of the 48 kHz output."""


class Priority(IntEnum):
    """The priorities of the built-in cues. A higher one interrupts a lower one. Any `int` is valid too."""

    LOWEST = 0
    """Interrupts nothing: the stop message, and cues that are never rendered."""
    HEARTBEAT = 5
    """The periodic tick while there is nothing to report."""
    STATUS = 10
    """The start message and the gesture tick."""
    SMOOTH_GROUND = 15
    """A return to smooth ground."""
    INFORMATION = 20
    """Uneven ground, and any finding that has no cue."""
    TAUGHT_OBJECT = 21
    """An object that the user has taught."""
    LANDMARK = 22
    """A door, or rough ground."""
    UNSEEN_FLOOR = 25
    """Floor that returns no depth."""
    NOTICE = 28
    """A device condition that leaves all warnings working."""
    RECOVERY = 30
    """The end of a fault or notice."""
    RESPONSE = 35
    """The response to a button press or gesture."""
    PARTIAL_FAULT = 38
    """A fault that leaves some warnings working. Obstacle warnings interrupt it."""
    LOW_OBSTACLE = 40
    """An obstacle near the floor."""
    LANDING = 45
    """The end of a flight of stairs."""
    OBSTACLE = 50
    """An obstacle at body height, or a person."""
    STAIRS_UP = 60
    """Ascending stairs."""
    HEAD_OBSTACLE = 70
    """An obstacle at head height. A mute never silences a hazard at this level or above."""
    TOTAL_FAULT = 90
    """A fault that stops all warnings."""
    DROP = 120
    """A drop. It outranks an urgent head-height obstacle."""
    STAIRS_DOWN = 146
    """Descending stairs. It outranks an urgent drop, which it replaces."""
    ENGINE_FAILURE = 200
    """The engine has stopped. It interrupts every other message."""


class Retention(float, Enum):
    """Values of `Cue.memory_s` that are not a duration."""

    UNTIL_PASSED = math.inf
    """Keep the hazard until the wearer passes it or turns away, as for a drop."""


@dataclass(frozen=True)
class Cue:
    """The phrase, tone, vibration and alert policy for one kind and state of finding.

    >>> Cue("puddle", None, "Puddle", priority=Priority.LOW_OBSTACLE, tone_hz=(500, 400)).hazard
    True
    """

    kind: str
    """The `Finding.kind` that this cue applies to."""
    state: str | None
    """The `Finding.state` that it applies to. None also matches every state that has no cue."""
    phrase: str
    """The text to speak, before translation. It may be empty."""
    priority: Priority | int
    """A cue with a higher priority plays first."""
    tone_hz: tuple[float, ...] = ()
    """The frequency of each note of the beep."""
    hazard: bool = True
    """A hazard is announced within the alert distance in every mode, and beeps during the approach.
    Any other finding is announced once, in the modes that list its detector."""
    memory_s: float | Retention = 6.0
    """How long a hazard stays tracked after it leaves the top or bottom of the view."""
    urges: bool = True
    """Whether a hazard is announced again, as urgent, when it is one step away."""
    soft: bool = False
    """Whether it ticks slowly and quietly from the finding's side while the finding persists."""
    usual: bool = False
    """Whether this is the default state of its kind. Such a kind is announced only on a state change."""
    topic: str | None = None
    """Findings with the same topic and position are one object. The default topic is `kind`."""
    covers: tuple[str, ...] = ()
    """The obstacle states to suppress at the same distance, because the obstacle is this finding."""
    words: Callable[[Finding], Sequence[str | None]] | None = None
    """Maps a finding to a replacement for `phrase`, then phrases to append. Each may be None."""
    clock: bool = False
    """Whether the direction is spoken as a clock position, which suits a steering target."""
    buzz: str = "-.-"
    """The vibration pattern, one character per pulse: ' is a tap, . short, - long and = very long."""
    names: tuple[str, ...] = ()
    """The obstacle states that use this cue when the obstacle is at this finding's position."""
    moves: bool = False
    """Whether the object can move. It is announced if it enters the path, but not if it keeps pace ahead."""
    describes: str | None = None
    """The kind that this finding annotates. It has no alert of its own: its details are merged into
    the finding of that kind at the same position, and its `words` extend the answer to "what is ahead"."""

    def __post_init__(self) -> None:
        if set(self.buzz) - set("'.-="):
            raise ValueError(f"buzz is {self.buzz!r}; expected only the characters ' . - and =")
        if not all(0 < frequency_hz < MAX_TONE_HZ for frequency_hz in self.tone_hz):
            raise ValueError(f"tone_hz is {self.tone_hz}; expected frequencies under {MAX_TONE_HZ:,} Hz")

    @property
    def vital(self) -> bool:
        """Whether it ignores a mute: a possible drop, or a hazard from `Priority.HEAD_OBSTACLE` up."""
        is_possible_drop = (self.kind, self.state) in POSSIBLE_DROPS
        return self.hazard and (self.priority >= Priority.HEAD_OBSTACLE or is_possible_drop)

    @property
    def subject(self) -> str:
        """`topic` if it is set, otherwise `kind`."""
        return self.topic or self.kind


@dataclass(frozen=True)
class Alert:
    """One message to the wearer."""

    type: AlertType
    """The event type."""
    time: float
    """Source time in seconds."""
    cue: Cue
    """The tone, vibration and priority to render it with."""
    text: str = ""
    """The translated text. Commas separate its fixed phrases."""
    urgent: bool = False
    """Whether the hazard is one step away."""
    finding: Finding | None = None
    """The finding that it reports."""
    mode: str | None = None
    """The new mode, for a mode change."""
    cause: str | None = None
    """The condition that a fault, notice or recovery reports, such as "no_camera"."""
    volume: int | None = None
    """The new volume, in 3 dB steps from the profile's. None leaves it unchanged."""
    lead_s: float | None = None
    """The time to contact, if the wearer is approaching."""
    again: bool = False
    """Whether this object has been announced before."""
    deferred: bool = False
    """Whether a mute delayed it. It then stays queued behind the notice that ends the mute."""

    @property
    def topic(self) -> str:
        """The deduplication key: a newer alert with the same topic supersedes this one."""
        if self.finding is None:
            return self.cause or self.cue.kind
        return self.cue.topic or self.cue.kind + (self.cue.state or "")

    @property
    def fresh_s(self) -> float:
        """The queue timeout: the alert is discarded if it has not started by then."""
        return DEFERRED_TIMEOUT_S if self.deferred else QUEUE_TIMEOUTS_S.get(self.type, DEFAULT_TIMEOUT_S)

    @property
    def insists(self) -> bool:
        """Whether it restarts after an interruption."""
        return self.type in ("fault", "recovered", "notice", "mode")

    @property
    def rank(self) -> int:
        """The cue's priority, plus 25 if the alert is urgent."""
        return self.cue.priority + URGENT_PRIORITY_BOOST * self.urgent

    @property
    def side(self) -> float:
        """The stereo pan, from -1 at the wearer's left shoulder or beyond to 1 at the right."""
        if self.finding and self.cue.clock:
            return max(-1.0, min(1.0, (self.finding.bearing_deg or 0) / FULL_PAN_BEARING_DEG))
        return compute_side(self.finding) if self.finding else 0.0

    def as_json(self) -> dict[str, Any]:
        """Return the alert as a line of `--events`."""
        event: dict[str, Any] = {"type": self.type, "time": round(self.time, 6)}
        if self.finding:
            finding_json = self.finding.as_json()
            del finding_json["box"]
            # `type` and `time` come first, and a detail with the same key cannot overwrite them.
            event = {**event, **finding_json, **event, "urgent": self.urgent}
            if not self.cue.hazard and self.finding.kind not in STANDARD_KINDS:
                event["is_hazard"] = False
        optional_fields = {
            "again": bool(self.again),
            "mode": self.mode,
            "cause": self.cause,
            "mark": self.cue.state if self.type == "mark" else None,
            "lead_s": self.lead_s,
            "text": self.text,
        }
        return event | {key: value for key, value in optional_fields.items() if value}


def compute_side(finding: Finding) -> float:
    """Return the pan from -1 to 1. It uses the lateral offset, as the corridor spans only a few degrees."""
    offset_m = (finding.distance_m or 1.0) * math.sin(math.radians(finding.bearing_deg or 0))
    return max(-1.0, min(1.0, offset_m / FULL_PAN_OFFSET_M))
