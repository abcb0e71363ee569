"""Depth geometry takes precedence. The head is stubbed to report stairs in the centre of every image."""

from dataclasses import replace

import numpy as np
import pytest

from assistive import Head, Region
from assistive.simulator import Flight
from helpers import collect_steps, make_walk, make_wall


@pytest.fixture(autouse=True)
def always_stairs_down(monkeypatch):
    mask = np.zeros((10, 10), bool)
    mask[5:7, 2:8] = True
    region = Region(0.99, mask, (0.2, 0.5, 0.8, 0.7), {"up": 0.1, "down": 0.9}, None)
    monkeypatch.setattr(Head, "regions", lambda head, _: [region] * ("down" in head.states))


def collect_stairs(walk, **options):
    findings = collect_steps(walk, profile="home", **options)[-1][0].findings
    return [(finding.state, finding.distance_m) for finding in findings if finding.kind == "stairs"]


@pytest.mark.parametrize("boxes", [[], [make_wall(1.5)]], ids=["floor", "wall"])
def test_colour_reports_no_stairs_where_depth_shows_otherwise(boxes):
    assert collect_stairs(make_walk(*boxes, seconds=0.3)) == []


def test_colour_does_not_override_depth():
    assert [
        state
        for state, _ in collect_stairs(make_walk(flights=[Flight(at=(0, 2.5, 0), steps=8)], seconds=0.3))
    ] == ["up"]


def test_colour_reports_stairs_where_depth_is_missing():
    def remove_depth_rows(frame):
        frame.depth[200:310] = np.nan
        return frame

    assert collect_stairs(make_walk(seconds=0.3, sway=0), transform_frame=remove_depth_rows) == [
        ("down", pytest.approx(1.8, abs=0.3))
    ]
    assert collect_stairs(
        make_walk(seconds=0.3), transform_frame=lambda frame: replace(frame, depth=None)
    ) == [("down", None)]
