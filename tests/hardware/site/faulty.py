"""A third-party hazard detector that fails as the rig's file `failure_mode` specifies."""

import os
import time
from pathlib import Path

import assistive


def read_failure_mode():
    try:
        return (Path(os.environ["RIG"]) / "failure_mode").read_text()
    except FileNotFoundError:
        return ""


@assistive.hookimpl
def assistive_detectors():
    class FaultyDetector(assistive.Detector):
        name = "faulty"
        cues = (assistive.Cue("puddle", None, "Puddle", 30, (400,)),)

        def detect(self, scene):
            failure_mode = read_failure_mode()
            if failure_mode == "raises":
                raise ZeroDivisionError
            if failure_mode == "sleeps":
                time.sleep(1e6)
            while failure_mode == "spins":
                pass
            return ["a puddle"] * (failure_mode == "returns garbage")

    return [FaultyDetector]
