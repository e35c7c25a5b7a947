"""Every registered node goes through the same checks."""

import numpy as np
import pytest
import torch

import rspn
from rspn.graph import registry
from tests.nodes.catalogue import CATALOGUE, inputs_for


@pytest.fixture(params=CATALOGUE, ids=lambda example: example.name)
def example(request):
    return request.param


def assert_same(got, expected):
    assert got.keys() == expected.keys()
    for name, value in expected.items():
        if isinstance(value, np.ndarray):
            assert got[name].tolist() == value.tolist()
        else:
            torch.testing.assert_close(got[name], value, rtol=1e-9, atol=1e-9)


def part(named, *index):
    return {name: value[index] for name, value in named.items()}


def real_leaves(net, inputs):
    """The weights, and the inputs that are free to vary."""
    free = [
        name for name, kind in net.wiring.inputs.items() if type(kind) in (rspn.Vector, rspn.Grid)
    ]
    return dict(net.named_parameters()) | {name: inputs[name].requires_grad_() for name in free}


def score(named):
    """One number that every real result has its own share in."""
    generator = torch.Generator().manual_seed(0)
    reals = [v for _, v in sorted(named.items()) if torch.is_tensor(v) and v.is_floating_point()]
    return sum(
        ((v * torch.randn(v.shape, generator=generator)).sum() for v in reals), torch.zeros(())
    )


def gradients(total, leaves):
    if not total.requires_grad:
        return {name: torch.zeros_like(leaf) for name, leaf in leaves.items()}
    found = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True)
    return dict(zip(leaves, found, strict=True))


def test_every_built_in_node_has_an_example():
    built_in = {
        name
        for name in registry.names("node")
        if registry.lookup("node", name).__module__.startswith("rspn.")
    }
    whole = {"bidirectional"}  # it takes no single steps, and has tests of its own
    assert {example.name.partition("-")[0] for example in CATALOGUE} == built_in - whole


def test_fused_matches_eager(example, uncompiled):
    results = []
    for engine in ("eager", "fused"):
        net = example.build(engine)
        inputs = inputs_for(net, batch=3, steps=4)
        leaves = real_leaves(net, inputs)
        outputs, state = net(**inputs, lengths=[4, 2, 3])
        results.append((outputs, state, gradients(score(outputs) + score(state), leaves)))
    for got, expected in zip(results[1], results[0], strict=True):
        assert_same(got, expected)
    assert net.engine_used == ("fused" if example.traces else "eager")


def test_gradients_match_finite_differences(example):
    net = example.build()
    inputs = inputs_for(net)
    leaves = real_leaves(net, inputs)
    found = gradients(score(net(**inputs)[0]), leaves)
    if not net["y"].differentiable:
        assert not any(gradient.any() for gradient in found.values())
    for name, leaf in leaves.items() if example.smooth else ():
        direction, scores = torch.randn_like(leaf), []
        with torch.no_grad():
            for move in (1e-6, -2e-6, 1e-6):
                leaf += move * direction
                scores.append(float(score(net(**inputs)[0])))
        slope = (scores[0] - scores[1]) / 2e-6
        assert float((found[name] * direction).sum()) == pytest.approx(slope, abs=1e-6), name


def test_lengths_give_each_sample_its_own_run(example):
    net, lengths = example.build(), [5, 2, 4]
    inputs = inputs_for(net)
    outputs, state = net(**inputs, lengths=lengths)
    for sample, length in enumerate(lengths):
        row = slice(sample, sample + 1)
        alone, own_state = net(**part(inputs, row, slice(length)))
        assert_same(part(outputs, row, slice(length)), alone)
        assert_same(part(state, row), own_state)


def test_a_split_sequence_equals_the_whole(example):
    net, state = example.build(), None
    inputs = inputs_for(net, steps=20)  # enough that growing memories have to grow on the way
    whole, _ = net(**inputs)
    for steps in (slice(1), slice(1, 7), slice(7, 20)):
        outputs, state = net(**part(inputs, slice(None), steps), state=state)
        assert_same(outputs, part(whole, slice(None), steps))


def test_a_saved_node_reopens_the_same(example, tmp_path):
    net = example.build()
    with torch.no_grad():
        for weight in net.parameters():
            weight += torch.randn_like(weight) / 10
    rspn.save(net, tmp_path / "run")
    inputs = inputs_for(net)
    assert_same(rspn.load(tmp_path / "run", "eager").net(**inputs)[0], net(**inputs)[0])


def test_a_graph_builds_again_with_weights_of_its_own(example):
    graph = example.graph()
    first, second = graph.build(), graph.build()
    second.load_state_dict(first.state_dict())
    assert not {*map(id, first.parameters())} & {*map(id, second.parameters())}
    inputs = inputs_for(first)
    assert_same(second.eval()(**inputs)[0], first.eval()(**inputs)[0])
