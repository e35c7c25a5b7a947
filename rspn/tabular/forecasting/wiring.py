"""A forecaster's graph: a chain of nodes for each target, and one memory for the file's model."""

from dataclasses import dataclass

import numpy as np
import torch

from rspn.network import Graph, Network
from rspn.nodes import History
from rspn.nodes import forecasting as nodes
from rspn.nodes.forecasting.pretrained import shipped
from rspn.nodes.forecasting.seasons import READING
from rspn.runs.seeding import seeded
from rspn.tables import Schema
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import Date
from rspn.tables.schema import INPUT, OUTPUT
from rspn.tabular.job import spans

FEATURES = ["history.features", "long_run.features"]
"""What the file's own model reads. The second is how far each target is from its mean so far."""
_LONG_RUN = 10_000
_MOST_DRIVER_INPUTS = 48
_MOST_KNOWN_AHEAD = 64


@dataclass
class Lookback:
    """What the file's own model sees. The arrays are `History`'s, with a number for each target."""

    lags: list[int]
    driver_lags: int
    rate: float
    steady: Array
    adaptive: Array
    reads_filters: bool


@dataclass
class Chain:
    """One target's season, and its `Scaling`'s buffers."""

    season: int
    pooled: Array
    shared: Array


def named(node: str, target: int) -> str:
    """`node` may end in a port."""
    name, dot, port = node.partition(".")
    return f"{name}_{target + 1}{dot}{port}" if target else node


def blend_sources(target: int) -> list[str]:
    ports = ["paths", "pretrained", "ahead", "smoothing.summary", "smoothing.signs", "scaling.undo"]
    return [named(port, target) for port in ports]


def front(
    schema: Schema, chains: list[Chain], lookback: Lookback | None, own: int | None, width: int
) -> Graph:
    """All that has state, as far as each target's `Paths`. The series' weights start at `own`."""
    graph, where = Graph(**{INPUT: width}), spans(schema.inputs)
    now = list(range(sum(column.width for column in schema.inputs)))
    known = [index for column in schema.known for index in now[where[column.name]]]
    for target, chain in enumerate(chains):

        def add(name: str, node: torch.nn.Module, *sources: str, target: int = target) -> None:
            ports = (source if source == INPUT else named(source, target) for source in sources)
            graph.add(named(name, target), node, *ports)  # type: ignore[arg-type]

        start = None if own is None else own + target * len(chain.pooled)
        scaling = nodes.Scaling(2 * target, schema.horizon, known, len(now), start).double()
        scaling.pooled.copy_(torch.from_numpy(chain.pooled))
        if known:
            scaling.shared.copy_(torch.from_numpy(chain.shared))
        add("scaling", scaling, INPUT)
        add("seasons", nodes.Seasons(chain.season), "scaling.given")
        add("smoothing", nodes.Smoothing(), "seasons.reading", "scaling.rates")
        add("filter", nodes.AdaptiveFilter(), "seasons.reading")
        add("ahead", nodes.SeasonsAhead(schema.horizon), "seasons.slow", "seasons.fast")
        add("pretrained", nodes.FilterPath(), "filter.memory", "filter.summary", "ahead")
        sources = ["seasons.reading", "seasons.past", "ahead", "smoothing.summary", "pretrained"]
        add("paths", nodes.Paths(), *sources)
    if lookback:
        _add_history(graph, schema, lookback, width)
    return graph


def _add_history(graph: Graph, schema: Schema, lookback: Lookback, width: int) -> None:
    """`History` reads x, then each target's reading, then any memories of the filters."""
    targets, where = range(len(schema.targets)), spans(schema.inputs)
    now = list(range(sum(column.width for column in schema.inputs)))
    drivers: list[int] = []
    passed: list[int] = []
    for column in schema.inputs[len(targets) :]:
        if column.name != schema.key:
            (passed if isinstance(column, Date) else drivers).extend(now[where[column.name]])
    if schema.width - len(now) <= _MOST_KNOWN_AHEAD:
        passed += range(len(now), schema.width)
    sources = [INPUT, *(named("seasons.reading", target) for target in targets)]
    series = [width + target * READING.size for target in targets]
    if lookback.reads_filters:
        sources += [named("filter.memory", target) for target in targets]
        first = width + len(targets) * READING.size
        passed += range(first, first + len(targets) * nodes.AdaptiveFilter().output["memory"].size)
    lags = max(1, min(lookback.driver_lags, _MOST_DRIVER_INPUTS // max(1, len(drivers))))
    for name, node, rate in (
        ("history", History(series, lookback.lags, drivers, lags, passed), lookback.rate),
        ("long_run", History(series, []), 1 / _LONG_RUN),
    ):
        node.double().rate.fill_(rate)
        node.steady.copy_(torch.from_numpy(lookback.steady))
        node.adaptive.copy_(torch.from_numpy(lookback.adaptive))
        graph.add(name, node, *sources)


def add_blends(graph: Graph, blends: list[nodes.Blend], learned: list[str]) -> None:
    """Ends the graph. `learned` are the signals of the file's own model, if there is one."""
    names = [named("blend", target) for target in range(len(blends))] if blends[1:] else [OUTPUT]
    for target, (name, blend) in enumerate(zip(names, blends, strict=True)):
        extra = [learned, "history.scale"] if learned else []
        graph.add(name, blend, *blend_sources(target), *extra)
    if blends[1:]:
        graph.add(OUTPUT, nodes.Interleave(len(blends)), *names)


def built(graph: Graph, targets: int, outputs: list[str], engine: str) -> Network:
    """With the shipped weights, in float64, which a level far above its noise needs."""
    with seeded(0):  # these first weights are replaced, so they need not use up the caller's
        net = graph.build(outputs, engine).double()
    weights = {named(name, target): w for name, w in shipped().items() for target in range(targets)}
    net.load_state_dict(weights, strict=False)
    return net.eval()


def load(net: Network, weights: dict[str, Array]) -> None:
    tensors = {name: torch.as_tensor(np.asarray(values)) for name, values in weights.items()}
    net.load_state_dict(tensors, strict=False)
