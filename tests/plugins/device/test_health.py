import csv
import errno
import os
import struct
from pathlib import Path

import pytest

import assistive
from assistive import Detector, Engine, Frame, Outputs, load_profile
from assistive.alerts.conditions import CONDITIONS
from assistive.plugin_api.registry import Registry
from assistive_plugins.device import sensors
from assistive_plugins.device.health import Health
from helpers import DEPTH_ONLY, make_walk, write_file, write_recording

BOARD = {
    "sys/class/thermal/thermal_zone0": {"type": "cpu-thermal", "temp": 51_250},
    "sys/class/thermal/thermal_zone1": {"type": "gpu-thermal", "temp": 49_000},
    "sys/class/thermal/thermal_zone2": {"type": "cv0-thermal"},
    "sys/class/hwmon/hwmon0": {"name": "pwmfan", "pwm1": 102},
    "sys/class/hwmon/hwmon1": {
        "name": "ina3221",
        "in1_label": "VDD_IN",
        "in1_input": 5000,
        "curr1_input": 1500,
    },
    "sys/class/hwmon/hwmon2": {"name": "pwm_tach", "rpm": 2100},
    "sys/class/power_supply/a-mouse": {"type": "Battery", "scope": "Device", "capacity": 3},
    "sys/class/power_supply/pack": {"type": "Battery", "capacity": 64, "status": "Discharging"},
    "var/lib/nvpmodel": {"status": "pmode:0001"},
    "etc": {
        "nvpmodel.conf": "# < POWER_MODEL ID=1 NAME=x >\n"
        "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=25W >"
    },
}


@pytest.fixture(autouse=True)
def board(monkeypatch):
    monkeypatch.setattr(sensors, "ROOT", Path("board").resolve())
    for directory, files in BOARD.items():
        for name, value in files.items():
            write_file(f"board/{directory}/{name}", f"{value}\n")


class FakeBus:
    """A BMP280 stub with the datasheet's example registers, which give 25.08 degrees."""

    def __init__(self, number):
        self.registers = bytearray(256)
        self.registers[0xD0] = 0x58
        trim = (27504, 26435, -1000, 36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000)
        self.registers[0x88:0xA0] = struct.pack("<HhhHhhhhhhhh", *trim)
        self.registers[0xF7:0xFD] = (415148 << 4).to_bytes(3, "big") + (519888 << 4).to_bytes(3, "big")

    def read_i2c_block_data(self, address, register, length):
        return list(self.registers[register : register + length])

    def write_i2c_block_data(self, address, register, values):
        self.registers[register : register + len(values)] = values


def test_the_log_holds_heat_fan_power_mode_by_name_and_battery(monkeypatch):
    monkeypatch.setattr("smbus2.SMBus", FakeBus)
    profile = load_profile(write_file("p.toml", DEPTH_ONLY.read_text() + "settings.health.case_bus = 7"))
    assistive.run(
        profile,
        str(write_recording(make_walk(seconds=0.2))),
        outputs=Outputs(fast=True, health=Path("h.csv")),
    )
    (row,) = csv.DictReader(Path("h.csv").read_text().splitlines())
    assert list(row.values())[2:] == ["51.25", "49.0", "25.1", "40", "2100", "25W", "7.5", "64", "False", ""]


def test_a_zone_that_answers_eagain_is_read_once_and_skipped(monkeypatch):
    original_read, failed_reads = os.read, []

    def read(file, size):
        if "zone1/temp" in str(Path(f"/proc/self/fd/{file}").readlink()):
            failed_reads.append(file)
            raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
        return original_read(file, size)

    monkeypatch.setattr(os, "read", read)
    reading = sensors.read_sensors(None)
    assert (reading.cpu_c, reading.gpu_c, len(failed_reads)) == (51.25, None, 1)


def collect_conditions(file, values):
    health, history = load_profile().start(Health), []
    for value in values:
        write_file(f"board/sys/class/{file}", str(value))
        health.poll()
        history.append(" ".join(health.conditions()))
    return history


def test_heat_and_battery_are_announced_with_hysteresis():
    temperatures = [79_000, 81_000, 78_000, 91_000, 88_000, 84_000, 74_000]
    assert collect_conditions("thermal/thermal_zone1/temp", temperatures) == [
        "",
        "hot",
        "hot",
        *["hot overheated"] * 2,
        "hot",
        "",
    ]
    expected = ["", "battery_low", "battery_low", "battery_empty", "battery_empty"]
    assert collect_conditions("power_supply/pack/capacity", [21, 20, 22, 7, 9]) == expected


def test_heat_slows_the_networks_and_never_the_depth_detector():
    calls = []

    def make_counting_detector(name, slow):
        return type(
            name, (Detector,), {"name": name, "slow": slow, "detect": lambda *_: calls.append(name) or []}
        )

    class Package:
        @assistive.hookimpl
        def assistive_detectors(self):
            return [make_counting_detector("depth", False), make_counting_detector("network", True)]

    modes = 'modes.obstacle.detectors = ["depth", "network"]'
    engine = Engine(load_profile(write_file("p.toml", modes), Registry(Package())), "obstacle")
    engine.step(Frame(0))
    for second, (cause, text, count) in enumerate([("hot", "Guide is hot", 2), ("overheated", "Too hot", 0)]):
        assert engine.report({cause: CONDITIONS[cause]})[-1].text.startswith(text)
        calls.clear()
        for tenth in range(1, 11):
            engine.step(Frame(second + tenth / 10))
        assert (calls.count("depth"), calls.count("network")) == (10, count)


def test_the_doctor_finds_a_stuck_fan_and_an_uncapped_power_mode():
    write_file("board/sys/class/hwmon/hwmon2/rpm", "0")
    write_file("board/etc/nvpmodel.conf", "< POWER_MODEL ID=1 NAME=MAXN_SUPER >")
    assert [check.subject for check in Health.checks(load_profile()) if check.fix] == ["fan", "power mode"]
