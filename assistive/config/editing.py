"""Edits the user's profiles. It preserves comments, and writes a file only if the result is valid."""

import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from assistive.common.errors import UserError, suggest
from assistive.common.files import save_text
from assistive.common.validation import read_text
from assistive.config import loading
from assistive.config.loading import find_profile_file, get_user_profile_directory, load_profile
from assistive.plugin_api.profile import Profile


def profile_names() -> dict[str, Path]:
    """Return the file of each available profile, by name."""
    shipped_files = loading.list_profile_files(loading.get_shipped_profile_directory())
    user_files = loading.list_profile_files(get_user_profile_directory())
    return {path.stem.lower(): path for path in shipped_files + user_files}


def flatten_settings(profile: Profile) -> dict[str, Any]:
    """Return every setting by its dotted key, with the defaults of the plugins in use."""
    data = profile.model_dump(mode="json")
    used = {*profile.detectors, *profile.feedback.channels, *profile.device.inputs, *profile.settings}
    for name, plugin in profile.registry.everything().items():
        if name in used:
            data["settings"][name] = profile.settings_of(plugin).model_dump(mode="json")
    return dict(_flatten_table(data))


class Draft:
    """A profile with unsaved edits. A shipped or new profile is saved in the user's directory."""

    def __init__(self, name: str, new: bool = False, extends: str = loading.DEFAULT_PROFILE) -> None:
        self._uses_crlf = False
        if new:
            self.path, self._text = _get_new_path(name), _format_header(extends)
        elif loading.is_shipped(path := find_profile_file(name)):
            self.path = _get_new_path(path.stem, shadow=True)
            self._text = _format_header(loading.SHIPPED_PREFIX + path.stem)
        else:
            self.path, self._text, self._uses_crlf = path, read_text(path), b"\r\n" in path.read_bytes()

    def load(self) -> Profile:
        """Return the profile with the edits applied. Raise `UserError` if it is invalid."""
        return self._load_text(self._text)

    def set(self, key: str, value: Any) -> None:
        """Set the dotted `key`. A `value` of None removes it, so that it is inherited again."""
        self._text = self._edit_text(key, value)

    def type_in(self, key: str, typed: str) -> Any:
        """Set `key` from text that may omit TOML's quotes and brackets. Return the parsed value."""
        key, errors = key.strip().lower(), []
        for candidate in _parse_candidates(typed.strip()):
            try:
                value = flatten_settings(self._load_text(self._edit_text(key, candidate))).get(key, candidate)
            except UserError as error:
                errors.append(error)
                continue
            self.set(key, value)
            return value
        raise next((error for error in errors if "square brackets" not in str(error)), errors[0])

    def save(self) -> None:
        """Validate the profile and write it atomically."""
        self.load()
        save_text(self.path, self._text.replace("\n", "\r\n") if self._uses_crlf else self._text)

    def _load_text(self, text: str) -> Profile:
        return load_profile(self.path, unsaved={self.path.resolve(): text})

    def _edit_text(self, key: str, value: Any) -> str:
        try:
            expected = tomlkit.parse(self._text).unwrap()
        except TOMLKitError as error:
            raise UserError(f"{self.path} is not valid TOML: {error}. Mend that in an editor.") from None
        keys = [name.lower() for name, _ in _flatten_table(expected)]
        if value is None and key.lower() not in keys:
            raise UserError(f"{self.path} does not set '{key}'. {suggest(key, keys)}")
        _assign_value(expected, key, value, dict)
        # Among dotted keys, a new [table] would capture the lines after it, so each result is verified.
        for make_table in (dict, tomlkit.inline_table):
            with suppress(TOMLKitError, ValueError):
                _assign_value(document := tomlkit.parse(self._text), key, value, make_table)
                text = tomlkit.dumps(document)
                if dict(_flatten_table(tomlkit.parse(text).unwrap())) == dict(_flatten_table(expected)):
                    return text
        raise UserError(f"'{key}' cannot be changed in {self.path} as that is laid out. Use an editor.")


def _assign_value(table: Any, key: str, value: Any, make_table: Callable[[], Any]) -> None:
    *tables, last = key.lower().split(".")
    for part in tables:
        if (part := _match_key_case(table, part)) not in table:
            table[part] = make_table()
        if not isinstance(table := table[part], MutableMapping):
            raise UserError(f"'{part}' is a single setting, so there is no '{key}'.")
    if value is None:
        del table[_match_key_case(table, last)]
    else:
        table[_match_key_case(table, last)] = value


def set_boot_profile(name: str) -> None:
    load_profile(name)
    path = find_profile_file(name)
    has_name = (named_path := profile_names().get(name.strip().lower())) and named_path.resolve() == path
    save_text(loading.get_boot_file(), f"{path.stem.lower() if has_name else path}\n")


def _get_new_path(name: str, shadow: bool = False) -> Path:
    if name.lower().endswith(".toml"):
        path = Path(name).expanduser()
    elif re.fullmatch(r"\w[\w -]{0,60}", name.strip()):
        path = get_user_profile_directory() / f"{name.strip().lower()}.toml"
    else:
        raise UserError(f"'{name:.70}' cannot name a profile. Use up to 60 letters, digits and hyphens.")
    if path.exists() or (not shadow and name.strip().lower() in profile_names()):
        raise UserError(f"There is a profile '{name}' already. Change it with: assistive profile set")
    return path


def _format_header(extends: str) -> str:
    if extends.lower().endswith(".toml"):  # A relative path would resolve from the new file's directory.
        extends = str(Path(extends).expanduser().resolve())
    header = tomlkit.dumps({"version": loading.SCHEMA_VERSION, "extends": extends})
    return f"# Only what differs from the profile that it extends.\n{header}"


def _match_key_case(table: Mapping[str, Any], key: str) -> str:
    return next((name for name in table if name.lower() == key), key)


def _parse_candidates(typed: str) -> Iterator[Any]:
    """Yield the values that `typed` may denote, the most likely first."""
    with suppress(TOMLKitError, ValueError):
        yield tomlkit.parse("value = " + re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", typed)).unwrap()["value"]
    yield typed
    yield [int(word) if word.isdecimal() else word for word in re.findall(r"[^\s,;\[\]\"']+", typed)]


def _flatten_table(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _flatten_table(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
