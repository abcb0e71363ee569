"""Runs the functions of installers/jetson.sh on temporary directories."""

import grp
import os
import re
import shlex
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from helpers import write_file

INSTALLERS = Path(__file__).parents[2] / "installers"
BUILD_BACKEND = """
import shutil

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    shutil.copy("models/assistive-0.1-py3-none-any.whl", wheel_directory)
    return "assistive-0.1-py3-none-any.whl"
"""


def run_installer(commands, **variables):
    """Source the installer, override `variables`, and run `commands`."""
    assignments = [f"{name}={shlex.quote(str(value))}" for name, value in variables.items()]
    script = "\n".join([f"source {shlex.quote(str(INSTALLERS / 'jetson.sh'))}", *assignments, commands])
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=180)


def write_wheel(directory, name, version, module, requirements=()):
    """Write a wheel whose only module has `ORIGIN = "<name> <version>"`."""
    directory.mkdir(parents=True, exist_ok=True)
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: device"]
    files = {
        f"{module}.py": f"ORIGIN = '{name} {version}'",
        f"{stem}.dist-info/METADATA": "\n".join(metadata + [f"Requires-Dist: {r}" for r in requirements]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
    }
    record_name = f"{stem}.dist-info/RECORD"
    files[record_name] = "".join(f"{filename},,\n" for filename in [*files, record_name])
    path = directory / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for filename, text in files.items():
            archive.writestr(filename, text)
    return path


@pytest.mark.parametrize(
    ("release", "python_version", "expected_error"),
    [
        (39, "3.12.3", ""),
        (39, "3.14.0", ""),
        (36, "3.10.12", "expected JetPack 7.2"),
        (38, "3.12.3", "expected JetPack 7.2"),
        (39, "3.11.2", "expected Python 3.12 to 3.14"),
        (39, "3.15.0", "expected Python 3.12 to 3.14"),
    ],
)
def test_only_supported_versions_are_accepted(tmp_path, release, python_version, expected_error):
    python = write_file(tmp_path / "python", f"#!/bin/sh\necho Python {python_version}")
    python.chmod(0o755)
    release_file = write_file(tmp_path / "release", f"# R{release} (release), REVISION: 2.0\n")
    result = run_installer("check_board", PYTHON=python, RELEASE_FILE=release_file)
    assert result.returncode == bool(expected_error)
    assert expected_error in result.stderr


def test_an_upgrade_replaces_opencv_and_a_failed_download_removes_nothing(tmp_path, monkeypatch):
    index, checkout, venv = tmp_path / "index", tmp_path / "checkout", tmp_path / "venv"
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    for name in ("assistive", "plugins", "profiles", "installers"):
        (checkout / name).mkdir(parents=True)
    for name in ("README.md", "LICENSE", "installers/assistive-as-service"):
        (checkout / name).touch()
    write_file(checkout / "plugins/backend.py", BUILD_BACKEND)
    build_system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["plugins"]'
    write_file(checkout / "pyproject.toml", build_system)
    write_wheel(
        checkout / "models", "assistive", "0.1", "guide", ["opencv-contrib-python-headless", "library"]
    )
    old_wheels = [
        write_wheel(index, "opencv-python-headless", "4", "cv2"),
        write_wheel(index, "library", "1", "library"),
        write_wheel(index, "third-party", "1", "third_party"),
    ]
    write_wheel(index, "library", "2", "library")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/python", "-m", "pip", "install", "--quiet", *old_wheels], check=True)

    def upgrade_program(temp_directory):
        temp_directory.mkdir()
        paths = {"HERE": checkout / "installers", "VENV": venv, "COMMAND": tmp_path / "command"}
        return run_installer("install_program", PYTHON=sys.executable, scratch=temp_directory, **paths)

    def get_origins():
        code = "for name in ('cv2', 'library', 'third_party'): print(__import__(name).ORIGIN)"
        return subprocess.check_output([venv / "bin/python", "-Bc", code], text=True).splitlines()

    assert "opencv-contrib-python-headless" in upgrade_program(tmp_path / "failed").stderr
    assert get_origins() == ["opencv-python-headless 4", "library 1", "third-party 1"]
    write_wheel(index, "opencv-contrib-python-headless", "5", "cv2")
    result = upgrade_program(tmp_path / "succeeded")
    assert result.returncode == 0, result.stderr
    assert get_origins() == ["opencv-contrib-python-headless 5", "library 2", "third-party 1"]
    assert not list(venv.glob("lib/*/site-packages/opencv_python_headless*"))


def test_the_imu_rules_are_triggered(tmp_path):
    output = run_installer("set_up_board", dry=1, UDEV_SOCKET=write_file(tmp_path / "control", "")).stdout
    assert re.search("udevadm trigger .*-s iio", output)
    assert re.search("udevadm trigger -s platform .*HID-SENSOR-", output)


def test_the_imu_rules_make_only_configuration_attributes_writable(tmp_path):
    expected_writable = {
        "enable_sensor",
        "iio:device0/buffer/enable",
        "iio:device0/buffer/length",
        "iio:device0/in_accel_sampling_frequency",
        "iio:device0/in_anglvel_hysteresis",
        "iio:device0/scan_elements/in_accel_x_en",
        "iio:device0/trigger/current_trigger",
    }
    device = tmp_path / "device"
    for name in expected_writable | {"driver_override", "uevent", "power/control", "iio:device0/uevent"}:
        write_file(device / name, "").chmod(0o644)
    group = grp.getgrgid(os.getgid()).gr_name
    for command in re.findall(r'RUN\+="(.*?)"', (INSTALLERS / "99-assistive.rules").read_text()):
        substitutions = {"/sys%p": str(device), "plugdev": group}
        subprocess.run([substitutions.get(word, word) for word in command.split()], check=True)
    modes = {
        str(path.relative_to(device)): path.stat().st_mode for path in device.rglob("*") if path.is_file()
    }
    assert {name for name, mode in modes.items() if mode & stat.S_IWGRP} == expected_writable
    assert not any(mode & stat.S_IWOTH for mode in modes.values())


def test_the_service_keeps_access_to_the_imu():
    lines = (INSTALLERS / "assistive.service").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
    assert "plugdev" in settings["SupplementaryGroups"].split()
    blocking_keys = {"ProtectKernelTunables", "PrivateDevices", "PrivateUsers", "DevicePolicy", "DeviceAllow"}
    assert not blocking_keys & settings.keys()
