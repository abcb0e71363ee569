"""The Jetson's 40-pin header, through Jetson.GPIO."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator

from assistive import Check

GPIO_PINS = (7, 11, 12, 13, 15, 16, 18, 19, 21, 22, 23, 24, 26, 29, 31, 32, 33, 35, 36, 37, 38, 40)
"""The other pins carry power, ground, I2C or the serial port."""


def _validate_pin(pin: int) -> int:
    if pin not in GPIO_PINS:
        raise ValueError(f"Give a GPIO pin's place on the header: {', '.join(map(str, GPIO_PINS))}")
    return pin


Pin = Annotated[int, AfterValidator(_validate_pin)]


def validate_distinct_pins(pins: Sequence[int]) -> None:
    if len(set(pins)) < len(pins):
        raise ValueError("A pin can be given only once")


def open_gpio() -> Any:
    """Return Jetson.GPIO, configured for physical pin numbers."""
    from Jetson import GPIO

    GPIO.setwarnings(False)  # Its pinmux check needs root.
    GPIO.setmode(GPIO.BOARD)
    return GPIO


def get_gpio_error() -> str | None:
    try:
        open_gpio()
    except ImportError:
        return "Jetson.GPIO is not installed. On a Jetson, run installers/jetson.sh."
    except Exception:  # Jetson.GPIO raises bare `Exception` instances.
        return "The GPIO header cannot be opened. It needs a Jetson, and a user in the group gpio."
    return None


def check_pins(subject: str, pins: Sequence[int], output: bool) -> Check:
    """Check that `pins` can be claimed and, for inputs, that they read as released."""
    if reason := get_gpio_error():
        return Check(subject, "There are no pins.", reason)
    gpio, pin_list = open_gpio(), ", ".join(map(str, pins))
    try:
        gpio.setup(list(pins), gpio.OUT, initial=gpio.LOW) if output else gpio.setup(list(pins), gpio.IN)
        low_pins = ", ".join(str(pin) for pin in pins if not (output or gpio.input(pin)))
    except OSError as error:
        fix = "If the guide is running, stop it: sudo systemctl stop assistive"
        return Check(subject, f"Pins {pin_list} cannot be claimed ({error.strerror}).", fix)
    finally:
        gpio.cleanup()
    if low_pins:
        fix = "Fit a 1 kilohm resistor from it to 3.3 V."
        return Check(subject, f"Pin {low_pins} reads as pressed.", fix)
    return Check(subject, f"Pins {pin_list} are free. Only --self-test can show that the wiring works.")
