"""A Gaussian process for each result of a table."""

import math

import torch
from torch import Tensor

from databots.inventing.spec import Problem, measure
from databots.inventing.surrogate.critic import Critic
from databots.inventing.surrogate.evidence import Scales, likeliest_prior, with_likeliest_noise
from databots.inventing.surrogate.process import Process

MOST_ROWS = 2000
"""That a process learns from. Its cost grows as their cube."""
_TUNING_ROWS, _NOISE_ROWS = 256, 1000
"""On which its prior is chosen, and then its noise."""
_BEND_FROM_ZERO = math.log(10)
"""A choice that reaches 0 has no logarithm, so it may bend as one that spans a decade does."""
_MISTYPED = 10.0
"""How many times as far off as every other row a result must be, to be taken for a mistake."""
_MISTYPED_SHARE = 0.03


class Surrogate:
    """What the rows in the mask `share` say of each of a problem's outputs.

    Attributes:
        held_out: [rows, outputs] each result as the other rows predict it, or NaN.
        outliers: [rows, outputs] the results that were left out as mistyped.
    """

    def __init__(self, problem: Problem, share: Tensor) -> None:
        self.problem, self.scales, measured = problem, _scales(problem), problem.measured
        self.is_binary = torch.tensor([output.binary for output in problem.outputs])
        ends = [
            (-math.inf, math.inf) if own.binary else (own.low, own.high) for own in problem.outputs
        ]
        self.limits = measured.new_tensor(ends)
        self.held_out = torch.full_like(measured, math.nan)
        self.outliers = torch.zeros_like(measured, dtype=torch.bool)
        order = _by_priority(problem)
        self.processes = []
        for output, known in enumerate(measured.isfinite().T):
            own = known & share if (known & share).sum() > 2 else known
            self.processes.append(self._learn(output, order[own[order]][:MOST_ROWS]))

    def draws(self, designs: Tensor, count: int, to_report: bool = False) -> tuple[Tensor, Tensor]:
        """Joint draws, [count, designs, outputs], of the true results and of measurements.

        A yes or no is learned as a number near 0 or 1, and is a yes above a half.
        """
        drawn = torch.stack([own.draws(designs, count, to_report) for own in self.processes], -1)
        true, measured = torch.where(self.is_binary, drawn > 0.5, drawn.clamp(*self.limits.T))
        return torch.where(self.is_binary, measured, true), measured

    def pull(self, designs: Tensor) -> Tensor:
        """[designs, outputs]: how far the nearest rows would move each prediction."""
        return torch.stack([own.pull(designs) for own in self.processes], 1) * ~self.is_binary

    def remoteness(self, designs: Tensor) -> Tensor:
        """[designs]: above 1 where some result is less certain than any test has shown it."""
        return torch.stack([own.marginal(designs)[1] / own.tested for own in self.processes]).amax(
            0
        )

    def critic(self, centres: Tensor) -> Critic:
        return Critic.of(self.processes, self.limits, centres)

    def _learn(self, output: int, rows: Tensor) -> Process:
        """Leaves out a few results that are far off, if no other then comes near to being so."""
        results, process = self.problem.measured[:, output], self._process(output, rows)
        residuals = (results[rows] - process.prior.unwarp(process.held_out)).abs()
        usual = results[rows].quantile(0.75) - results[rows].quantile(0.25)
        worst = process.residuals.abs().topk(math.ceil(_MISTYPED_SHARE * len(rows))).indices
        suspects = rows[worst[residuals[worst] > usual.maximum(_MISTYPED * residuals.median())]]
        if len(suspects) and usual > 0 and not self.is_binary[output]:
            rest = rows[~torch.isin(rows, suspects)]
            second = self._process(output, rest)
            others = (results[rest] - second.prior.unwarp(second.held_out)).abs().max()
            expected = second.prior.unwarp(second.marginal(self.problem.designs[suspects])[0])
            mistyped = suspects[
                (results[suspects] - expected).abs() > usual.maximum(_MISTYPED * others)
            ]
            if len(mistyped):
                self.outliers[mistyped, output], rows = True, rows[~torch.isin(rows, mistyped)]
                process = self._process(output, rows)
        held_out = process.prior.unwarp(process.held_out).clamp(*self.limits[output])
        self.held_out[rows, output] = held_out.clamp(0, 1) if self.is_binary[output] else held_out
        return process

    def _process(self, output: int, rows: Tensor) -> Process:
        designs, results = self.problem.designs[rows], self.problem.measured[rows, output]
        # A row that was copied would pass for proof that there is no noise.
        distinct = torch.cat([designs, results[:, None]], 1).unique(dim=0)
        distinct = distinct[torch.randperm(len(distinct))]
        x, y, is_binary = distinct[:, :-1], distinct[:, -1], bool(self.is_binary[output])
        # The extremes are among them, so that the warp suits every result.
        some = torch.cat([torch.arange(len(y))[:_TUNING_ROWS], y.argsort()[[0, -1]]]).unique()
        prior = likeliest_prior(self.scales, x[some], y[some], is_binary)
        if len(some) < len(y) and y.min() < y.max():
            prior = with_likeliest_noise(prior, x[:_NOISE_ROWS], y[:_NOISE_ROWS])
        return Process(prior, designs, results)


def _scales(problem: Problem) -> Scales:
    """Each range covers both the rows and the bounds."""
    lowest, highest = problem.designs.aminmax(dim=0)
    is_number, is_log = torch.zeros(2, len(lowest), dtype=torch.bool)
    for choice in problem.space.variables:
        if choice.labels:
            lowest[choice.places], highest[choice.places] = 0, 1
            continue
        index = choice.place
        lowest[index].clamp_max_(choice.low)
        highest[index].clamp_min_(choice.high)
        is_number[index], is_log[index] = True, choice.log
    bend = torch.where(lowest > 0, (highest / lowest).log(), _BEND_FROM_ZERO) * is_number
    return Scales(lowest, torch.where(highest > lowest, highest - lowest, 1), bend, is_log)


def _by_priority(problem: Problem) -> Tensor:
    """The rows: the best and the latest, which make a quarter of MOST_ROWS, then the others."""
    order, few = torch.rand(len(problem.designs)), MOST_ROWS // 8
    order[-few:] = -1
    worths = measure(problem.goals, problem.designs, problem.measured)
    worths = worths.where(problem.feasible[:, None] & worths.isfinite(), -math.inf)
    order[worths.argsort(0, descending=True)[: few // max(1, len(problem.goals))]] = -1
    return order.argsort(stable=True)
