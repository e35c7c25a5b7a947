"""Training the detector's network on unlabelled rows, one node after another."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from databots.novelty.autoencoders import fit_autoencoders
from databots.novelty.blocks import Blocks
from databots.novelty.clues import fit_clues
from databots.novelty.fitting import fit_mixture
from databots.novelty.inputs import Inputs, Rows
from databots.novelty.labels import fit_labels, is_sound, support
from databots.novelty.limits import cell_limits, row_limit
from databots.novelty.mixture import Mixture
from databots.novelty.network import MIN_ROWS, MIXTURES, build, mixtures_of
from databots.novelty.transforms import SELDOM, STRAIGHT, learn_transforms
from databots.novelty.verdict import Blame
from rspn import Network
from rspn.tables.columns import Array

_SAMPLE, _TO_JUDGE = 10_000, 2_500
_BAG = 0.7
"""The share of a small table that a mixture of several parts sees, so that none knows every row."""
_MOST_FILLS = 4


@torch.no_grad()
def train(inputs: Inputs, cells: Array) -> Network:
    """Draws from PyTorch's global generator. The order of the rows changes nothing."""
    keys = (np.nan_to_num(cells, nan=np.pi) * torch.rand(cells.shape[1]).numpy()).sum(1)
    rows = inputs.rows(cells[keys.argsort()[torch.randperm(len(cells))[:_SAMPLE].numpy()]])
    blanks = int((1 - rows.given).sum(1).quantile(0.98, interpolation="higher"))
    net = build(inputs, rows.x, fills=min(max(1, blanks), _MOST_FILLS))
    others = support(inputs, rows)
    if inputs.sizes:
        fit_labels(net["logits"], rows, others)
    trial = rows.take(slice(_TO_JUDGE))
    sound = rows.labels * torch.from_numpy(is_sound(rows, others)[: sum(inputs.sizes)])
    answers = _train_mixtures(net, inputs, rows._replace(labels=sound), trial)
    _train_ranking(net, trial)

    judged = _judge_cells(net, inputs, trial, answers, others)
    evidence, oddness = judged["evidence"].numpy(), judged["oddness"].numpy()
    limits = [*cell_limits(evidence, oddness, _two_sided(inputs, trial))]
    limits += [row_limit(last["error"].numpy(), len(inputs.quantities)) for last in answers[-1:]]
    net["score"].limit.copy_(torch.tensor(limits) + 1e6 * (len(cells) < MIN_ROWS))
    return net.eval()


def _train_ranking(net: Network, rows: Rows) -> None:
    """The score's scale is the same for every table: its middle four fifths span one unit."""
    fit_autoencoders(net["autoencoders"], rows.x, rows.labels)
    errors = net["autoencoders"].step(torch.cat([rows.x, rows.labels], 1), None)[0]
    low, middle, high = errors.quantile(errors.new_tensor([0.1, 0.5, 0.9]))
    weight = 1 / (high - low + 0.01)
    net["score"].rank.weight.fill_(weight)
    net["score"].rank.bias.fill_(-0.5 - weight * middle)


def _train_mixtures(
    net: Network, inputs: Inputs, rows: Rows, trial: Rows
) -> list[dict[str, Tensor]]:
    """Returns each one's outputs for `trial`."""
    if not inputs.quantities:
        return []
    transforms = learn_transforms(inputs.quantities, rows.x, rows.given)
    steps = rows.x.new_tensor([column.step / column.scale for column in inputs.quantities])
    answers = []
    for name, node in mixtures_of(net).items():
        blocks: Any = node.blocks() if isinstance(node, Blocks) else [(slice(None), node)]
        with node.sparing(rows.given):
            for own, block in blocks:
                transform = transforms[MIXTURES[name][0]][:, own]
                block.zero, block.knee, block.middle, block.spread = map(torch.clone, transform)
                enough = 1000 + 5 * node.parts * transform.shape[1] + 30 * sum(inputs.sizes)
                count = min(len(rows.x) * (_BAG if node.parts > 1 else 1), enough)
                seen = rows._replace(x=rows.x[:, own], given=rows.given[:, own])
                fit_mixture(block, seen.sample(int(count)), steps[own])
            answers.append(node.step((trial.x, trial.given, _labels(trial)), None)[0])
    return answers


def _judge_cells(
    net: Network, inputs: Inputs, trial: Rows, answers: list[dict[str, Tensor]], others: Array
) -> dict[str, Tensor]:
    """Train the nodes that judge single cells, and give their outputs."""
    blame: Blame = net["blame" if answers else "cells"]
    joined = {port: torch.cat([a[port] for a in answers], 1) for port in [*answers, {}][0]}
    labels = _labels(trial)
    read = torch.cat([trial.labels, trial.cycles], 1)
    logits = None if labels is None else net["logits"].step(read, None)[0]
    numbers = trial.given if answers else None, joined.get("surprise"), joined.get("rebuilt")
    signals = *numbers, labels, logits, joined.get("gain")
    if answers:
        blame.trust.copy_(_trust(mixtures_of(net), trial, answers))
    judged = blame.step(signals, None)[0]
    if inputs.categories:
        worst = judged["evidence"].amax(1).clamp(min=2)
        for rare in np.cumsum(inputs.sizes)[: len(inputs.categories)] - 1:
            has = trial.labels[:, rare] > 0
            if others[rare] > 0.5 and has.any() and not has.all():
                ratio = worst[has].quantile(0.9) / worst[~has].quantile(0.9)
                blame.doubt[rare] = (ratio - 1).clamp(0, 3)
        judged = blame.step(signals, None)[0]
    if not answers:
        return judged
    fit_clues(net["cells"], inputs.quantities, trial, judged["expected"])
    ports = (judged[port] for port in ("oddness", "evidence", "expected"))
    return net["cells"].step((trial.x, trial.given, *ports), None)[0]


def _trust(
    nodes: dict[str, Mixture | Blocks], trial: Rows, answers: list[dict[str, Tensor]]
) -> Tensor:
    """Most in the mixtures that rebuild a column best. A sparse one has no straight scale."""
    costs = torch.stack([node.stretch(trial.x) for node in nodes.values()])
    costs += torch.stack([answer["surprise"] for answer in answers])
    costs = (costs - costs.median(0).values).clamp(-3, 8) * trial.given
    given = trial.given.sum(0).clamp(min=1)
    is_sparse = (trial.x != 0).sum(0) < SELDOM * given
    is_straight = torch.tensor([[MIXTURES[name][0] == STRAIGHT] for name in nodes])
    return -3 * costs.sum(1) / given - 40 * (is_sparse & is_straight)


def _two_sided(inputs: Inputs, rows: Rows) -> Array:
    """By column, 1 if it often lies on each side of 0."""
    below = (rows.x.numpy() < [column.origin for column in inputs.quantities]).mean(0)
    return np.pad(1.0 * (abs(below - 0.5) < 0.3), (0, len(inputs.categories)))


def _labels(rows: Rows) -> Tensor | None:
    return rows.labels if rows.labels.shape[1] else None
