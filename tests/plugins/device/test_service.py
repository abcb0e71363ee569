import os
import pty
import socket
import subprocess
import tempfile
from pathlib import Path

from helpers import COMMAND, ROOT, write_file
from rig import FAULT_HZ, PROFILE, wait_until

USER_PROFILE, STATE_DIRECTORY = Path("home/assistive/profiles/home.toml"), Path("home/assistive")


def run_doctor(*arguments):
    result = subprocess.run([*COMMAND, "doctor", *arguments], capture_output=True, text=True, timeout=120)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout


def test_the_service_feeds_the_watchdog_keeps_logs_and_asks_for_power_off(rig, monkeypatch):
    write_file(USER_PROFILE, PROFILE + "settings.buttons.mode = 11")
    rig.install_camera()
    with (
        tempfile.TemporaryDirectory() as directory,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{directory}/notify")
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{directory}/notify")
        rig.start(command=["boot"])
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1\n", b"WATCHDOG=1\n", b"WATCHDOG=1\n"]
    rig.press(11, seconds=3.6)
    status = rig.engine_process.wait(30)
    assert f"RestartPreventExitStatus={status}\n" in (ROOT / "installers/assistive.service").read_text()
    assert [
        len(path.read_text().splitlines()) > 1 for path in (STATE_DIRECTORY / "logs").glob("00001-*")
    ] == [
        True,
        True,
    ]


def test_a_broken_profile_at_boot_is_announced_and_the_last_good_one_runs(rig):
    write_file(USER_PROFILE, PROFILE + "camera.rotate = 90")
    rig.install_camera(rotate=90)
    rig.start(command=["boot"])
    wait_until((STATE_DIRECTORY / "last-good.toml").exists)
    rig.close()
    write_file(USER_PROFILE, "camera.rotate = ninety")
    rig.set_camera_state("wall")
    rig.start(command=["boot"])
    wait_until(lambda: "Profile has a mistake" in rig.stdout_text and "Obstacle, " in rig.stdout_text)
    assert len(list((STATE_DIRECTORY / "logs").glob("*.jsonl"))) == 2


def test_a_device_that_cannot_start_is_not_silent(rig, loudspeaker):
    write_file(USER_PROFILE, "camera.rotate = ninety")
    with Path(os.environ["ALSA_CONFIG_PATH"]).open("a") as alsa:
        alsa.write("\npcm.USB { type pulse }")
    result = subprocess.run([*COMMAND, "boot"], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "home.toml is not valid TOML" in result.stderr
    assert rig.find_vibration("===") and loudspeaker.find_tone(FAULT_HZ, share=0.3)


def test_the_doctor_names_each_missing_part_with_its_fix():
    status, output = run_doctor("--profile", write_file("p.toml", PROFILE))
    problems = [line for line in output.splitlines() if line.startswith("Problem")]
    assert [line.split(":")[0] for line in problems] == [
        f"Problem, {part}" for part in ("camera", "sound", "motors")
    ]
    assert (
        status == 1 and all(" Fix: " in line for line in problems) and output.endswith("3 problems found.\n")
    )


def test_the_doctor_passes_a_complete_device_and_notices_usb_2_and_a_silent_imu(rig, loudspeaker):
    write_file(USER_PROFILE, 'feedback.channels = ["sound", "vibration"]\nsettings.buttons.mute = 15')
    rig.install_camera()
    status, output = run_doctor()
    assert status == 0, output
    assert all(
        f"OK, {part}:" in output for part in ("link", "models", "back end", "voice", "motors", "buttons")
    )
    rig.install_camera(link="2.1", imu=True)
    rig.set_camera_state("silent imu")
    write_file(rig.directory / "low-85", "")
    _, output = run_doctor("camera", "buttons")
    assert all(text in output for text in ("Problem, link: USB 2", "stays silent", "Pin 15 reads as pressed"))


def test_the_self_test_plays_and_buzzes_each_side_and_reports_the_answers(rig, loudspeaker):
    write_file(USER_PROFILE, PROFILE)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\ny\ny\ny\nn\ny\n")
    command = [*COMMAND, "doctor", "sound", "--self-test"]
    output = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120).stdout
    assert (
        output.count("Confirmed") == 5
        and "vibration test: Not confirmed ahead" in output
        and "pinmux" in output
    )
    assert rig.find_vibration("-", pin=29) < rig.find_vibration("-", pin=31) < rig.find_vibration("-", pin=33)
    assert loudspeaker.find_tone(780, share=0.3)


def test_the_installers_dry_run_changes_nothing_and_an_invalid_option_is_rejected():
    def run_installer(*arguments):
        return subprocess.run(
            [ROOT / "installers/jetson.sh", *arguments], capture_output=True, text=True, timeout=60
        )

    install_paths = [
        Path(path) for path in ("/opt/assistive", "/var/lib/assistive", "/usr/local/bin/assistive")
    ]
    before = [path.exists() for path in install_paths]
    assert "Would run: systemctl enable" in run_installer("--dry-run").stdout
    removed = run_installer("--dry-run", "--uninstall").stdout
    assert "rm -rf /opt/assistive" in removed and "/var/lib/assistive" not in removed
    assert [path.exists() for path in install_paths] == before
    assert "no power mode '99W'" in run_installer("--dry-run", "--power-mode", "99W").stderr


def test_at_boot_a_missing_plugin_is_named_and_the_others_run(rig):
    write_file(USER_PROFILE, PROFILE.replace('"ground"]', '"ground", "faulty"]'))
    rig.install_camera()
    rig.start(command=["boot"])
    wait_until((STATE_DIRECTORY / "last-good.toml").exists)
    rig.close()
    rig.env["PYTHONPATH"] = rig.env["PYTHONPATH"].partition(":")[0]
    rig.set_camera_state("wall")
    rig.start(command=["boot"])
    wait_until(lambda: "Some warnings are off, faulty" in rig.stdout_text and "Obstacle, " in rig.stdout_text)
