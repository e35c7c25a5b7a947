"""A picture of a network's memories at work on one case."""

import numpy as np
import torch
from torch import Tensor

from rspn.engine.circuit import Named, join
from rspn.network import Network
from rspn.network.arguments import checked_inputs
from rspn.nodes import Memory
from rspn.training.monitoring.drawing import INK, as_png, font
from rspn.training.task import Batch

MAX_STEPS, MAX_PANELS = 128, 12
FAINT = 0.01
"""A place below this share of a memory's largest number counts as empty."""
_BLUE_TO_RED = np.array([(5, 48, 97), (67, 147, 195), (247, 247, 247), (214, 96, 77), (103, 0, 31)])
_WIDTH, _GAP, _LETTERS = 720, 14, 13  # pixels


def draw_memories(net: Network, batch: Batch) -> bytes | None:
    """A PNG of the batch's first case, with time running to the right.

    The inputs are at the top and the outputs at the bottom. Between them, each memory has a row
    for each place that it used, in the colour of the number there that varies most.
    There is none without a memory, or if the batch holds something else than the inputs.
    """
    panels = panels_of(net, batch)
    return _painted(panels) if panels else None


def panels_of(net: Network, batch: Batch) -> list[tuple[str, Tensor]]:
    """Each panel's label, and its values as [steps, places]."""
    memories = [name for name in net.wiring.feeds if isinstance(net[name], Memory)]
    if not memories or batch.inputs.keys() != net.wiring.inputs.keys():
        return []
    steps = min(batch.steps if batch.lengths is None else int(batch.lengths[0]), MAX_STEPS)
    inputs = checked_inputs(net.wiring, (), batch.inputs, net.dtype, net.device)
    inputs = {name: value[:1, :steps] for name, value in inputs.items()}
    outputs, states = _history(net.eval(), inputs, steps)
    held = {f"{name}\n{type(net[name]).__name__}": _places(states, name) for name in memories}
    return [*_signals(inputs).items(), *held.items(), *_signals(outputs).items()][:MAX_PANELS]


def _painted(panels: list[tuple[str, Tensor]]) -> bytes:
    from PIL import Image, ImageDraw

    letters, steps = font(_LETTERS), len(panels[0][1])
    lines = [line for label, _ in panels for line in label.split("\n")]
    left, top = round(max(map(letters.getlength, lines))) + 4 * _LETTERS, _GAP
    heights = [min(45 + 4 * values.shape[1], 200) for _, values in panels]
    size = left + _WIDTH + _GAP, sum(heights) + _GAP * len(panels) + 4 * _LETTERS
    image = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(image)
    for (label, values), height in zip(panels, heights, strict=True):
        cells = Image.fromarray(_coloured(values.T.cpu().nan_to_num().numpy()))
        image.paste(cells.resize((_WIDTH, height), Image.Resampling.NEAREST), (left, top))
        pen.rectangle((left - 1, top - 1, left + _WIDTH, top + height), outline=INK)
        pen.text((_GAP / 2, top + height / 2), label, INK, letters, "lm")
        pen.text((left - 4, top), "0", INK, letters, "rt")
        if last := values.shape[1] - 1:
            pen.text((left - 4, top + height), str(last), INK, letters, "rb")
        top += height + _GAP
    for step in range(0, steps, 1 if steps <= 20 else 5 if steps <= 80 else 10):
        pen.text((left + _WIDTH * (step + 0.5) / steps, top), str(step), INK, letters, "mm")
    key = "step (red is above 0, blue below)"
    pen.text((left + _WIDTH / 2, top + 1.7 * _LETTERS), key, INK, letters, "mm")
    return as_png(image)


def _coloured(values: np.ndarray) -> np.ndarray:
    shares, stops = values / (np.abs(values).max() or 1.0), np.linspace(-1, 1, len(_BLUE_TO_RED))
    return np.stack([np.interp(shares, stops, tones) for tones in _BLUE_TO_RED.T], 2).astype(
        "uint8"
    )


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
