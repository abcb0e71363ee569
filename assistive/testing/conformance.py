"""Conformance checks that every plugin must pass."""

import io
import time
import traceback
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from assistive.alerts.system_cues import OWN_CUES
from assistive.common.errors import UserError, suggest
from assistive.common.timing import HEARTBEAT_TIMEOUT_S
from assistive.perception.scene import Scene
from assistive.plugin_api.base import Check, Classifier, Detector, Feedback, Peripheral, Plugin, Source
from assistive.plugin_api.profile import Outputs
from assistive.plugin_api.registry import Registry
from assistive.runtime.detector_runner import FRAME_BUDGET_S, MAX_FINDINGS
from assistive.simulator import Sensor, simulate
from assistive.testing.playing import make_test_profile, play
from assistive.testing.scenes import SCENES
from assistive.types.alert import Alert, Cue
from assistive.types.finding import STATES, Finding
from assistive.types.frame import Frame

SHARED_PROPERTIES = ("points", "strip", "grid", "axes", "in_colour", "floor_mask")
"""The cached properties of a `Scene`, which all plugins share."""


def check_plugin(plugin: type[Plugin[Any]], timed: bool = False) -> list[Check]:
    """Return a `Check` per test case; one with a `fix` has failed. `timed` adds a check of call time.

    Leave `timed` false in a test suite, because its result depends on the machine's load.

    >>> class DarkDetector(Detector):
    ...     name = "dark"
    ...     def detect(self, scene):
    ...         return [Finding("dark")] * int(scene.frame.colour.max() < 9)
    >>> [check.subject for check in check_plugin(DarkDetector) if check.fix]
    ['no colour', 'no pictures']
    """
    if reason := plugin.unavailable():
        return [Check("start", f"Not tried, because it cannot work here. {reason}")]
    monitor = _CallMonitor()
    cases: dict[str, Callable[[], object]] = {"default settings": plugin.settings_model}
    if issubclass(plugin, Detector | Classifier):
        monitored = _wrap_plugin(plugin, monitor)
        cases |= {name: partial(play, frames, *monitored) for name, frames in _make_test_frames().items()}
    elif issubclass(plugin, Peripheral):
        subject = "every message" if issubclass(plugin, Feedback) else "polling"
        cases[subject] = partial(_exercise_peripheral, plugin, monitor)
    elif issubclass(plugin, Source):
        cases["odd names"] = lambda: [plugin.claims(name) for name in ("no such file.x", ".", "\N{EM DASH}")]
    checks = [_run_check(name, run_case) for name, run_case in cases.items()]
    if issubclass(plugin, Detector | Classifier):
        mutated = ", ".join(sorted(monitor.mutated))
        fix = "Other plugins read the same scene. Copy an array before you change it." * bool(mutated)
        checks.append(Check("shared scene", f"It changed {mutated}." if mutated else "Left as it was.", fix))
    if timed and monitor.durations_s:
        checks.append(_check_duration(plugin, median(monitor.durations_s)))
    return checks


def check_installed_plugins(names: list[str]) -> Iterator[Check]:
    """Check the plugins in `names`. If it is empty, check all, and report packages that fail to load."""
    registry = Registry()
    installed = registry.everything()
    for name in names:
        if name not in installed:
            hint = suggest(name, installed) + registry.why_missing()
            raise UserError(f"No plugin '{name}' is installed. {hint}")
    for entry, reason in () if names else registry.load_errors.items():
        yield Check(entry, f"{reason}.", "Fix it, or remove it.")
    for name in names or installed:
        for check in check_plugin(installed[name], timed=True):
            yield replace(check, subject=f"{name}, {check.subject}")


def _run_check(name: str, run_case: Callable[[], object]) -> Check:
    try:
        run_case()
    except (Exception, SystemExit) as error:
        cause = error.__cause__ or error
        ignored_prefixes = f"{Path(__file__).parent.parent}/", "<"
        stack = traceback.extract_tb(cause.__traceback__)
        origin = next((entry for entry in stack if not entry.filename.startswith(ignored_prefixes)), None)
        fix = f"See {origin.filename}, line {origin.lineno}." if origin else "See what it returns."
        return Check(name, f"{type(cause).__name__}: {str(cause).splitlines()[0] if str(cause) else ''}", fix)
    return Check(name, "Passed.")


def _check_duration(plugin: type[Plugin[Any]], duration_s: float) -> Check:
    limit_s, fix = FRAME_BUDGET_S, "Make it quicker."
    if issubclass(plugin, Peripheral):
        limit_s = plugin.patience_s
    elif issubclass(plugin, Detector) and (plugin.slow or plugin.uses_features):
        limit_s = HEARTBEAT_TIMEOUT_S
    elif issubclass(plugin, Detector):
        fix = "Set slow = True, or make it quicker."
    result = f"{duration_s * 1000:.1f} ms a call, of {limit_s * 1000:.0f} allowed."
    return Check("time", result, fix if duration_s > limit_s else "")


