"""`assistive report`: reads the walks, and writes the HTML page and the CSV files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median
from typing import Any

import jinja2

from assistive import OutputPolicy, PageServer, UserError

from .csv_export import format_events_csv, format_walks_csv
from .display_names import get_display_name
from .recorder import EVENTS_FILE
from .walks import Walk, read_walks

MAX_WALKS, DETAILED_WALKS, LISTED_EVENTS = 2000, 30, 200
BIN_COUNT = 300  # The horizontal resolution of a timeline.
METRICS = ("contacts", "speed_mps", "ppws")  # Attributes of `Walk`.
DURATION_TOLERANCE_S = 2  # A log can outlast its recording by the shutdown time.


def write_report(
    paths: list[Path],
    out: Path,
    route_m: float | None,
    speed_mps: float | None,
    recording: Path | None,
    profile: str,
) -> list[Path]:
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out names the page, so it should end in .html, and {out} does not.")
    events_path = out.with_name(f"{out.stem}-events.csv")
    formatters = {out.with_suffix(".csv"): format_walks_csv, events_path: format_events_csv}
    policy = OutputPolicy("report", [*paths, *filter(None, [recording])], private=True)
    for path in (out, *formatters):
        policy.check_path(path)
    walks: list[Walk] = []
    replay = None
    recorded = [path for path in paths if (path / "frames.jsonl").is_file()]
    replay_source = recording or (recorded[-1] if recorded else None)
    with ExitStack() as stack:
        outputs = {}
        if replay_source:
            from .replay import TIME_MISMATCH, make_replay, open_outputs

            sources = {*recorded, replay_source}
            outputs = {path: stack.enter_context(open_outputs(path, profile)) for path in sources}
        groups = (outputs[path][:1] if path in recorded else _find_logs(path) for path in paths)
        logs = dict.fromkeys(log.resolve() for group in groups for log in group)
        explicit_paths = {path.resolve() for path in paths}
        for log in logs:
            walks += read_walks(log, route_m, speed_mps, is_explicit=log in explicit_paths)
            if len(walks) > MAX_WALKS:
                raise UserError(f"A report holds up to {MAX_WALKS} walks. Give fewer logs.")
        _validate_walks(walks, paths)
        replayed = walks[-1]
        if replay_source:
            log_path, audio_path = outputs[replay_source]
            replayed = next((walk for walk in walks if walk.path == log_path.resolve()), replayed)
            source_walk, *_ = read_walks(log_path, None, None, is_explicit=False) or [replayed]
            dates_differ = source_walk.start.date and source_walk.start.date != replayed.start.date
            if replayed.seconds > source_walk.seconds + DURATION_TOLERANCE_S or dates_differ:
                raise UserError(TIME_MISMATCH.format(replay_source, replayed.path))
            replay = make_replay(replay_source, replayed, audio_path, profile)
    policy.save_file(out, _render_page(walks, replay, replayed).encode(errors="replace"))
    for path, format_csv in formatters.items():
        policy.save_file(path, format_csv(walks).encode(errors="replace"))
    return [out, *formatters]


def _find_logs(path: Path) -> list[Path]:
    """Return the logs at `path` in natural order, so that walk2 precedes walk10."""
    if not path.is_dir():
        return [path]
    found = [*path.glob("*.[jJ][sS][oO][nN][lL]"), *path.glob(f"*/{EVENTS_FILE}")]
    return sorted(found, key=lambda log: re.sub(r"\d+", lambda digits: digits[0].zfill(12), os.fspath(log)))


def _validate_walks(walks: Sequence[Walk], paths: Sequence[Path]) -> None:
    if not walks:
        raise UserError(f"There are no events in {paths[0]}. Log a walk with: assistive run --events FILE")
    paths_by_wearer = {walk.start.wearer: walk.path for walk in walks if walk.start.wearer}
    if len(paths_by_wearer) > 1:
        first, second, *_ = paths_by_wearer.values()
        raise UserError(f"{first} and {second} name different wearers. A report is of one wearer's walks.")


def _render_page(walks: list[Walk], replay: Any, replayed: Walk) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("web"), PageServer.TEMPLATE_DIRECTORY]),
        autoescape=True,
    )
    environment.filters.update(duration=_format_duration, number=_format_number, count_text=_format_count)
    groups = {name: [w for w in walks if w.silent == (name == "silent")] for name in ("aided", "silent")}
    leads = sorted(lead for walk in groups["aided"] for lead in walk.leads_s)
    return environment.get_template("report.html").render(
        walks=walks,
        wearer=next((walk.start.wearer for walk in walks if walk.start.wearer), ""),
        groups=groups,
        means={name: {key: _compute_mean(groups[name], key) for key in METRICS} for name in groups},
        series={key: [getattr(walk, key) for walk in walks] for key in METRICS},
        leads=leads,
        warning_s=median(leads) if leads else None,
        kinds=sum((walk.counts_by_kind for walk in groups["aided"]), Counter[str]()).most_common(),
        timeline=_build_timeline,
        detailed=DETAILED_WALKS,
        listed=LISTED_EVENTS,
        replay=replay,
        replayed_number=walks.index(replayed) + 1,
        captions=[[e.time - replayed.start.time, e.caption] for e in replayed.events] if replay else [],
    )


def _compute_mean(walks: Sequence[Walk], metric: str) -> float | None:
    values = [value for walk in walks if (value := getattr(walk, metric)) is not None]
    return fmean(values) if values else None


def _build_timeline(walk: Walk) -> list[tuple[str, str, int, list[tuple[float, float]]]]:
    """Return rows of (name, style, count, spans). A span is (start, width) in percent."""

    def get_column(time: float) -> int:
        fraction = (time - walk.start.time) / (walk.seconds or 1)
        return max(0, min(BIN_COUNT - 1, int(fraction * BIN_COUNT)))

    def merge_spans(columns: set[int]) -> list[tuple[float, float]]:
        starts, ends = (sorted(c for c in columns if c + offset not in columns) for offset in (-1, 1))
        runs = zip(starts, ends, strict=True)
        return [(round(100 * a / BIN_COUNT, 2), round(100 * (b + 1 - a) / BIN_COUNT, 2)) for a, b in runs]

    columns_by_name: dict[str, set[int]] = defaultdict(set)
    for alert in walk.alerts:
        columns_by_name[get_display_name(alert.kind or "other", alert.state)].add(get_column(alert.time))
    counts = walk.counts_by_kind.most_common(20)
    rows = [(name, "alert", count, merge_spans(columns_by_name[name])) for name, count in counts]
    for name, mark in (("Contact", "contact"), ("False alert", "false_alert")):
        if times := walk.get_mark_times(mark):
            rows.append((name, mark, len(times), merge_spans(set(map(get_column, times)))))
    if walk.faults:
        columns = {c for f in walk.faults for c in range(get_column(f.start), get_column(f.end) + 1)}
        rows.append(("Fault", "fault", len(walk.faults), merge_spans(columns)))
    return rows


def _format_number(value: float | None, decimals: int = 0) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,.{decimals}f}"


def _format_count(value: float | None) -> str:
    """Format a count, with one decimal only if it is a fractional mean over laps."""
    return _format_number(value, int(bool(value and value % 1)))


def _format_duration(seconds: float) -> str:
    minutes, second = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"
