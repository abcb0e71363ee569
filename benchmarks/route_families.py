"""Generates the level, hazard and fault routes from a seed, with their ground truth."""

import math
from dataclasses import dataclass

import numpy as np

from assistive.simulator import Box, Flight, MountEvent, Walk
from assistive.simulator.legs import RAMP_S
from route_builder import RouteBuilder

MIN_DURATION_S, MAX_DURATION_S = 15, 30
HAZARDS = ("kerb", "platform", "hole", "flight down", "flight up", "low box")
FAULTS = ("noise", "extreme noise", "slip", "sag", "twist", "rotation", "scale")
FOOT_OFFSET_M = 0.18
"""The nearest part of an oblique edge is at the side of the feet's path."""
_DOWNWARD_CUES = (("drop", None), ("stairs", "down"))
EXPECTED_CUES = {
    **dict.fromkeys(("kerb", "platform", "hole", "flight down"), _DOWNWARD_CUES),
    "flight up": (("stairs", "up"),),
    "low box": (("obstacle", "low"),),
    "sign": (("obstacle", "head"),),
}
"""The kinds and states that announce each hazard. A state of None matches any state."""


@dataclass(frozen=True)
class Hazard:
    name: str
    point: tuple[float, float, float]
    """Its nearest part on the path, in world axes. The final approach is always along y."""
    pause_s: tuple[float, float] | None = None
    """The times at which the wearer starts to look away from it, and starts to turn back."""


@dataclass(frozen=True)
class Route:
    walk: Walk
    tags: list[str]
    hazards: tuple[Hazard, ...] = ()
    fault: str | None = None
    fault_interval_s: tuple[float, float] = (0.0, 0.0)
    """The times at which the fault starts and is fully developed."""


def make_route(family, seed):
    """Return the route of `family` and `seed`. Draws that collide or have the wrong duration are repeated."""
    rng = np.random.default_rng([16, list(FAMILIES).index(family), seed])
    while True:
        builder = RouteBuilder(rng)
        truth = FAMILIES[family](builder, seed)
        if MIN_DURATION_S <= builder.duration_s <= MAX_DURATION_S and not builder.has_furniture_collision():
            tags = builder.tags + ["gloss"] * bool(builder.gloss) + ["people"] * bool(builder.people)
            return Route(builder.build_walk(), tags, **truth)


def compose_level_route(builder, seed):
    rng, duration_s = builder.rng, builder.rng.uniform(MIN_DURATION_S, 22)
    episodes = [builder.add_look_around, builder.add_side_step, lambda: builder.add_stop(rng.uniform(1, 3))]
    if seed % 4:
        episodes += [lambda: builder.add_turn(builder.draw_sign() * rng.uniform(30, 120))] * 2
        episodes.append(lambda: builder.add_furniture_visit(str(rng.choice(["table", "bed"]))))
    if seed % 4 == 1:
        builder.tags.append("starts at")
        builder.add_furniture_visit("bed" if seed % 8 == 1 else "table")
    while builder.duration_s < duration_s:
        builder.add_walk(rng.uniform(1.5, 3))
        episodes[rng.integers(len(episodes))]()
    builder.options["cane"] = not builder.boxes and rng.random() < 0.5
    builder.add_ground(0, 0, (200, 200))
    builder.add_surroundings(extra_length_m=2)
    builder.add_people(builder.duration_s)
    return {}


def compose_hazard_route(builder, seed):
    rng, uniform = builder.rng, builder.rng.uniform
    name, has_pause = HAZARDS[seed % len(HAZARDS)], seed // len(HAZARDS) % 2
    builder.add_walk(uniform(1, 2))
    while builder.duration_s < (3 if has_pause else 10):
        if rng.random() < 0.3:
            builder.add_turn(turn_deg := builder.draw_sign() * uniform(20, 60))
            builder.add_turn(-turn_deg)
        else:
            [builder.add_look_around, builder.add_side_step, builder.add_stop][rng.integers(3)]()
        builder.add_walk(uniform(0.8, 1.5))
    approach_start_s = builder.duration_s
    builder.add_walk(uniform(4.5, 5.5) / builder.speed_mps)
    builder.add_stop()
    x, y, _ = builder.compute_path()[-1].tolist()
    gap_m, pause_s = uniform(0.7, 1.2) if has_pause else 0.4, None
    if has_pause:
        pause_s = _add_pause(builder)
        builder.speed_mps = 0.6
        builder.add_walk((gap_m - 0.15) / builder.speed_mps)
        builder.add_stop(RAMP_S)
    builder.tags += [name] + ["pause"] * has_pause
    builder.options["cane"] = rng.random() < 0.5
    _add_hazard(builder, name, x, y + gap_m)
    builder.add_surroundings(extra_length_m=7)
    builder.add_people(approach_start_s)
    return {"hazards": (Hazard(name, (x, y + gap_m, 0), pause_s),)}


