"""Finds profile files, merges each with the one it extends, and validates the result."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from assistive.alerts.wording import Speaker
from assistive.common.errors import UserError, suggest
from assistive.common.validation import Key, read_text, read_toml, validate_model
from assistive.plugin_api.base import Classifier, Detector, Feedback, Input
from assistive.plugin_api.profile import Profile, find_defining_file
from assistive.plugin_api.registry import ROLES, Registry
from assistive.types.alert import Cue

SCHEMA_VERSION = 1
DEFAULT_PROFILE = "home"
SHIPPED_PREFIX = "shipped:"
"""Before a name, this skips the user's profile of that name."""


def get_user_profile_directory() -> Path:
    return user_config_path("assistive", appauthor=False) / "profiles"


def get_shipped_profile_directory() -> Path:
    return Path(str(files("assistive_profiles")))


def list_profile_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.[tT][oO][mM][lL]"))


def get_boot_file() -> Path:
    return get_user_profile_directory().with_name("boot")


def boot_profile() -> str:
    """Return the name of the profile that the device starts with."""
    return (get_boot_file().is_file() and read_text(get_boot_file()).strip()) or DEFAULT_PROFILE


def load_profile(
    name_or_path: str | Path = DEFAULT_PROFILE,
    registry: Registry | None = None,
    unsaved: Mapping[Path, str] | None = None,
    forgiving: bool = False,
) -> Profile:
    """Load a profile by path or by name. A user's profile takes precedence over a shipped one.

    `unsaved` maps a path to text that overrides the file's content. With `forgiving`, a plugin that is
    missing or fails to start is disabled, like one that crashes.

    >>> load_profile("home").wearer.height_m
    1.75
    """
    layers = _read_layers(str(name_or_path), unsaved or {})

    def get_file(key: Key) -> Path:
        return find_defining_file(layers, key) or next(iter(layers))

    profile = validate_model(Profile, reduce(_merge_tables, reversed(layers.values())), get_file)
    profile._name, profile._layers = str(name_or_path), layers
    profile._registry = registry = registry or Registry()
    if forgiving:
        _stub_missing_plugins(profile)
    classes = {role: registry.classes(role) for role in ROLES}
    all_plugins = registry.everything()
    references: list[tuple[Key, tuple[str, ...], dict[str, Any]]] = [
        *((("modes", name, "detectors"), m.detectors, classes["detectors"]) for name, m in profile.modes),
        *((("classifiers", kind), v, classes["classifiers"]) for kind, v in profile.classifiers.items()),
        (("feedback", "channels"), profile.feedback.channels, classes["feedback"]),
        (("device", "inputs"), profile.device.inputs, classes["inputs"]),
        *((("settings", name), (name,), all_plugins) for name in profile.settings),
    ]
    for key, names, known in references:
        for name in names:
            if name not in known:
                problem = f"'{'.'.join(map(str, key))}' names the unknown plugin '{name}'."
                raise UserError(f"{get_file(key)}: {problem} {suggest(name, known)}{registry.why_missing()}")
    for name, table in profile.settings.items():
        validate_model(all_plugins[name].settings_model, table, get_file, ("settings", name))
    for plugin in profile.peripherals:
        if conflict := plugin.conflict(profile):
            raise UserError(f"{get_file(('settings', plugin.name))}: {conflict}")
    return profile


def fixed_phrases(cues: Iterable[Cue], more: Iterable[str] = ()) -> list[str]:
    """Return `Speaker.fixed_phrases` for the profile `home`."""
    return Speaker(load_profile()).fixed_phrases(cues, more)


def _stub_missing_plugins(profile: Profile) -> None:
    def fail_init(plugin: Any, *_: Any) -> None:
        raise ImportError("it is not installed, or does not load")

    profile._forgiving, registry = True, profile.registry
    classifiers = [name for names in profile.classifiers.values() for name in names]
    for role, base, names in (
        ("detectors", Detector, profile.detectors),
        ("classifiers", Classifier, classifiers),
        ("feedback", Feedback, profile.feedback.channels),
        ("inputs", Input, profile.device.inputs),
    ):
        # A missing detector's cues are unknown, so its stub counts as a hazard detector.
        registry.stubs[role] = [
            type(name, (base,), {"name": name, "__init__": fail_init, "cues": [Cue(name, None, name, 1)]})
            for name in names
            if name not in registry.classes(role)
        ]
    installed = {name for name, plugin in registry.everything().items() if plugin.__init__ is not fail_init}
    for name in profile.settings.keys() - installed:
        del profile.settings[name]


def _read_layers(name: str, unsaved: Mapping[Path, str]) -> dict[Path, dict[str, Any]]:
    """Return the data of the profile and of those that it extends, the most specific first."""
    layers: dict[Path, dict[str, Any]] = {}
    path = Path(name).resolve() if Path(name).resolve() in unsaved else find_profile_file(name)
    while True:
        layers[path] = data = read_toml(path, unsaved.get(path))
        if (version := data.pop("version", SCHEMA_VERSION)) != SCHEMA_VERSION:
            raise UserError(
                f"{path}: 'version' is {version!r}, and this release reads the number {SCHEMA_VERSION}. "
                "Correct it, or upgrade assistive."
            )
        if path == (get_shipped_profile_directory() / f"{DEFAULT_PROFILE}.toml").resolve():
            return layers
        for key in data:
            if key not in (valid := ("version", "extends", *Profile.model_fields)):
                raise UserError(f"{path}: unknown setting '{key}'. {suggest(key, valid)}")
        try:
            path = find_profile_file(str(data.pop("extends", DEFAULT_PROFILE)), list(layers))
        except UserError as error:
            raise UserError(f"{path}: 'extends': {error}") from None


def is_shipped(path: Path) -> bool:
    return path.resolve().parent == get_shipped_profile_directory().resolve()


def describe_file(path: Path) -> str:
    return f"the shipped {path.stem}" if is_shipped(path) else str(path)


def find_profile_file(name: str, children: Sequence[Path] = ()) -> Path:
    """Resolve a name or path. It skips the extending files `children`, so `home` can extend `home`."""
    base_directory = children[-1].parent if children else Path()
    user_directory, shipped_directory = get_user_profile_directory(), get_shipped_profile_directory()
    if name.lower().endswith(".toml") or Path(name).name != name:
        matches = [base_directory / Path(name).expanduser()]
        if not matches[0].is_file():
            raise UserError(f"There is no profile file {matches[0]}. Check the path.")
    else:
        directories = [user_directory, shipped_directory]
        if name.lower().startswith(SHIPPED_PREFIX):
            directories, name = [shipped_directory], name[len(SHIPPED_PREFIX) :]
        elif children and not is_shipped(children[-1]):
            directories.insert(0, base_directory)
        candidates = [path for directory in directories for path in list_profile_files(directory)]
        if not (matches := [path for path in candidates if path.stem.lower() == name.strip().lower()]):
            hint = suggest(name, {path.stem for path in candidates})
            raise UserError(f"There is no profile '{name}'. {hint} Your own go in {user_directory}.")
    for path in matches:
        if path.resolve() not in children:
            return path.resolve()
    raise UserError(f"'{name}' leads back to itself. Profiles cannot extend each other in a circle.")


def _merge_tables(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge_tables(base.get(key), value) for key, value in override.items()}
