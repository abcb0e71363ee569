import sys
from typing import Annotated

from typer import Argument, Option, confirm

import assistive
from assistive.cli.check_report import print_check_report


def doctor(
    parts: Annotated[
        list[str] | None, Argument(metavar="[PART]...", help="Only these, such as camera, models or sound.")
    ] = None,
    profile: Annotated[
        str | None, Option("--profile", metavar="P", help="A profile. By default, the one used at boot.")
    ] = None,
    self_test: Annotated[bool, Option("--self-test", help="Also play and buzz each channel.")] = False,
) -> None:
    """Check every part of the device, and say how to fix it."""
    from assistive.cli.doctor_checks.checks import run_checks
    from assistive.cli.doctor_checks.self_test import run_self_test

    loaded_profile = assistive.load_profile(profile or assistive.boot_profile())
    test_results = run_self_test(loaded_profile, confirm if sys.stdin.isatty() else None) if self_test else ()
    print_check_report(run_checks(loaded_profile, parts or ()), test_results)
