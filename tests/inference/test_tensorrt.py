import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import fake_gpu
import numpy as np
import pytest

from assistive import Backbone, UserError, load_profile
from helpers import write_file

IMAGE = np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8).repeat(30, 0).repeat(30, 1)


@pytest.fixture
def fake_gpu_modules(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    for name, module in {
        "tensorrt": fake_gpu,
        "pycuda": SimpleNamespace(__spec__=fake_gpu.__spec__, driver=fake_gpu.cuda),
        "pycuda.driver": fake_gpu.cuda,
    }.items():
        monkeypatch.setitem(sys.modules, name, module)
    fake_gpu.calls.clear()


def create_backbone(backend="auto"):
    return Backbone(load_profile(write_file("p.toml", f'inference.backend = "{backend}"')).inference)


def test_tensorrt_is_selected_matches_the_cpu_features_and_uses_one_thread(fake_gpu_modules):
    backbone = create_backbone()
    features = backbone.features(IMAGE)
    backbone.close()
    assert backbone.runtime_name == "TensorRT"
    assert np.corrcoef(features.ravel(), create_backbone("cpu").features(IMAGE).ravel())[0, 1] > 0.9
    names, threads = zip(*fake_gpu.calls, strict=True)
    execution = "execute", "free", "free", "free"  # Once for verification, and once for IMAGE.
    assert names == ("context", "build", *execution, *execution, "pop", "detach")
    assert len(set(threads)) == 1 and threading.get_ident() not in threads


def test_the_engine_is_rebuilt_only_for_a_new_version_or_a_corrupt_file(fake_gpu_modules, monkeypatch):
    def count_builds_at_start():
        fake_gpu.calls.clear()
        create_backbone().close()
        return count_builds()

    assert (count_builds_at_start(), count_builds_at_start()) == (1, 0)
    (engine,) = Path("cache").rglob("*trt10.16.1-Orin-sm8-7-verified.engine")
    engine.write_bytes(b"truncated")
    assert count_builds_at_start() == 1
    monkeypatch.setattr(fake_gpu, "__version__", "11.0.0")
    assert count_builds_at_start() == 1


def test_a_tensorrt_failure_falls_back_to_the_cpu_unless_tensorrt_is_required(fake_gpu_modules, monkeypatch):
    monkeypatch.setattr(fake_gpu.Builder, "build_serialized_network", lambda *_: None)
    assert create_backbone().runtime_name == "ONNX Runtime on CPU"
    with pytest.raises(UserError, match="could not build"):
        create_backbone("tensorrt")


def count_builds():
    return sum(name == "build" for name, _ in fake_gpu.calls)


def corrupt_engine_output(monkeypatch, corrupt):
    """Pass the output tokens of every engine through `corrupt`."""
    copy_to_host = fake_gpu.cuda.memcpy_dtoh_async

    def copy_corrupted(host, device, stream):
        copy_to_host(host, device, stream)
        host[:] = corrupt(host)

    monkeypatch.setattr(fake_gpu.cuda, "memcpy_dtoh_async", copy_corrupted)


def test_an_engine_with_wrong_output_is_rejected_and_not_rebuilt_at_each_start(fake_gpu_modules, monkeypatch):
    with monkeypatch.context() as patch:
        corrupt_engine_output(patch, lambda tokens: tokens + 0.2 * tokens.std() * (-1) ** np.arange(384))
        assert create_backbone().runtime_name == "ONNX Runtime on CPU"
    assert not list(Path("cache").rglob("*.engine")) and not fake_gpu.memory
    assert create_backbone().runtime_name == "ONNX Runtime on CPU"
    (rejection_path,) = Path("cache").rglob("*.rejected")
    assert "is 0.9" in rejection_path.read_text()
    with pytest.raises(UserError, match=rejection_path.name):
        create_backbone("tensorrt")
    assert count_builds() == 1
    monkeypatch.setattr(fake_gpu, "__version__", "11.0.0")
    with closing(create_backbone()) as backbone:
        assert backbone.runtime_name == "TensorRT"


def test_an_engine_with_nan_output_is_rejected(fake_gpu_modules, monkeypatch):
    corrupt_engine_output(monkeypatch, lambda tokens: np.nan)
    with pytest.raises(UserError, match="cosine similarity to the FP32 graph is nan"):
        create_backbone("tensorrt")


def test_an_unverified_engine_of_the_earlier_release_is_replaced(fake_gpu_modules):
    create_backbone().close()
    (engine_path,) = Path("cache").rglob("*.engine")
    engine_path.rename(engine_path.with_name(engine_path.name.replace("-verified", "")))
    create_backbone().close()
    assert count_builds() == 2
    assert list(Path("cache").rglob("*.engine")) == [engine_path]
