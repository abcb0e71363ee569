"""Builds, trains and exports the convolutional head."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from assistive import Array, GraphBuilder

from ..head_file import serialize_head
from .examples import UNKNOWN, Example

HIDDEN_CHANNELS, BATCH_SIZE = 64, 32


def build_network(channels: int, outputs: int) -> nn.Sequential:
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Dropout2d(0.2),
        nn.Conv2d(channels, HIDDEN_CHANNELS, 1),
        nn.ReLU(),
        nn.Conv2d(HIDDEN_CHANNELS, HIDDEN_CHANNELS, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(HIDDEN_CHANNELS, HIDDEN_CHANNELS, 3, padding=2, dilation=2),
        nn.ReLU(),
        nn.Conv2d(HIDDEN_CHANNELS, outputs, 1),
    )


def optimise_network[N: nn.Module](network: N, compute_batch_loss: Callable[[], Tensor], steps: int) -> N:
    """Train `network`. Each call of `compute_batch_loss` returns the loss of a new batch."""
    steps = max(150, steps)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
    for _ in tqdm(range(steps), "Training", mininterval=2):
        optimiser.zero_grad()
        compute_batch_loss().backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return network.eval()


def fit_state_network(examples: Sequence[Example], states: Sequence[str], epochs: int) -> nn.Sequential:
    network, rng = build_network(len(examples[0].features), 2 + len(states)), np.random.default_rng(0)
    # Down-weight large groups, so that a group's weight grows sublinearly with its size.
    groups = [example.group for example in examples]
    _, group_index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[group_index] ** -0.15
    upright = np.array([example.features.shape[1] > example.features.shape[2] for example in examples])
    counts = np.array([sum(weights[[e.label == state for e in examples]]) for state in states]) + 1
    balance = torch.tensor(counts.mean() / counts, dtype=torch.float32)

    def compute_batch_loss() -> Tensor:
        batch_weights = weights * (upright == upright[rng.integers(len(examples))])
        indices = rng.choice(len(examples), BATCH_SIZE, p=batch_weights / batch_weights.sum())
        features, *targets = (
            torch.from_numpy(np.stack([getattr(examples[index], name) for index in indices.tolist()]))
            for name in ("features", "presence", "part", "states")
        )
        return _compute_loss(network(features.float()), targets, balance)

    return optimise_network(network, compute_batch_loss, epochs * len(examples) // BATCH_SIZE)


def _compute_loss(maps: Tensor, targets: list[Tensor], balance: Tensor) -> Tensor:
    presence, part, states = targets
    localised = presence.flatten(1).min(dim=1).values > UNKNOWN / 2
    entropy = functional.binary_cross_entropy_with_logits
    per_patch = entropy(maps[:, 0], presence.clamp(0, 1), reduction="none") * (presence >= 0)
    # Detection uses the top patches, so this term also learns from image-level labels.
    peak = maps[:, 0].flatten(1).topk(4).values.mean(dim=1)
    area = presence.clamp(0).flatten(1).sum(dim=1)
    unambiguous = ~localised | (area == 0) | (area > 8)
    per_image = entropy(peak, (~localised | (area > 0)).float(), reduction="none") * unambiguous
    parts = entropy(maps[:, 1], (part > 0.3).float(), reduction="none", pos_weight=torch.tensor(3.0))
    loss = 3 * per_patch.mean() + 0.5 * per_image.mean() + 3 * (parts * (part >= 0)).mean()
    weight = torch.where(localised[:, None, None], presence, maps[:, 0].detach().sigmoid() + 0.01)
    # Supervise the state at every object patch, so that the head does not rely on one local cue.
    state_loss = functional.cross_entropy(
        maps[:, 2:], states, ignore_index=UNKNOWN, reduction="none", label_smoothing=0.1
    )
    loss = loss + 3 * (state_loss * presence.clamp(0)).mean()
    for state, class_weight in enumerate(balance):
        inside = weight * (states == state)
        mass = inside.flatten(1).sum(dim=1)
        pooled = (maps[:, 2:] * inside[:, None]).sum(dim=(2, 3)) / mass.clamp(1e-3)[:, None]
        expected = torch.full((len(maps),), state)
        pooled_loss = functional.cross_entropy(pooled, expected, reduction="none", label_smoothing=0.05)
        loss = loss + class_weight * (pooled_loss * (mass > 1)).mean()
    return loss


def predict_maps(network: nn.Sequential, features: Array) -> Array:
    with torch.no_grad():
        return network(torch.from_numpy(features[None]).float())[0].numpy()


def export_network(network: nn.Sequential, card: dict[str, Any]) -> bytes:
    graph, output = GraphBuilder(), "features"
    for layer in network:
        if isinstance(layer, nn.Conv2d):
            values = (value.detach().numpy() for value in layer.parameters())
            output = graph.add_node("Conv", output, *values, pads=layer.padding * 2, dilations=layer.dilation)
        elif isinstance(layer, nn.ReLU):
            output = graph.add_node("Relu", output)
    return serialize_head(graph, card)
