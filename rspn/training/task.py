"""What a trainer needs to know about the thing to be learned."""

import enum
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Signal
from rspn.network import Network
from rspn.training.modules import call, named_outputs

Outputs = dict[str, Tensor]

IGNORED_LABEL = -100
"""Marks a step without an answer. PyTorch's losses leave it out."""


class Stream(enum.IntEnum):
    """What a run draws random numbers for. With the seed, each gives a stream of its own."""

    TASK = 1
    WEIGHTS = 2
    ORDER = 3
    TRAINING = 4
    VALIDATION = 5
    TEST = 6
    EVOLUTION = 20


class Batch(NamedTuple):
    """Some cases of a task.

    Attributes:
        inputs: The network's inputs by name, each [batch, time, ...].
        target: Anything. Only the task reads it.
        lengths: [batch] real steps, if some cases are padded.
    """

    inputs: dict[str, Any]
    target: Any
    lengths: Tensor | None = None

    @property
    def cases(self) -> int:
        """The size of the batch."""
        return len(next(iter(self.inputs.values())))

    @property
    def steps(self) -> int:
        """Its time steps, padding included."""
        return len(next(iter(self.inputs.values()))[0])

    def through(self, net: torch.nn.Module, population: Outputs | None = None) -> Outputs:
        """Run a network on the inputs.

        Args:
            net: A network or a plain module.
            population: Weights that differ by case, as [batch, ...] by name.

        Returns:
            The outputs by name. What a plain module returns is `output`, unless it is a dict.
        """
        if not isinstance(net, Network):
            return self.beside(named_outputs(call(net, self.inputs, self.lengths)))
        return self.beside(net(**self.inputs, lengths=self.lengths, population=population)[0])

    def beside(self, outputs: Outputs) -> Outputs:
        """Bring outputs to the device of the inputs, so that a task need not know where a net runs.

        Args:
            outputs: Tensors by name.

        Returns:
            The same, on that device.
        """
        homes = (value.device for value in self.inputs.values() if isinstance(value, Tensor))
        home = next(homes, torch.device("cpu"))
        return {n: v.to(home) if isinstance(v, Tensor) else v for n, v in outputs.items()}

    def start(self, steps: int) -> "Batch":
        """Cut the batch short.

        Args:
            steps: How many to keep.

        Returns:
            The first steps, without the target.
        """
        return self.during(range(steps))

    def during(self, steps: range) -> "Batch":
        """Cut some steps out of the batch.

        Args:
            steps: Their indices.

        Returns:
            Those steps, without the target. A case that has ended has the length 0.
        """
        span = slice(steps.start, steps.stop)
        inputs = {
            name: [case[span] for case in value] if isinstance(value, list) else value[:, span]
            for name, value in self.inputs.items()
        }
        if self.lengths is None:
            return Batch(inputs, None)
        left = torch.as_tensor(self.lengths) - steps.start
        return Batch(inputs, None, left.clamp(0, len(steps)))


