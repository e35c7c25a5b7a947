"""The detector's graph, and running it on rows."""

from collections.abc import Sequence
from contextlib import ExitStack

import torch
from torch import Tensor

from databots.novelty.autoencoders import STOPS, Autoencoders
from databots.novelty.blocks import WIDEST, Blocks, related_order
from databots.novelty.clues import Clues
from databots.novelty.inputs import Inputs, Rows
from databots.novelty.labels import Labels
from databots.novelty.mixture import Mixture
from databots.novelty.transforms import BELL, STRAIGHT
from databots.novelty.verdict import Blame, Verdict
from rspn import Graph, Network

MIN_ROWS = 20
"""With fewer, rows are ranked but none is flagged."""
MIXTURES = {
    "sums": (STRAIGHT, 1),
    "coarse": (BELL, 3),
    "fine": (BELL, 8),
}
"""Each mixture's name, how it transforms numbers, and the most parts that it has."""
_BY_CELL = ("oddness", "expected", "evidence")
_WORK = 360
"""The most parts × inputs in one mixture, which bounds the time and the workbook's width."""
_CHUNK = 300_000
"""Parts × inputs × rows that run together, few enough to stay in the processor's cache."""


def build(inputs: Inputs, x: Tensor, fills: int) -> Network:
    """An untrained network, sized to learn from the numbers `x`."""
    numbers, places = len(inputs.quantities), sum(inputs.sizes)
    widths = {"x": numbers, "given": numbers, "labels": places, "cycles": sum(inputs.cycle_sizes)}
    graph = Graph(**{name: width for name, width in widths.items() if width})
    labelled = {"labels": "labels"} if places else {}
    mixtures = _mixtures(numbers, places, len(x))
    order = related_order(x) if numbers > WIDEST else None
    for name, parts in mixtures.items():
        node = Blocks(order, inputs.sizes, fills) if order else Mixture(parts, inputs.sizes, fills)
        graph.add(name, node, x="x", given="given", **labelled)

    sources: dict[str, str | list[str]] = {}
    if places:
        read = [name for name in ("labels", "cycles") if widths[name]]
        graph.add("logits", Labels(inputs.sizes, inputs.cycle_sizes), *read)
        sources |= {"labels": "labels", "logits": "logits"}
    if numbers:
        ports = ["surprise", "rebuilt", *["gain"] * bool(places)]
        sources |= {"given": "given"} | {p: [f"{m}.{p}" for m in mixtures] for p in ports}
    blame = Blame(len(mixtures) or 1, inputs.sizes, inputs.marked)
    graph.add("blame" if numbers else "cells", blame, **sources)
    if numbers:
        graph.add("cells", Clues(), x="x", given="given", **{p: f"blame.{p}" for p in _BY_CELL})

    row = [name for name in ("x", "labels") if widths[name]]
    graph.add("autoencoders", Autoencoders(2 * len(STOPS), 32), *row)
    evidence = ["cells.evidence", *(f"{last}.error" for last in list(mixtures)[-1:])]
    graph.add("score", Verdict(), evidence=evidence, errors="autoencoders")
    return graph.build(outputs=["score", *(f"cells.{port}" for port in _BY_CELL)]).double()


def mixtures_of(net: Network) -> dict[str, Mixture | Blocks]:
    return {n: node for n, node in net.named_children() if isinstance(node, Mixture | Blocks)}


def chunks(net: Network, count: int) -> Sequence[slice]:
    parts = max((node.parts for node in mixtures_of(net).values()), default=1)
    size = max(256, _CHUNK // (parts * sum(signal.size for signal in net.wiring.inputs.values())))
    return [slice(start, start + size) for start in range(0, count, size)]


@torch.no_grad()
def run(net: Network, rows: Rows) -> dict[str, Tensor]:
    """The outputs by name, [rows, size]."""
    named = {name: getattr(rows, name)[:, None].to(net.device) for name in net.wiring.inputs}
    with ExitStack() as stack:
        for node in mixtures_of(net).values():
            stack.enter_context(node.sparing(rows.given))
        return {name: output[:, 0].cpu() for name, output in net(**named)[0].items()}


def _mixtures(numbers: int, places: int, rows: int) -> dict[str, int]:
    """The parts of each. One that could be no finer than the one before it is left out."""
    most = min(rows // (4 * numbers + 20), _WORK // (numbers + places))
    chosen: dict[str, int] = {}
    for name, (transform, parts) in MIXTURES.items():
        if not any(MIXTURES[other][0] == transform and k >= most for other, k in chosen.items()):
            chosen[name] = _within(most, parts)
    if rows < MIN_ROWS:
        chosen = {"coarse": 1}
    return chosen if numbers else {}


def _within(count: int, most: int) -> int:
    return max(1, min(count, most))
