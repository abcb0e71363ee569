"""The vibration channel. It is isolated, so that a hung engine cannot leave a motor running."""

import time as clock
from collections.abc import Iterator

from pydantic import Field, field_validator

from assistive import Alert, Check, Feedback, Outputs, Profile, Settings, Setup

from .header import Pin, check_pins, get_gpio_error, open_gpio, validate_distinct_pins
from .pattern_scheduler import PatternScheduler

DRAIN_TIMEOUT_S = 4.0


class VibrationSettings(Settings):
    pins: tuple[Pin, ...] = Field(
        (29, 31, 33), min_length=1, max_length=3, description="One to three header pins, from left to right"
    )

    @field_validator("pins")
    @classmethod
    def _validate_pins(cls, pins: tuple[int, ...]) -> tuple[int, ...]:
        validate_distinct_pins(pins)
        return pins


class Vibration(Feedback[VibrationSettings]):
    """One to three motors on the Jetson's header."""

    name = "vibration"
    settings_model = VibrationSettings
    isolated = holds_pins = True
    fault, poll_s, patience_s = "no_vibration", 0.01, 0.35

    def __init__(self, settings: VibrationSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._scheduler = PatternScheduler(len(settings.pins))
        self._active_motors: set[int] = set()
        self._gpio = open_gpio()
        self._gpio.setup(list(settings.pins), self._gpio.OUT, initial=self._gpio.LOW)  # The default is HIGH.

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        return not outputs.fast

    @classmethod
    def unavailable(cls) -> str | None:
        return get_gpio_error()

    @classmethod
    def checks(cls, profile: Profile) -> Iterator[Check]:
        yield check_pins("motors", profile.settings_of(cls).pins, output=True)

    def announce(self, alert: Alert) -> None:
        self._scheduler.announce(clock.monotonic(), alert)

    def sustain(self, time: float, alert: Alert | None) -> None:
        self._scheduler.sustain(clock.monotonic(), alert)

    def poll(self) -> list[str]:
        active_motors = self._scheduler.get_active_motors(clock.monotonic())
        for motor in active_motors ^ self._active_motors:
            self._gpio.output(self.settings.pins[motor], int(motor in active_motors))
        self._active_motors = active_motors
        return []

    def close(self) -> None:
        try:
            self.sustain(0, None)
            deadline = clock.monotonic() + DRAIN_TIMEOUT_S
            while self._scheduler.is_busy and clock.monotonic() < deadline:
                self.poll()
                clock.sleep(self.poll_s)
        finally:
            self._gpio.output(list(self.settings.pins), self._gpio.LOW)  # Releasing a pin does not lower it.
            self._gpio.cleanup()
