"""Simulates a stereo depth camera and its IMU on a walk through a scene of boxes."""

from assistive.simulator.trajectory import Pose
from assistive.simulator.walking import simulate
from assistive.simulator.world import Box, Cover, Flight, Leg, MountEvent, Person, Sensor, Walk

__all__ = ["Box", "Cover", "Flight", "Leg", "MountEvent", "Person", "Pose", "Sensor", "Walk", "simulate"]
