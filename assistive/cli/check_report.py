"""Prints the results of `doctor` and `plugin check`."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, NoReturn

from typer import Exit

if TYPE_CHECKING:
    from assistive.plugin_api.base import Check


def print_check_report(*checks: Iterable[Check]) -> NoReturn:
    """Print a line per check as it completes. Exit with status 1 if any check failed."""
    problem_count = 0
    for check in chain(*checks):
        problem_count += bool(check.fix)
        status, fix = ("Problem", f" Fix: {check.fix}") if check.fix else ("OK", "")
        print(f"{status}, {check.subject}: {check.found}{fix}", flush=True)
    print(f"{problem_count or 'No'} problem{'s' * (problem_count != 1)} found.")
    raise Exit(int(problem_count > 0))
