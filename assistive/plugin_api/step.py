"""The result of processing one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from assistive.perception.scene import Scene
from assistive.plugin_api.profile import Profile
from assistive.types.alert import Alert
from assistive.types.finding import Finding


@dataclass(frozen=True)
class Step:
    """The engine's output for one frame."""

    time: float
    """Source time in seconds."""
    scene: Scene
    """The scene that the detectors read."""
    findings: list[Finding]
    """The confirmed findings. Within a kind, the most important comes first."""
    alerts: list[Alert]
    """The alerts to announce now."""
    warning: Alert | None
    """The continuous warning to render until the next frame."""
    profile: Profile
    """The active profile."""
    mode: str | None
    """The active mode, or None if the detectors of every mode run."""
    presses: tuple[str, ...]
    """The actions since the previous step."""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The duration of the "scene", each detector that finished, the "backbone" and the whole "step"."""
