"""Trains the PointNet door classifier on simulated doors, and on any labelled depth."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from assistive import Array, Engine, Frame, GraphBuilder, UserError

from .. import point_sampling
from ..door_simulation import simulate_door
from ..head_file import serialize_head
from ..label_propagation import Box
from ..point_sampling import CHANNEL_COUNT, CLASSES, POINT_COUNT, compute_features
from .datasets import TrainingOptions, matches_group
from .network import optimise_network

Position = tuple[float, float]
NO_POSITION = math.nan, math.nan
BATCH_SIZE, HIDDEN_CHANNELS = 64, 96
VIEW_COUNT = 2  # Samplings per cloud. The second is mirrored.
REAL_RATIO = 0.25  # Real clouds are oversampled up to this ratio to the simulated ones.


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array
    label: int
    position: Position  # Bearing and log distance in the network's encoding, or NaN.
    set_name: str


class PointNet(nn.Module):
    """PointNet with two poolings. The first gives each point global context, such as the wall's plane."""

    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        hidden = HIDDEN_CHANNELS
        sizes = [(CHANNEL_COUNT, 32), (32, 64), (64, hidden), (64, hidden), (hidden, 128), (128, 128)]
        self.layers = nn.ModuleList(nn.Linear(*size) for size in sizes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(size[1]) for size in sizes)
        self.context, self.out = nn.Linear(HIDDEN_CHANNELS, HIDDEN_CHANNELS), nn.Linear(128, len(CLASSES) + 2)

    def forward(self, x: Tensor) -> Tensor:
        def apply_layer(index: int, x: Tensor) -> Tensor:
            y = self.layers[index](x)
            return self.norms[index](y.flatten(0, -2)).view_as(y)

        local = apply_layer(1, apply_layer(0, x.permute(0, 2, 3, 1)).amax(dim=2).relu()).relu()
        context = self.context(apply_layer(2, local).max(dim=1, keepdim=True).values.relu())
        pooled = apply_layer(4, (apply_layer(3, local) + context).relu()).max(dim=1).values.relu()
        return self.out(apply_layer(5, pooled).relu())

    def build_graph(self) -> GraphBuilder:
        graph = GraphBuilder()
        fused = [nn.utils.fuse_linear_bn_eval(*pair) for pair in zip(self.layers, self.norms, strict=True)]  # type: ignore[type-var, arg-type]

        def add_linear(layer: Any, x: str) -> str:
            weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
            return graph.add_node("Conv", x, weight[..., None, None], bias)

        def add_relu(x: str, pool: int = 0) -> str:
            return graph.add_node("Relu", graph.add_node("ReduceMax", x, axes=[pool]) if pool else x)

        local = add_relu(add_linear(fused[1], add_relu(add_linear(fused[0], "features"), pool=3)))
        context = add_linear(self.context, add_relu(add_linear(fused[2], local), pool=2))
        combined = add_relu(graph.add_node("Add", add_linear(fused[3], local), context))
        pooled = add_relu(add_linear(fused[4], combined), pool=2)
        add_linear(self.out, add_relu(add_linear(fused[5], pooled)))
        return graph


