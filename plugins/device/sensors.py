"""Reads temperature, fan and power values from sysfs and JetPack's status files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")


@dataclass(frozen=True)
class Reading:
    """Sensor values. A field is None if the machine does not report it."""

    cpu_c: float | None
    gpu_c: float | None
    case_c: float | None
    fan_percent: int | None
    fan_rpm: float | None
    power_mode: str | None
    power_w: float | None
    battery_percent: float | None
    charging: bool | None

    @property
    def chip_c(self) -> float | None:
        return max((value for value in (self.cpu_c, self.gpu_c) if value is not None), default=None)


def read_sensors(case_c: float | None) -> Reading:
    zones = _index_directories("sys/class/thermal/thermal_zone*", "type")
    chips = _index_directories("sys/class/hwmon/hwmon*", "name")
    cpu, gpu = (next((zones[name] for name in zones if name.startswith(p)), None) for p in ("cpu", "gpu"))
    fan_pwm = _read_number(chips.get("pwmfan"), "pwm1")
    supplies = sorted(ROOT.glob("sys/class/power_supply/*"))
    batteries = (path for path in supplies if _read_text(path / "type") == "Battery")
    # A peripheral's battery has the scope "Device".
    battery = next((path for path in batteries if _read_text(path / "scope") != "Device"), None)
    return Reading(
        cpu_c=_read_number(cpu, "temp", 1e-3),
        gpu_c=_read_number(gpu, "temp", 1e-3),
        case_c=case_c,
        fan_percent=None if fan_pwm is None else round(fan_pwm / 2.55),
        fan_rpm=_read_number(chips.get("pwm_tach"), "rpm"),
        power_mode=_read_power_mode(),
        power_w=_read_power_w(chips.get("ina3221")),
        battery_percent=_read_number(battery, "capacity"),
        charging=None if battery is None else _read_text(battery / "status") in ("Charging", "Full"),
    )


def _read_power_mode() -> str | None:
    """Return the power mode's name. Mode numbers differ between boards."""
    if current := re.search(r"pmode:(\d+)", _read_text(ROOT / "var/lib/nvpmodel/status")):
        config = _read_text(ROOT / "etc/nvpmodel.conf")
        modes = re.findall(r"^< POWER_MODEL ID=(\d+) NAME=(\S+) >", config, re.M)
        return next((name for number, name in modes if int(number) == int(current[1])), None)
    return None


def _read_power_w(monitor: Path | None) -> float | None:
    """Return the module's power draw, which excludes the camera on the carrier board's USB."""
    if monitor is None or _read_text(monitor / "in1_label") != "VDD_IN":
        return None
    volts, amps = _read_number(monitor, "in1_input", 1e-3), _read_number(monitor, "curr1_input", 1e-3)
    return None if volts is None or amps is None else round(volts * amps, 2)


def _index_directories(pattern: str, label: str) -> dict[str, Path]:
    """Index the matching directories by their `label` file, because their numbers change between boots."""
    return {_read_text(directory / label).lower(): directory for directory in sorted(ROOT.glob(pattern))}


def _read_number(directory: Path | None, name: str, scale: float = 1) -> float | None:
    try:
        return None if directory is None else round(int(_read_text(directory / name)) * scale, 3)
    except ValueError:
        return None


def _read_text(path: Path) -> str:
    """Read `path` once without retrying: a powered-down thermal zone always returns EAGAIN."""
    try:
        with path.open("rb", buffering=0) as file:
            return os.read(file.fileno(), 1 << 16).decode(errors="replace").strip()
    except OSError:
        return ""
