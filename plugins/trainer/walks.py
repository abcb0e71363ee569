"""Reads event logs and computes each walk's metrics."""

import json
import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean, median

from pydantic import BaseModel, ConfigDict, Field

from assistive import UserError, load_profile

from .display_names import BLINDING_CAUSES, MARK_NAMES, get_display_name

log = logging.getLogger(__name__)
MAX_BYTES = 100_000_000
MAX_SPEED_MPS = 3.0  # A faster lap is a false start or an accidental key press.
WARNING_WINDOW_S = 4.0  # A contact within this time after an alert counts as warned.
MAX_REORDER_S = 5  # A larger backward time jump starts a new walk.


@cache
def _load_hazard_flags() -> dict[str, dict[str | None, bool]]:
    """Return `Cue.hazard` by kind and state, for the cues of all installed detectors."""
    flags: dict[str, dict[str | None, bool]] = {"taught": {}}  # Its cues depend on the profile.
    for detector in load_profile("shipped:home").registry.classes("detectors").values():
        for cue in detector.cues:
            flags.setdefault(cue.kind, {}).setdefault(cue.state, cue.hazard)
    return flags


def _is_hazard(kind: str | None, state: str | None) -> bool:
    """Classify an event without `is_hazard`. A `kind` that no installed detector has counts as a hazard."""
    states = _load_hazard_flags().get(kind or "")
    return states is None or states.get(state, states.get(None, any(states.values())))


class Event(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)
    type: str
    time: float = Field(gt=-1e12, lt=1e12)
    kind: str | None = None
    state: str | None = None
    distance_m: float | None = None
    bearing_deg: float | None = None
    lead_s: float | None = None
    urgent: bool = False
    again: bool = False
    is_hazard: bool | None = None
    text: str = ""
    cause: str | None = None
    mark: str | None = None
    wearer: str = ""
    date: str = ""
    silent: bool = False
    preferred_speed_mps: float | None = Field(None, gt=0)

    @property
    def is_warning(self) -> bool:
        """Whether the event reports a collision or fall hazard."""
        return _is_hazard(self.kind, self.state) if self.is_hazard is None else self.is_hazard

    @property
    def caption(self) -> str:
        name = self.kind and get_display_name(self.kind, self.state)
        return MARK_NAMES.get(self.mark or "") or self.text or name or self.type


@dataclass(frozen=True)
class Fault:
    start: float
    end: float
    cause: str
    text: str


