import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import databots
import rspn
from databots.creativity import imagine
from databots.inventing.search.batch import Acquisition
from databots.inventing.search.imaginer import DesignImaginer
from databots.inventing.spec import Problem, Request
from rspn.tables import read_table
from tests.cells.programs import close_to, columns_of, edited, recalculated, type_in

FORMAT_2 = Path(__file__).parents[1] / "format2"


def uniform(rows, names):
    return pd.DataFrame(np.random.default_rng(0).random((rows, len(names))), columns=list(names))


def test_the_imaginer_keeps_a_loose_curved_relation_under_any_noise():
    def stray(a, b):
        return abs(b - np.sin(5 * a))

    table = uniform(200, "abc").eval("b = sin(5 * a) + 0.4 * (b - 0.5)").eval("y = b + c").round(4)
    table = read_table(table)
    problem = Problem(table, Request(table, maximize="y"))
    imaginer = DesignImaginer.of(problem.space, problem.designs)
    machine = databots.creativity.creativity_machine(
        imaginer, [rspn.nodes.Dense(1)], 3, tidy=problem.space
    )
    a, b, c = imagine(machine.double(), problem.designs, 1.0, 1).ideas[:, 0].T.numpy()
    assert np.quantile(stray(a, b), 0.95) < 0.3
    assert np.quantile(stray(a, np.random.default_rng(0).permutation(b)), 0.5) > 0.5
    assert np.abs(np.stack([a, c]) - problem.designs[:, [0, 2]].T.numpy()).mean(1).min() > 0.1


@pytest.mark.slow
def test_the_climb_slides_along_a_curved_limit_with_many_choices():
    table = uniform(100, "abcdefghijkl").round(4)
    table = table.assign(gain=table.sum(axis=1), size=(table**2).sum(axis=1))
    ideas = databots.invent(table, maximize="gain", require="size<=3", count=4).ideas.iloc[:, :12]
    assert ((ideas**2).sum(axis=1) <= 3).all()
    assert ideas.iloc[0].sum() > 5.9  # 6 with a half of each, less a margin for the limit


def test_a_batch_hedges_and_marks_its_gambles():
    first, second = torch.randn(2, 2000, 1, dtype=torch.float64)
    # A safe gain, two copies of one gamble, another gamble, a likely miss, and the best row.
    goals = torch.cat(
        [5.1 + 0.01 * first, 5 + first, 4.99 + first, 4.9 + second, 9 + 0 * first, 5 + 0 * first], 1
    )
    slacks = torch.ones_like(goals)
    slacks[:, 4] = second[:, 0] - 1
    ones = torch.ones(5).double()
    batch = Acquisition(goals[..., None], slacks, ones.diag(), ones, ones)
    picked, bold = batch.pick(3)
    assert picked.tolist() == [0, 1, 3]
    assert bold.tolist() == [False, True, True]


def test_the_only_idea_that_should_improve_comes_first_though_it_may_miss():
    noise = torch.randn(2000, 1, dtype=torch.float64)
    goals, ones = torch.tensor([4.9, 6, 5]) + 0.01 * noise, torch.ones(2).double()
    slacks = torch.tensor([9, 0.7, 9]) + noise
    picked, bold = Acquisition(goals[..., None], slacks, ones.diag(), ones, ones).pick(2)
    assert picked.tolist() == [1, 0] and not bold.any()


def beams(designs):
    load = designs.metal.map({"=tin": 1.0, "iron": 2.0}) * designs.width * designs.height**2
    return designs.assign(cost=designs.width * designs.height + 2 * designs.height, load=load)


def test_the_sheet_is_the_machine_at_any_noise_and_seed_and_holds_no_row(tmp_path):
    table = (1 + 3 * uniform(40, ["width", "height"])).round(3).assign(metal=["=tin", "iron"] * 20)
    table = beams(table.assign(area=table.width * table.height))
    databots.invent(table, minimize="cost", require="load>=16", save=tmp_path / "run")
    run = rspn.load(tmp_path / "run")
    critic = next(own for own in run.net.modules() if hasattr(own, "centres"))
    rows = pd.get_dummies(table[["width", "height", "metal", "area"]]).iloc[:, [0, 1, 3, 4, 2]]
    features = critic.prior.features(torch.tensor(rows.to_numpy(float))[:, None])
    assert torch.cdist(features[:, 0], critic.centres[0]).min() > 1e-5

    book = rspn.export(tmp_path / "run", tmp_path / "a.xlsx", rows=12)
    changed = edited(book, "b", lambda b: type_in(b["Predict"], {"noise": [1.5], "seed": [77]}))
    cue, situation = (torch.tensor(run.encodings[x], dtype=float) for x in ("cue", "situation"))
    copies = [own["b"] for own in recalculated({"b": changed}).values()]
    for sheet, noise, seed in [(book, 0.2, 1), *((own, 1.5, 77) for own in copies)]:
        thoughts = imagine(run.net, cue[None], noise, 12, seed, situation)
        shown = pd.DataFrame(columns_of(sheet))
        assert shown.height.tolist() == close_to(thoughts.ideas[0, :, 1].tolist())
        assert shown.verdict.tolist() == close_to(thoughts.verdicts[0].tolist(), 1e-2)
        truth = beams(shown)
        assert shown.height.nunique() > 5
        assert shown.area.tolist() == close_to((shown.width * shown.height).tolist())
        assert shown.predicted_cost.tolist() == close_to(truth.cost.tolist(), 0.02)
        warned = shown["critic says"] == "may miss load>=16"
        assert warned[truth.load < 16].all()
        assert not warned[truth.load > 17].any()


def test_a_machine_of_format_2_answers_as_when_it_was_saved(tmp_path):
    shown = columns_of(rspn.export(FORMAT_2 / "machine", tmp_path / "machine.xlsx", rows=4))
    for name, saved in json.loads((FORMAT_2 / "machine.json").read_text("utf-8")).items():
        assert shown[name] == pytest.approx(saved)
