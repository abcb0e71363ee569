"""Beeps and speech, mixed in a process of their own."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_feedback() -> list[Any]:
    from .feedback import Sound

    return [Sound]


@assistive.hookimpl
def assistive_commands() -> list[Any]:
    return [voice]


def voice(profile: assistive.ProfileName = "home") -> None:
    """Render the fixed phrases in the profile's voice, ahead of use."""
    from .feedback import prerender_phrases

    print(prerender_phrases(assistive.load_profile(profile)))
