"""Every node that has a Program, compiled. Several share each kernel, since compiling is slow."""

import pytest
import torch

from rspn import Graph, Grid, Vector
from tests.engine.support import assert_same_by_name
from tests.marks import slow_but
from tests.nodes.catalogue import CATALOGUE, inputs_for

KERNELS = 6
SIZES = [1, 1, 1, 1, 1, 0, 1e-30, 30, 1e4]
"""Each sample's real inputs are scaled by one of these."""


@pytest.mark.parametrize("kernel", slow_but([0], range(KERNELS)))
def test_compiled_nodes_match_eager(kernel, unoptimised):
    examples = [example for example in CATALOGUE if example.traces][kernel::KERNELS]
    nets = {example.name.replace("-", "_") + "_net": example.build() for example in examples}
    ports = {name: {port: f"{name}_{port}" for port in n.wiring.inputs} for name, n in nets.items()}
    graph = Graph(
        **{own: nets[n].wiring.inputs[port] for n in nets for port, own in ports[n].items()}
    )
    for name, net in nets.items():
        graph.add(name, net, **ports[name])
    signals = graph.build().wiring.signals
    outputs = [signal for signal in signals if signal not in graph.inputs]
    whole = graph.build(outputs).double().eval()
    inputs = inputs_for(whole, batch=len(SIZES), steps=4)
    for name, signal in whole.wiring.inputs.items():
        if type(signal) in (Vector, Grid):
            inputs[name] = (inputs[name].movedim(0, -1) * torch.tensor(SIZES)).movedim(-1, 0)
    assert_same_by_name(whole, inputs, lengths=[4, 2, 3, 1, 4, 4, 4, 4, 4])
