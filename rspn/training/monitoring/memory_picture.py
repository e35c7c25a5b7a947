"""A picture of a network's memories at work on one case."""

import io

import torch
from torch import Tensor

from rspn.engine.circuit import Named, join
from rspn.network import Network
from rspn.network.arguments import checked_inputs
from rspn.nodes import Memory
from rspn.training.task import Batch

MAX_STEPS, MAX_PANELS = 128, 12
FAINT = 0.01
"""A place below this share of a memory's largest number counts as empty."""


def draw_memories(net: Network, batch: Batch) -> bytes | None:
    """A PNG of the batch's first case, with time running to the right.

    The inputs are at the top and the outputs at the bottom. Between them, each memory has a row
    for each place that it used, in the colour of the number there that varies most.
    There is none without a memory, or if the batch holds something else than the inputs.
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    memories = [name for name in net.wiring.feeds if isinstance(net[name], Memory)]
    if not memories or batch.inputs.keys() != net.wiring.inputs.keys():
        return None
    steps = min(batch.steps if batch.lengths is None else int(batch.lengths[0]), MAX_STEPS)
    inputs = checked_inputs(net.wiring, (), batch.inputs, net.dtype, net.device)
    inputs = {name: value[:1, :steps] for name, value in inputs.items()}
    outputs, states = _history(net.eval(), inputs, steps)
    held = {f"{name}\n{type(net[name]).__name__}": _places(states, name) for name in memories}
    panels = [*_signals(inputs).items(), *held.items(), *_signals(outputs).items()][:MAX_PANELS]
    heights = [min(0.45 + 0.04 * values.shape[1], 2.0) for _, values in panels]
    figure = Figure(figsize=(8, sum(heights) + 0.8), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (label, values) in zip(column, panels, strict=True):
        limit, image = float(values.abs().max()) or 1.0, values.T.cpu().numpy()
        axes.imshow(image, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
        axes.set_ylabel(label, rotation=0, ha="right", va="center")
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    column[-1].set_xlabel("step (red is above 0, blue below)")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


@torch.no_grad()
def _history(net: Network, inputs: Named, steps: int) -> tuple[Named, list[Named]]:
    """The outputs, and the state after each step. Eager, since one case is not worth a kernel."""
    circuit, blank = net.circuit, torch.empty(1, 0, dtype=net.dtype, device=net.device)
    outputs, states = [], [circuit.make_room(net.initial_state(1), steps)]
    for step in range(steps):
        now = {name: value[:, step] for name, value in inputs.items()}
        output, state = circuit.step(now, states[-1], blank)
        outputs.append(output)
        states.append(state)
    return {name: join([o[name][:, None] for o in outputs], 1) for name in outputs[0]}, states[1:]


def _signals(named: Named) -> dict[str, Tensor]:
    """Each that holds numbers, as [steps, places]."""
    numeric = {name: value[0] for name, value in named.items() if isinstance(value, Tensor)}
    return {name: value.reshape(len(value), -1).float() for name, value in numeric.items()}


def _places(states: list[Named], name: str) -> Tensor:
    """[steps, places] of a memory's first state, without the places that stay empty."""
    part = next(key for key in states[0] if key.partition(".")[0] == name and "[" not in key)
    cells = torch.cat([state[part] for state in states]).float()
    if cells.ndim > 2:
        cells = cells.flatten(1, -2)
        used = cells.abs().amax((0, 2)) > FAINT * cells.abs().max()
        cells = cells[:, used] if used.any() else cells[:, :1]
        held = cells[cells.ne(0).any(2)]
        cells = cells[:, :, int((held - held.mean(0)).square().sum(0).argmax())]
    return cells
