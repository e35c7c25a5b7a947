"""Pictures of grown and of pruned networks, down to single weights."""

import math
from typing import Any, NamedTuple

from rspn.graph import Edge
from rspn.graph.wiring import same_step_order
from rspn.network import Network
from rspn.nodes import Dense
from rspn.runs import Run
from rspn.training.growth.units import layers_of, names_on
from rspn.training.monitoring import picture
from rspn.training.monitoring.drawing import INK, Drawing, encoded
from rspn.training.monitoring.picture import Arrow, Box, colour_of

POSITIVE, NEGATIVE, SEVERAL = "#2166ac", "#b2182b", "#8a929c"
WIDEST = 12
"""A wider signal is drawn as one line."""
MOST_NEURONS, MOST_MATRICES = 40, 36
_ACROSS, _UP, _LETTER = 0.8, 0.42, 0.075  # inches
_KEY = "Blue weights are positive and red negative; size shows strength. Grey stands for several."


class Line(NamedTuple):
    """A neuron or a whole node. A weight of None stands for several."""

    node: str
    reads: dict[str, float | None]


def draw_run(run: Run, file_format: str) -> bytes:
    """A cascade if the network was grown, a skeleton if pruned, and otherwise its graph."""
    if "grow" in run.config:
        return encoded(_cascade(run.net, run.gates), file_format)
    if "prune" in run.config:
        skeleton = _skeleton(run.net, run.gates)
        return skeleton.encoded(file_format) if skeleton else encoded(_masks(run.net), file_format)
    return picture.draw(run.net, file_format)


def _cascade(net: Network, gates: dict[str, str]) -> Any:
    """Each neuron sums the marks on the line that rises to it, and sends its value right."""
    from matplotlib.figure import Figure

    lines = _lines(net)
    sources = [r for line in lines.values() for r in line.reads if r not in lines]
    read = {name for line in lines.values() for name in line.reads}
    stairs = dict.fromkeys([*sources, *(name for name in lines if name in read)])
    rows = {name: _UP * row for row, name in enumerate(stairs)}
    last = [name for name in lines if name not in read]
    rows |= {name: _UP * (len(stairs) + number % 2) for number, name in enumerate(last)}
    labels = {name: f"{name}: {_gate(gates, name)}" if name in gates else name for name in rows}
    margin = 0.4 + _LETTER * max(map(len, labels.values())) / 2
    right, top = max(_ACROSS * len(lines) + 2 * margin, 6), max(rows.values()) + _UP
    figure = Figure(figsize=(right + margin, top + 0.7))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, right), ylim=(-0.7, top))
    axes.set_axis_off()
    columns = {name: margin + _ACROSS * (n + 0.5) for n, name in enumerate(lines)}
    ends = {read: columns[name] for name, line in lines.items() for read in line.reads}
    for name, y in rows.items():
        x = columns.get(name, 0)
        axes.plot([x, ends.get(name, x)], [y, y], color=SEVERAL, linewidth=0.7)
        colour = colour_of(net, lines[name].node) if name in lines else picture.INPUT
        box = {"boxstyle": "round,pad=0.25", "facecolor": colour, "edgecolor": INK}
        axes.text(x, y, labels[name], ha="center", va="center", size=9, bbox=box)
    for name, line in lines.items():
        heights, weights = [rows[read] for read in line.reads], list(line.reads.values())
        x, largest = columns[name], max((abs(w) for w in weights if w), default=1)
        axes.plot([x, x], [min(heights, default=rows[name]), rows[name]], color=INK, linewidth=0.9)
        sizes = [40 if w is None else 12 + 110 * abs(w) / largest for w in weights]
        axes.scatter([x] * len(heights), heights, sizes, list(map(_colour, weights)), zorder=3)
    figure.text(0.5, 0.08 / figure.get_figheight(), _KEY, ha="center", size=8, color=INK)
    return figure


