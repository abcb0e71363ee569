"""Line-based prompts, which suit both screen readers and scripts."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from assistive import UserError, read_toml, suggest

Player = Callable[[], None] | None
CM_PER_FOOT = 30.48
CM_PER_UNIT = {"cm": 1, "m": 100, "in": 2.54, '"': 2.54}
CM_PER_UNIT |= dict.fromkeys(("ft", "feet", "foot", "'"), CM_PER_FOOT)


class Dialogue:
    """Prompts on the terminal, or reads answers by key from a file. A missing key keeps its default."""

    def __init__(self, answers: Path | None = None, keys: Sequence[str] = ()) -> None:
        self._path = answers
        self._answers: Mapping[str, Any] | None = read_toml(answers) if answers else None
        for key in self._answers or ():
            if key not in keys:
                raise UserError(f"{answers}: there is no question '{key}'. {suggest(key, keys)}")

    @property
    def is_scripted(self) -> bool:
        """Whether the answers are non-interactive, in which case no question is repeated."""
        return self._answers is not None or not sys.stdin.isatty()

    def ask[T](
        self, key: str, question: str, default: str, parse: Callable[[str], T], play: Player = None
    ) -> T:
        """Return the parsed answer. `parse` raises ValueError if it is invalid; `play` plays the stimulus."""
        if self._answers is not None:
            supplied = self._answers.get(key, default)
            text = " ".join(map(str, supplied)) if isinstance(supplied, list) else str(supplied)
            try:
                return parse(text.strip())
            except ValueError as error:
                raise UserError(f"{self._path}: '{key}' cannot be {text!r:.60}. {error}") from None
        prompt = question + ' To repeat it, type "again".' * bool(play)
        prompt += f" Enter keeps {default}." * bool(default)
        while True:
            if play:
                play()
            try:
                text = input(prompt + (" " if sys.stdin.isatty() else "\n")).strip()
            except EOFError:
                raise UserError(f"The input ended with no answer to: {question}") from None
            if not (play and text.lower() == "again"):
                try:
                    return parse(text or default)
                except ValueError as error:
                    if self.is_scripted:
                        raise UserError(f"{text!r:.60} is no answer to: {question} {error}") from None
                    print(error)

    def choose(
        self, key: str, question: str, choices: Sequence[str], default: str, play: Player = None
    ) -> str:
        prompt = f"{question} {_format_choices(choices)}?"
        return self.ask(key, prompt, default, lambda text: match_choice(text, choices), play)

    def confirm(self, key: str, question: str, default: bool, play: Player = None) -> bool:
        return self.choose(key, question, ("yes", "no"), "yes" if default else "no", play) == "yes"


def match_choice(text: str, choices: Sequence[str]) -> str:
    """Return the choice that `text` equals or is a unique prefix of, ignoring case."""
    text = text.casefold()
    text = {"true": "yes", "false": "no", "meters": "metres"}.get(text, text)
    matches = [choice for choice in choices if choice.casefold() == text]
    matches = matches or [choice for choice in choices if text and choice.casefold().startswith(text)]
    if len(matches) != 1:
        raise ValueError(f"Answer {_format_choices(choices).lower()}.")
    return matches[0]


def parse_number(text: str, minimum: float, maximum: float) -> float:
    value = float(text.replace(",", ".")) if re.fullmatch(r"\d*[.,]?\d+", text) else None
    if value is None or not minimum <= value <= maximum:
        raise ValueError(f"Give a number from {minimum:g} to {maximum:g}.")
    return value


def parse_length_m(text: str, min_cm: float, max_cm: float) -> float:
    """Parse a length such as "170", "1,70", "170 cm" or "5 ft 7". A bare number below 3 is in metres."""
    part = r"(\d*[.,]?\d+)\s*(cm|m|ft|feet|foot|'|in|\")?\s*"
    total, unit = 0.0, ""
    if re.fullmatch(f"(?:{part}){{1,2}}", text := text.lower()[:40]):
        for digits, supplied in re.findall(part, text):
            value = float(digits.replace(",", "."))
            follows_feet = CM_PER_UNIT.get(unit) == CM_PER_FOOT
            unit = supplied or ("m" if value < 3 and not unit else "in" if follows_feet else "cm")
            total += value * CM_PER_UNIT[unit]
    if not min_cm <= total <= max_cm:
        raise ValueError(
            f"Give a length from {min_cm:g} to {max_cm:g} centimetres. Metres, or feet and inches, do too."
        )
    return round(total / 100, 2)


def _format_choices(choices: Sequence[str]) -> str:
    joined = f"{', '.join(choices[:-1])} or {choices[-1]}"
    return joined[0].upper() + joined[1:]
