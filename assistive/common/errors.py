"""Exception types, and helpers for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """An invalid call, profile or file. The message gives the cause and the fix, with no traceback."""


class PluginStartError(UserError):
    """A plugin failed to start. The run continues without it."""


def format_plugin_failure(name: str, problem: object) -> str:
    """Return the message that explains to the trainer why a plugin is disabled."""
    is_complete = isinstance(problem, PluginStartError)
    return str(problem) if is_complete else f"The plugin '{name}' is set aside: {problem}"


class NonFiniteError(ArithmeticError):
    """A network returned NaN or infinity, which must not be treated as an empty scene."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """Return a sentence that suggests the name in `valid` closest to `word`."""
    if not (names := sorted(valid)):
        return "There is none to choose from."
    nearest = get_close_matches(word.lower(), names, n=1, cutoff=0)[0]
    return f"Did you mean '{nearest}'? Valid: {', '.join(names)}."
