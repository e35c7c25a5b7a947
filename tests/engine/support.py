"""Graphs and comparisons that the engine's tests share."""

import torch
from hypothesis import strategies as st

from rspn import Graph, Node, Vector, delayed
from rspn.nodes import LSTM, RNN, Dense, Stack
from rspn.nodes.activations import ACTIVATIONS

HAS_TORCHSCRIPT = hasattr(torch.jit, "script")  # PyTorch 2.16 has none


def stack_net(engine, hidden=5, depth=4):
    graph = Graph(x=3)
    graph.add("controller", LSTM(hidden), "x", delayed("stack"))
    graph.add("stack", Stack(depth=depth, width=2), "controller")
    graph.add("y", Dense(2), "controller")
    return graph.build(outputs=["y"], engine=engine)


class Through(Node):
    """A recurrent node whose step passes [batch, 6] numbers through `function`."""

    def __init__(self, function):
        super().__init__(output=Vector(6), state=Vector(6))
        self.function = function

    def setup(self, x: Vector):
        self.mix = torch.nn.Linear(x.size + 6, 6)
        self.table = torch.nn.Parameter(torch.randn(6, 6) / 2)

    def step(self, x, h):
        h = self.function(self.mix(torch.cat([x, h], -1)), self)
        return h, h.tanh()


def alone(node, engine="fused"):
    graph = Graph(x=3)
    graph.add("node", node, "x")
    return graph.build(engine=engine).double()


def results_and_gradients(call, leaves):
    """Everything a call returns, and the gradient of a loss that depends on all of it."""
    signals, state = call()
    results = [signals[name] for name in sorted(signals)] + [state[name] for name in sorted(state)]
    loss = sum((result + n).sin().sum() for n, result in enumerate(results))
    return results + list(torch.autograd.grad(loss, leaves, materialize_grads=True))


def assert_matches_eager(net, x, tolerance=1e-9, **arguments):
    x = x.clone().requires_grad_(x.is_floating_point())
    given = [*arguments.get("state", {}).values(), *arguments.get("population", {}).values()]
    leaves = [leaf for leaf in (x, *net.parameters(), *given) if leaf.requires_grad]
    engine, found = net.engine, {}
    for net.engine in ("eager", engine):
        found[net.engine] = results_and_gradients(lambda: net(x, **arguments), leaves)
    assert net.engine_used == "fused"
    torch.testing.assert_close(found[engine], found["eager"], rtol=tolerance, atol=tolerance)
    with torch.no_grad():
        signals, _ = net(x, **arguments)
    first = signals[min(signals)]
    torch.testing.assert_close(first, found["eager"][0], rtol=tolerance, atol=tolerance)


def assert_same_by_name(net, inputs, **arguments):
    """One kernel against eager: each output, state and gradient, with NaN where eager has it."""
    leaves = {name: x.requires_grad_() for name, x in inputs.items() if x.is_floating_point()}
    leaves |= {name: w for name, w in net.named_parameters() if w.requires_grad}
    found = {}
    for net.engine in ("eager", "fused"):
        outputs, state = net(**inputs, **arguments)
        results = outputs | {f"state {name}": part for name, part in state.items()}
        loss = sum((result + 1).atan().sum() for result in results.values())
        slopes = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
        found[net.engine] = results | {f"to {n}": s for n, s in zip(leaves, slopes, strict=True)}
    assert net.engine_used == "fused"
    torch.testing.assert_close(found["fused"], found["eager"], rtol=1e-9, atol=1e-9, equal_nan=True)


def stepped(net, x, lengths, state):
    """The plainest reading of a graph: one sample and one step at a time."""
    outputs, finals = [], []
    for sample, length in enumerate(lengths):
        own = {name: part[sample : sample + 1] for name, part in state.items()}
        rows = []
        for time in range(x.shape[1]):
            signals, following = net.circuit.step({"x": x[sample, time][None]}, own, x[:1, 0, :0])
            own = following if time < length else own
            rows.append({name: value[0] * (time < length) for name, value in signals.items()})
        outputs.append({name: torch.stack([row[name] for row in rows]) for name in rows[0]})
        finals.append(own)
    return (
        {name: torch.stack([output[name] for output in outputs]) for name in outputs[0]},
        {name: torch.cat([final[name] for final in finals]) for name in state},
    )


@st.composite
def graphs(draw, inputs=3, nest=True):
    """(graph, outputs), with loops, delays, fan-in and nested graphs."""
    names = [f"n{index}" for index in range(draw(st.integers(1, 4)))]
    graph, sizes = Graph(x=inputs), st.sampled_from([1, 2, 3, 5, 19])
    for index, name in enumerate(names):
        kind = draw(st.sampled_from(["dense", "rnn", "lstm", "stack"] + ["graph"] * nest))
        if kind == "graph":
            inner, outputs = draw(graphs(nest=False))
            graph.add(name, inner.build(outputs[:1]), "x")
            continue
        node = {
            "dense": lambda: Dense(draw(sizes), draw(st.sampled_from(sorted(ACTIVATIONS)))),
            "rnn": lambda: RNN(draw(sizes), bias=draw(st.booleans())),
            "lstm": lambda: LSTM(draw(sizes)),
            "stack": lambda: Stack(draw(st.integers(2, 4)), 2, draw(st.integers(1, 2))),
        }[kind]()
        now = st.sampled_from(["x", *names[:index]])
        earlier = st.builds(delayed, st.sampled_from(["x", *names]), st.integers(1, 3))
        graph.add(name, node, *draw(st.lists(now | earlier, min_size=1, max_size=3)))
    return graph, draw(st.lists(st.sampled_from(names), min_size=1, max_size=2, unique=True))
