import random

import pytest
import torch

import rspn
from rspn.tasks import Generalisation
from rspn.tasks.languages import LANGUAGES
from rspn.training import compose, train_task
from rspn.training.config import build_network, build_task
from rspn.training.settings import Settings


class Oracle(torch.nn.Module):
    """Stands in for a network: reverses in plain Python, but errs on questions past `limit`."""

    def __init__(self, limit):
        super().__init__()
        self.limit, self.lengths = limit, []

    def forward(self, x, **options):
        y = torch.zeros(*x.shape[:2], 2)
        for row, symbols in enumerate(x.argmax(2).tolist()):
            question = symbols[: symbols.index(2)]
            assert set(symbols[len(question) :]) == {2}
            self.lengths.append(len(question))
            for step, bit in enumerate(reversed(question), len(question)):
                y[row, step, bit ^ (len(question) > self.limit)] = 1
        return {"y": y}


def test_every_longer_length_counts_the_same(monkeypatch):
    monkeypatch.setattr("rspn.tasks.generalisation.TEST_BATCH", 14)
    oracle = Oracle(limit=45)
    scores = Generalisation("reverse", test_length=60, cases=2).test(oracle)
    assert sorted(oracle.lengths) == sorted([*range(41, 61)] * 2)
    assert scores["accuracy"] == pytest.approx(5 / 20)


def test_training_and_validation_see_the_lengths_1_to_40():
    task = Generalisation("reverse")
    for batch in (task.sample(1000), *task.validation()):
        oracle = Oracle(limit=40)
        assert task.scores(batch.through(oracle), batch) == {"accuracy": 1}
        assert set(oracle.lengths) == set(range(1, 41))


@pytest.mark.parametrize(
    "given",
    [
        {"name": "latin"},
        {"test_length": 40},
        {"cases": 0},
        *({"curriculum": bad} for bad in (5, [0, 5], [[0, 0]], [[9, 4], [0, 8]])),
    ],
)
def test_bad_arguments_are_refused(given):
    with pytest.raises(rspn.InputError):
        Generalisation(**{"name": "reverse"} | given)


@pytest.mark.parametrize(("step", "longest"), [(0, 4), (50, 8), (100, 12), (10_000, 40)])
def test_a_curriculum_grows_the_questions_but_never_past_the_training_length(step, longest):
    task = Generalisation("reverse", curriculum=[[0, 4], [100, 12], [200, 90]])
    task.pace(step)
    oracle = Oracle(limit=40)
    task.sample(1000).through(oracle)
    assert set(oracle.lengths) == set(range(1, longest + 1))


def test_answers_of_any_length_stand_on_the_blanks_after_their_question():
    task = Generalisation("stack_manipulation")
    random.seed(0)
    cases = [task.language.draw(length) for length in (9, 1, 5)]
    random.seed(0)
    batch = task.batch_of([9, 1, 5])
    for (question, answer), x, labels in zip(cases, batch.inputs["x"], batch.target, strict=True):
        assert "".join("01-ab "[i] for i in x.argmax(1)).rstrip() == question
        written = "".join("01."[i] if i >= 0 else " " for i in labels)
        assert written.rstrip() == " " * len(question) + answer


@pytest.mark.parametrize("name", LANGUAGES)
def test_each_experiment_keeps_the_protocol_and_gives_every_weight_a_gradient(name):
    config = compose([f"experiment={name}", "engine=eager"])
    Settings.of(config)
    task = build_task(config)
    assert (task.language, task.short, task.long) == (LANGUAGES[name], range(1, 41), range(41, 501))
    net, batch = build_network(config, task), task.batch_of([7, 9])
    task.loss(batch.through(net), batch).backward()
    assert all(weight.grad.any() for weight in net.parameters())


def test_parity_learned_on_short_strings_holds_on_long_ones(tmp_path):
    short = ["task.train_length=8", "task.test_length=100", "task.cases=2", "trainer.goal=0.005"]
    config = compose(["experiment=parity", *short, "engine=eager"])
    assert train_task(build_task(config), config, tmp_path / "run").metrics["test/accuracy"] > 0.99
