"""Running a bidirectional node: a graph of its two directions, one on the reversed sequence."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rspn.engine.circuit import Circuit, Named, join
from rspn.engine.job import Job
from rspn.graph.wiring import Edge, Wiring

_DIRECTIONS = {"forwards": "x", "backwards": "flipped"}

Run = Callable[[Named, Named, Job], tuple[Named, Named]]


def both_directions(node: Any) -> Wiring:
    """Side by side, so that they share a kernel and its pass over the steps."""
    (port,) = node.ports()
    inputs = dict.fromkeys(_DIRECTIONS.values(), node.reads)
    feeds = {name: {port: (Edge(source),)} for name, source in _DIRECTIONS.items()}
    outputs = dict.fromkeys(_DIRECTIONS, node.forwards.output)
    return Wiring(inputs, feeds, tuple(outputs), inputs | outputs)  # type: ignore[arg-type]


def run_two_way(
    circuit: Circuit, run: Run, inputs: Named, state: Named, job: Job
) -> tuple[Named, Named]:
    """`circuit` is the node alone, and `run` runs its `both_directions`."""
    (name,) = circuit.order
    x = join([inputs[edge.source] for edge in circuit.wiring.edges_into(name)], 2)
    given = {"x": x, "flipped": flipped(x, job.lengths)}
    own = job._replace(population=_within(name, job.population))
    signals, final = run(given, _within(name, state), own)
    y = torch.cat([signals["forwards"], flipped(signals["backwards"], job.lengths)], 2)
    return {name: y}, {f"{name}.{part}": value for part, value in final.items()}


def flipped(x: Tensor, lengths: Tensor | None) -> Tensor:
    """Each sample's real steps in reverse order. Its padding repeats a real step."""
    if lengths is None:
        return x.flip(1)
    time = lengths[:, None] - 1 - torch.arange(x.shape[1], device=x.device)
    return x[torch.arange(len(x), device=x.device)[:, None], time.clamp(min=0)]


def _within(name: str, named: Named) -> Named:
    prefix = f"{name}."
    return {key.removeprefix(prefix): v for key, v in named.items() if key.startswith(prefix)}
