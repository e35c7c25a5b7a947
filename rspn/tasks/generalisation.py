"""Learning a formal language on short strings, and scoring it on long ones."""

import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rspn.errors import InputError
from rspn.graph import Bits, positive, register
from rspn.network import Network
from rspn.tasks.languages import LANGUAGES
from rspn.training import Batch, Outputs, Task
from rspn.training.evaluation import evaluate
from rspn.training.task import IGNORED_LABEL, answer_of

BLANK = " "
TEST_BATCH = 1024
"""Large, so that few memory capacities occur: each is a kernel to compile."""


@register("language")
class Generalisation(Task):
    """The protocol of Delétang et al., "Neural Networks and the Chomsky Hierarchy" (2023).

    The net reads a one-hot question, then one blank for each symbol of the answer.

    Args:
        name: The language.
        train_length: Training and validation use the lengths from 1 to this.
        test_length: The test uses every longer length up to this, and each counts the same.
        cases: The number of strings of each length.
        curriculum: [step, length] pairs. Training's longest question follows the line through them.
    """

    def __init__(
        self,
        name: str,
        train_length: int = 40,
        test_length: int = 500,
        cases: int = 8,
        curriculum: Sequence[Sequence[int]] | None = None,
    ) -> None:
        if not isinstance(name, str) or name not in LANGUAGES:
            raise InputError(f"No language is called {name!r}. Known: {', '.join(LANGUAGES)}.")
        self.language, self.cases = LANGUAGES[name], positive("cases", cases)
        self.short = range(1, positive("train_length", train_length) + 1)
        self.long = range(train_length + 1, positive("test_length", test_length) + 1)
        if not self.long:
            raise InputError(f"test_length should be above train_length, which is {train_length}.")
        self.curriculum = _checked_curriculum(curriculum or [[0, train_length]])
        self.pace(0)
        self.inputs = {"x": Bits(len(self.language.symbols) + 1)}
        self.output_size = len(self.language.answers)

    def pace(self, step: int) -> None:
        self.practised = self.short[: int(np.interp(step, *self.curriculum))]

    def sample(self, size: int) -> Batch:
        # One longest string in every batch keeps the memories at one capacity.
        return self.batch_of([self.practised[-1], *random.choices(self.practised, k=size - 1)])

    def validation(self) -> Iterable[Batch]:
        return [self.batch_of([*self.short] * self.cases)]

    def test(self, net: Network) -> dict[str, float]:
        lengths = np.repeat(self.long, self.cases)
        groups = np.array_split(lengths, -(-len(lengths) // TEST_BATCH))
        return evaluate(net, self, (self.batch_of(group.tolist()) for group in groups))

    def batch_of(self, lengths: Sequence[int]) -> Batch:
        """Draw some cases. Blanks pad each at its end, where they cannot affect its answer.

        Args:
            lengths: The length of each question.

        Returns:
            `x` as [cases, time, symbols + 1], and the answers' indices as [cases, time].
        """
        drawn = [self.language.draw(length) for length in lengths]
        steps = max(len(question) + len(answer) for question, answer in drawn)
        read = [question.ljust(steps, BLANK) for question, _ in drawn]
        written = [
            (BLANK * len(question) + answer).ljust(steps, BLANK) for question, answer in drawn
        ]
        symbols = _numbered(read, self.language.symbols + BLANK)
        one_hot = np.eye(len(self.language.symbols) + 1, dtype=np.float32).take(symbols, 0)
        labels = _numbered(written, self.language.answers)
        return Batch({"x": torch.from_numpy(one_hot)}, torch.from_numpy(labels))

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        logits = answer_of(outputs, self.output_size).transpose(1, 2)
        return _mean(functional.cross_entropy(logits, batch.target, reduction="none"), batch)

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        right = answer_of(outputs, self.output_size).argmax(2) == batch.target
        return {"accuracy": float(_mean(right.double(), batch))}


def _checked_curriculum(pairs: Any) -> tuple[list[int], list[int]]:
    """The steps, and the lengths."""
    try:
        steps, lengths = [int(step) for step, _ in pairs], [int(length) for _, length in pairs]
        if steps == sorted(set(steps)) and min(lengths) > 0:
            return steps, lengths
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"curriculum should be [step, length] pairs with rising steps and lengths from 1: {pairs}."
    )


def _mean(by_step: Tensor, batch: Batch) -> Tensor:
    """Over each answer's symbols, then over the cases."""
    return (by_step.sum(1) / (batch.target != IGNORED_LABEL).sum(1)).mean()


def _numbered(rows: list[str], alphabet: str) -> np.ndarray:
    """Each character's place in the alphabet, or the ignored label if it has none."""
    places = np.full(128, IGNORED_LABEL)
    places[list(alphabet.encode())] = range(len(alphabet))
    return places[np.frombuffer("".join(rows).encode(), np.uint8)].reshape(len(rows), -1)
