from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from assistive import read_frames
from assistive.simulator import simulate
from assistive.sources.frame_writer import FolderWriter
from assistive.types.frame import Frame
from helpers import make_walk, make_wall, write_recording

SAMPLES = arrays(float, st.tuples(st.integers(0, 4), st.just(7)), elements=st.floats(-100, 100))
ANGLES = st.sampled_from([0, 90, 180, 270])


@given(SAMPLES, ANGLES)
def test_rotation_preserves_timestamps_and_world_vectors(samples, angle):
    original = samples.copy()
    rotated = Frame(imu=samples, pose=np.eye(4)).turned(angle)
    assert np.array_equal(rotated.imu[:, 0], original[:, 0])
    for columns in (slice(1, 4), slice(4, 7)):
        assert np.allclose(rotated.imu[:, columns] @ rotated.pose[:3, :3].T, original[:, columns])
    assert np.array_equal(samples, original)


@given(st.integers(-2, 2), st.integers(-2, 2), ANGLES)
def test_a_vector_still_points_at_the_same_pixel(x, y, angle):
    colour = np.zeros((5, 5, 3), np.uint8)
    colour[2 + y, 2 + x] = 255
    rotated = Frame(colour=colour, imu=np.array([[0, x, y, 1, x, y, 1]])).turned(angle)
    ((row, column),) = np.argwhere(rotated.colour[..., 0])
    assert rotated.imu.tolist() == [[0, *[column - 2, row - 2, 1] * 2]]


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_imu_samples_are_upright_after_reading_and_recording_again(rotate):
    short_walk = make_walk(make_wall(3), seconds=0.2)
    expected = np.vstack([frame.imu for frame, _ in simulate(short_walk)])
    directory = write_recording(short_walk, rotate=rotate)
    (directory / "1.png").write_bytes(b"corrupt")  # Its samples pass to the next frame.
    with closing(FolderWriter(Path("copy"))) as writer:
        for frame in read_frames(directory):
            writer.write(frame, {})
    for source in (directory, "copy"):
        actual = np.vstack([frame.imu for frame in read_frames(source)])
        assert actual == pytest.approx(expected, abs=1e-3)