class Task:
    """Something to learn. Register a subclass, and a config names it as `task: {type: NAME}`.

    The config's other `task` keys are the constructor's arguments. The trainer seeds the global
    generators of PyTorch, NumPy and Python, so draw from those.
    """

    kind: ClassVar[str] = "task"
    inputs: dict[str, Signal]
    """The network's inputs, for a model config that lists none."""
    output_size: int
    """What `$output_size` stands for in a model config."""
    encodings: dict[str, Any] | None = None
    """JSON data to save with the run, such as how columns became numbers."""
    holds_out: bool = True
    """False if `validation` gives training cases, whose scores are then not reported."""
    differentiable: bool = True
    """False if only evolution can learn it, as for a task with its own `outputs`."""
    evolvable: bool = True
    """False if a batch records what one network did, so that it cannot score another."""

    def meet(self, net: Network) -> None:
        """Called before training, for a task whose cases depend on what the network does.

        Args:
            net: The network that is about to be trained.
        """

    def batches(self, size: int, seed: int, start: int) -> Iterator[Batch]:
        """Training batches without end. Override this or `sample`.

        Resuming is exact if a batch depends only on `seed`, its number and the global generators.

        Args:
            size: The cases in each.
            seed: The run's seed.
            start: The number of the first, which is above 0 in a resumed run.

        Returns:
            An iterator of them.
        """
        while True:
            yield self.sample(size)

    def pace(self, step: int) -> None:
        """For a curriculum: called before each round.

        Args:
            step: The steps taken in this attempt.
        """

    def sample(self, size: int) -> Batch:
        """Draw random training cases. Override this or `batches`.

        Args:
            size: How many.

        Returns:
            The cases.
        """
        raise InputError(f"{type(self).__name__} needs a sample(size) or a batches method.")

    def piece(self, batch: Batch, steps: range) -> Batch:
        """For `trainer.truncate`: cut some steps out of a batch.

        Args:
            batch: The whole batch.
            steps: Their indices.

        Returns:
            Those steps, with their part of the target.
        """
        target = batch.target
        if not isinstance(target, Tensor) or target.shape[:2] != (batch.cases, batch.steps):
            raise InputError(
                f"With trainer.truncate, {type(self).__name__} needs a target of "
                "[batch, time, ...], or a piece(batch, steps) method."
            )
        return batch.during(steps)._replace(target=target[:, steps.start : steps.stop])

    def training_set(self) -> Iterable[Batch]:
        """A fixed set of training cases, on which nets are grown and their gates are named."""
        return [next(self.batches(1024, 0, 0))]

    def validation(self) -> Iterable[Batch]:
        """The cases on which the best weights are chosen. Every call is seeded alike."""
        return [self.sample(256)]

    def outputs(self, net: Network, batch: Batch, population: Outputs | None = None) -> Outputs:
        """Run the network for scoring.

        Args:
            net: The network.
            batch: The cases.
            population: Weights that differ by case, as [batch, ...] by name.

        Returns:
            What `loss` and `scores` get, as [batch, ...] by name.
        """
        return batch.through(net, population)

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        """The number to lower. Override this.

        Args:
            outputs: The network's outputs by name, each [batch, time, ...].
            batch: The cases that they answer.

        Returns:
            A mean over the batch.
        """
        raise InputError(f"{type(self).__name__} needs a loss(outputs, batch) method.")

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        """Further scores, such as `accuracy`.

        Args:
            outputs: The network's outputs by name, each [batch, time, ...].
            batch: The cases that they answer.

        Returns:
            Means over the batch, by name.
        """
        return {}

    def weight(self, batch: Batch) -> float:
        """How much a batch counts when losses and scores are averaged.

        Args:
            batch: The cases.

        Returns:
            Their number, unless overridden.
        """
        return batch.cases

    def trials(self, net: Network) -> dict[str, float]:
        """Further validation scores, for which the task runs the network itself.

        Args:
            net: The network as it is now.

        Returns:
            The scores by name.
        """
        return {}

    def headline(self, metrics: dict[str, Any]) -> dict[str, Any]:
        """Figures to save without a prefix.

        Args:
            metrics: The finished run's other metrics.

        Returns:
            The figures by name.
        """
        return {}

    def test(self, net: Network) -> dict[str, float]:
        """Score the finished network, once.

        Args:
            net: The trained network.

        Returns:
            The scores by name. Each is saved as `test/NAME`.
        """
        return {}


def answer_of(outputs: Outputs, size: int) -> Tensor:
    """The network's first output, checked to be [batch, time, size]."""
    name, values = next(iter(outputs.items()))
    if values.shape[2:] != (size,):
        raise InputError(
            f"The task needs an output of size {size}, but {name!r} has {list(values.shape[2:])}. "
            "In a model config, write size: $output_size."
        )
    return values
