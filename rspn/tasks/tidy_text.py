"""Text that only the right appliances can tidy."""

import random
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Text, register
from rspn.network import Network
from rspn.training import Batch, Outputs, RewardTask
from rspn.training.evaluation import evaluate

TRAINING_WORDS = "walk jump paint climb count kick lift melt park pull rest sail talk turn work"
VALIDATION_WORDS = "bark cook drift fold hunt knock mark point"
TEST_WORDS = "blink camp float guard learn plant print shout spell train twist yawn"
CASES = 512


@register("tidy_text")
class TidyText(RewardTask):
    """The reward is 1 if the first output, a text, is just right, and otherwise 0.

        walked → walk,  #walked → walk,  @Walked → Walked,  2019-04-12 → 2019,  walked.csv → csv

    Training, validation and the test each have their own words.

    Args:
        exploration: The weight of the bonus for less likely actions. None keeps the class's own.
    """

    output_size = 1
    exploration = 0.05

    def __init__(self, exploration: float | None = None) -> None:
        super().__init__(exploration)
        self.inputs = {"text": Text()}

    def sample(self, size: int) -> Batch:
        return _batch(TRAINING_WORDS.split(), size)

    def validation(self) -> Iterable[Batch]:
        return [_batch(VALIDATION_WORDS.split(), CASES)]

    def rewards(self, outputs: Outputs, batch: Batch) -> Tensor:
        name, answers = next(iter(outputs.items()))
        if not isinstance(answers, np.ndarray):
            raise InputError(f"The task needs text as the first output, but {name!r} is numbers.")
        return torch.from_numpy(answers == batch.target)

    def test(self, net: Network) -> dict[str, float]:
        scores = evaluate(net, self, [_batch(TEST_WORDS.split(), CASES)])
        return {"accuracy": scores["outcome"], "prediction_error": scores["prediction_error"]}


def _batch(words: Sequence[str], size: int) -> Batch:
    cases = np.array([_case(random.choice(words)) for _ in range(size)], dtype=object)
    return Batch({"text": cases[:, :1]}, cases[:, 1:])


def _case(root: str) -> tuple[str, str]:
    word, year = root + random.choice(("s", "ed", "ing")), str(random.randrange(1900, 2100))
    ending = random.choice(("csv", "pdf", "png", "txt"))
    return random.choice(
        [
            (word, root),
            (f"#{word}", root),
            (f"@{word.title()}", word.title()),
            (f"{year}-{random.randint(1, 12):02}-{random.randint(1, 28):02}", year),
            (f"{word}.{ending}", ending),
        ]
    )
