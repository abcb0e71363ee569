"""A loaded profile, and the context that a plugin is started with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, PrivateAttr

from assistive.common.errors import PluginStartError, UserError
from assistive.common.translation import find_language, list_languages
from assistive.plugin_api.registry import Registry
from assistive.types.settings import ModeSettings, ModeTable, ProfileSettings, WordingSettings


@dataclass(frozen=True)
class Outputs:
    """The output options of a run."""

    fast: bool = False
    """Whether to replay at full speed, without devices."""
    events: Path | None = None
    """The event log to write."""
    audio: Path | None = None
    """The WAV file to write the sound to."""
    audio_fallback: Path | None = None
    """The WAV file to write if there is no sound card and `audio` is None."""
    health: Path | None = None
    """The CSV health log to write."""
    silent: bool = False
    """Whether all output to the wearer is suppressed, for a baseline walk."""
    worn: bool = False
    """Whether the source is live, so that someone may be relying on the run."""
    started_s: float = 0.0
    """The source's time at the start of the run."""
    resumed: bool = False
    """Whether this plugin has failed before in this run. Its files must then not be overwritten."""
    permanent: bool = False
    """Whether `events` and `audio` are part of a recording, so that no later output may replace them."""


def _validate_language(name: str) -> str:
    if code := "system" if name.lower() == "system" else find_language(name):
        return code
    raise ValueError(f"It should be one of: system, {', '.join(list_languages())}")


class _ValidatedWordingSettings(WordingSettings):
    language: Annotated[str, AfterValidator(_validate_language)]


def find_defining_file(layers: Mapping[Path, Any], key: Sequence[str | int]) -> Path | None:
    def has_key(data: Any, key: Sequence[str | int]) -> bool:
        return not (key and isinstance(data, dict)) or (key[0] in data and has_key(data[key[0]], key[1:]))

    return next((path for path, data in layers.items() if has_key(data, key)), None)


class Profile(ProfileSettings):
    """A validated profile, merged with those that it extends. `load_profile` creates one."""

    wording: _ValidatedWordingSettings
    _registry: Registry = PrivateAttr()
    _forgiving: bool = PrivateAttr(False)
    _name: str = PrivateAttr()
    _layers: dict[Path, dict[str, Any]] = PrivateAttr()

    @property
    def name(self) -> str:
        """The name or the path by which it was loaded."""
        return self._name

    @property
    def files(self) -> list[Path]:
        """Its own file, followed by those that it extends."""
        return list(self._layers)

    def source_of(self, key: Sequence[str | int]) -> Path | None:
        """Return the file that sets `key`, or None for a default."""
        return find_defining_file(self._layers, key)

    @property
    def registry(self) -> Registry:
        """The registry that resolves its plugin names."""
        return self._registry

    @property
    def detectors(self) -> list[str]:
        """The detectors of every mode."""
        return list(dict.fromkeys(name for _, mode in self.modes for name in mode.detectors))

    @property
    def peripherals(self) -> list[type[Any]]:
        """The classes of its channels and inputs."""
        names = {"feedback": self.feedback.channels, "inputs": self.device.inputs}
        return [self.registry.classes(role)[name] for role in names for name in dict.fromkeys(names[role])]

    def with_detectors(self, *names: str) -> Self:
        """Return a copy in which every mode has only the detectors in `names`."""
        modes = dict.fromkeys(ModeTable.model_fields, ModeSettings(detectors=names))
        return self.model_copy(update={"modes": ModeTable(**modes)})

    def as_toml(self) -> str:
        """Return the profile as TOML that does not depend on the user's other profile files."""
        import tomlkit  # Deferred, so that child processes start faster.

        data = self.model_dump(mode="json", exclude_none=True)
        plugins = self.registry.everything()
        for name, table in data["settings"].items():
            for key, model_field in plugins[name].settings_model.model_fields.items():
                extra = model_field.json_schema_extra
                if key in table and isinstance(extra, dict) and extra.get("relative_to_profile"):
                    table[key] = list(map(str, self.resolve_paths(name, key)))
        return tomlkit.dumps({"extends": "shipped:home", **data})

    def resolve_paths(self, plugin_name: str, key: str) -> list[Path]:
        """Return the paths in the list `settings.<plugin_name>.<key>`, relative to its file.

        `as_toml` does this for each field with `json_schema_extra={"relative_to_profile": True}`.
        """
        directory = (self.source_of(("settings", plugin_name, key)) or self.files[0]).parent
        settings = self.settings_of(self.registry.everything()[plugin_name])
        return [directory / Path(path).expanduser() for path in getattr(settings, key)]

    def settings_of(self, plugin: type[Any]) -> Any:
        """Return this profile's settings for `plugin`, as an instance of its `settings_model`."""
        return plugin.settings_model.model_validate(self.settings.get(plugin.name, {}))

    def start(self, plugin: type[Any], outputs: Outputs | None = None) -> Any:
        """Instantiate `plugin` with this profile's settings for it."""
        try:
            return plugin(self.settings_of(plugin), Setup(self, outputs or Outputs()))
        except UserError as error:
            if self._forgiving:
                raise PluginStartError(f"The plugin '{plugin.name}' cannot start. {error}") from None
            raise
        except (Exception, SystemExit) as error:
            reason = plugin.unavailable() or f"{type(error).__name__}: {error}"
            raise PluginStartError(f"The plugin '{plugin.name}' cannot start. {reason}") from error


@dataclass(frozen=True)
class Setup:
    """The context that a plugin is started with."""

    profile: Profile
    """The active profile."""
    outputs: Outputs = field(default_factory=Outputs)
    """The output options of the run."""
