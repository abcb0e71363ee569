"""Door geometry and announcements, with the head stubbed to return the doorway's true box."""

import math

import numpy as np
import pytest

import assistive
from assistive import Engine, Region, load_profile
from assistive.simulator import Box, simulate
from assistive_plugins.door import detector
from helpers import collect_alerts, make_walk, write_file

CLOSED, SEMI_OPEN, OPEN = (
    {s: 0.8 if s == state else 0.1 for s in ("closed", "semi_open", "open")}
    for state in ("closed", "semi_open", "open")
)
UNSURE = {"closed": 0.33, "semi_open": 0.33, "open": 0.34}


def make_doorway(angle_deg, hinge="left", x=0.0, y=2.2, leaf=True):
    """Return a 90 cm doorway with a room behind. A positive angle swings the leaf towards the wearer."""
    side, angle = 1 if hinge == "left" else -1, math.radians(angle_deg)
    centre = (x - side * 0.45 + side * 0.45 * math.cos(angle), y - 0.45 * math.sin(angle), 0)
    boxes = [Box(at=(x + s * 2.45, y + 0.03, 0), size=(4, 0.06, 3)) for s in (-1, 1)]
    boxes += [Box(at=(x, y + 0.03, 2.05), size=(0.9, 0.06, 1)), Box(at=(0, y + 3.5, 0), size=(12, 0.1, 3))]
    return boxes + [Box(at=centre, size=(0.9, 0.04, 2.04), yaw_deg=side * angle_deg)] * leaf


@pytest.fixture
def run_engine(monkeypatch):
    def run_frames(boxes, votes, x=0.0, y=2.2, handle=None, mode="door"):
        engine, history = Engine(load_profile(), mode), []
        frames = simulate(make_walk(*boxes, seconds=len(votes) / 15, speed=0, sway=0, tilt_deg=0))
        left, right = (0.5 + (x + s * 0.5) / y * 212 / 240 for s in (-1, 1))
        box = (left, 0.5 - 0.75 / y / 2, right, 0.5 + 1.35 / y / 2)
        part = handle and (left + handle * (right - left), 0.6)
        for (frame, _), vote in zip(frames, votes, strict=False):
            regions = [Region(0.99, np.ones((4, 4), bool), box, vote, part)]
            monkeypatch.setattr(detector.load_door_head(None), "regions", lambda _, regions=regions: regions)
            history.append(engine.step(frame))
        return history

    return run_frames


def get_door_finding(history):
    return next(finding for finding in history[-1].findings if finding.kind == "door")


def get_door_texts(history):
    return [alert.text for step in history for alert in step.alerts if alert.cue.kind == "door"]


@pytest.mark.parametrize("hinge", ["left", "right"])
@pytest.mark.parametrize("angle_deg", [35, -35])
def test_depth_resolves_a_half_open_door_with_its_swing_gap_and_width(run_engine, angle_deg, hinge):
    door = get_door_finding(run_engine(make_doorway(angle_deg, hinge), [UNSURE]))
    assert (door.state, door.details["swing"]) == ("semi_open", "towards" if angle_deg > 0 else "away")
    assert door.details["gap"] != hinge
    assert door.details["angle_deg"] == pytest.approx(35, abs=8)
    assert door.details["clear_width_m"] == pytest.approx(0.52, abs=0.12)


def test_open_door_distance_is_measured_at_the_jambs(run_engine):
    door = get_door_finding(run_engine(make_doorway(0, leaf=False), [OPEN]))
    assert (door.state, door.distance_m) == ("open", pytest.approx(2.2, abs=0.15))
    assert door.details["clear_width_m"] == pytest.approx(0.9, abs=0.1)


def test_depth_through_glass_never_classifies_a_door_as_open(run_engine):
    assert get_door_finding(run_engine(make_doorway(0, leaf=False), [CLOSED])).state == "closed"
    assert get_door_texts(run_engine(make_doorway(0, leaf=False), [UNSURE])) == [
        "Door, two metres, twelve o'clock"
    ]


def test_solid_door_overrides_an_open_vote_from_the_image(run_engine):
    assert get_door_finding(run_engine(make_doorway(0), [OPEN])).state == "closed"


def test_door_is_announced_once_with_a_soft_beacon_on_its_side(run_engine):
    history = run_engine(make_doorway(35, x=0.65), [SEMI_OPEN] * 20, x=0.65, handle=0.9)
    assert get_door_texts(history) == [
        "Door half open, two metres, one o'clock, opens towards you, handle on the right"
    ]
    assert history[-1].warning.cue.kind in ("door", "obstacle")
    beacon = run_engine(make_doorway(0, x=-0.9, y=3.2), [CLOSED] * 5, x=-0.9, y=3.2)[-1].warning
    assert beacon.cue.soft and beacon.side < -0.5


def test_state_ignores_brief_votes_but_a_sustained_change_is_announced(run_engine):
    votes = [CLOSED] * 10 + [OPEN] * 2 + [CLOSED] * 5 + [OPEN] * 25
    assert [
        text.split(",")[0] for text in get_door_texts(run_engine(make_doorway(0, leaf=False), votes))
    ] == [
        "Door closed",
        "Door open",
    ]


def test_doors_are_not_announced_in_obstacle_mode(run_engine):
    assert get_door_texts(run_engine(make_doorway(0), [CLOSED] * 5, mode="obstacle")) == []


def test_leaf_open_towards_the_wearer_is_a_hazard_without_a_network():
    alert, pose = collect_alerts(make_walk(*make_doorway(90, x=0.35, y=4.5)))[0]
    assert alert.cue.hazard and 3.6 - pose.y >= 1.8
    assert alert.finding.distance_m == pytest.approx(3.6 - pose.y, rel=0.1)


def test_invalid_head_file_is_rejected_by_name():
    profile = load_profile(
        write_file("p.toml", f'settings.door.head = "{write_file("junk.onnx", "junk").resolve()}"')
    )
    with pytest.raises(assistive.UserError, match=r"junk\.onnx is not a head"):
        Engine(profile)
