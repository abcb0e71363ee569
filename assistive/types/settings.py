"""The settings records of a profile."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

LowercaseName = Annotated[str, AfterValidator(lambda name: name.strip().lower())]
"""A plugin name or a kind in a profile. It is stripped and converted to lower case."""
_Lowercase = BeforeValidator(lambda value: str(value).strip().lower())
_BritishSpelling = BeforeValidator(lambda value: str(value).lower().replace("meters", "metres"))
_ZeroIsNone = BeforeValidator(lambda value: None if value == 0 else value)
"""TOML has no null, so 0 clears an inherited value."""


class Settings(BaseModel):
    """A plugin's settings, read from the profile's table `[settings.<name>]`. Give each a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class HeadSettings(Settings):
    """Base settings for a detector that runs a `Head`."""

    head: str | None = Field(None, description="An .onnx file, in place of the shipped one")
    """The path of an .onnx file that replaces the shipped head."""


class Wearer(Settings):
    """The wearer's body and mobility aid."""

    name: str = Field("", max_length=200)
    """The name in logs and reports."""
    height_m: float = Field(ge=0.9, le=2.3)
    """Body height."""
    width_m: float = Field(ge=0.3, le=1.5)
    """Body width."""
    stride_m: Annotated[Annotated[float, Field(ge=0.2, le=1.2)] | None, _ZeroIsNone] = None
    """The measured step length."""
    preferred_speed_mps: Annotated[Annotated[float, Field(ge=0.1, le=3)] | None, _ZeroIsNone] = None
    """The measured preferred walking speed."""
    aid: Annotated[Literal["cane", "dog", "guide"], _Lowercase] = "cane"
    """The mobility aid."""
    aid_side: Annotated[Literal["left", "right"], _Lowercase] = "left"
    """The side on which a dog or guide walks."""

    @property
    def step_m(self) -> float:
        """`stride_m` if it is set, otherwise the typical step length: 41% of the height."""
        return self.stride_m or 0.41 * self.height_m


class WordingSettings(Settings):
    """How alerts are phrased."""

    language: str
    """A language code, or "system"."""
    direction: Annotated[Literal["mixed", "sides", "clock"], _Lowercase]
    """How directions are spoken. "mixed" uses the clock only for cues with `Cue.clock`."""
    units: Annotated[Literal["metres", "feet", "steps"], _BritishSpelling]
    """The unit of spoken distances."""
    style: Annotated[Literal["full", "terse"], _Lowercase]
    """"terse" omits distances, "ahead" and appended phrases."""


class CameraSettings(Settings):
    """The camera's mounting."""

    rotate: Literal[0, 90, 180, 270]
    """The clockwise rotation in degrees that makes its images upright."""


class AlertSettings(Settings):
    """Alert timing."""

    distance_m: float = Field(ge=1.8, le=4)
    """The minimum distance at which a hazard is announced."""
    lead_time_s: float = Field(ge=0.5, le=4)
    """The time to contact at which a hazard is announced, if that is earlier."""
    mute_s: float = Field(ge=5, le=600)
    """The duration of a mute."""
    heartbeat_s: float = Field(ge=0, le=600)
    """The interval of the all-clear tick. 0 disables it."""


class InferenceSettings(Settings):
    """How neural networks run."""

    backend: Annotated[Literal["auto", "cpu", "onnxruntime", "tensorrt"], _Lowercase]
    """The inference runtime."""
    weights: str | None = None
    """A directory with the backbone's model.safetensors, used instead of the download."""


class ModeSettings(Settings):
    """One mode."""

    detectors: tuple[LowercaseName, ...]
    """The names of its detectors."""


class ModeTable(Settings):
    """The modes that the wearer switches between."""

    obstacle: ModeSettings
    """The mode at start."""
    door: ModeSettings
    """The door mode."""


class FeedbackSettings(Settings):
    """The outputs to the wearer."""

    channels: tuple[LowercaseName, ...] = Field(min_length=1)
    """The names of the feedback plugins."""


class DeviceSettings(Settings):
    """The device's controls and sensors."""

    inputs: tuple[LowercaseName, ...]
    """The names of the input plugins."""


class ProfileSettings(Settings):
    """The values in a profile. Each field is one TOML table."""

    wearer: Wearer
    """The wearer's body and mobility aid."""
    camera: CameraSettings
    """The camera's mounting."""
    alerts: AlertSettings
    """Alert timing."""
    wording: WordingSettings
    """How alerts are phrased."""
    inference: InferenceSettings
    """How neural networks run."""
    modes: ModeTable
    """The detectors of each mode."""
    feedback: FeedbackSettings
    """The feedback plugins."""
    device: DeviceSettings
    """The input plugins."""
    classifiers: dict[LowercaseName, tuple[LowercaseName, ...]] = Field(default_factory=dict)
    """For each kind of finding, the classifiers that vote on its state."""
    settings: dict[LowercaseName, dict[str, Any]] = Field(default_factory=dict)
    """Each plugin's own table."""
