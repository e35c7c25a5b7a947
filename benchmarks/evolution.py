"""The speed of a population, the double pole, and three tasks on which BPTT alone fails."""

import statistics
import tempfile
import time
from pathlib import Path

import torch

import rspn
from benchmarks import population
from benchmarks.hard_tasks import TASKS, Fitting
from benchmarks.timing import print_table
from rspn.training import compose, train_task
from rspn.training.config import build_task

METHODS = {
    "default": {},
    "BPTT alone": {"method": "bptt", "patience": None},  # so that it spends the whole budget
    "evolution alone": {"method": "evolution"},
}


def main(data: Path | None) -> None:
    speed()
    double_pole()
    hard_tasks()


def speed() -> None:
    header = ["256 nets", "rspn, ms", "`torch.vmap`, ms", "JAX, ms", "vmap ÷ rspn", "JAX ÷ rspn"]
    print_table(header, population.comparison())


def double_pole() -> None:
    runs = []
    for seed in range(20):
        config = compose(["experiment=double_pole", f"seed={seed}"])
        with tempfile.TemporaryDirectory() as scratch:
            runs.append(train_task(build_task(config), config, Path(scratch, "run")).metrics)
    counts = [run["evaluations"] for run in runs]
    row = [
        f"{sum(run['solved'] for run in runs)} of {len(runs)}",
        round(statistics.median(counts)),
        round(statistics.mean(counts)),
        ", ".join(map(str, counts)),
    ]
    print_table(["Solved", "Median", "Mean", "Evaluations, seeds 0 to 19"], [row])


def hard_tasks() -> None:
    rows = []
    for name, kind in TASKS.items():
        for method, settings in METHODS.items():
            start = time.process_time()
            runs = [_trained(kind(), seed, settings) for seed in range(10)]
            seconds = (time.process_time() - start) / len(runs)
            solved = [run["train/validation_loss"] <= kind.goal for run in runs]
            each = [
                str(run["train/steps"]) if is_solved else f"({run['test/loss']:.2g})"
                for run, is_solved in zip(runs, solved, strict=True)
            ]
            held = sum(run["test/loss"] <= kind.goal for run in runs)
            rows.append([name, method, sum(solved), held, ", ".join(each), round(seconds, 1)])
    header = ["Task", "Trainer", "Solved", "On the test", "Steps or (test loss), seeds 0 to 9"]
    print_table([*header, "CPU s a run"], rows)


def _trained(task: Fitting, seed: int, settings: dict[str, object]) -> dict[str, float]:
    torch.manual_seed(seed)
    with tempfile.TemporaryDirectory() as scratch:
        net, out = task.graph().build(), Path(scratch, "run")
        return rspn.train(net, task, out=out, seed=seed, goal=task.goal, **settings).metrics
