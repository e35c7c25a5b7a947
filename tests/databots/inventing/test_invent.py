import random
import zipfile

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sql
import torch

import databots
import rspn
from databots.creativity import imagine
from rspn.errors import InputError
from tests.cells.programs import close_to, columns_of, edited, recalculated, type_in

STRENGTH = {"=tin": 1.0, "iron $x_$": 2.0}


def measured(designs):
    load = designs.metal.map(STRENGTH) * designs.width * designs.height**2
    return designs.assign(cost=designs.width * designs.height + 2 * designs.height, load=load)


def beams(rows=120):
    draw = np.random.default_rng(0)
    designs = pd.DataFrame({"metal": draw.choice(list(STRENGTH), rows)})
    designs["width"], designs["height"] = (
        draw.integers(2, 13, rows) / 2,
        draw.uniform(1, 4, rows).round(2),
    )
    table = measured(designs.assign(area=designs.width * designs.height).round(3))
    return table[(table.cost > 10) | (table.load < 16)].reset_index(drop=True)


def cheapest_beam():
    grid = np.meshgrid(np.arange(2, 13) / 2, np.arange(100, 400) / 100)
    every = measured(
        pd.DataFrame({"metal": "iron $x_$", "width": grid[0].flat, "height": grid[1].flat})
    )
    return every[every.load >= 16].cost.min()


def test_the_command_finds_the_best_beam_and_reads_its_own_output_back(command):
    table = beams().assign(notes="fine", day=lambda t: pd.date_range("2024-01-01", periods=len(t)))
    table.insert(0, "trial", np.random.default_rng(0).permutation(len(table)) + 500)
    table.loc[:2, ["cost", "load"]] = None
    table.to_csv("beams.csv", index=False)
    wishes = ["--minimize", "cost", "--require", "load>=16", "--count", 8]
    printed = command("invent", "beams.csv", *wishes, "--out", "new.csv").out
    assert printed.startswith("Choices:\n  metal: =tin, iron $x_$\n  width: 1 to 6 in steps of 0.5")
    for line in ("trial: it is an ID", "day: it is a date", "notes: it is a note", "3 with no res"):
        assert line in printed
    ideas = pd.read_csv("new.csv")
    assert list(ideas)[:6] == [
        "metal",
        "width",
        "height",
        "area",
        "predicted_cost",
        "predicted_load",
    ]
    truth = measured(ideas)
    assert len(ideas.drop_duplicates(["metal", "width", "height"])) == 8
    assert ideas.predicted_cost.is_monotonic_increasing
    assert truth.cost[0] == pytest.approx(cheapest_beam(), rel=0.005)
    assert (truth.load >= 16).all()
    assert truth.load.between(ideas.lower_load, ideas.upper_load).all()
    assert ideas.area.to_numpy() == pytest.approx((ideas.width * ideas.height).to_numpy())
    numbers = ["width", "height", "area"]
    gaps = ((table[numbers] - ideas.loc[0, numbers]) / np.ptp(table[numbers], axis=0)) ** 2
    assert ideas.nearest_row[0] == 2 + (gaps.sum(axis=1) + 2 * (table.metal == "=tin")).argmin()

    pd.concat([table, truth]).to_csv("more.csv", index=False)
    printed = command("invent", "more.csv", *wishes, "--out", "next.csv").out
    assert "No idea is predicted to beat the best known row" in printed
    following = pd.read_csv("next.csv")
    assert list(following) == list(ideas)
    assert following.merge(ideas, on=["metal", "width", "height"]).empty


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_it_improves_when_its_ideas_are_measured(seed):
    def loss(d):
        return 1 - np.exp(-9 * (d.a - 0.7) ** 2 - 5 * np.sin(d.b - 0.4 * d.a) ** 2) + d.c * d.a / 9

    table = pd.DataFrame(np.random.default_rng(seed).random((30, 3)), columns=list("abc"))
    rounds = [table.assign(loss=loss).nlargest(20, "loss")]
    for _ in range(2):
        table = pd.concat(rounds, ignore_index=True)
        rounds.append(databots.invent(table, minimize="loss", count=10).ideas.assign(loss=loss))
    known, first, second = (own.loss for own in rounds)
    assert second.min() < first.min() < known.min()
    assert second.min() < known.min() / 2
    assert second.median() < 0.7 * first.median()


def test_its_own_nodes_train_and_evolve(tmp_path):
    table = beams()
    machine = databots.invent(table, minimize="cost", outcome="load", count=1).machine
    parts = {type(part).__name__: part for part in reversed(list(machine.modules()))}
    rows = pd.get_dummies(table[["metal", "width", "height", "area"]], dtype=float)
    rows = torch.tensor(rows.iloc[:, [3, 4, 0, 1, 2]].to_numpy())[:, None]
    inputs = {"idea": rows, "situation": rows.new_zeros(len(rows), 1, 2)}
    dearer = 1.2 * torch.tensor(table.cost.to_numpy()).view(-1, 1, 1).expand(-1, 1, 7)
    for method, steps in (("bptt", 40), ("evolution", 200)):
        graph = rspn.Graph(idea=5, situation=2)
        for name, part, source in (
            ("memory", "DesignMemory", "idea"),
            ("cost", "Critic", "memory"),
        ):
            twin = type(parts[part])(**parts[part].arguments()).double()
            twin.load_state_dict(parts[part].state_dict())
            graph.add(name, twin, source, "situation")
        net = graph.build().double()
        before, net.engine = (net(**inputs)[0]["cost"] - dearer).square().mean(), "eager"
        options = {"method": method, "steps": steps, "learning_rate": 0.01, "spread": 0.1}
        net = rspn.train(net, (inputs, dearer), out=tmp_path / method, **options).net
        assert (net(**inputs)[0]["cost"] - dearer).square().mean() < before / 2