@cache
def _make_test_frames() -> dict[str, list[Frame]]:
    """Return the frames of each test case: a simulated sideways D435, working and failing."""
    sensor = Sensor(width=480, height=848, focal_px=424, fps=2)
    scenes = [walk.model_copy(update={"sensor": sensor}) for walk in SCENES.values()]
    walks = [[frame for frame, _ in simulate(scene)] for scene in scenes]
    normal = [replace(f, time=10.0 * index + f.index / 2) for index, walk in enumerate(walks) for f in walk]
    wall_frames = walks[1][2:]
    no_depth, black = np.full((848, 480), np.nan, np.float32), np.zeros((848, 480, 3), np.uint8)
    return {
        "ordinary walks": normal,
        "no colour": [replace(frame, colour=None) for frame in wall_frames],
        "no depth": [replace(frame, depth=None, intrinsics=None) for frame in wall_frames],
        "only zeros": [replace(frame, colour=black, depth=no_depth) for frame in wall_frames],
        "no pictures": [Frame(frame.time, fault="no_camera") for frame in wall_frames],
        "stills": [replace(frame, time=None, imu=None) for frame in wall_frames],
    }


class _CallMonitor:
    """Times a plugin's calls, and records the scene attributes that they mutate."""

    def __init__(self) -> None:
        self.durations_s: list[float] = []
        self.mutated: set[str] = set()

    def call(self, function: Callable[[], Any], scene: Scene | None = None) -> Any:
        before = _hash_scene(scene) if scene else {}
        start_s = time.perf_counter()
        result = function()
        self.durations_s.append(time.perf_counter() - start_s)
        if scene:
            self.mutated |= {name for name, value in _hash_scene(scene).items() if value != before[name]}
        return result


def _hash_scene(scene: Scene) -> dict[str, object]:
    names = [field.name for field in fields(scene)] + list(SHARED_PROPERTIES)
    parts = {name: getattr(scene, name) for name in names if name not in ("backbone", "cloud")}
    parts["cloud"] = scene.cloud and scene.cloud.depth
    parts["features"] = scene.features if scene.backbone else None
    return {f"scene.{name}": _hash_value(value) for name, value in parts.items()}


def _hash_value(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.shape, zlib.crc32(value.tobytes())
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    return tuple(map(_hash_value, value)) if isinstance(value, tuple) else repr(value)


def _wrap_plugin(plugin: Any, monitor: _CallMonitor) -> list[Any]:
    """Return a monitored subclass of `plugin` and, for a classifier, a detector that supplies findings."""
    if issubclass(plugin, Detector):

        def detect(self: Any, scene: Scene) -> list[Finding]:
            return monitor.call(lambda: list(islice(plugin.detect(self, scene), MAX_FINDINGS + 1)), scene)

        return [type(plugin.__name__, (plugin,), {"detect": detect, "inline": False})]

    def classify(self: Any, scene: Scene, finding: Finding) -> Any:
        return monitor.call(lambda: plugin.classify(self, scene, finding), scene)

    def detect_samples(self: Any, scene: Scene) -> Iterator[Finding]:
        state = STATES.get(plugin.kind, (None,))[0]
        yield Finding(plugin.kind, state, distance_m=2.5, bearing_deg=0, box=(0.3, 0.1, 0.7, 0.8))
        yield Finding(plugin.kind, state)

    return [
        type(plugin.__name__, (plugin,), {"classify": classify}),
        type("Sample", (Detector,), {"name": "sample", "detect": detect_samples}),
    ]


def _exercise_peripheral(plugin_class: type[Peripheral[Any]], monitor: _CallMonitor) -> None:
    profile, new_cue = make_test_profile(plugin_class), Cue("new", None, "A new thing", 30, (600,))
    findings = [Finding("new"), Finding("new", "odd", distance_m=0, bearing_deg=-180)]
    alerts = [Alert("notice", 0, cue, cue.phrase) for cue in OWN_CUES]
    alerts += [Alert("alert", 0, new_cue, new_cue.phrase, finding=finding) for finding in findings]
    with TemporaryDirectory() as directory, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        outputs = Outputs(fast=True, audio=Path(directory) / "sound.wav")
        with closing(profile.start(plugin_class, outputs)) as plugin:
            for alert in alerts if isinstance(plugin, Feedback) else ():
                monitor.call(partial(plugin.announce, alert))
                plugin.sustain(0, alert if alert.finding else None)
            if not all(isinstance(value, str) for value in [*plugin.poll(), *plugin.conditions()]):
                raise TypeError("poll() and conditions() must return strings")
