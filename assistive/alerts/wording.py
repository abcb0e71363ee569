"""Builds alert text in the profile's language, units and style."""

from collections.abc import Iterable

from assistive.alerts.conditions import Condition
from assistive.alerts.system_cues import OWN_CUES
from assistive.common.translation import N_, get_system_language, load_catalogue
from assistive.types.alert import Alert, AlertType, Cue, compute_side
from assistive.types.finding import Finding
from assistive.types.settings import ProfileSettings

METRE_PHRASES = {
    0.5: N_("half a metre"),
    1.0: N_("one metre"),
    1.5: N_("one and a half metres"),
    2.0: N_("two metres"),
    3.0: N_("three metres"),
    4.0: N_("four metres"),
    5.0: N_("five metres"),
    6.0: N_("over five metres"),
}
FOOT_COUNTS, FOOT_M = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20), 0.3048
STEP_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12)
SIDE_PHRASES = (N_("left"), N_("ahead"), N_("right"))
HOURS = (N_("ten o'clock"), N_("eleven o'clock"), N_("twelve o'clock"), N_("one o'clock"), N_("two o'clock"))
URGENT_PHRASE, FAR_PHRASE, APPROXIMATE_TEMPLATE = N_("close"), N_("far off"), N_("about {distance}")
FAR_RATIO = 1.3
"""The nominal distance of the "far" phrase, as a multiple of the largest spoken distance."""
ROUNDING_BIAS = 0.93
"""Favours the nearer phrase, so that the wearer reaches an obstacle late rather than early."""
MAX_SWAY_DEG = 4.5
"""Chest sway alone shifts the bearing of a distant object by this much."""
SIDE_GAIN = 1.15
"""Makes a pan over 0.43, a lateral offset of 15 cm, round to one side."""


class Speaker:
    """Builds the text of alerts for one profile.

    >>> from assistive import load_profile
    >>> Speaker(load_profile("home")).describe(Cue("a", None, "Pole", 1), Finding("a", None, 1, 2, -20))
    'Pole, two metres, left'
    """

    def __init__(self, profile: ProfileSettings) -> None:
        self._settings = settings = profile.wording
        self.language: str = get_system_language() if settings.language == "system" else settings.language
        """The language code, such as "pt"."""
        self._catalogue = load_catalogue(self.language)
        ngettext, step_m = self._catalogue.ngettext, profile.wearer.step_m
        self._distance_phrases = phrases = {
            "metres": {metres: self.say(phrase) for metres, phrase in METRE_PHRASES.items()},
            "feet": {n * FOOT_M: ngettext("one foot", "{n} feet", n).format(n=n) for n in FOOT_COUNTS},
            "steps": {
                n * step_m: ngettext("one step away", "{n} steps away", n).format(n=n) for n in STEP_COUNTS
            },
        }[settings.units]
        template, far_metres = self.say(APPROXIMATE_TEMPLATE), self.say(METRE_PHRASES[6])
        self._approximate_phrases = {
            metres: template.format(distance=text) for metres, text in phrases.items() if text != far_metres
        }
        phrases[FAR_RATIO * max(phrases)] = far_metres if settings.units == "metres" else self.say(FAR_PHRASE)

    def say(self, phrase: str) -> str:
        """Return `phrase` in the wearer's language."""
        return self._catalogue.gettext(phrase) if phrase else ""

    def plain(self, kind: AlertType, time: float, cue: Cue) -> Alert:
        """Return an alert whose text is only the phrase of `cue`."""
        return Alert(kind, time, cue, self.say(cue.phrase))

    def of_condition(self, time: float, cause: str, row: Condition, cue: Cue | None = None) -> Alert:
        """Return the alert for the start of the condition `row`, or for its end if `cue` is given."""
        kind: AlertType = "notice" if row.cue.kind != "fault" else "recovered" if cue else "fault"
        cue = cue or row.cue
        text = ", ".join(filter(None, [self.say(cue.phrase), row.plugin_name]))
        return Alert(kind, time, cue, text, cause=cause)

    def describe(self, cue: Cue, finding: Finding, urgent: bool = False) -> str:
        """Return the phrase, distance and direction, in that order, so an interruption loses least."""
        replacement, *suffixes = cue.words(finding) if cue.words else [None]
        terse = self._settings.style == "terse"
        parts = [self.say(replacement or cue.phrase)]
        distance_m = finding.rough_distance_m if finding.distance_m is None else finding.distance_m
        if urgent:
            parts.append(self.say(URGENT_PHRASE))
        elif distance_m is not None and not terse:
            metres = min(self._distance_phrases, key=lambda key: abs(key - distance_m * ROUNDING_BIAS))
            approximate = finding.distance_m is None and self._approximate_phrases.get(metres)
            parts.append(approximate or self._distance_phrases[metres])
        if finding.bearing_deg is not None:
            clock = self._settings.direction == "clock" or (self._settings.direction == "mixed" and cue.clock)
            hour = _compute_clock_offset(cue, finding, finding.bearing_deg, clock)
            if hour or not (terse or (any(suffixes) and not cue.clock)):
                parts.append(self.say(HOURS[2 + hour] if clock else SIDE_PHRASES[1 + max(-1, min(1, hour))]))
        return ", ".join(parts + [self.say(phrase) for phrase in suffixes if phrase and not terse])

    def fixed_phrases(self, cues: Iterable[Cue], more: Iterable[str] = ()) -> list[str]:
        """Return every comma-separated phrase that `cues`, `more` and the system messages can produce."""
        phrases = [*(cue.phrase for cue in (*cues, *OWN_CUES)), *SIDE_PHRASES, *HOURS, URGENT_PHRASE, *more]
        distances = [*self._distance_phrases.values(), *self._approximate_phrases.values()]
        texts = [*map(self.say, filter(None, phrases)), *distances]
        return sorted({part for phrase in texts for part in phrase.split(", ")})


def _compute_clock_offset(cue: Cue, finding: Finding, bearing_deg: float, clock: bool) -> int:
    """Return hours from twelve o'clock, -2 to 2. A hazard at a side of the corridor counts as one."""
    hour = max(-2, min(2, round(bearing_deg / 30)))
    side = round(compute_side(finding) * SIDE_GAIN) * (abs(bearing_deg) > MAX_SWAY_DEG)
    return hour if cue.clock and clock else hour or side