def _lines(net: Network) -> dict[str, Line]:
    wiring, lines = net.wiring, {}
    layers = {layer.node: layer for layer in layers_of(net) if isinstance(net[layer.node], Dense)}
    split = {n for n in layers if len(layers[n].names) <= WIDEST}
    split |= {name for name, signal in wiring.inputs.items() if signal.size <= WIDEST}
    for node in same_step_order(wiring.feeds):
        edges = wiring.edges_into(node)
        # The line that carries each number that the node reads.
        carriers = {
            part: part if edge.origin in split else _whole(edge)
            for edge in edges
            for part in names_on(net, edge)
        }
        if node not in split:
            lines[node] = Line(node, dict.fromkeys(carriers.values()))
            continue
        for name, weights in layers[node].connections():
            reads = {
                carriers[part]: w if carriers[part] == part else None for part, w in weights.items()
            }
            lines[name] = Line(node, reads)
    return lines


def _skeleton(net: Network, gates: dict[str, str]) -> Drawing | None:
    """The neurons and weights that are left, if they are few and are all there is."""
    layers = list(layers_of(net))
    if {layer.node for layer in layers} != net.wiring.feeds.keys():
        return None
    owners = {name: layer.node for layer in layers for name in layer.names}
    weights = {name: row for layer in layers for name, row in layer.connections()}
    outputs = {name for signal in net.wiring.outputs for name in names_on(net, Edge(signal))}
    read = {source for row in weights.values() for source in row}
    inputs = [name for layer in layers for name in layer.reads if name not in owners]
    names = [n for n in dict.fromkeys([*inputs, *owners]) if n in read | outputs or weights.get(n)]
    if len(names) > MOST_NEURONS:
        return None
    boxes = {}
    for name in names:
        role = _gate(gates, name) if name in gates else "constant" * (weights.get(name) == {})
        colour = picture.INNER if name in owners else picture.INPUT
        boxes[name] = Box(f"{name}\n{role}".strip(), picture.OUTPUT if name in outputs else colour)
    largest = max((abs(w) for row in weights.values() for w in row.values()), default=1)
    arrows = [
        Arrow(source, name, colour=_colour(w), width=0.6 + 2 * abs(w) / largest)
        for name, row in weights.items()
        for source, w in row.items()
    ]
    return picture.diagram(boxes, arrows, "Blue is positive, and red negative.")


def _masks(net: Network) -> Any:
    """Each weight matrix, with the removed weights blank."""
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure

    matrices = [(n, w.detach().flatten(1)) for n, w in net.named_parameters() if w.ndim > 1]
    matrices = sorted(matrices, key=lambda pair: -pair[1].numel())[:MOST_MATRICES]
    across = math.ceil(math.sqrt(len(matrices)))
    down = math.ceil(len(matrices) / across)
    figure = Figure(figsize=(4 * across, 4 * down), layout="constrained")
    colours = ListedColormap([NEGATIVE, "white", POSITIVE])
    for number, (name, matrix) in enumerate(matrices, 1):
        axes = figure.add_subplot(down, across, number, xlabel="input", ylabel="neuron")
        axes.imshow(matrix.sign().cpu().numpy(), cmap=colours, vmin=-1, vmax=1, aspect="auto")
        axes.locator_params(integer=True, min_n_ticks=1)
        axes.set_title(
            f"{name}\n{int(matrix.count_nonzero()):,} of {matrix.numel():,} kept", size=9
        )
    return figure


def _whole(edge: Edge) -> str:
    return f"{edge.origin} at t−{edge.delay}" if edge.delay else edge.origin


def _gate(gates: dict[str, str], name: str) -> str:
    """The gate alone; the colours of its weights show which inputs are negated."""
    formula = gates[name]
    return formula.partition("(")[0] if "(" in formula else "NOT" if "NOT " in formula else "copy"


def _colour(weight: float | None) -> str:
    return SEVERAL if weight is None else POSITIVE if weight > 0 else NEGATIVE
