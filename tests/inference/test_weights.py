"""The hub download and the files derived from it."""

import hashlib
import os
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from assistive import Backbone, UserError, load_profile
from assistive.inference import weights
from helpers import write_file

PINNED_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
REPOSITORY_DIRECTORY = Path("hub/models--facebook--dinov2-small")


def write_snapshot(revision, content):
    return write_file(REPOSITORY_DIRECTORY / "snapshots" / revision / "model.safetensors", content)


@pytest.fixture
def downloaded_revisions(monkeypatch):
    """Use an empty hub cache and a fake download. Return the list of requested revisions."""
    revisions = []

    def download(repository, filename, revision, force_download):
        revisions.append(revision)
        return write_snapshot(revision, "weights")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(weights, "SHA256", hashlib.sha256(b"weights").hexdigest())
    return revisions


def test_the_pinned_revision_is_downloaded_once(downloaded_revisions):
    assert weights.fetch_weights(None).samefile(weights.fetch_weights(None))
    assert downloaded_revisions == [PINNED_REVISION]


@pytest.mark.parametrize("main_revision", [PINNED_REVISION, "a" * 40])
def test_an_earlier_download_of_main_is_reused(downloaded_revisions, main_revision):
    write_file(REPOSITORY_DIRECTORY / "refs" / "main", main_revision)
    expected_path = write_snapshot(main_revision, "weights")
    assert weights.fetch_weights(None).samefile(expected_path)
    assert not downloaded_revisions


@pytest.mark.parametrize("main_revision", [PINNED_REVISION, "a" * 40])
def test_cached_weights_with_another_digest_are_downloaded_again(downloaded_revisions, main_revision):
    write_file(REPOSITORY_DIRECTORY / "refs" / "main", main_revision)
    write_snapshot(main_revision, "other")
    assert weights.fetch_weights(None).read_text() == "weights"
    assert downloaded_revisions == [PINNED_REVISION]


def test_corrupt_cache_files_are_rebuilt(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    settings = load_profile(write_file("p.toml", 'inference.backend = "cpu"')).inference
    image = np.random.default_rng(0).integers(0, 256, (64, 48, 3), np.uint8)
    expected_features = Backbone(settings).compute(image)
    (positions_path,), (graph_path,) = Path("cache").rglob("*.bin"), Path("cache").rglob("*.onnx")
    size = positions_path.stat().st_size
    for path, content in (
        (positions_path, b""),
        (positions_path, positions_path.read_bytes()[: size // 2]),
        (positions_path, positions_path.read_bytes()[: size // 2].ljust(size, b"\0")),
        (graph_path, graph_path.read_bytes()[:1000]),
    ):
        path.write_bytes(content)
        np.testing.assert_array_equal(Backbone(settings).compute(image), expected_features)


def test_a_cache_file_is_synced_before_it_is_renamed(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    existed_at_sync = []
    monkeypatch.setattr(os, "fsync", lambda _: existed_at_sync.append(weights.get_cache_path("a").exists()))
    assert weights.load_cached("a", lambda: b"content", Path.read_bytes) == b"content"
    assert existed_at_sync[0] is False


def test_an_unwritable_cache_is_reported_before_the_build(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(write_file("not-a-directory", "").resolve()))
    with pytest.raises(UserError, match="Cannot write"):
        weights.load_cached("a", lambda: pytest.fail("build() was called"), Path.read_bytes)
