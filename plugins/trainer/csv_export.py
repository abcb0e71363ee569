"""A report's metrics and events as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from .walks import Walk

BOM = "\N{BYTE ORDER MARK}"  # Makes spreadsheet programs decode the file as UTF-8.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+@-])")


def format_walks_csv(walks: Sequence[Walk]) -> str:
    kinds = sorted({kind for walk in walks for kind in walk.counts_by_kind})
    header = "walk log wearer date condition seconds route_m laps route_s speed_mps ppws contacts"
    header += " contacts_unwarned alerts false_alerts warning_s faults no_warnings_s"
    rows = []
    for number, walk in enumerate(walks, start=1):
        identity = number, walk.name, walk.start.wearer, walk.start.date, "silent" if walk.silent else "aided"
        timing = walk.seconds, walk.route_m, len(walk.laps), walk.route_s, walk.speed_mps, walk.ppws
        false_alert_count = len(walk.get_mark_times("false_alert"))
        counts = walk.contacts, walk.unwarned_contacts, len(walk.alerts), false_alert_count
        coverage = walk.warning_s, len(walk.faults), walk.blind_s
        rows.append([*identity, *timing, *counts, *coverage, *(walk.counts_by_kind[kind] for kind in kinds)])
    return _format_csv([*header.split(), *kinds], rows)


def format_events_csv(walks: Sequence[Walk]) -> str:
    keys = ("type", "kind", "state", "distance_m", "bearing_deg", "lead_s", "cause", "mark", "text")
    rows = (
        [number, event.time - walk.start.time, *(getattr(event, key) for key in keys)]
        for number, walk in enumerate(walks, start=1)
        for event in walk.events
    )
    return _format_csv(["walk", "seconds", *keys], rows)


def _format_csv(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_format_cell, header))
    writer.writerows(map(_format_cell, row) for row in rows)
    return BOM + text.getvalue()


def _format_cell(value: object) -> object:
    """Format `value`, prefixing an apostrophe to text that a spreadsheet would evaluate as a formula.

    Some locales split cells at semicolons, so text after a semicolon is escaped too.
    """
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", value)
    return f"{round(value, 2):.12g}" if isinstance(value, float) else value
