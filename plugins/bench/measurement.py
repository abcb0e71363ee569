"""Runs a profile for a fixed duration and summarizes its latency, CPU and memory use."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

import assistive
from assistive import Alert, Feedback, Frame, Profile, Registry, Settings, Step, UserError
from assistive.simulator import Box, Leg, Sensor, Walk, simulate

from . import stored_camera
from .stored_camera import DIRECTORY_VARIABLE, FPS, store_frames
from .timed_sound import TIMING_FILE_NAME, TimedSound

WARM_UP_S, SAMPLE_INTERVAL_S = 3.0, 0.5
EXCLUDED_PLUGINS = ("sound", "captions", "keys", "view")  # Replaced, or in need of a terminal.


class _Measurements:
    def __init__(self) -> None:
        self.stages: dict[str, list[float]] = defaultdict(list)
        self.taken_at: dict[float, float] = {}
        self.usage: list[tuple[float, dict[int, float], float]] = []
        self.faults: set[str] = set()
        self.picture = self.backbone = ""

    def add_step(self, step: Step) -> None:
        frame = step.scene.frame
        if step.time < WARM_UP_S or frame.taken_at is None or frame.fault:
            return
        self.taken_at[step.time] = frame.taken_at
        for stage, seconds in step.seconds.items():
            self.stages[stage].append(seconds)
        picture = frame.depth if frame.depth is not None else frame.colour
        self.picture = "" if picture is None else f"{picture.shape[1]}x{len(picture)}"
        self.backbone = step.scene.backbone.runtime_name if step.scene.backbone else ""
        if not self.usage or time.monotonic() - self.usage[-1][0] > SAMPLE_INTERVAL_S:
            cpu_s, rss_bytes = {}, 0
            for process in (psutil.Process(), *psutil.Process().children()):
                with suppress(psutil.Error):
                    cpu_s[process.pid] = sum(process.cpu_times()[:4])
                    rss_bytes += process.memory_info().rss
            self.usage.append((time.monotonic(), cpu_s, rss_bytes))


def measure_profile(name: str, source: str | None, mode: str, duration_s: float) -> dict[str, Any]:
    measured = _Measurements()

    class StepObserver(Feedback[Settings]):
        name, for_trainer = "bench", True

        def observe(self, step: Step) -> None:
            measured.add_step(step)

        def announce(self, alert: Alert) -> None:
            measured.faults |= {alert.cause or ""} if alert.type == "fault" else set()

    profile = assistive.load_profile(name, Registry(stored_camera))
    is_live = source is not None and source.lower().partition(":")[0] in ("camera", "webcam")
    channels: list[Any] = [StepObserver, *[TimedSound] * ("sound" in profile.feedback.channels)]
    with TemporaryDirectory() as directory:
        os.environ[DIRECTORY_VARIABLE] = directory
        if not is_live:
            frames = simulate_default_walk() if source is None else assistive.read_frames(source, profile)
            store_frames(frames, Path(directory))
        target, total_s = str(source) if is_live else DIRECTORY_VARIABLE, WARM_UP_S + duration_s
        exit_reason = assistive.run(_remove_plugins(profile), target, mode, None, total_s, channels=channels)
        path = Path(directory, TIMING_FILE_NAME)
        timings = np.loadtxt(path, ndmin=2) if path.is_file() and path.stat().st_size else np.empty((0, 4))
    if len(measured.usage) < 2:
        if exit_reason != "ended":
            raise KeyboardInterrupt
        raise UserError("Nothing was measured, because no pictures came. Check the camera, or the recording.")
    (start_time, start_cpu_s, _), (end_time, end_cpu_s, _) = measured.usage[0], measured.usage[-1]
    taken_at = measured.taken_at
    delays = [output - taken_at[frame] for frame, output in timings[:-1, :2].tolist() if frame in taken_at]
    total_cpu_s = sum(cpu_s - start_cpu_s.get(pid, 0) for pid, cpu_s in end_cpu_s.items())
    times = sorted(measured.taken_at)
    return {
        "profile": name,
        "mode": mode.lower(),
        "picture": measured.picture,
        "backbone": measured.backbone or None,
        "fps": round((len(times) - 1) / (times[-1] - times[0]), 1),
        "stages": {stage: _summarize_durations(seconds) for stage, seconds in measured.stages.items()},
        "frame_to_sound": _summarize_durations(delays) if delays else None,
        "sound_card": bool(timings[:, 2].any()),
        "underruns": int(timings[:, 3].max(initial=0)),
        "cpu_cores": round(total_cpu_s / (end_time - start_time), 2),
        "memory_mb": round(max(rss_bytes for _, _, rss_bytes in measured.usage) / 2**20),
        "faults": sorted(measured.faults),
    }


def format_results(results: dict[str, Any], as_json: bool) -> str:
    line = "{}: median {median_ms} ms, 99th percentile {p99_ms} ms, {count} times."
    if as_json:
        return json.dumps(results)
    summary = "The profile {profile} in {mode} mode ran at {fps} frames a second, of {picture} pixels."
    lines = [summary.format(**results)]
    lines += [f"The backbone runs in {results['backbone']}."] * bool(results["backbone"])
    lines += [line.format(f"Stage {name}", **summary) for name, summary in results["stages"].items()]
    if results["frame_to_sound"]:
        lines.append(line.format("Frame to sound", **results["frame_to_sound"]))
        notice = "There is no sound card, so the delay that is asked of one stands in for its own."
        lines.append(f"Gaps in the sound: {results['underruns']}." if results["sound_card"] else notice)
    else:
        lines.append("Frame to sound is not measured, because this profile makes no sound.")
    lines.append("All processes: {cpu_cores} cores, and {memory_mb} MB at most.".format(**results))
    return "\n".join(lines + [f"Faults meanwhile: {', '.join(results['faults'])}."] * bool(results["faults"]))


def simulate_default_walk() -> Iterator[Frame]:
    """Simulate a corridor that ends at a head-height sign, with a D435 in portrait orientation."""
    boxes = [Box(at=(x, 4, 0), size=(0.1, 14, 2.6)) for x in (-1.1, 1.2)]
    boxes += [
        Box(at=(0, 9, 0), size=(3, 0.1, 2.6)),
        Box(at=(0, 5.6, 1.6), size=(0.7, 0.05, 0.4), colour=(200, 40, 40)),
    ]
    sensor = Sensor(width=480, height=848, focal_px=424, fps=FPS)
    walk = Walk(legs=[Leg(seconds=3.4)], boxes=boxes, sensor=sensor, cane=True)
    return (frame for frame, _ in simulate(walk))


def _remove_plugins(profile: Profile) -> Profile:
    def filter_names(table: Settings, key: str) -> Settings:
        names = tuple(name for name in getattr(table, key) if name not in EXCLUDED_PLUGINS)
        return table.model_copy(update={key: names})

    feedback, device = filter_names(profile.feedback, "channels"), filter_names(profile.device, "inputs")
    return profile.model_copy(update={"feedback": feedback, "device": device})


def _summarize_durations(seconds: Sequence[float]) -> dict[str, float]:
    median, p99 = np.percentile(seconds, [50, 99]) * 1000
    return {"median_ms": round(median, 1), "p99_ms": round(p99, 1), "count": len(seconds)}