def train_pointnet(
    options: TrainingOptions, scene_count: int, sampling: str, group: int
) -> tuple[bytes, str]:
    """Return the ONNX file and the model card."""
    dataset, epochs = replace(options.dataset, kind="door"), options.epochs
    real: dict[bool, list[Cloud]] = {False: [], True: []}
    with closing(Engine(options.profile.with_detectors())) as engine:
        for sample in dataset.read(depth=True):
            if sample.label in CLASSES:
                box = next((box for state, box in sample.boxes if state == sample.label), None)
                is_test = matches_group(sample.group, options.hold_out)
                real[is_test] += _extract_clouds(engine, sample.frame, sample.label, box, "Real")
        if dataset.directories and not real[False] + real[True]:
            raise UserError("No frame there has both depth and a 'door' label.")
        train = list(simulate_clouds(engine, tqdm(range(scene_count), "Simulating", mininterval=2)))
        test = [*simulate_clouds(engine, range(10**6, 10**6 + scene_count // 10)), *real[True]]
    network = fit_pointnet(train, real[False], epochs, sampling, group)
    metadata = {"kind": "pointnet", "sampling": sampling, "group": group, "real": len(real[False])}
    head = serialize_head(network.build_graph(), metadata)
    results = evaluate_network(network, test, sampling, group)
    return head, "\n".join(
        [
            f"# {options.output.name}\n",
            f"PointNet for a door's state, with {sampling} sampling and groups of {group}. It was trained",
            f"for {epochs} epochs on {scene_count} simulated scenes and {len(real[False])} real clouds.\n",
            "## Left out\n\nIts likeliest class, of closed, half open, open and no door.\n",
            "| Clouds | Right |\n|---|---|",
            *(f"| {name} | {sum(hits)} of {len(hits)} |" for name, hits in results.items()),
            "",
        ]
    )


def simulate_clouds(engine: Engine, seeds: Iterable[int]) -> Iterator[Cloud]:
    for seed in seeds:
        door = simulate_door(seed)
        right_m, ahead_m = door.position_m
        position = 3 * right_m / ahead_m, math.log(math.hypot(right_m, ahead_m)) - 1
        name = "Simulated, depth at edges only" if door.sparse_depth else "Simulated"
        target = position if door.box else NO_POSITION
        yield from _extract_clouds(engine, door.frame, door.label, door.box, name, target)


def _extract_clouds(
    engine: Engine, frame: Frame, label: str, box: Box | None, name: str, position: Position = NO_POSITION
) -> Iterator[Cloud]:
    scene = engine.step(frame).scene
    for region in dict.fromkeys([None, box]):
        points = point_sampling.select_candidates(scene, region)
        if points.shape[1] >= point_sampling.MIN_POINT_COUNT:
            set_name = f"{name}, {'the door' if region else 'whole frame'}"
            yield Cloud(points.astype(np.float16), CLASSES.index(label), position, set_name)


def fit_pointnet(
    simulated: Sequence[Cloud], real: Sequence[Cloud], epochs: int, sampling: str, group: int
) -> PointNet:
    network, rng, clouds = PointNet(), np.random.default_rng(0), [*simulated, *real]
    weights = np.ones(len(clouds))
    weights[len(simulated) :] = np.clip(REAL_RATIO * len(simulated) / max(1, len(real)), 1, 50)
    inputs = np.empty((len(clouds), VIEW_COUNT, CHANNEL_COUNT, POINT_COUNT, group), np.float16)
    for index, cloud in enumerate(tqdm(clouds, "Sampling", mininterval=2)):
        for view in range(VIEW_COUNT):
            points = rng.permutation(cloud.points, axis=1).astype(np.float32)
            points[::3] *= 1 - 2 * view
            inputs[index, view] = compute_features(points, sampling, group)
    labels, positions = torch.tensor([c.label for c in clouds]), torch.tensor([c.position for c in clouds])
    weights = weights.cumsum() / weights.sum()

    def compute_batch_loss() -> Tensor:
        indices = weights.searchsorted(rng.random(BATCH_SIZE))
        views = rng.integers(VIEW_COUNT, size=BATCH_SIZE)
        output = network(torch.from_numpy(inputs[indices, views]).float())
        position = positions[indices.tolist()]
        position[:, 0] *= torch.from_numpy(1 - 2 * views)
        position_error = (output[:, -2:] - position.nan_to_num()).abs() * position.isfinite()
        entropy = functional.cross_entropy(output[:, :-2], labels[indices.tolist()], label_smoothing=0.03)
        return entropy + position_error.mean()

    return optimise_network(network, compute_batch_loss, epochs * len(clouds) // BATCH_SIZE)


def evaluate_network(
    network: PointNet, clouds: Sequence[Cloud], sampling: str, group: int
) -> dict[str, list[bool]]:
    hits: dict[str, list[bool]] = {}
    with torch.no_grad():
        for cloud in clouds:
            inputs = compute_features(cloud.points.astype(np.float32), sampling, group)
            output = network(torch.from_numpy(inputs)[None])
            hits.setdefault(cloud.set_name, []).append(int(output[0, :-2].argmax()) == cloud.label)
    return dict(sorted(hits.items()))
