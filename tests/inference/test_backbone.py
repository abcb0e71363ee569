import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import assistive
from assistive import Backbone, Engine, Outputs, load_profile
from assistive.inference import weights
from assistive.inference.graph import build_backbone_graph
from assistive.inference.runtimes import OnnxRuntime
from assistive.simulator import simulate
from helpers import make_walk, make_wall, replay_events, run_cli, write_file, write_recording


def simulate_frames(seconds=0.01):
    return [frame for frame, _ in simulate(make_walk(make_wall(2), seconds=seconds, speed=0))]


def test_the_graph_matches_a_torch_reference_implementation():
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file

    tensors, functional = load_file(weights.fetch_weights(None)), torch.nn.functional
    image = np.random.default_rng(0).integers(0, 255, (18, 13, 3), np.uint8).repeat(14, 0).repeat(14, 1)
    x = (
        (torch.tensor(image) / 255 - torch.tensor([0.485, 0.456, 0.406]))
        / torch.tensor([0.229, 0.224, 0.225])
    ).permute(2, 0, 1)

    def get_parameters(name):
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    positions = tensors["embeddings.position_embeddings"][0]
    grid = functional.interpolate(positions[1:].T.reshape(1, 384, 37, 37), (18, 13), mode="bicubic")
    x = (
        (
            functional.conv2d(x[None], *get_parameters("embeddings.patch_embeddings.projection"), stride=14)
            + grid
        )[0]
        .flatten(1)
        .T
    )
    x = torch.cat([tensors["embeddings.cls_token"][0] + positions[:1], x])
    for layer in (f"encoder.layer.{i}" for i in range(12)):
        y = functional.layer_norm(x, [384], *get_parameters(f"{layer}.norm1"), 1e-6)
        qkv = (
            functional.linear(y, *get_parameters(f"{layer}.attention.attention.{n}"))
            .reshape(-1, 6, 64)
            .transpose(0, 1)
            for n in ("query", "key", "value")
        )
        y = functional.scaled_dot_product_attention(*qkv).transpose(0, 1).flatten(1)
        x = (
            x
            + functional.linear(y, *get_parameters(f"{layer}.attention.output.dense"))
            * tensors[f"{layer}.layer_scale1.lambda1"]
        )
        y = functional.gelu(
            functional.linear(
                functional.layer_norm(x, [384], *get_parameters(f"{layer}.norm2"), 1e-6),
                *get_parameters(f"{layer}.mlp.fc1"),
            )
        )
        x = (
            x
            + functional.linear(y, *get_parameters(f"{layer}.mlp.fc2"))
            * tensors[f"{layer}.layer_scale2.lambda1"]
        )
    expected = (
        functional.layer_norm(x, [384], *get_parameters("layernorm"), 1e-6)[1:].T.reshape(384, 18, 13).numpy()
    )
    backbone = Backbone(load_profile().inference)
    assert np.corrcoef(backbone.compute(image).ravel(), expected.ravel())[0, 1] > 0.9
    for precision, tolerance in (("float32", 0.005), ("float16", 0.3)):
        Path("graph.onnx").write_bytes(build_backbone_graph(weights.fetch_weights(None), precision, 18 * 13))
        backbone._runtime = OnnxRuntime(Path("graph.onnx"))
        np.testing.assert_allclose(backbone.compute(image), expected, atol=tolerance)


def test_invalid_weights_disable_doors_and_depth_alerts_continue(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("empty").resolve()))
    write_file("w/model.safetensors", "not the model")
    events = replay_events(
        write_recording(make_walk(make_wall(2), seconds=0.3)),
        "--profile",
        write_file("p.toml", 'inference.weights = "w"'),
    )
    assert [event["text"].split(",")[0] for event in events[1:-1]] == ["Doors are off", "Obstacle"]
    assert "model.safetensors is damaged" in run_cli("detect", "walk", "--profile", "p.toml").stderr


def test_a_cached_model_needs_no_download_and_no_torch(monkeypatch):
    Backbone(load_profile().inference)
    for module in ("torch", "huggingface_hub", "onnx"):
        write_file(f"blocked/{module}.py", "raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(Path("blocked").resolve()))
    result = run_cli("detect", write_recording(make_walk(make_wall(2), seconds=0.1)), "--draw", "drawn")
    assert not result.stderr and Image.open("drawn/000001.jpg").height == 800


def test_depth_alerts_continue_and_doors_are_reported_off_while_the_model_loads(monkeypatch):
    may_load, original_init = threading.Event(), Backbone.__init__
    monkeypatch.setattr(
        Backbone, "__init__", lambda *args: (may_load.wait() and original_init(*args)) or None
    )
    engine, frames = Engine(load_profile(), "door", Outputs(fast=False)), simulate_frames(3.5)
    initial_threads = set(threading.enumerate())
    assert [alert.text.split(",")[0] for frame in frames[:-1] for alert in engine.step(frame).alerts] == [
        "Obstacle",
        "Doors are off",
    ]
    (loader,) = set(threading.enumerate()) - initial_threads
    may_load.set()
    loader.join()
    assert [alert.text for alert in engine.step(frames[-1]).alerts] == ["Doors are on"]
    engine.close()


def test_nonfinite_output_is_a_fault_until_the_output_is_finite(monkeypatch):
    engine, (first, second) = Engine(load_profile(), "door"), simulate_frames(0.1)
    with monkeypatch.context() as patch:
        patch.setattr(OnnxRuntime, "run", lambda *_: np.full((235, 384), np.nan, np.float32))
        assert [alert.cause for alert in engine.step(first).alerts if alert.type == "fault"] == ["doors_off"]
    assert [alert.type for alert in engine.step(second).alerts] == ["recovered"]


def test_a_head_for_another_kind_is_rejected():
    with pytest.raises(assistive.UserError, match="for 'stairs'"):
        assistive.Head("door", Path(assistive.__file__).parent.parent / "models" / "stairs.onnx")
