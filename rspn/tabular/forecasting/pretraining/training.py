"""Training the shipped net to forecast generated series, from every step of each."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rspn.network import Graph, Network
from rspn.nodes.forecasting.pretrained import AdaptiveFilter, FilterPath, seasons_ahead
from rspn.nodes.forecasting.seasons import READING, Seasons, State
from rspn.tabular.forecasting.pretraining.series import Generator
from rspn.training import train


class Kind(NamedTuple):
    share: float
    season: int
    steps: int
    horizon: int
    trending: float


KINDS = (
    Kind(0.17, 1, 40, 8, 0.75),  # years
    Kind(0.05, 1, 120, 16, 0.15),
    Kind(0.03, 1, 240, 40, 0.03),
    Kind(0.18, 4, 60, 10, 0.3),  # quarters
    Kind(0.02, 4, 120, 10, 0.25),
    Kind(0.10, 12, 60, 18, 0.1),  # months
    Kind(0.20, 12, 120, 20, 0.1),
    Kind(0.06, 12, 240, 24, 0.08),
    Kind(0.02, 2, 60, 8, 0.3),
    Kind(0.02, 5, 120, 20, 0.04),  # working days
    Kind(0.06, 7, 240, 28, 0.02),
    Kind(0.04, 24, 240, 48, 0.01),
    Kind(0.05, 52, 240, 30, 0.03),
)
_ROW = 240
"""The steps of a case, which holds one series or several short ones."""
_ASKED = 4
"""The steps ahead, drawn afresh, that are forecast from each step."""
_FAR_SHARE, _FAR = 0.04, 4
"""A few forecasts reach this many horizons ahead, so that those beyond stay sound."""
_TAIL = 0.05


class _Restarting(AdaptiveFilter):
    """Starts afresh where the number after the reading is 0."""

    def step(self, x: Tensor, state: State) -> tuple[State, State]:
        return super().step(x[:, :-1], {name: part * x[:, -1:] for name, part in state.items()})


def pretrained(cases: int, steps: int, rounds: int, seed: int = 0) -> dict[str, Tensor]:
    """The weights after `steps` updates, over `rounds` fresh sets of `cases` each."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    graph = Graph(reading=READING.size + 1, steps=4 * _ASKED)
    graph.add("filter", _Restarting(), "reading")
    graph.add("pretrained", FilterPath(), "filter.memory", "filter.summary", "steps")
    net = graph.build(engine="fused")
    run_time = net["filter"].tiny.clone()
    net["filter"].tiny.fill_(1e-4)  # the cases are scaled to errors of about 1
    screens = {kind.season: _screen(kind.season) for kind in KINDS}

    def drawn(count: int) -> list[Tensor]:
        kinds = [_cases(random, k, round(k.share * count), screens[k.season]) for k in KINDS]
        return [torch.cat(parts) for parts in zip(*kinds, strict=True)]

    def paired(parts: list[Tensor]) -> tuple[dict[str, Tensor], Tensor]:
        return {"reading": parts[0], "steps": parts[1]}, parts[2]

    def refresh(_: object) -> None:
        for old, new in zip(data, drawn(cases), strict=True):
            old.copy_(new)

    validation, data = drawn(1000), drawn(cases)
    run = train(
        net,
        paired(data),
        validation=paired(validation),
        loss=_loss,
        per="step",
        callback=refresh if rounds > 1 else None,
        steps=steps,
        validate_every=steps // rounds,
        batch_size=16,
        learning_rate=0.008,
        warmup=100,
        final_rate=0.0,
        weight_decay=0.01,
        clip=0.5,
        patience=None,
        method="bptt",
        seed=seed,
    )
    print(f"Validation loss: {run.metrics['train/validation_loss']:.4f}", run.engine_used)
    return net.state_dict() | {"filter.tiny": run_time}


def _loss(answers: Tensor, target: Tensor) -> Tensor:
    """A pseudo-Huber loss of the forecasts, and the pinball loss of their intervals' ends."""
    forecast, below, above = answers.chunk(3, 1)
    truth, weight, knee = target.split([_ASKED, _ASKED, 1], 1)
    error = truth - forecast
    huber = (error * error + knee * knee).sqrt() - knee
    fixed = error.detach()
    outside = (-fixed - below).relu() + (fixed - above).relu()
    return (weight * (huber + 0.5 * (_TAIL * (below + above) + outside))).mean()


def _screen(season: int) -> Network:
    graph = Graph(x=4)
    graph.add("seasons", Seasons(season), "x")
    return graph.build(["seasons.reading", "seasons.slow", "seasons.fast"], "fused")


@torch.no_grad()
def _cases(random: np.random.Generator, kind: Kind, count: int, screen: Network) -> list[Tensor]:
    """The readings, the steps ahead and the targets, each [count, _ROW, ...]."""
    m, steps, series = kind.season, kind.steps, count * _ROW // kind.steps
    generator = Generator(random, series, steps + _FAR * kind.horizon, m, kind.trending)
    raw, powers, are_counts = generator.draw()
    values = np.sign(raw) * np.abs(raw) ** powers
    # Errors count as in MASE: beside the mean change over a season, up to the step.
    changes = np.abs(values[:, m : steps + m] - values[:, :steps])
    usual = changes.cumsum(1) / np.arange(1, steps + 1)
    usual = usual[:, (np.arange(steps) - m).clip(9)]
    size = usual[:, -1:] + 1e-3 * np.abs(values[:, :steps]).mean(1, keepdims=True)
    size = np.where(size > 0, size, 1)
    values, usual = values / size, (usual / size).clip(0.05)

    blank = generator.gaps()[:, :steps]
    given = [
        values[:, :steps] * ~blank,
        blank,
        np.sign(raw[:, :steps]) * ~blank,
        powers + 0 * blank,
    ]
    seen, _ = screen(x=torch.tensor(np.stack(given, 2), dtype=torch.float32))
    shape = (series, steps, _ASKED)
    reach = np.where(random.random(shape) < _FAR_SHARE, _FAR * kind.horizon, kind.horizon)
    ahead = 1 + (reach * random.random(shape) ** 1.3).astype(np.int64)
    rows = (np.arange(steps)[:, None] + ahead).reshape(series, -1)
    truth = np.take_along_axis(values, rows, 1).reshape(shape)
    young = (np.arange(1, steps + 1) / max(10, 1.5 * m)).clip(0.2, 1)[:, None]
    weight = young / usual[..., None] / (1 + ahead / max(m, 4)) ** 0.7
    # The median of a slow item's sales is 0, which is no use. A wide knee aims at their mean.
    knee = np.where(are_counts, 6.0, 0.3) * usual
    weight = weight * np.where(are_counts, 2.0, 1.0)[..., None]

    indices = torch.from_numpy(ahead % m)
    cycles = seasons_ahead(seen["seasons.slow"], seen["seasons.fast"], slice(None))
    asked = [torch.from_numpy(ahead), *(cycle.gather(2, indices) for cycle in cycles)]
    goes_on = (torch.arange(steps) > 0)[:, None].expand(series, -1, 1)
    targets = torch.from_numpy(np.concatenate([truth, weight, knee[..., None]], 2))
    parts = [torch.cat([seen["seasons.reading"], goes_on], 2), torch.cat(asked, 2), targets]
    return [part.float().reshape(count, _ROW, -1) for part in parts]
