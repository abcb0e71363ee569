"""Composes a random walk from motion episodes, furniture, walls and pedestrians."""

import math
from itertools import islice

import numpy as np

from assistive.simulator import Box, Leg, Person, Sensor, Walk
from assistive.simulator.legs import RAMP_S, SMOOTH_RATE_HZ, generate_states

FRAME_RATES = {5: 0.08, 10: 0.42, 12: 0.2, 15: 0.25, 30: 0.05}
"""The probability of each frame rate."""
MAX_LANDSCAPE_TILT_DEG = 15
"""A landscape image spans 59 degrees vertically. With more tilt, head height is out of view: a fault."""
FURNITURE_CLEARANCE_M, PERSON_CLEARANCE_M = 0.15, 0.6
"""The minimum distances from the wearer's centre: half a torso's depth, and two people who pass."""


class RouteBuilder:
    def __init__(self, rng):
        self.rng, uniform = rng, rng.uniform
        is_landscape = rng.random() < 0.3
        self.sensor = {
            "width": 424 if is_landscape else 240,
            "height": 240 if is_landscape else 424,
            "fps": int(rng.choice(list(FRAME_RATES), p=list(FRAME_RATES.values()))),
            "noise": uniform(0.003, 0.012),
            "noise_persistence": uniform(0, 0.9),
            "holes": uniform(0.05, 0.4),
            "specks": uniform(0, 6),
            "imu": bool(rng.random() < 0.5),
            "colour": bool(rng.random() < 0.75),
        }
        self.options = {
            "mount_m": uniform(1.0, 1.7),
            "tilt_deg": uniform(5, MAX_LANDSCAPE_TILT_DEG if is_landscape else 30),
            "mount_roll_deg": uniform(-10, 10),
            "mount_yaw_deg": uniform(-10, 10),
            "sway": uniform(0.5, 1.25),
            "texture": uniform(0.2, 0.8) * (rng.random() < 0.7),
            "seed": int(rng.integers(2**31)),
        }
        self.gloss = uniform(0.2, 0.8) * (rng.random() < 0.3)
        self.speed_mps = uniform(0.7, 1.4)
        self.legs, self.boxes, self.flights, self.people, self.tags = [], [], [], [], []
        self._furniture = []

    @property
    def duration_s(self):
        return sum(leg.seconds for leg in self.legs)

    def build_walk(self):
        scene = {"boxes": self.boxes, "flights": self.flights, "people": self.people, "floor": False}
        return Walk(legs=self.legs, sensor=Sensor(**self.sensor), smooth=True, **scene, **self.options)

    def compute_path(self):
        """Return rows of x, y and heading_deg at `SMOOTH_RATE_HZ`, up to the end of the last leg."""
        states = generate_states(Walk(legs=self.legs, smooth=True), [])
        count = round(self.duration_s * SMOOTH_RATE_HZ) + 1
        return np.array([(state.x, state.y, state.heading_deg) for state in islice(states, count)])

    def draw_sign(self):
        return int(self.rng.choice([-1, 1]))

    def add_walk(self, seconds, **options):
        self.legs.append(Leg(seconds=seconds, speed_mps=self.speed_mps, **options))

    def add_stop(self, seconds=RAMP_S, **options):
        self.legs.append(Leg(seconds=seconds, speed_mps=0, **options))

    def add_turn(self, turn_deg):
        self.add_walk(0.6 + abs(turn_deg) / self.rng.uniform(50, 100), turn_deg=turn_deg)

    def add_side_step(self):
        speed_mps = self.speed_mps * self.rng.integers(2)
        self.legs.append(Leg(seconds=1.2, speed_mps=speed_mps, right_mps=0.5 * self.draw_sign()))

    def add_look_around(self):
        """Look aside and up or down for about two seconds, while walking or standing."""
        add_leg, uniform = self.add_walk if self.rng.random() < 0.5 else self.add_stop, self.rng.uniform
        add_leg(uniform(0.8, 1.2), look_right_deg=uniform(-60, 60), look_down_deg=uniform(-20, 25))
        add_leg(uniform(0.8, 1.2))

    def add_furniture_visit(self, name):
        """Stop at a "bed" or sit at a "table" that fills the view, and then turn away from it."""
        uniform, lower_m = self.rng.uniform, 0.3 * self.options["mount_m"] * (name == "table")
        self.add_stop(lower_m=0 if self.legs else lower_m)
        x, y, heading_deg = self.compute_path()[-1]
        if name == "table":
            top_m = min(0.75, self.options["mount_m"] - lower_m - 0.2)
            size = (uniform(1.2, 2.2), uniform(0.8, 1.4), 0.04)
        else:
            top_m = uniform(0.4, 0.65)
            size = (uniform(1.6, 2.2), uniform(1.6, 2.2), top_m)
        offset_m, heading = uniform(0.2, 0.4) + size[1] / 2, math.radians(heading_deg)
        at = (x + offset_m * math.sin(heading), y + offset_m * math.cos(heading), top_m - size[2])
        self._furniture.append(Box(at=at, size=size, yaw_deg=heading_deg, colour=(190, 160, 120)))
        self.boxes.append(self._furniture[-1])
        if name == "table":
            self.boxes.append(Box(at=(*at[:2], 0), size=(0.12, 0.12, at[2])))
        self.add_stop(1.2, lower_m=lower_m)
        self.add_stop(uniform(1, 3), lower_m=lower_m, look_right_deg=uniform(-25, 25))
        self.add_stop(1.2)
        self.add_stop(uniform(1.5, 2.2), turn_deg=self.draw_sign() * uniform(110, 180))
        self.tags.append(name)

    def has_furniture_collision(self):
        path = self.compute_path()
        for box in self._furniture:
            sin, cos = math.sin(math.radians(box.yaw_deg)), math.cos(math.radians(box.yaw_deg))
            local = (path[:, :2] - box.at[:2]) @ [[cos, sin], [-sin, cos]]
            if (np.abs(local) < np.array(box.size[:2]) / 2 + FURNITURE_CLEARANCE_M).all(axis=1).any():
                return True
        return False

    def add_ground(self, x, y, size, top_m=0.0, yaw_deg=0.0):
        options = {"yaw_deg": yaw_deg, "ground": True, "gloss": self.gloss, "colour": (120, 105, 90)}
        self.boxes.append(Box(at=(x, y, top_m - 4), size=(*size, 4), **options))

    def add_surroundings(self, extra_length_m=0.0):
        """Add posts beside the path and, mostly, walls and a ceiling. A straight path gets a corridor."""
        path, uniform = self.compute_path()[:, :2], self.rng.uniform
        low, high = path.min(axis=0) - uniform(0.9, 3, 2), path.max(axis=0) + uniform(0.9, 3, 2)
        high[1] += extra_length_m
        for x, y in uniform(low, high, (self.rng.integers(6), 2)):
            if np.hypot(*(path - (x, y)).T).min() > 1.2 and y < path[:, 1].max():
                self.boxes.append(Box(at=(x, y, 0), size=(0.4, 0.4, uniform(0.5, 2)), colour=(90, 130, 100)))
        if self.rng.random() < 0.25 and not self.gloss:
            self.tags.append("outdoors")
            return
        (x, y), (width_m, length_m) = (low + high) / 2, high - low
        self.boxes += [Box(at=(side, y, -4), size=(0.1, length_m, 9)) for side in (low[0], high[0])]
        self.boxes += [Box(at=(x, end, -4), size=(width_m, 0.1, 9)) for end in (low[1], high[1])]
        self.boxes.append(Box(at=(x, y, uniform(2.6, 4.5)), size=(width_m, length_m, 0.1), colour=(220,) * 3))

    def add_people(self, until_s):
        """Add up to three pedestrians who pass 0.8 to 3 m ahead of the wearer before `until_s`."""
        path, uniform = self.compute_path(), self.rng.uniform
        times = np.arange(len(path)) / SMOOTH_RATE_HZ
        for _ in range(self.rng.integers(4)):
            time, speed_mps, direction = uniform(1, until_s), uniform(0.5, 1.5), uniform(0, 2 * math.pi)
            x, y, heading_deg = path[int(time * SMOOTH_RATE_HZ)]
            heading = math.radians(heading_deg + uniform(-25, 25))
            middle = (x, y) + uniform(0.8, 3) * np.array([math.sin(heading), math.cos(heading)])
            half_path = 3 * np.array([math.sin(direction), math.cos(direction)])
            positions = middle + np.clip((times - time) * speed_mps / 3, -1, 1)[:, None] * half_path
            if np.hypot(*(positions - path[:, :2]).T).min() > PERSON_CLEARANCE_M:
                ends = [tuple(middle - half_path), tuple(middle + half_path)]
                self.people.append(Person(path=ends, speed_mps=speed_mps, start_s=time - 3 / speed_mps))
