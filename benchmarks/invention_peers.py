"""The usual ways to optimise from a table. Both are told each choice's steps, and no rule."""

import warnings

import numpy as np
import torch
from scipy.optimize import differential_evolution
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from benchmarks.invention_problems import Frame, Problem

COUNT = 32


class Scaled:
    """Choices in the unit cube, and standardised results, as logarithms where they are positive."""

    def __init__(self, problem: Problem, table: Frame) -> None:
        self.problem, names = problem, [*problem.goals, *problem.limits]
        choices = table.drop(columns=names)
        self.labels = {n: sorted(set(c)) for n, c in choices.items() if c.dtype.kind not in "if"}
        numbers = choices.drop(columns=list(self.labels))
        spans = {n: (c.min(), c.max()) for n, c in numbers.items()} | problem.bounds
        self.names, (self.low, self.high) = list(spans), np.array([*spans.values()], float).T
        flags = [table[n].to_numpy()[:, None] == np.array(own) for n, own in self.labels.items()]
        self.x = np.hstack([(numbers.to_numpy() - self.low) / (self.high - self.low), *flags])
        y = np.vstack([table[names], [1] * len(problem.goals) + [*problem.limits.values()]])
        y = np.where((y > 0).all(0), np.log(y.clip(1e-300)), y)
        y = (y - y[:-1].mean(0)) / y[:-1].std(0)
        self.y, self.limits = y[:-1], torch.tensor(y[-1, len(problem.goals) :])

    def loss(self, predicted: torch.Tensor, share: torch.Tensor | float) -> torch.Tensor:
        """`share` is the first goal's weight, if there are two."""
        goals = len(self.problem.goals)
        over = (predicted[:, goals:] - self.limits + 0.01).clamp_min(0).sum(1)
        return share * predicted[:, 0] + (1 - share) * predicted[:, goals - 1] + 30 * over

    def snapped(self, x: np.ndarray) -> tuple[np.ndarray, dict]:
        """The nearest points that keep the steps and labels, and their choices."""
        x, start = x.copy(), len(self.names)
        values = self.low + x[:, :start] * (self.high - self.low)
        for place, name in enumerate(self.names):
            if len(span := self.problem.box.get(name, ())) == 3:
                values[:, place] = (values[:, place] / span[2]).round() * span[2]
        x[:, :start] = (values - self.low) / (self.high - self.low)
        columns = dict(zip(self.names, values.T, strict=True))
        for name, labels in self.labels.items():
            best = x[:, start : start + len(labels)].argmax(1)
            x[:, start : start + len(labels)] = np.eye(len(labels))[best]
            columns[name], start = np.array(labels)[best], start + len(labels)
        return x, columns


def gaussian_process(problem: Problem, table: Frame, seed: int) -> Frame:
    """A process for each result, and the best of differential evolution's last population."""
    data, processes = Scaled(problem, table), []
    size = data.x.shape[1]
    for y in data.y.T:
        kernel = ConstantKernel() * RBF(np.ones(size)) + WhiteKernel(1e-2, (1e-8, 1))
        with warnings.catch_warnings(action="ignore"):  # about settings that end at a bound
            kernel = GaussianProcessRegressor(kernel).fit(data.x[:200], y[:200]).kernel_
        processes.append(GaussianProcessRegressor(kernel, optimizer=None).fit(data.x, y))

    def loss(x: np.ndarray, share: float) -> np.ndarray:
        x = data.snapped(x.T)[0]
        predicted = np.stack([own.predict(x) for own in processes], 1)
        return data.loss(torch.tensor(predicted), share).numpy()

    shares, found = np.linspace(0.05, 0.95, 16) if len(problem.goals) > 1 else [1.0], []
    options = {"vectorized": True, "updating": "deferred", "polish": False, "seed": seed}
    for share in shares:
        rounds = 100 if len(shares) == 1 else 25
        done = differential_evolution(loss, [(0, 1)] * size, (share,), maxiter=rounds, **options)
        found.append(done.population[done.population_energies.argsort()[: COUNT // len(shares)]])
    return Frame(data.snapped(np.vstack(found))[1])


def gradient_ascent(problem: Problem, table: Frame, seed: int) -> Frame:
    """One network for all the results, and Adam on its inputs from the best rows."""
    data, layers = Scaled(problem, table), torch.nn
    x, y = torch.tensor(data.x).float(), torch.tensor(data.y).float()
    torch.manual_seed(seed)
    hidden = [layers.Linear(x.shape[1], 64), layers.SiLU(), layers.Linear(64, 64), layers.SiLU()]
    net = layers.Sequential(*hidden, layers.Linear(64, y.shape[1]))
    _descend(list(net.parameters()), lambda: (net(4 * x - 2) - y).square().mean(), 800)
    ideas = x[data.loss(y, 0.5).argsort()[:COUNT]].requires_grad_()
    shares = torch.linspace(0.05, 0.95, COUNT)

    def loss() -> torch.Tensor:
        ideas.data.clamp_(0, 1)
        return data.loss(net(4 * ideas - 2), shares).sum()

    _descend([ideas], loss, 300)
    return Frame(data.snapped(ideas.detach().clamp(0, 1).double().numpy())[1])


def _descend(weights: list, loss, steps: int) -> None:
    optimiser = torch.optim.Adam(weights, 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()
