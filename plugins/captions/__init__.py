"""Prints the wearer's messages."""

from typing import Any

import assistive


@assistive.hookimpl
def assistive_feedback() -> list[Any]:
    from .captions import Captions

    return [Captions]