@dataclass(frozen=True, eq=False)
class Walk:
    path: Path
    events: list[Event]
    route_m: float | None = None
    preferred_speed_mps: float | None = None

    @property
    def name(self) -> str:
        """The log's file name, or the directory name for a recording."""
        return self.path.parent.name if self.path.with_name("frames.jsonl").exists() else self.path.name

    @property
    def start(self) -> Event:
        return self.events[0]

    @cached_property
    def seconds(self) -> float:
        return max(event.time for event in self.events) - self.start.time

    @property
    def is_complete(self) -> bool:
        """Whether the log has both start and stop. A truncated log does not give the walk's duration."""
        return (self.start.type, self.events[-1].type) == ("start", "stop")

    @cached_property
    def silent(self) -> bool:
        return self.start.silent or any(alert.type == "withheld" for alert in self.alerts)

    @cached_property
    def alerts(self) -> list[Event]:
        """The alerts that were issued or, in a silent walk, withheld."""
        return [event for event in self.events if event.type in ("alert", "withheld")]

    @cached_property
    def counts_by_kind(self) -> Counter[str]:
        pairs = Counter((alert.kind or "other", alert.state) for alert in self.alerts)
        return sum((Counter({get_display_name(*pair): count}) for pair, count in pairs.items()), Counter())

    @cached_property
    def _marks(self) -> list[Event]:
        return [event for event in self.events if event.type == "mark"]

    def get_mark_times(self, mark: str) -> list[float]:
        return [event.time for event in self._marks if event.mark == mark]

    @cached_property
    def laps(self) -> list[tuple[float, float]]:
        """The (start, end) times of each lap. Of consecutive equal marks, the last is used."""
        laps: dict[float, float] = {}
        start_time = self.start.time if self.start.type == "start" else None
        if starts := self.get_mark_times("route_start"):
            start_time = None
        for event in self._marks:
            if event.mark == "route_start":
                start_time = event.time
            elif event.mark == "route_end" and start_time is not None:
                laps[start_time] = event.time
        if not laps and self.is_complete:
            laps[starts[-1] if starts else self.start.time] = self.events[-1].time
        min_lap_s = (self.route_m or 1) / MAX_SPEED_MPS
        return [(start, end) for start, end in laps.items() if end - start > min_lap_s]

    @property
    def route_s(self) -> float | None:
        return fmean(end - start for start, end in self.laps) if self.laps else None

    @property
    def speed_mps(self) -> float | None:
        return self.route_m / self.route_s if self.route_m and self.route_s else None

    @cached_property
    def _contacts(self) -> list[float]:
        """The times of contacts during a lap. A mark can lag its contact by `WARNING_WINDOW_S`."""
        windows = [(start, end + WARNING_WINDOW_S) for start, end in self.laps]
        times = self.get_mark_times("contact")
        return [time for time in times if not windows or any(a <= time <= b for a, b in windows)]

    @property
    def contacts(self) -> float | None:
        """The mean contact count per lap, or None for a false start."""
        return None if self.is_complete and not self.laps else len(self._contacts) / max(1, len(self.laps))

    @cached_property
    def unwarned_contacts(self) -> float:
        times = sorted(alert.time for alert in self.alerts if alert.type == "alert" and alert.is_warning)
        indexed = ((time, bisect_right(times, time)) for time in self._contacts)
        count = sum(not index or time - times[index - 1] > WARNING_WINDOW_S for time, index in indexed)
        return count / max(1, len(self.laps))

    @property
    def ppws(self) -> float | None:
        preferred = self.preferred_speed_mps or self.start.preferred_speed_mps
        return 100 * self.speed_mps / preferred if self.speed_mps and preferred else None

    @cached_property
    def leads_s(self) -> list[float]:
        """The lead time of each hazard's first alert, estimated from the walking speed if not logged."""
        initial = [alert for alert in self.alerts if alert.is_warning and not alert.again]
        if any(alert.lead_s is not None for alert in self.alerts) or not self.speed_mps:
            return [alert.lead_s for alert in initial if alert.lead_s is not None]
        return [a.distance_m / self.speed_mps for a in initial if a.distance_m is not None and not a.urgent]

    @property
    def warning_s(self) -> float | None:
        return median(self.leads_s) if self.leads_s else None

    @cached_property
    def faults(self) -> list[Fault]:
        """The fault intervals. Repeats of an active fault are merged."""
        active: dict[str, Event] = {}
        intervals = []
        for event in self.events:
            cause = event.cause or ""
            if event.type in ("fault", "recovered"):
                # Only one blinding fault is reported at a time, and one recovery event clears it.
                ended = (active.keys() & BLINDING_CAUSES) - {cause} if cause in BLINDING_CAUSES else set()
                ended |= {cause} if event.type == "recovered" else set()
                intervals += [(active.pop(other), event.time) for other in ended if other in active]
                if event.type == "fault":
                    active.setdefault(cause, event)
        intervals += [(onset, self.start.time + self.seconds) for onset in active.values()]
        faults = (Fault(onset.time, end, onset.cause or "", onset.caption) for onset, end in intervals)
        return sorted(faults, key=lambda fault: fault.start)

    @property
    def blind_s(self) -> float:
        return sum(fault.end - fault.start for fault in self.faults if fault.cause in BLINDING_CAUSES)


def read_walks(path: Path, route_m: float | None, speed_mps: float | None, is_explicit: bool) -> list[Walk]:
    """Split a log into walks at its start events. Unless `is_explicit`, a non-log file is no error."""
    walks: list[Walk] = []
    for event in _read_events(path, is_explicit):
        if not walks or event.type == "start" or event.time < walks[-1].events[-1].time - MAX_REORDER_S:
            walks.append(Walk(path, [], route_m, speed_mps))
        walks[-1].events.append(event)
    return walks


def _read_events(path: Path, is_explicit: bool) -> Iterator[Event]:
    invalid_lines, has_events = [], False
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than 100 MB, which is weeks of walking. Give a shorter log.")
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                # After a loss of power, the next log may begin in the middle of a line.
                if (index := line.rfind('{"type": "start"')) > 0:
                    invalid_lines.append(number)
                    line = line[index:]
                try:
                    if line.strip():
                        yield Event.model_validate({k.lower(): v for k, v in json.loads(line).items()})
                        has_events = True
                except (ValueError, AttributeError, RecursionError):
                    invalid_lines.append(number)
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text, so it is no event log.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if invalid_lines and not has_events and is_explicit:
        raise UserError(f"{path} is no event log. Make one with: assistive run --events FILE")
    if invalid_lines:
        message = "%s: lines that are cut off or no events are left out: %d. The first is line %d."
        log.warning(message, path, len(invalid_lines), invalid_lines[0])
