"""The base classes of plugins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from assistive.perception.scene import Scene
from assistive.plugin_api.profile import Outputs, Profile, Setup
from assistive.plugin_api.step import Step
from assistive.types.alert import Alert, Cue
from assistive.types.finding import Finding
from assistive.types.frame import Frame
from assistive.types.settings import Settings


@dataclass(frozen=True)
class Check:
    """One result of `assistive doctor`."""

    subject: str
    """The component that was checked."""
    found: str
    """The observed result."""
    fix: str = ""
    """How to fix the problem. It is empty if the check passed."""


class Plugin[S: Settings]:
    """The base of every plugin. `assistive plugins` prints the first line of a subclass's docstring."""

    name: ClassVar[str]
    """Its name in profiles."""
    settings_model: ClassVar[type[Settings]] = Settings
    """The model of its table `[settings.<name>]`."""
    start_conditions: Sequence[str] = ()
    """Causes to announce for a detector that started with a part missing, such as "taught_missing"."""

    def __init__(self, settings: S, setup: Setup) -> None:
        self.settings: S = settings
        """Its validated settings."""
        self.setup: Setup = setup
        """The profile and the outputs of the run."""

    @classmethod
    def unavailable(cls) -> str | None:
        """Return why it cannot run on this machine, with the fix, or None if it can."""
        return None

    @classmethod
    def checks(cls, profile: Profile) -> Iterable[Check]:
        """Return its results for `assistive doctor`."""
        return [Check(cls.name, "It cannot work here.", reason)] if (reason := cls.unavailable()) else []

    def close(self) -> None:
        """Release its resources. Called once, however the run ends."""


class Detector[S: Settings](Plugin[S]):
    """Produces findings from a scene."""

    cues: ClassVar[Sequence[Cue]] = ()
    """The cues for its findings. A detector with a hazard cue runs in every mode."""
    phrases: ClassVar[Sequence[str]] = ()
    """Every phrase that its cues' `words` can return, so that speech can be pre-rendered."""
    uses_terrain: ClassVar[bool] = False
    """Whether it reads `Scene.terrain`, which is computed only if some detector sets this."""
    uses_features: ClassVar[bool] = False
    """Whether it reads `Scene.features`. It is then slow, and runs only on frames with colour."""
    slow: ClassVar[bool] = False
    """A slow detector takes the newest frame when it is idle, and never blocks the others."""
    every_s: ClassVar[float] = 0.0
    """The minimum interval between calls of a slow detector while guiding."""
    inline: ClassVar[bool] = False
    """Whether it runs on the engine's thread. It then gets every frame, but a hang stalls the engine."""

    @classmethod
    def cues_in(cls, profile: Profile) -> Sequence[Cue]:
        """Return cues that depend on `profile`. `cues` still decides whether it is a hazard detector."""
        return cls.cues

    def settle(self, probabilities: Mapping[str, float]) -> str | None:
        """Return the state to report, given the classifiers' fused `probabilities`."""
        return max(probabilities, key=probabilities.__getitem__)

    def reset(self) -> None:
        """Clear the state from earlier frames. Called before each still, and after a gap in a recording."""

    def detect(self, scene: Scene) -> Iterable[Finding]:
        """Return or yield the findings in `scene`."""
        raise NotImplementedError


class Classifier[S: Settings](Plugin[S]):
    """Votes on the state of findings of the kinds that a profile assigns to it."""

    kind: ClassVar[str] = "door"
    """The kind of finding on which it is tested."""

    def classify(self, scene: Scene, finding: Finding) -> Mapping[str, float]:
        """Return a probability for each state, or an empty mapping to abstain."""
        raise NotImplementedError

    def measure(self, scene: Scene, finding: Finding) -> Mapping[str, Any]:
        """Return details to add to `finding`. Called after its state is selected."""
        return {}


class Peripheral[S: Settings](Plugin[S]):
    """The base of feedback and inputs. Each runs on its own thread, and is recreated if it fails."""

    isolated: ClassVar[bool] = False
    """Whether it runs in its own process, which outlives the engine. Its class must then be importable."""
    fault: ClassVar[str | None] = None
    """The cause to report while it is not working. None reports a generic plugin failure."""
    holds_pins: ClassVar[bool] = False
    """Whether to recreate and close it after a kill at shutdown, to leave its hardware safe."""
    poll_s: ClassVar[float] = 0.05
    """The maximum interval between calls of `poll`."""
    patience_s: ClassVar[float] = 0.6
    """The timeout of each call. Exceeding it is a fault."""

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        """Return whether this run should start it."""
        return True

    @classmethod
    def conflict(cls, profile: Profile) -> str | None:
        """Return why its settings conflict with the rest of `profile`, which is then rejected."""
        return None

    def retune(self, settings: S, setup: Setup) -> bool:
        """Apply a changed profile. Return False to be recreated instead."""
        self.setup = setup
        return bool(settings == self.settings)

    def poll(self) -> Iterable[str]:
        """Return the actions requested since the last call. Called at least every `poll_s`.

        An action is one of "mode", "repeat", "mute", "volume", "louder", "quieter" and "shutdown",
        or one of the marks "contact", "false_alert", "route_start" and "route_end".
        """
        return ()

    def conditions(self) -> Iterable[str]:
        """Return its active conditions: keys of `CONDITIONS`, or phrases to announce once."""
        return ()


class Input[S: Settings](Peripheral[S]):
    """Reports the wearer's actions or the hardware's state to the engine."""

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        """Return True unless the run is a fast replay."""
        return not outputs.fast


class Feedback[S: Settings](Peripheral[S]):
    """Renders alerts for the wearer. Its methods must not block."""

    for_trainer: ClassVar[bool] = False
    """Whether it serves the trainer or a log. It then also gets marks and the alerts of a silent walk."""

    def announce(self, alert: Alert) -> None:
        """Render `alert` once."""

    def sustain(self, time: float, alert: Alert | None) -> None:
        """Called on every frame with the continuous warning to render, or None for silence."""

    def observe(self, step: Step) -> None:
        """Called with each step, if it is `for_trainer` and not `isolated`. A backlog drops steps."""


class Source[S: Settings](Plugin[S]):
    """Delivers upright frames. Formats are converted here and nowhere else."""

    live: ClassVar[bool] = False
    """Whether it sets its own frame rate. A recording is paced by its timestamps."""
    isolated: ClassVar[bool] = False
    """Whether a live source runs in its own process, killed on a hang. Its class must be importable."""
    decodes: ClassVar[bool] = False
    """Whether a fast replay should prefetch its next frame on another thread."""
    failure_count = 0
    """The number of consecutive failed attempts to read a live source before this one."""
    every_s = 0.0
    """The minimum frame interval that the consumer needs. Frames in between may be skipped."""
    skipped_count = 0
    """The number of corrupt frames skipped."""
    first_error = ""

    @classmethod
    def claims(cls, target: str) -> bool:
        """Return whether it can read `target`, the SOURCE argument."""
        raise NotImplementedError

    def frames(self, target: str) -> Iterator[Frame]:
        """Yield the frames of `target` in order."""
        raise NotImplementedError

    def skip(self, problem: str) -> None:
        """Count a corrupt frame. The first `problem` is shown to the user."""
        self.skipped_count += 1
        self.first_error = self.first_error or problem
