import re
from pathlib import Path

import pytest
from PIL import Image

from assistive import load_profile, read_frames
from assistive.simulator import Box, Sensor
from helpers import collect_alerts, get_error_message, make_walk, run_cli, write_file, write_recording


def make_surface_walk(*roughness_m, **options):
    """Return a walk over 5 m sections with the given roughness values."""
    boxes = [
        Box(at=(0, 5 * i + 2.5, -1), size=(30, 5, 1), ground=True, roughness_m=section_roughness_m)
        for i, section_roughness_m in enumerate((*roughness_m, 0, 0))
    ]
    return make_walk(*boxes, floor=False, seconds=5 * len(roughness_m) / 1.2, **options)


def test_only_changes_of_surface_are_announced_and_only_on_the_street():
    walk = make_surface_walk(0, 0.017, 0.035, 0)
    texts = [alert.text for alert, _ in collect_alerts(walk, profile="street")]
    assert texts == ["Uneven ground", "Rough ground", "Smooth ground"]
    assert collect_alerts(walk, profile="home") == []


def test_a_noisy_camera_does_not_make_smooth_ground_rough():
    assert collect_alerts(make_surface_walk(0, sensor=Sensor(noise=0.01)), profile="street") == []


def test_the_command_finds_the_delay_plots_it_and_suggests_thresholds_that_load():
    directory = write_recording(make_surface_walk(0, 0.03, 0, 0.015, 0.04, sensor=Sensor(fps=8)))
    report = run_cli("roughness", directory, "--plot", "r.png").stdout
    # The middle of the patch is 1.5 m ahead of a wearer who walks at 1.2 m/s.
    assert float(re.search(r"([\d.]+) s later", report)[1]) == pytest.approx(1.25, abs=0.25)
    suggested = load_profile(
        write_file("p.toml", re.search(r"\[settings.*rough_m = \S+", report, re.S)[0])
    ).settings["surface"]
    assert 0.003 < suggested["uneven_m"] < suggested["rough_m"] < 0.03
    assert Image.open("r.png").width > 500


def test_the_command_suggests_nothing_from_even_ground_and_needs_an_imu():
    directory = write_recording(make_surface_walk(0, 0, sensor=Sensor(fps=5)))
    assert "nothing to relate" in run_cli("roughness", directory).stdout
    Path(directory, "imu.csv").unlink()
    assert "imu.csv" in get_error_message("roughness", directory)


def test_an_imu_log_as_a_spreadsheet_saves_it_reads_the_same():
    directory = write_recording(make_walk(seconds=0.3))
    clean = [frame.imu.tolist() for frame in read_frames(directory)]
    text = (directory / "imu.csv").read_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    write_file(directory / "imu.csv", "\ufeffWalk 1\r\n\r\n" + text + ";;;;;;\r\n")
    assert [frame.imu.tolist() for frame in read_frames(directory)] == clean
    assert sum(map(len, clean)) > 25
