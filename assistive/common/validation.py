"""Reads users' files into pydantic models, and reports a validation error as one message."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import tomlkit
from pydantic import BaseModel, ValidationError
from tomlkit.exceptions import TOMLKitError

from assistive.common.errors import UserError, suggest

MAX_TEXT_BYTES = 1_000_000
Key = Sequence[str | int]
_ERROR_MESSAGES = {
    "model_type": "It should be a table of settings",
    "tuple_type": "It should be a list in square brackets",
    "too_short": "The list is too short",
}


def read_text(path: Path) -> str:
    """Read a small UTF-8 file, with or without a byte order mark."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{path} is larger than 1 MB, so it cannot be the right file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the line number and text of each non-blank line of a file of any size."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_TEXT_BYTES), ""), start=1):
            if len(line) == MAX_TEXT_BYTES:
                location = f"{path}, line {number}"
                raise UserError(f"{location} is longer than 1 MB. Each entry needs a line of its own.")
            if line.strip():
                yield number, line


def read_toml(path: Path, text: str | None = None) -> dict[str, Any]:
    """Parse the TOML file at `path`, or `text` if it is given. Keys are converted to lower case."""
    try:
        return lowercase_keys(tomlkit.parse(read_text(path) if text is None else text).unwrap())
    except (TOMLKitError, ValueError) as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None


def lowercase_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [lowercase_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): lowercase_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError(f"two of the keys {', '.join(value)} differ only in letter case")
    return lowered


def validate_model[M: BaseModel](
    model: type[M], data: Any, get_file: Callable[[Key], object], prefix: Key = ()
) -> M:
    """Validate `data` or raise `UserError`. `get_file` returns the file that a key came from."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = (*prefix, *(location := error["loc"]))
    dotted_key = ".".join(map(str, key))
    if error["type"] == "extra_forbidden":
        hint = suggest(str(key[-1]), _list_valid_keys(model, location[:-1]))
        problem = f"unknown setting '{dotted_key}'. {hint}"
    elif error["type"] == "missing":
        problem = f"'{dotted_key}' is missing."
    else:
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "It should")
        reason = _ERROR_MESSAGES.get(error["type"], reason)
        problem = f"'{dotted_key}' cannot be {error['input']!r:.60}. {reason}." if key else f"{reason}."
    raise UserError(f"{get_file(key)}: {problem}")


def _list_valid_keys(model: type[BaseModel], location: Key) -> list[str]:
    for part in location:
        if part in model.model_fields:
            annotation = model.model_fields[str(part)].annotation
            inner = (annotation, *get_args(annotation))
            model = next((m for m in inner if hasattr(m, "model_fields")), model)  # type: ignore[assignment]
    return list(model.model_fields)