def compose_fault_route(builder, seed):
    rng, uniform, name = builder.rng, builder.rng.uniform, FAULTS[seed % len(FAULTS)]
    start_s = end_s = 0.0
    if name in ("slip", "sag", "twist"):
        start_s, seconds = uniform(2, 4), uniform(0.2, 0.6) if rng.random() < 0.5 else uniform(2, 5)
        key, sign = {"slip": ("tilt_deg", -1), "sag": ("tilt_deg", 1)}.get(
            name, ("roll_deg", builder.draw_sign())
        )
        change = {key: sign * uniform(20, 55)}
        builder.options["mount_events"] = [MountEvent(start_s=start_s, seconds=seconds, **change)]
        end_s = start_s + seconds
    else:
        builder.sensor |= {
            "noise": {"noise": uniform(0.012, 0.025)},
            "extreme noise": {"noise": uniform(0.025, 0.05)},
            "rotation": {"rotate": int(rng.choice([90, 270]))},
            "scale": {"depth_scale": float(rng.choice([0.1, 0.25, 0.5, 2, 4, 10]))},
        }[name]
    kerb_y = builder.speed_mps * max(end_s + 3, 7) + 4
    sign_y, riser_m, sign_m = kerb_y + 5, uniform(0.12, 0.2), uniform(1.45, 1.65)
    builder.add_walk((sign_y - 1.2) / builder.speed_mps)
    builder.add_stop(1)
    builder.add_ground(0, kerb_y - 30, (80, 60))
    builder.add_ground(0, kerb_y + 30, (80, 60), -riser_m)
    builder.boxes.append(Box(at=(0, sign_y + 0.02, sign_m - riser_m), size=(0.7, 0.04, 0.4)))
    builder.add_surroundings(extra_length_m=5)
    builder.tags.append(name)
    hazards = Hazard("kerb", (0, kerb_y, 0)), Hazard("sign", (0, sign_y, sign_m - riser_m))
    return {"hazards": hazards, "fault": name, "fault_interval_s": (start_s, end_s)}


def _add_pause(builder):
    """Look away with the chest or the whole body, wait and turn back. Return `Hazard.pause_s`."""
    uniform, start_s = builder.rng.uniform, builder.duration_s
    angle_deg, turns_body = builder.draw_sign() * uniform(60, 110), builder.rng.random() < 0.5
    turn_deg, look_right_deg = (angle_deg, 0) if turns_body else (0, angle_deg)
    builder.add_stop(uniform(1, 1.5), turn_deg=turn_deg, look_right_deg=look_right_deg)
    builder.add_stop(uniform(2, 6), look_right_deg=look_right_deg)
    return_s = builder.duration_s
    builder.add_stop(uniform(1, 1.5), turn_deg=-turn_deg)
    return start_s, return_s


def _add_hazard(builder, name, x, y):
    """Add the ground and the hazard `name`, whose nearest part on the path is at `x` and `y`."""
    rng, uniform = builder.rng, builder.rng.uniform
    if name == "low box":
        builder.add_ground(0, 0, (200, 200))
        size = tuple(uniform(0.25, 0.4, 3))
        builder.boxes.append(Box(at=(x + uniform(-0.15, 0.15), y + size[1] / 2, 0), size=size))
        return
    if name == "hole":
        size_m = uniform(0.55, 0.9)
        builder.add_ground(x, y - 30, (80, 60))
        builder.add_ground(x, y + size_m + 30, (80, 60))
        x += uniform(-0.15, 0.15)
        for side in (-1, 1):
            builder.add_ground(x + side * (20 + size_m / 2), y + size_m / 2, (40, size_m))
        builder.boxes.append(Box(at=(x, y + size_m / 2, -3), size=(size_m, size_m, 1)))
        return
    yaw_deg = uniform(-35, 35) * (rng.random() < 0.6)
    yaw = math.radians(yaw_deg)
    y += FOOT_OFFSET_M * abs(math.tan(yaw))
    builder.add_ground(x - 30 * math.sin(yaw), y - 30 * math.cos(yaw), (80, 60), yaw_deg=yaw_deg)
    builder.tags.append(f"slant {yaw_deg:.0f}")
    if name in ("kerb", "platform"):
        top_m = -uniform(0.12, 0.2) if name == "kerb" else -uniform(0.4, 1.3)
        builder.add_ground(x + 30 * math.sin(yaw), y + 30 * math.cos(yaw), (80, 60), top_m, yaw_deg)
        return
    riser_m = uniform(0.13, 0.18) * (1 if name == "flight up" else -1)
    shape = {
        "steps": int(rng.integers(3, 11)),
        "going_m": uniform(0.25, 0.34),
        "width_m": 30,
        "landing_m": 20,
    }
    builder.flights.append(Flight(at=(x, y, 0), riser_m=riser_m, yaw_deg=yaw_deg, **shape))


FAMILIES = {"level": compose_level_route, "hazard": compose_hazard_route, "fault": compose_fault_route}
