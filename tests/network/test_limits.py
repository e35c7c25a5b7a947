"""Graphs nested without end, absurd sizes, and descriptions of any shape."""

import copy
import functools
import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import rspn
from rspn import Graph, InputError, Network, WiringError
from rspn.network import limits, network_from_spec, network_to_spec
from rspn.nodes import Dense, Every
from tests.engine.support import stack_net
from tests.nodes.catalogue import CATALOGUE


def holding(node):
    graph = Graph(x=2)
    graph.add("inner", node, "x")
    return graph


def test_python_graphs_nest_16_deep_and_no_deeper():
    graph = holding(Dense(2))
    for _ in range(16):
        graph = holding(graph)
    with pytest.raises(WiringError, match="nest 16 deep"):
        holding(graph)


def test_nodes_in_nodes_without_end():
    loop = Dense(2)
    loop.itself = loop
    with pytest.raises(WiringError, match="holds itself"):
        holding(loop)
    with pytest.raises(WiringError, match="nest 16 deep"):
        functools.reduce(lambda inner, _: Every(1, inner), range(2000), Dense(2))


def test_a_graph_that_keeps_adding_itself(monkeypatch):
    monkeypatch.setattr("rspn.network.builder.MAX_NESTED_NODES", 20)
    graph = holding(Dense(2))
    with pytest.raises(WiringError, match="counting those nested"):
        for turn in range(99):
            graph.add(f"copy{turn}", graph, "x")


def doubled(first, around, times=14):
    """YAML in which each anchor holds the one before ten times."""
    lines = [f"a0: &a0 {first}"]
    lines += [f"a{n + 1}: &a{n + 1} {around(f'*a{n}')}" for n in range(times)]
    return yaml.safe_load("\n".join(lines))[f"a{times}"]


def ten_nodes(alias):
    nodes = ", ".join(f"n{n}: {alias}" for n in range(10))
    return f"{{type: graph, from: x, inputs: {{x: 2}}, nodes: {{{nodes}}}}}"


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda: doubled("{type: dense, size: 2, from: x}", ten_nodes), "10,000 nodes"),
        (lambda: {"type": "mlp", "size": doubled(1, lambda a: f"[{f'{a}, ' * 10}]")}, "values"),
        (lambda: yaml.safe_load("{type: dense, size: &a [*a]}"), "holds itself"),
        (lambda: {"type": "lstm", "size": 100_000}, "500,000,000 weights"),
        (lambda: {"type": "dense", "size": 10**30}, "100,000,000 numbers"),
        (lambda: {"type": "choice", "count": 10**12}, "at most 1,000"),
        (lambda: {"type": "hopfield", "size": 2, "updates": 10**12}, "at most 10,000"),
        (lambda: {"type": "stack", "depth": 10**9}, "100,000,000 numbers"),
        (lambda: {"type": "dense", "size": 1, "from": {"delayed": "x", "steps": 10**9}}, "delay"),
    ],
)
def test_an_absurd_description_is_refused_with_the_limit(node, message):
    with pytest.raises(WiringError, match=message):
        network_from_spec({"inputs": {"x": 2}, "nodes": {"h": {"from": "x"} | node()}})


@pytest.mark.parametrize("depth", [30, 100_000])
def test_a_run_that_was_altered_to_nest_without_end(depth, tmp_path):
    rspn.save(stack_net("eager"), tmp_path / "run")
    record, node = (
        tmp_path / "run" / "run.json",
        '{"type": "graph", "inputs": {"x": 3}, "nodes": {"n":',
    )
    text = json.dumps(json.loads(record.read_text()))
    assert '"nodes": {' in text
    record.write_text(text.replace('"nodes": {', f'"nodes": {{"n": {node * depth}1{"}}" * depth},'))
    with pytest.raises(InputError):
        rspn.load(tmp_path / "run")


WORDS = ["type", "from", "delayed", "steps", "signal", "class", "x", "node", "graph", "dense", ""]
SCALARS = st.one_of(
    st.sampled_from([None, True, -1, 0, 1, 3, 10**5, 10**12, 10**400, *WORDS]), st.floats()
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=2),
    max_leaves=4,
)


@functools.cache
def spec_of(index):
    return network_to_spec(CATALOGUE[index].build())


def places_in(part):
    for key in part if isinstance(part, dict) else range(min(2, len(part))):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from places_in(part[key])


@settings(max_examples=300)
@given(st.integers(0, len(CATALOGUE) - 1), st.integers(0, 999), VALUES)
def test_any_description_gives_a_network_or_an_input_error(index, place, value):
    spec = copy.deepcopy(spec_of(index))
    places = list(places_in(spec))
    holder, key = places[place % len(places)]
    holder[key] = value
    with pytest.MonkeyPatch.context() as patch, suppress(InputError):
        patch.setattr(limits, "MAX_SPEC_WEIGHTS", 10**5)
        assert isinstance(network_from_spec(spec), Network)
