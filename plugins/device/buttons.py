"""Push buttons between a header pin and ground."""

import time
from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from assistive import Check, Input, Outputs, Profile, Settings, Setup

from .header import Pin, check_pins, get_gpio_error, open_gpio, validate_distinct_pins
from .vibration import Vibration

DEBOUNCE_S = 0.03
SHORT_PRESS_S, LONG_PRESS_S = 1.5, 3.0
"""A mode button press with a duration between these limits is a cancelled shutdown."""


class ButtonSettings(Settings):
    mode: Pin | None = Field(None, description="Changes the mode. Held for three seconds, shuts down")
    repeat: Pin | None = Field(None, description="Tells what is ahead")
    mute: Pin | None = Field(None, description="Starts or ends the timed mute")
    volume: Pin | None = Field(None, description="Louder, and after the loudest the quietest")

    @property
    def pin_by_action(self) -> dict[str, int]:
        return self.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _validate_pins(self) -> Self:
        validate_distinct_pins(list(self.pin_by_action.values()))
        return self


class ButtonDebouncer:
    """Debounces a button. It is ignored until first released, so a stuck or miswired one has no effect."""

    def __init__(self, action: str) -> None:
        self._action = action
        self._level, self._level_since = True, 0.0
        self._pressed, self._pressed_at = True, 0.0
        self._is_handled = True

    def update(self, now: float, pressed: bool) -> str | None:
        if pressed != self._level:
            self._level, self._level_since = pressed, now
        if pressed != self._pressed and now - self._level_since >= DEBOUNCE_S:
            self._pressed = pressed
            if pressed:
                self._pressed_at, self._is_handled = now, self._action != "mode"
                return self._action if self._is_handled else None
            return "mode" if not self._is_handled and now - self._pressed_at < SHORT_PRESS_S else None
        if self._pressed and not self._is_handled and now - self._pressed_at >= LONG_PRESS_S:
            self._is_handled = True
            return "shutdown"
        return None


class Buttons(Input[ButtonSettings]):
    """Mode, repeat, mute and volume buttons on the Jetson's header."""

    name = "buttons"
    settings_model = ButtonSettings
    isolated = True  # Jetson.GPIO closes descriptors twice, which can close another thread's file.
    poll_s = 0.01

    def __init__(self, settings: ButtonSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._buttons = {pin: ButtonDebouncer(action) for action, pin in settings.pin_by_action.items()}
        self._gpio = open_gpio()
        self._gpio.setup(list(self._buttons), self._gpio.IN)

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        return bool(profile.settings_of(cls).pin_by_action) and not outputs.fast

    @classmethod
    def unavailable(cls) -> str | None:
        return get_gpio_error()

    @classmethod
    def checks(cls, profile: Profile) -> Iterator[Check]:
        if pin_by_action := profile.settings_of(cls).pin_by_action:
            yield check_pins("buttons", list(pin_by_action.values()), output=False)

    @classmethod
    def conflict(cls, profile: Profile) -> str | None:
        has_motors = Vibration.name in profile.feedback.channels
        for action, pin in profile.settings_of(cls).pin_by_action.items():
            if has_motors and pin in profile.settings_of(Vibration).pins:
                return f"'settings.buttons.{action}' is pin {pin}, which drives a motor. Give another."
        return None

    def poll(self) -> Iterator[str]:
        for pin, button in self._buttons.items():
            if action := button.update(time.monotonic(), pressed=not self._gpio.input(pin)):
                yield action

    def close(self) -> None:
        self._gpio.cleanup()
