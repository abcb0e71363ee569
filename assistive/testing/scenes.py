"""Short simulated walks, each towards one object 4 m ahead."""

from typing import Any

from assistive.simulator import Box, Flight, Leg, Walk


def walk_towards(*boxes: Box, seconds: float = 2.5, speed_mps: float = 1.2, **more: Any) -> Walk:
    """Return a straight walk along y from the origin, among `boxes`. `more` sets other fields of `Walk`.

    >>> walk_towards(Box(at=(0, 4, 0), size=(0.3, 0.3, 1)), tilt_deg=20).legs[0].seconds
    2.5
    """
    return Walk(legs=[Leg(seconds=seconds, speed_mps=speed_mps)], boxes=list(boxes), **more)


SCENES: dict[str, Walk] = {
    "clear": walk_towards(),
    "wall": walk_towards(Box(at=(0, 4.05, 0), size=(8, 0.1, 3))),
    "box": walk_towards(Box(at=(0, 4.2, 0), size=(0.4, 0.4, 0.4))),
    "sign": walk_towards(Box(at=(0, 4, 1.6), size=(0.7, 0.05, 0.4))),
    "stairs": walk_towards(flights=[Flight(at=(0, 4, 0), steps=6, riser_m=0.17)]),
    "drop": walk_towards(
        Box(at=(0, 0, -1), size=(9, 8, 1), ground=True),
        Box(at=(0, 0, -1.5), size=(99, 99, 1), ground=True),
        floor=False,
    ),
}
"""Walks of 2.5 s by name: "clear", and "wall", "box", "sign", "stairs" or "drop" 4 m ahead."""
