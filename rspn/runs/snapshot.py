"""A network as JSON data and tensors, and back."""

import json
from typing import Any

import torch

from rspn.errors import InputError
from rspn.network import Network, network_from_spec, network_to_spec
from rspn.runs.attributes import changed_attributes, set_attributes
from rspn.runs.seeding import seeded

Tensors = dict[str, torch.Tensor]

_DTYPES = {"float32": torch.float32, "float64": torch.float64}


def check_network(net: Any) -> None:
    if not isinstance(net, Network):
        raise InputError(f"Expected a network from Graph.build(), got {type(net).__name__}.")


def describe(net: Network) -> dict[str, Any]:
    """All but the values of `net`'s tensors. Refuses a net that would not come back the same."""
    check_network(net)
    dtype = str(net.dtype).removeprefix("torch.")
    if dtype not in _DTYPES:
        raise InputError(f"A {dtype} network cannot be saved; use float32 or float64.")
    graph = json.loads(json.dumps(network_to_spec(net)))
    rebuilt = _build(graph, "eager")
    attributes = changed_attributes(net, rebuilt)
    slots, built = _slots(net), _slots(rebuilt)
    _check_apart(slots)
    untied = [n for n, first in _ties(built).items() if slots.get(n) is not slots.get(first)]
    if misfit := _misfit(slots, built) or next(iter(untied), None):
        raise InputError(
            f"{misfit} cannot be saved: it was added, removed, resized or untied after the "
            "network was built. Do that in the node's setup instead."
        )
    return {
        "graph": graph,
        "dtype": dtype,
        "attributes": attributes,
        "frozen": [name for name, weight in net.named_parameters() if not weight.requires_grad],
        "tied": _ties(slots),
    }


def tensors_of(net: torch.nn.Module) -> Tensors:
    """A copy of each weight and buffer; a tied one appears under its first name only."""
    slots = _slots(net)
    tied = _ties(slots)
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in slots.items()
        if name not in tied
    }


@torch.no_grad()
def assign(net: torch.nn.Module, tensors: Tensors) -> None:
    """Copy values from `tensors_of` back into `net`."""
    slots = _slots(net)
    for name, tensor in tensors.items():
        slots[name].copy_(tensor)


def filled(module: torch.nn.Module, tensors: Tensors) -> torch.nn.Module:
    """`module` in eval mode, with values from `tensors_of` one like it."""
    slots = _slots(module)
    for name in (slots.keys() - _ties(slots).keys()) | tensors.keys():
        if name not in slots or name not in tensors or slots[name].shape != tensors[name].shape:
            raise InputError(f"The module and the saved weights differ at {name}.")
    assign(module, tensors)
    return module.eval()


def restore(description: dict[str, Any], tensors: Tensors, engine: str) -> Network:
    net = _build(description["graph"], engine).to(_DTYPES[description["dtype"]])
    set_attributes(net, description["attributes"])
    built, tied = _slots(net), description["tied"]
    misfit = _misfit(tensors | {name: tensors[first] for name, first in tied.items()}, built)
    if misfit:
        raise InputError(f"{misfit} does not fit the saved weights. Has its node's code changed?")
    for name, tensor in tensors.items():
        built[name].data = tensor  # in place, since a node may hold its weight twice
    for name, first in tied.items():
        path, _, attribute = name.rpartition(".")
        setattr(net.get_submodule(path), attribute, built[first])
    for name, weight in net.named_parameters():
        weight.requires_grad_(name not in description["frozen"])
    return net.eval()


def _build(graph: dict[str, Any], engine: str) -> Network:
    # One seed for saving and loading, so that what a node draws at random compares truly.
    with seeded(0, 0, 0, 0):
        return network_from_spec(graph, engine)


def _slots(net: torch.nn.Module) -> Tensors:
    weights = net.named_parameters(remove_duplicate=False)
    named = [*weights, *net.named_buffers(remove_duplicate=False)]
    return {name: tensor for name, tensor in named if name.rpartition(".")[2] != "_anchor"}


def _misfit(slots: Tensors, built: Tensors) -> str | None:
    """The first name at which `slots` differs from a new net's. A buffer may change its shape."""
    for name in slots | built:
        if name not in slots or name not in built:
            return name
        if isinstance(built[name], torch.nn.Parameter) and slots[name].shape != built[name].shape:
            return name
    return None


def _ties(slots: Tensors) -> dict[str, str]:
    """Each later name of a tensor that has several, with its first name."""
    first_names: dict[int, str] = {}
    firsts = {name: first_names.setdefault(id(tensor), name) for name, tensor in slots.items()}
    return {name: first for name, first in firsts.items() if first != name}


def _check_apart(slots: Tensors) -> None:
    first_at: dict[int, str] = {}
    for name, tensor in slots.items():
        first = first_at.setdefault(tensor.data_ptr() or id(tensor), name)
        if slots[first] is not tensor:
            raise InputError(
                f"{name} cannot be saved: it shares memory with {first}. "
                "To tie them, give both the same Parameter."
            )
