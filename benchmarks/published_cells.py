"""Cells from published packages, unchanged, each with the `step` that a user would write.

Install them with `pip install --no-deps -r benchmarks/published_cells.txt`.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

BATCH, UNITS, STEPS, INPUTS = 16, 32, 100, 8


class Case(NamedTuple):
    step: Callable[[Any, Any], tuple[Any, Any]]
    weights: list[torch.Tensor]
    """With none, only the forward pass runs."""
    state: Any = None
    inputs: int = INPUTS
    restart: Callable[[], Any] = lambda: None
    """Clears what the cell keeps in its attributes, as its package does between batches."""


def weights_of(*modules: nn.Module) -> list[torch.Tensor]:
    return [weight for module in modules for weight in module.parameters() if weight.requires_grad]


def zeros(*shape: int) -> torch.Tensor:
    return torch.zeros(BATCH, *shape)


def ncps_cell(name: str) -> Case:
    from ncps import torch as cells
    from ncps import wirings

    if name == "LTCCell":
        cell = cells.LTCCell(wirings.FullyConnected(UNITS), INPUTS)
    elif name == "WiredCfCCell":
        cell = cells.WiredCfCCell(INPUTS, wirings.AutoNCP(UNITS, 4))
    else:
        cell = cells.CfCCell(INPUTS, UNITS, backbone_units=UNITS)
    return Case(lambda x, h: cell(x, h, 1.0), weights_of(cell), zeros(UNITS))


def snntorch_neuron(name: str, **options: Any) -> Case:
    import snntorch

    linear, neuron = nn.Linear(INPUTS, UNITS), getattr(snntorch, name)(**options)

    def step(x: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        result = neuron(linear(x))
        return result if torch.is_tensor(result) else result[0], state

    return Case(step, weights_of(linear, neuron), restart=neuron.reset_mem)


def snntorch_tutorial() -> Case:
    """Two layers, with the membranes passed by hand."""
    import snntorch

    first, second = nn.Linear(INPUTS, UNITS), nn.Linear(UNITS, UNITS)
    one, two = snntorch.Leaky(beta=0.9), snntorch.Leaky(beta=0.9, learn_beta=True)

    def step(x: torch.Tensor, state: Any) -> tuple[Any, Any]:
        spikes, mem1 = one(first(x), state[0])
        spikes, mem2 = two(second(spikes), state[1])
        return (spikes, mem2), (mem1, mem2)

    return Case(step, weights_of(first, second, two), (one.init_leaky(), two.init_leaky()))


def xlstm_layer(name: str) -> Case:
    import xlstm

    sizes = {"embedding_dim": UNITS, "num_heads": 4}
    if name == "sLSTMLayer":
        layer = xlstm.sLSTMLayer(
            xlstm.sLSTMLayerConfig(
                **sizes, conv1d_kernel_size=0, backend="vanilla", dtype="float32"
            )
        )
    else:
        layer = xlstm.mLSTMLayer(xlstm.mLSTMLayerConfig(**sizes, context_length=STEPS))
    layer.reset_parameters()
    # The convolution's step works in place, so the plain loop has no gradient through it.
    weights = weights_of(layer) if name == "sLSTMLayer" else []
    return Case(lambda x, state: layer.step(x[:, None], **state), weights, {}, UNITS)


def kalman_filter(joseph_update: bool) -> Case:
    from torch_kf import GaussianState, KalmanFilter

    size, seen = 8, 4
    matrices = [0.9 * torch.eye(size), torch.randn(seen, size), torch.eye(size), torch.eye(seen)]
    kalman = KalmanFilter(*[m.requires_grad_() for m in matrices], joseph_update=joseph_update)

    def step(x: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        state = kalman.update(kalman.predict(state), x[..., None])
        return state.mean, state

    start = GaussianState(zeros(size, 1), torch.eye(size).repeat(BATCH, 1, 1))
    return Case(step, matrices, start, seen)


def torchrecurrent_cell(name: str) -> Case:
    import torchrecurrent

    cell = getattr(torchrecurrent, name)(INPUTS, UNITS)

    def step(x: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        state = cell(x, state)
        return state if torch.is_tensor(state) else state[0], state

    return Case(step, weights_of(cell))


def spikingjelly_neuron(name: str) -> Case:
    from spikingjelly.activation_based import neuron

    net = nn.Sequential(nn.Linear(INPUTS, UNITS), getattr(neuron, name)())
    return Case(lambda x, state: (net(3 * x), state), weights_of(net), restart=net[1].reset)


def norse_cell(name: str) -> Case:
    import norse.torch

    kind = getattr(norse.torch, name)
    if "Recurrent" in name:
        cell = kind(INPUTS, UNITS)
        return Case(lambda x, state: cell(10 * x, state), weights_of(cell))
    linear, cell = nn.Linear(INPUTS, UNITS), kind()
    return Case(lambda x, state: cell(10 * linear(x), state), weights_of(linear))


def sinabs_layer(name: str, **options: Any) -> Case:
    from sinabs import layers

    linear, layer = nn.Linear(INPUTS, UNITS), getattr(layers, name)(**options)
    step = lambda x, state: (layer(3 * linear(x)[:, None]), state)  # noqa: E731
    return Case(step, weights_of(linear, layer), restart=layer.reset_states)


def mamba_block() -> Case:
    from mambapy.mamba import MambaBlock, MambaConfig

    config = MambaConfig(d_model=UNITS, n_layers=1)
    block = MambaBlock(config)
    return Case(block.step, weights_of(block), (None, zeros(config.d_inner, 3)), UNITS)


def min_gru() -> Case:
    from minGRU_pytorch import minGRU

    cell = minGRU(UNITS)
    return Case(lambda x, h: cell(x[:, None], h, True), weights_of(cell), inputs=UNITS)


def neural_computer() -> Case:
    from dnc import DNC

    net = DNC(INPUTS, UNITS, num_hidden_layers=1, nr_cells=8, cell_size=8)
    return Case(lambda x, state: net(x[:, None], state), weights_of(net), (None, None, None))


def _each(package: str, make: Callable[..., Case], *names: str) -> dict[str, Callable[[], Case]]:
    return {f"{package} {name}": functools.partial(make, name) for name in names}


_neuron = functools.partial(functools.partial, snntorch_neuron)

CASES: dict[str, Callable[[], Case]] = {
    **_each("ncps", ncps_cell, "LTCCell", "CfCCell", "WiredCfCCell"),
    "snnTorch Leaky": _neuron("Leaky", beta=0.9, init_hidden=True),
    "snnTorch Leaky, two layers": snntorch_tutorial,
    "snnTorch Synaptic": _neuron("Synaptic", alpha=0.8, beta=0.9),
    "snnTorch Alpha": _neuron("Alpha", alpha=0.9, beta=0.8),
    "snnTorch Lapicque": _neuron("Lapicque", beta=0.5, threshold=0.2),
    "snnTorch RLeaky": _neuron("RLeaky", beta=0.9, linear_features=UNITS),
    "snnTorch SLSTM": _neuron("SLSTM", input_size=UNITS, hidden_size=UNITS, threshold=0.1),
    **_each("xlstm", xlstm_layer, "sLSTMLayer", "mLSTMLayer"),
    "torch-kf KalmanFilter": functools.partial(kalman_filter, False),
    "torch-kf KalmanFilter, Joseph form": functools.partial(kalman_filter, True),
    **_each("torchrecurrent", torchrecurrent_cell, "LEMCell", "JANETCell", "IndRNNCell", "NASCell"),
    **_each(
        "torchrecurrent", torchrecurrent_cell, "MultiplicativeLSTMCell", "AntisymmetricRNNCell"
    ),
    **_each("SpikingJelly", spikingjelly_neuron, "LIFNode", "ParametricLIFNode", "IzhikevichNode"),
    **_each("Norse", norse_cell, "LIFCell", "LIFAdExCell", "LIFRecurrentCell", "LSNNRecurrentCell"),
    "Sinabs LIF": functools.partial(sinabs_layer, "LIF", tau_mem=2.0),
    "Sinabs IAF": functools.partial(sinabs_layer, "IAF"),
    "mambapy MambaBlock": mamba_block,
    "minGRU-pytorch minGRU": min_gru,
    "dnc DNC": neural_computer,
}