def test_two_goals_give_a_spread_pareto_set_and_leave_the_random_state_alone():
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 3, (80, 2)), columns=["a", "b"])
    table = table.eval("near = a ** 2 + b ** 2").eval("far = -(a - 2) ** 2 - (b - 2) ** 2")
    states = random.getstate(), torch.get_rng_state()
    ideas, again = (
        databots.invent(table, minimize="near", maximize="far", count=12).ideas for _ in range(2)
    )
    assert ideas.equals(again)
    assert states[0] == random.getstate()
    assert torch.equal(states[1], torch.get_rng_state())
    ideas = ideas.sort_values("predicted_near")
    assert ideas.predicted_far.is_monotonic_increasing
    assert (ideas.a - ideas.b).abs().max() < 0.15
    assert np.diff([0, *ideas.a, 2]).max() < 0.45


def test_a_yes_or_no_requirement_with_a_fixed_choice_and_a_wider_bound():
    table = pd.DataFrame(np.random.default_rng(0).random((250, 4)).round(3), columns=list("abcd"))
    table = table.assign(gain=table.sum(axis=1), safe=table.a**2 + table.b**2 < 0.8)
    options = {"fix": "c=0.25", "bound": {"d": (0, 1.5)}, "count": 8}
    ideas = databots.invent(table, maximize="gain", require="safe=yes", **options).ideas
    assert (ideas.a**2 + ideas.b**2 < 0.8).all()
    assert (ideas.a + ideas.b).max() > 1.2
    assert ideas.predicted_safe.all()
    assert (ideas.probability_safe_TRUE > 0.5).all()
    assert set(ideas.c) == {0.25}
    assert ideas.d.max() == 1.5


def test_shares_of_the_rows_teach_critics_of_their_own():
    table = beams()
    shares = [range(len(table)), range(0, len(table), 2), range(1, len(table), 2)]
    ideas = databots.invent(table, minimize="cost", require="load>=16", shares=shares).ideas
    assert measured(ideas).cost[0] == pytest.approx(cheapest_beam(), rel=0.005)


def test_the_requirement_that_binds_is_named():
    with pytest.raises(InputError, match=r"binds is load>500: the highest predicted load is 1\d\d"):
        databots.invent(beams(), require=["cost<=30", "load>500"])


def test_a_database_to_a_workbook_with_its_picture(command, database_url):
    beams().to_sql("beams", sql.create_engine(database_url, poolclass=sql.NullPool), index=False)
    wishes = ["--maximize", "load", "--outcome", "cost", "--fix", "metal==TIN", "--count", 3]
    command("invent", database_url, "--table", "beams", *wishes, "--out", "new.xlsx")
    assert columns_of("new.xlsx", "Ideas")["metal"] == ["=tin"] * 3
    assert "xl/media/image1.png" in zipfile.ZipFile("new.xlsx").namelist()


def test_the_sheet_is_the_machine_at_any_noise_and_seed(tmp_path):
    table = beams()
    databots.invent(table, minimize="cost", require="load>=16", save=tmp_path / "run")
    run, book = (
        rspn.load(tmp_path / "run"),
        rspn.export(tmp_path / "run", tmp_path / "a.xlsx", rows=12),
    )
    changed = edited(book, "b", lambda b: type_in(b["Predict"], {"noise": [1.5], "seed": [77]}))
    cue, situation = (torch.tensor(run.encodings[x], dtype=float) for x in ("cue", "situation"))
    copies = [own["b"] for own in recalculated({"b": changed}).values()]
    for sheet, noise, seed in [(book, 0.2, 1), *((own, 1.5, 77) for own in copies)]:
        thoughts = imagine(run.net, cue[None], noise, 12, seed, situation)
        shown = pd.DataFrame(columns_of(sheet))
        assert shown.height.tolist() == close_to(thoughts.ideas[0, :, 3].tolist())
        assert shown.verdict.tolist() == close_to(thoughts.verdicts[0].tolist(), 1e-6)
        truth = measured(shown)
        assert shown.height.nunique() > 5
        assert shown.height.between(table.height.min(), table.height.max()).all()
        assert shown.area.tolist() == close_to((shown.width * shown.height).tolist())
        assert shown.predicted_cost.tolist() == close_to(truth.cost.tolist(), 1e-6)
        assert (shown["critic says"] == "may miss load>=16").equals(truth.load < 16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Say what a better row is"),
        (["--minimize", "price"], "no column 'price'"),
        (["--minimize", "cost", "--maximize", "COST"], "both minimized and maximized"),
        (["--require", "load"], "Write it as"),
        (["--require", "load>=lots"], "needs a number"),
        (["--require", "load=3"], "never exact"),
        (["--minimize", "metal"], "no order"),
        (["--minimize", "cost", "--fix", "metal=gold"], "no 'gold' there"),
        (["--minimize", "cost", "--bound", "width=2.1:2.2"], "steps of 0.5"),
        (["--minimize", "cost", "--bound", "width=3"], "two ends"),
        (["--minimize", "cost", "--count", 0], "count"),
        (["--minimize", "cost", "--out", "beams.csv", "--overwrite"], "replace the input"),
        (["--minimize", "cost", "--out", "new.txt"], "ending in"),
        (["--minimize", "cost", "--range", "A1:F5"], "Only 4 rows"),
        (["--minimize", "cost", "--outcome", "load", "--fix", "area=99"], "keeps the table's rule"),
    ],
)
def test_bad_input_is_named(command, options, message):
    beams().to_csv("beams.csv", index=False)
    assert message in command("invent", "beams.csv", *options, status=2).err
