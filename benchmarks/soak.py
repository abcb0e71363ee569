"""Hours of simulated walking through one fast run of `home`, with random faults.

Every scene is generated from its seed. One walk in ten has colour, so that the networks run too.
Usage: python benchmarks/soak.py [HOURS [FIRST_SEED]]
"""

import itertools
import os
import re
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

import numpy as np
import psutil

import assistive
import ground
import obstacles
import scenes
from assistive.plugin_api.registry import Registry
from assistive.simulator import simulate
from assistive.simulator.world import Cover

FPS = 10
GAP_S = 6  # Between walks. Above the engine's MAX_FRAME_GAP_S, so that it resets.
MIN_WARNING_DISTANCE_M = 1.8  # A later first warning counts as a miss.
FAULT_DURATIONS_S = {"hand": 4.5, "no_depth": 2.5, "unplugged": 2.5}
"""A shorter cover by hand is the mode gesture."""
DEADLINES_S = {"hand": 3, "no_depth": 1, "unplugged": 1}


class SoakTest:
    """Generates the walks, and evaluates each from its alerts."""

    def __init__(self, hours, first_seed):
        self.seconds, self._end_s, self._first_seed = 0.0, hours * 3600, first_seed
        self.alerts, self.counts, self.failures, self.samples = [], Counter(), [], []

    def generate_frames(self):
        time_offset_s = 0.0
        for seed in itertools.count(self._first_seed):
            walk, name, hazard_kinds, edge_m = self._generate_walk(seed)
            fault = list(FAULT_DURATIONS_S)[seed // 8 % 3] if name == "clear" and seed % 5 == 0 else None
            start_s = np.random.default_rng(seed).uniform(3, 20)
            covers = (
                [Cover(start_s=start_s, seconds=FAULT_DURATIONS_S[fault], by=fault)]
                if fault in ("hand", "no_depth")
                else []
            )
            sensor = walk.sensor.model_copy(update={"fps": FPS})
            self.alerts.clear()
            step_durations_s = []
            for frame, _ in simulate(walk.model_copy(update={"sensor": sensor, "covers": covers})):
                if fault == "unplugged" and 0 <= frame.time - start_s < FAULT_DURATIONS_S[fault]:
                    frame = assistive.Frame(frame.time, fault="no_camera")
                colour = frame.colour if seed // 8 % 10 == 0 or fault == "hand" else None
                yielded_at = time.perf_counter()
                yield replace(frame, time=time_offset_s + frame.time, colour=colour, imu=None)
                step_durations_s.append(time.perf_counter() - yielded_at)
            walk_alerts = [replace(alert, time=alert.time - time_offset_s) for alert in self.alerts]
            self._evaluate_walk(seed, walk, name, hazard_kinds, edge_m, walk_alerts)
            if fault:
                fault_delays_s = [
                    a.time - start_s for a in walk_alerts if a.type == "fault" and a.time >= start_s
                ]
                self._record_outcome(
                    f"fault: {fault}",
                    fault_delays_s and fault_delays_s[0] <= DEADLINES_S[fault] + 1e-6,
                    seed,
                    fault_delays_s,
                )
            process = psutil.Process()
            self.samples.append(
                (
                    process.memory_info().rss / 2**20,
                    process.num_fds(),
                    process.num_threads(),
                    1000 * np.median(step_durations_s),
                )
            )
            time_offset_s, self.seconds = time_offset_s + frame.time + GAP_S, self.seconds + frame.time
            if self.seconds >= self._end_s:
                return

    def _generate_walk(self, seed):
        if seed % 8 < 3:
            return scenes.make_clear_walk(seed), "clear", (), None
        if seed % 8 < 6:
            walk, name, _, edge_m = obstacles.make_hazard_walk(seed)
            return (
                walk,
                name + " out of view" * (not obstacles.is_in_view(walk, edge_m)),
                ("obstacle",),
                edge_m,
            )
        walk, name, edge_m, _ = ground.make_ground_walk(6 * seed + (seed // 8 * 2 + seed % 2) % 6)
        return walk, name, ("drop", "stairs", "landing"), edge_m

    def _evaluate_walk(self, seed, walk, name, hazard_kinds, edge_m, walk_alerts):
        alerts = [alert for alert in walk_alerts if alert.type == "alert"]
        if hazard_kinds:
            remaining_m = [
                edge_m - a.time * walk.legs[0].speed_mps for a in alerts if a.finding.kind in hazard_kinds
            ]
            self._record_outcome(
                f"hazard: {name}",
                remaining_m and remaining_m[0] >= MIN_WARNING_DISTANCE_M,
                seed,
                remaining_m[:1],
            )
        for alert in alerts:
            if alert.finding.kind not in hazard_kinds and not alert.again:
                self.counts[
                    f"false: {alert.cue.phrase}, {'clear' if not hazard_kinds else 'at a ' + name}"
                ] += 1
                self.failures.append(f"{seed} {name}: '{alert.text}' at {alert.time:.1f} s")

    def _record_outcome(self, category, is_in_time, seed, measured):
        self.counts[f"{category}, {'announced in time' if is_in_time else 'MISSED'}"] += 1
        if not is_in_time:
            self.failures.append(f"{seed} {category}: missed, {np.round(measured, 2)}")


def main(hours=10, first_seed=10**6):
    soak = SoakTest(float(hours), int(first_seed))

    class WalkSource(assistive.Source):
        name = "soak"
        claims = classmethod(lambda cls, target: target == "soak")

        def frames(self, target):
            return soak.generate_frames()

    class AlertRecorder(assistive.Feedback):
        name, for_trainer = "alert_recorder", True

        def announce(self, alert):
            soak.alerts.append(alert)

    plugin = type("Plugin", (), {"assistive_sources": assistive.hookimpl(lambda: [WalkSource])})
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "p.toml")).write_text(
            'extends = "shipped:home"\nfeedback.channels = ["sound"]'
        )
        outputs = assistive.Outputs(fast=True, events=Path(directory, "events.jsonl"))
        assistive.run(
            assistive.load_profile(path, Registry(plugin)), "soak", outputs=outputs, channels=[AlertRecorder]
        )
    hours = soak.seconds / 3600
    print(
        *soak.failures,
        *(f"{count:6} {category}" for category, count in sorted(soak.counts.items())),
        sep="\n",
    )
    for title, pattern in (("Misses", "hazard.*MISSED"), ("False alerts", "false")):
        count = sum(n for category, n in soak.counts.items() if re.match(pattern, category))
        print(f"{title}: {count} in {hours:.1f} hours, or {count / hours:.1f} an hour")
    print("In each tenth: MB, open files, threads, ms a frame")
    for chunk in np.array_split(soak.samples, 10):
        print("{:.0f} {:.0f} {:.0f} {:.2f}".format(*np.median(chunk, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
