import json

import pytest

from assistive import Backbone, Engine, load_profile
from assistive.simulator import simulate
from helpers import DEPTH_ONLY, make_walk, make_wall, run_cli, write_file, write_recording


def test_bench_reports_every_metric_from_the_real_processes():
    results = json.loads(
        run_cli(
            "bench",
            "--json",
            "--duration",
            1.5,
            "--source",
            write_recording(make_walk(seconds=0.4)),
            "--profile",
            DEPTH_ONLY,
        ).stdout
    )
    assert {"scene", "obstacle", "ground", "step"} <= set(results["stages"]) and results[
        "picture"
    ] == "240x424"
    assert results["stages"]["step"]["median_ms"] < results["frame_to_sound"]["median_ms"]
    assert min(results["fps"], results["cpu_cores"], results["memory_mb"]) > 0 and not results["sound_card"]


def test_help_has_three_groups():
    text = run_cli("--help").stdout
    indices = [
        text.index(word) for word in ("wearer:", "  run ", "trainer:", "  teach ", "developer:", "  bench ")
    ]
    assert indices == sorted(indices)


@pytest.mark.parametrize(
    ("detector", "mode", "speed", "expected_count"),
    [
        ("door", None, 0, 20),
        ("door", "door", 1.2, 10),
        ("person", "obstacle", 1.2, 7),
        ("door", "door", 0, 5),
        ("door", "obstacle", 1.2, 0),
    ],
)
def test_the_backbone_runs_only_as_often_as_it_is_needed(monkeypatch, detector, mode, speed, expected_count):
    calls, compute = [], Backbone.compute
    monkeypatch.setattr(Backbone, "compute", lambda *arguments: calls.append(1) or compute(*arguments))
    toml = f'modes = {{obstacle.detectors = [], door.detectors = ["{detector}"]}}'
    engine = Engine(load_profile(write_file("p.toml", toml)), mode)
    for frame, _ in simulate(make_walk(make_wall(5), seconds=4 / 3, speed=speed)):
        engine.step(frame)
    assert len(calls) == pytest.approx(expected_count, abs=1.1 * bool(expected_count))
