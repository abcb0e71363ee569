import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import settings
from platformdirs import user_cache_path

from rig import Loudspeaker, Rig

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # A test module may import onnxruntime before assistive.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
MODEL_CACHE_DIRECTORY = user_cache_path("assistive", appauthor=False) / "models"
"""The backbone is downloaded and converted once, and shared with the user's own runs."""
MODEL_CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Isolate each test from the user's profiles, voice cache and audio devices."""
    for variable in ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    (tmp_path / "home" / "assistive").mkdir(parents=True)
    (tmp_path / "home" / "assistive" / "models").symlink_to(MODEL_CACHE_DIRECTORY)
    (tmp_path / "no-cards.conf").write_text("pcm.none { type none }")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "no-cards.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/sock")
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    pytest.importorskip("pyrealsense2")
    (tmp_path / "rig").mkdir()
    with closing(Rig(tmp_path / "rig")) as rig:
        for variable, value in rig.env.items():
            monkeypatch.setenv(variable, value)
        yield rig


@pytest.fixture
def loudspeaker(tmp_path, monkeypatch):
    if not shutil.which("pulseaudio"):
        pytest.skip("needs pulseaudio")
    # `tmp_path` can exceed the length limit of a Unix socket path.
    with tempfile.TemporaryDirectory() as directory, closing(Loudspeaker(Path(directory))) as loudspeaker:
        for variable, value in loudspeaker.env.items():
            monkeypatch.setenv(variable, value)
        yield loudspeaker


@pytest.fixture
def page():
    """A browser tab. The test fails on a script error, or on a request to any host but 127.0.0.1."""
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        script_errors, hosts = [], set()
        page.on("pageerror", script_errors.append)
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
        assert not script_errors and hosts <= {None, "127.0.0.1"}
