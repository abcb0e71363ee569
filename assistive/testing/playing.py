"""Runs plugin classes through the real engine, without installing them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from assistive.config.loading import load_profile
from assistive.plugin_api.base import Classifier, Detector, Feedback, Input, Plugin, Source
from assistive.plugin_api.hookspecs import hookimpl
from assistive.plugin_api.profile import Outputs, Profile
from assistive.plugin_api.registry import Registry
from assistive.runtime.engine import Engine
from assistive.simulator import Walk, simulate
from assistive.types.alert import Alert
from assistive.types.finding import Finding
from assistive.types.frame import Frame

BASE_CLASSES = {
    "detectors": Detector,
    "classifiers": Classifier,
    "feedback": Feedback,
    "inputs": Input,
    "sources": Source,
}
DEPTH_DETECTORS = ("obstacle", "ground")


@dataclass
class Recording:
    """The alerts and findings of one `play` call."""

    alerts: list[Alert] = field(default_factory=list)
    """The alerts of all frames, in order."""
    findings: list[Finding] = field(default_factory=list)
    """The findings of all frames, in order."""

    @property
    def texts(self) -> list[str]:
        """The text of each alert that has one, in order."""
        return [alert.text for alert in self.alerts if alert.text]


def play(
    scene: Walk | Iterable[Frame], *plugins: type[Plugin[Any]], settings: Mapping[str, Any] | None = None
) -> Recording:
    """Run the engine on `scene` with `plugins` and the built-in depth detectors.

    `settings` maps a plugin's name to its settings table. A plugin's exception propagates to the caller.

    >>> from assistive.testing import SCENES
    >>> play(SCENES["sign"]).texts[0]
    'Head height, two metres, ahead'
    """
    profile, recording = make_test_profile(*plugins, settings=settings), Recording()
    frames = (frame for frame, _ in simulate(scene)) if isinstance(scene, Walk) else scene
    with ExitStack() as stack:
        failures = stack.enter_context(_capture_failures())
        engine = stack.enter_context(closing(Engine(profile, "obstacle")))
        feedback_classes, outputs = [p for p in plugins if issubclass(p, Feedback)], Outputs(fast=True)
        channels = [stack.enter_context(closing(profile.start(p, outputs))) for p in feedback_classes]
        for frame in frames:
            step = engine.step(frame)
            if failures:
                raise failures[0]
            recording.alerts += step.alerts
            recording.findings += step.findings
            for channel in channels:
                for alert in step.alerts:
                    channel.announce(alert)
                channel.sustain(step.time, step.warning)
    return recording


def make_test_profile(*plugins: type[Plugin[Any]], settings: Mapping[str, Any] | None = None) -> Profile:
    """Return the shipped `home` profile in English, without its networks and with `plugins` enabled."""
    by_role: dict[str, list[Any]] = {
        role: [plugin for plugin in plugins if issubclass(plugin, base)]
        for role, base in BASE_CLASSES.items()
    }
    hooks = {f"assistive_{role}": hookimpl(_make_hook(by_role[role])) for role in BASE_CLASSES}
    classifiers: dict[str, list[str]] = {}
    for classifier in by_role["classifiers"]:
        classifiers.setdefault(classifier.kind, []).append(classifier.name)
    detector_names = [*DEPTH_DETECTORS, *(plugin.name for plugin in by_role["detectors"])]
    mode = {"detectors": list(dict.fromkeys(detector_names))}
    text = tomlkit.dumps(
        {
            "extends": "shipped:home",
            "wording": {"language": "en"},
            "modes": {"obstacle": mode, "door": mode},
            "classifiers": classifiers,
            "settings": dict(settings or {}),
        }
    )
    path = Path("test.toml").resolve()
    return load_profile(path, Registry(type("Package", (), hooks)), unsaved={path: text})


def _make_hook(plugins: list[Any]) -> Any:
    return lambda: plugins


@contextmanager
def _capture_failures() -> Iterator[list[BaseException]]:
    """Yield a list that collects plugin exceptions, which the engine otherwise only logs."""
    failures: list[BaseException] = []

    def record_failure(record: logging.LogRecord) -> bool:
        problem = getattr(record, "problem", None)
        failures.append(problem if isinstance(problem, BaseException) else TimeoutError(record.getMessage()))
        return False

    logger = logging.getLogger("assistive.runtime.plugin_slot")
    logger.addFilter(record_failure)
    try:
        yield failures
    finally:
        logger.removeFilter(record_failure)
