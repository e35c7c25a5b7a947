"""Training the detector's network on unlabelled rows, one node after another."""

import numpy as np
import torch
from torch import Tensor

from databots.novelty.bends import learn_bends
from databots.novelty.columns import Array
from databots.novelty.fitting import fit_mixture
from databots.novelty.inputs import Inputs, Rows
from databots.novelty.labels import fit_labels
from databots.novelty.limits import cell_limits, row_limit
from databots.novelty.mixture import Mixture
from databots.novelty.network import MIXTURES, build, mixtures_of
from databots.novelty.ranking import train_ranking
from rspn import Network

MIN_ROWS = 20
"""With fewer, rows are ranked but none is flagged."""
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
    net = build(inputs, len(rows.x), fills=min(max(1, blanks), _MOST_FILLS))
    if inputs.sizes:
        fit_labels(net["logits"], rows.labels, len(inputs.categories))
    trial = rows.take(slice(_TO_JUDGE))
    answers = _train_mixtures(net, inputs, rows, trial)
    train_ranking(net, trial, [answers[0]["error"], answers[-1]["misfit"]] if answers else [])

    judged = _judge_cells(net, trial, answers)
    limits = [*cell_limits(judged["evidence"].numpy(), judged["oddness"].numpy())]
    limits += [row_limit(last["error"].numpy(), len(inputs.quantities)) for last in answers[-1:]]
    net["score"].limit.copy_(torch.tensor(limits) + 1e6 * (len(cells) < MIN_ROWS))
    return net.eval()


def _train_mixtures(
    net: Network, inputs: Inputs, rows: Rows, trial: Rows
) -> list[dict[str, Tensor]]:
    """Returns each one's outputs for `trial`."""
    if not inputs.quantities:
        return []
    bends = learn_bends(inputs.quantities, rows.x, rows.given)
    steps = rows.x.new_tensor([column.step / column.scale for column in inputs.quantities])
    answers = []
    for name, node in mixtures_of(net).items():
        node.zero, node.knee, node.middle, node.spread = map(torch.clone, bends[MIXTURES[name][0]])
        enough = 1000 + 5 * node.parts * len(steps) + 30 * sum(inputs.sizes)
        count = min(len(rows.x) * (_BAG if node.parts > 1 else 1), enough)
        with node.sparing(rows.given):
            fit_mixture(node, rows.sample(int(count)), steps)
            answers.append(node.step((trial.x, trial.given, _labels(trial)), None)[0])
    return answers


def _judge_cells(net: Network, trial: Rows, answers: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Trust each mixture in the columns that it rebuilds best, and give the cells' outputs."""
    joined = {port: torch.cat([a[port] for a in answers], 1) for port in [*answers, {}][0]}
    if answers:
        nodes: list[Mixture] = list(mixtures_of(net).values())
        costs = torch.stack([node.stretch(trial.x) for node in nodes])
        costs += torch.stack([answer["surprise"] for answer in answers])
        costs = (costs - costs.median(0).values).clamp(-3, 8) * trial.given
        net["cells"].trust.copy_(-3 * costs.sum(1) / trial.given.sum(0).clamp(min=1))
    labels = _labels(trial)
    logits = None if labels is None else net["logits"].step(labels, None)[0]
    numbers = trial.given if answers else None, joined.get("surprise"), joined.get("rebuilt")
    return net["cells"].step((*numbers, labels, logits, joined.get("gain")), None)[0]


def _labels(rows: Rows) -> Tensor | None:
    return rows.labels if rows.labels.shape[1] else None
