from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistive import Engine, Finding, load_profile
from assistive_plugins.learning.door_simulation import simulate_door
from assistive_plugins.learning.head_file import serialize_head
from assistive_plugins.learning.point_sampling import CHANNEL_COUNT, POINT_COUNT, SAMPLERS, compute_features
from assistive_plugins.learning.pointnet.plugins import PointNet, PointNetClassifier

DOORS = [
    door
    for door in (simulate_door(seed, 2) for seed in range(2 * 10**6, 2 * 10**6 + 48))
    if not door.sparse_depth
]


def test_method_b_classifies_open_doors_without_colour_or_backbone():
    open_doors = [door for door in DOORS if door.label in ("open", "semi_open")]
    with closing(Engine(load_profile("method-b"))) as engine:
        steps = [engine.step(replace(door.frame, colour=None)) for door in open_doors]
    correct = [
        finding.state == door.label and abs(finding.distance_m - np.hypot(*door.position_m)) < 0.6
        for step, door in zip(steps, open_doors, strict=True)
        for finding in step.findings
        if finding.kind == "door"
    ]
    assert sum(correct) > 0.7 * len(steps) and all(step.scene.backbone is None for step in steps)


def test_method_a_classifies_unseen_doors_and_abstains_without_depth():
    profile = load_profile("method-a")
    classifier, engine, correct = profile.start(PointNetClassifier), Engine(profile.with_detectors()), []
    for door in (door for door in DOORS if door.box):
        votes = classifier.classify(engine.step(door.frame).scene, Finding("door", box=door.box))
        correct.append(max(votes, key=votes.get, default=None) == door.label)
    assert np.mean(correct) > 0.85
    assert not classifier.classify(
        engine.step(replace(door.frame, depth=None)).scene, Finding("door", box=door.box)
    )


@given(st.integers(1, 400), st.sampled_from(list(SAMPLERS)), st.sampled_from([1, 6, 16]))
def test_features_are_finite_with_a_fixed_shape_for_any_cloud(point_count, sampling, group_size):
    points = np.random.default_rng(point_count).uniform((-3, 0.4, 0.2, -2), (3, 12, 2, 2), (point_count, 4)).T
    inputs = compute_features(points.astype(np.float32), sampling, group_size)
    assert inputs.shape == (CHANNEL_COUNT, POINT_COUNT, group_size) and np.isfinite(inputs).all()


def test_exported_network_matches_torch_and_is_permutation_invariant(tmp_path):
    torch = pytest.importorskip("torch")
    from assistive_plugins.learning.training import pointnet

    clouds = list(pointnet.simulate_clouds(Engine(load_profile().with_detectors()), range(12)))
    network = pointnet.fit_pointnet(clouds, [], 1, "voxel", 1)
    assert (
        np.mean(np.concatenate(list(pointnet.evaluate_network(network, clouds, "voxel", 1).values()))) > 0.7
    )
    card = {"kind": "pointnet", "sampling": "voxel", "group": 1}
    (tmp_path / "p.onnx").write_bytes(serialize_head(network.build_graph(), card))
    inputs = compute_features(clouds[0].points.astype(np.float32), "voxel", 1)
    output = PointNet("pointnet", "p.onnx").maps(np.ascontiguousarray(inputs[:, ::-1])).ravel()
    assert output == pytest.approx(network(torch.from_numpy(inputs[None]))[0].detach().numpy(), abs=1e-3)
