"""Monitors and logs temperature and battery state."""

import csv
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, fields
from datetime import datetime
from typing import Any

from pydantic import Field

from assistive import Check, Input, Outputs, Profile, Settings, Setup, refuse_unless_full

from . import sensors

log = logging.getLogger(__name__)
POLL_INTERVAL_S = 0.5
OVERHEAT_MARGIN_C, HYSTERESIS_C = 10, 5
"""The overheating margin above the hot limit, and the hysteresis of both thresholds."""
LOW_PERCENT, EMPTY_PERCENT = 20, 7
FAN_START_PERCENT = 30  # A working fan rotates above this duty cycle.
FIRST_SAMPLE_S = 0.1  # The BMP280's first conversion time, with a margin.


class HealthSettings(Settings):
    hot_c: float = Field(
        80, ge=40, le=95, description="CPU or GPU temperature at which the networks slow down"
    )
    case_hot_c: float = Field(
        45, ge=25, le=70, description="The same inside the case, which lies on the body"
    )
    case_bus: int | None = Field(None, ge=0, description="The BMP280's I2C bus: 7 for pins 3 and 5")
    case_address: int = Field(0x76, ge=0x76, le=0x77, description="0x76 or 0x77")
    log_every_s: float = Field(10, ge=POLL_INTERVAL_S, description="The time between rows of --health")


class CaseSensor:
    """A BMP280. It is reinitialized after a failure, because it resets to sleep mode on power loss."""

    def __init__(self, settings: HealthSettings) -> None:
        self._settings = settings
        self._bus: Any = None
        self._chip: Any = None
        self.last_error = ""

    def read_celsius(self) -> float | None:
        if self._settings.case_bus is None:
            return None
        try:
            from bmp280 import BMP280
            from smbus2 import SMBus

            self._bus = self._bus or SMBus(self._settings.case_bus)
            if self._chip is None:
                self._chip = BMP280(self._settings.case_address, self._bus)
                self._chip.setup()
                time.sleep(FIRST_SAMPLE_S)  # It returns a fixed value until its first measurement completes.
            return round(self._chip.get_temperature(), 1)
        except (ImportError, OSError, RuntimeError, ArithmeticError) as error:
            self._chip, self.last_error = None, str(error)
            return None


class Health(Input[HealthSettings]):
    """Temperatures, fan, power mode and battery."""

    name = "health"
    settings_model = HealthSettings
    poll_s, patience_s = POLL_INTERVAL_S, 10.0

    def __init__(self, settings: HealthSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._case = CaseSensor(settings)
        self._heat, self._battery = "", ""
        self._start_time, self._logged_at = time.monotonic(), -settings.log_every_s
        self._path, self._disk_full = setup.outputs.health, False
        if not setup.outputs.resumed:
            sensor_names = (field.name for field in fields(sensors.Reading))
            self._write_row(["clock", "seconds", *sensor_names, "heat"], "w")

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        return outputs.worn or outputs.health is not None

    @classmethod
    def checks(cls, profile: Profile) -> Iterator[Check]:
        settings: HealthSettings = profile.settings_of(cls)
        case = CaseSensor(settings)
        state = sensors.read_sensors(case.read_celsius())
        values = {"CPU": state.cpu_c, "GPU": state.gpu_c, "case": state.case_c}
        summary = ", ".join(f"{name} {temp:.0f} degrees" for name, temp in values.items() if temp is not None)
        is_hot = _compute_excess_c(state, settings) >= 0
        fix = "Clear the case's vents, and check that the fan turns." * is_hot
        yield Check("temperature", f"{summary or 'This machine reports none'}.", fix)
        if settings.case_bus is not None and state.case_c is None:
            fix = f"Check its wiring with: i2cdetect -y -r {settings.case_bus}"
            yield Check("case sensor", f"The BMP280 does not answer ({case.last_error}).", fix)
        if state.fan_rpm is not None:
            is_stalled = not state.fan_rpm and (state.fan_percent or 0) > FAN_START_PERCENT
            fix = "Check its plug and its blades." * is_stalled
            yield Check("fan", f"{state.fan_rpm:.0f} turns a minute.", fix)
        if state.power_mode is not None:
            fix = "It can draw more than a battery gives. Run installers/jetson.sh --power-mode 15W"
            yield Check("power mode", f"{state.power_mode}.", fix * state.power_mode.startswith("MAXN"))
        if state.battery_percent is not None:
            is_low = state.battery_percent <= LOW_PERCENT and not state.charging
            yield Check("battery", f"{state.battery_percent:.0f} percent.", "Charge it." * is_low)

    def poll(self) -> list[str]:
        reading = sensors.read_sensors(self._case.read_celsius())
        excess_c = _compute_excess_c(reading, self.settings)
        if excess_c >= OVERHEAT_MARGIN_C - HYSTERESIS_C * (self._heat == "overheated"):
            self._heat = "overheated"
        else:
            self._heat = "hot" * (excess_c >= -HYSTERESIS_C * bool(self._heat))
        # The fuel gauge fluctuates under load, so only charging clears a warning.
        if reading.charging:
            self._battery = ""
        elif reading.battery_percent is not None and reading.battery_percent <= LOW_PERCENT:
            is_empty = reading.battery_percent <= EMPTY_PERCENT
            self._battery = "battery_empty" if is_empty else self._battery or "battery_low"
        seconds = time.monotonic() - self._start_time
        if seconds - self._logged_at >= self.settings.log_every_s:
            self._logged_at = seconds
            timestamp = datetime.now().astimezone().isoformat(timespec="seconds")
            self._write_row([timestamp, round(seconds, 1), *astuple(reading), self._heat], "a")
        return []

    def conditions(self) -> list[str]:
        causes = ("hot" * bool(self._heat), self._heat, self._battery, "no_log" * self._disk_full)
        return list(dict.fromkeys(filter(None, causes)))

    def _write_row(self, row: list[Any], mode: str) -> None:
        """Write and fsync `row`, so that the last row records when the battery ran out."""
        if self._path is None or self._disk_full:
            return
        try:
            with self._path.open(mode, newline="", encoding="utf-8") as file:
                csv.writer(file).writerow(row)
                file.flush()
                with suppress(OSError):  # A pipe cannot be synced.
                    os.fsync(file.fileno())
        except OSError as error:
            if mode == "w":
                refuse_unless_full(self._path, error)
            log.warning("The health log %s stops here: %s.", self._path, error.strerror)
            self._disk_full = True


def _compute_excess_c(reading: sensors.Reading, settings: HealthSettings) -> float:
    """Return the largest excess of a temperature over its limit."""
    return max((reading.chip_c or 0) - settings.hot_c, (reading.case_c or 0) - settings.case_hot_c)
