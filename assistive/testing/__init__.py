"""Test support for plugins: simulated scenes, a recording of the alerts, and conformance checks."""

from assistive.testing.conformance import check_plugin
from assistive.testing.playing import Recording, play
from assistive.testing.scenes import SCENES, walk_towards

__all__ = ["SCENES", "Recording", "check_plugin", "play", "walk_towards"]
