"""An interactive hardware test, because software cannot detect a stalled motor or swapped earphones."""

from collections.abc import Callable, Iterator
from contextlib import closing

from assistive.alerts.wording import SIDE_PHRASES, Speaker
from assistive.plugin_api.base import Check, Feedback
from assistive.plugin_api.profile import Outputs, Profile
from assistive.runtime.stage import Stage
from assistive.types.alert import Alert, Cue
from assistive.types.finding import Finding

PLAY_S, PRESS_TIMEOUT_S = 1.5, 10
TEST_CUE = Cue("test", None, "", 50, (780,), buzz="-")
FIXES = {
    "sound": "Check the plug, the volume, and that the earphones are the right way round.",
    "vibration": "Check that motor's wiring, the order of the pins, and the pinmux: see docs/device.md.",
}


def run_self_test(profile: Profile, confirm: Callable[[str], bool] | None) -> Iterator[Check]:
    """Play left, ahead and right on each channel. If `confirm` is given, also test each button."""
    for plugin in profile.peripherals:
        if issubclass(plugin, Feedback) and plugin.name != "captions":
            yield from _test_channel(profile, plugin.name, confirm)
        elif plugin.name == "buttons" and confirm and plugin.wanted(profile, Outputs()):
            yield from _test_buttons(profile, [action for action, pin in profile.settings_of(plugin) if pin])


def _test_channel(profile: Profile, name: str, confirm: Callable[[str], bool] | None) -> Iterator[Check]:
    with closing(Stage(profile, [name])) as stage:
        for side, bearing_deg in zip(SIDE_PHRASES, (-60, 0, 60), strict=True):
            if not stage.faults:
                finding = Finding("test", distance_m=1, bearing_deg=bearing_deg)
                stage.play(Alert("alert", 0, TEST_CUE, Speaker(profile).say(side), finding=finding), PLAY_S)
                stage.wait(0.5)
            if stage.faults:
                yield Check(f"{name} test", "Nothing can be played.", f"See: assistive doctor {name}")
                return
            if confirm is None:
                yield Check(f"{name} test", f"Played {side}. Nobody confirmed it.")
            elif confirm(f"Did the {name} come from {'ahead' if side == 'ahead' else f'the {side}'}?"):
                yield Check(f"{name} test", f"Confirmed {side}.")
            else:
                fix = FIXES.get(name, "Check its connection.")
                yield Check(f"{name} test", f"Not confirmed {side}.", fix)


def _test_buttons(profile: Profile, actions: list[str]) -> Iterator[Check]:
    with closing(Stage(profile, ["buttons"])) as stage:
        for action in actions:
            print(f"Press the {action} button.", flush=True)
            polls = (stage.wait(0.1) for _ in range(10 * PRESS_TIMEOUT_S))
            pressed = next(filter(None, polls), ["nothing"])[0]
            fix = "Check its wiring, and its pin in settings.buttons." * (pressed != action)
            yield Check("button test", f"The {action} button gave {pressed}.", fix)
