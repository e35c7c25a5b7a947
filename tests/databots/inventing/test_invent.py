import random
import zipfile

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sql
import torch
from matplotlib.figure import Figure
from matplotlib.legend import Legend

import databots
from rspn.errors import InputError
from tests.cells.programs import columns_of

STRENGTH = {"=tin": 1.0, "iron $x_$": 2.0}
ONE_STEP = 0.06
"""The cost of a step of height. The best beam is exactly at the limit, so rounding decides."""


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
    assert truth.cost[0] == pytest.approx(cheapest_beam(), abs=ONE_STEP)
    assert (truth.load >= 16).all()
    assert truth.load.between(ideas.lower_load, ideas.upper_load).all()
    assert ideas.area.to_numpy() == pytest.approx((ideas.width * ideas.height).to_numpy())
    numbers = ["width", "height", "area"]
    gaps = ((table[numbers] - ideas.loc[0, numbers]) / np.ptp(table[numbers], axis=0)) ** 2
    assert ideas.nearest_row[0] == 2 + (gaps.sum(axis=1) + 2 * (table.metal == "=tin")).argmin()

    pd.concat([table, truth]).to_csv("more.csv", index=False)
    printed = command("invent", "more.csv", *wishes, "--out", "next.csv").out
    assert "No idea is likely to beat the best known row" in printed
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_yes_or_no_requirement_with_a_fixed_choice_and_a_wider_bound():
    table = pd.DataFrame(np.random.default_rng(0).random((250, 4)).round(3), columns=list("abcd"))
    table = table.assign(gain=table.sum(axis=1), safe=table.a**2 + table.b**2 < 0.8)
    options = {"fix": "c=0.25", "bound": {"d": (0, 1.5)}, "count": 8}
    ideas = databots.invent(table, maximize="gain", require="safe=yes", **options).ideas
    ideas = ideas[ideas.idea_kind == "likely"]
    assert (ideas.a**2 + ideas.b**2 < 0.8).all()
    assert (ideas.a + ideas.b).max() > 1.2
    assert ideas.predicted_safe.all()
    assert (ideas.probability_safe_TRUE > 0.5).all()
    assert set(ideas.c) == {0.25}
    assert ideas.d.max() == 1.5


@pytest.mark.slow
def test_shares_of_the_rows_teach_critics_of_their_own():
    table = beams()
    shares = [range(len(table)), range(0, len(table), 2), range(1, len(table), 2)]
    found = databots.invent(table, minimize="cost", require="load>=16", shares=shares)
    assert measured(found.ideas).cost[0] == pytest.approx(cheapest_beam(), abs=ONE_STEP)
    first, second = (own for own in found.machine.modules() if hasattr(own, "centres"))
    assert not all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.slow
def test_the_requirement_that_binds_is_named():
    with pytest.raises(InputError, match=r"binds is load>500: the highest predicted load is 1\d\d"):
        databots.invent(beams(), require=["cost<=30", "load>500"])


@pytest.mark.slow
def test_a_database_to_a_workbook_with_its_picture(command, database_url):
    beams().to_sql("beams", sql.create_engine(database_url, poolclass=sql.NullPool), index=False)
    wishes = ["--maximize", "load", "--outcome", "cost", "--fix", "metal==TIN", "--count", 3]
    command("invent", database_url, "--table", "beams", *wishes, "--out", "new.xlsx")
    assert columns_of("new.xlsx", "Ideas")["metal"] == ["=tin"] * 3
    assert "xl/media/image1.png" in zipfile.ZipFile("new.xlsx").namelist()


def test_a_goal_that_is_a_formula_of_choices_is_exact_and_stands_beside_the_best_row(command):
    table = beams().drop(columns=["area", "cost"]).rename(columns={"width": "width (cm)"})
    table.to_csv("beams.csv", index=False)
    goal = "width (cm)*height + 2*height"
    wishes = ["--minimize", goal, "--require", "load>=16", "--require", "height/width (cm)<=1.5"]
    printed = command("invent", "beams.csv", *wishes, "--out", "new.csv").out
    ideas, known = pd.read_csv("new.csv"), beams().query("load >= 16 and height <= 1.5 * width")
    truth = measured(ideas.rename(columns={"width (cm)": "width"}))
    assert ideas[f"predicted_{goal}"].to_numpy() == pytest.approx(truth.cost.to_numpy())
    assert (truth.height <= 1.5 * truth.width + 1e-9).all()
    assert f"best known, row {known.cost.idxmin() + 2} " in printed
    assert ideas[f"best_known_{goal}"][0] == pytest.approx(known.cost.min())
    cheaper = truth.cost < known.cost.min()
    assert ideas.chance_beats_best.equals(ideas.chance_meets_requirements * cheaper)
    assert truth.load[0] >= 16 and cheaper[0]


def test_chances_are_borne_out_and_a_match_aims_at_its_value():
    draw = np.random.default_rng(0)
    table = pd.DataFrame(draw.random((60, 2)), columns=["a", "b"])
    table["y"] = 10 * table.a + 5 * table.b + draw.normal(0, 0.5, 60)
    table["z"] = 8 * table.b + draw.normal(0, 1, 60)
    found = databots.invent(table, match={"y": 9}, require="z>=6.5", count=12)
    ideas, noise = found.ideas, draw.normal(size=(2, 4000, 1))
    best = (table.query("z >= 6.5").y - 9).abs()
    assert found.best.index.tolist() == [best.idxmin()]
    y, z = (ideas.eval(own).to_numpy() for own in ("10 * a + 5 * b", "8 * b"))
    meets = z + noise[0] >= 6.5
    beats = meets & (np.abs(y + 0.5 * noise[1] - 9) < best.min())
    assert y[0] == pytest.approx(9, abs=0.4)
    assert np.abs(ideas.chance_meets_requirements - meets.mean(0)).mean() < 0.15
    assert np.abs(ideas.chance_beats_best - beats.mean(0)).mean() < 0.1


def test_predictions_keep_natural_limits():
    draw = np.random.default_rng(0)
    table = pd.DataFrame(draw.uniform(0, 1, (40, 2)).round(2), columns=["a", "b"])
    table["yield %"] = (50 + 30 * table.a + 19 * table.b).round(1)
    table["defects"] = (20 - 12 * table.a - 8 * table.b).round()
    wishes = {"maximize": "yield %", "outcome": "defects", "bound": ["a=0:2", "b=0:2"]}
    ideas = databots.invent(table, **wishes, count=8).ideas
    assert 95 < ideas["predicted_yield %"].max() <= ideas["upper_yield %"].max() <= 100
    assert ideas.lower_defects.min() >= 0


def test_a_choice_that_spans_decades_is_searched_on_a_log_scale():
    def gain(d):
        return 20 - (np.log10(d.rate) + 17.5) ** 2 - (np.log10(d.mobility) + 8) ** 2

    powers = np.random.default_rng(0).uniform([-19, -9], [-14, -6], (60, 2))
    table = pd.DataFrame(10**powers, columns=["rate", "mobility"]).assign(gain=gain)
    ideas = databots.invent(table[table.gain < 19.8], maximize="gain", count=4).ideas
    assert gain(ideas)[0] > 19.95


def test_it_keeps_away_from_where_runs_fail():
    table = pd.DataFrame(np.random.default_rng(0).random((80, 2)).round(3), columns=["a", "b"])
    table["gain"] = (table.a + table.b).astype(object).where(table.a < 0.7, "Failed")
    ideas = databots.invent(table, maximize="gain", count=8).ideas
    likely = ideas[ideas.idea_kind == "likely"]
    assert (likely.a < 0.7).mean() > 0.7
    assert (likely.a + likely.b).max() > 1.55


def test_from_a_header_alone_to_a_second_round(command, tmp_path):
    (tmp_path / "bread.csv").write_text("flour,water,yeast,oven temp,height\n")
    bounds = ["flour=50:80", "water=15:50", "yeast=0.01:10", "oven temp=160:240:5"]
    wishes = ["--maximize", "height", "--require", "flour+water+yeast=100", "--count", 16]
    wishes += [part for bound in bounds for part in ("--bound", bound)]
    assert "first batch" in command("invent", "bread.csv", *wishes, "--out", "first.csv").out
    first = pd.read_csv("first.csv")
    assert first.eval("flour + water + yeast").to_numpy() == pytest.approx(100)
    assert np.histogram(first["oven temp"], 4, (160, 240))[0].min() >= 2
    assert np.histogram(np.log10(first.yeast), 3, (-2, 1))[0].min() >= 3
    assert not (first["oven temp"] % 5).any()
    assert "no machine" in command("invent", "bread.csv", *wishes, "--save", "run", status=2).err

    first["height"] = 9 - ((first.water - 35) / 10) ** 2 - ((first["oven temp"] - 210) / 30) ** 2
    first[:5].to_csv("few.csv", index=False)
    printed = command("invent", "few.csv", *wishes).out
    assert f"best known, row {first.height[:5].idxmax() + 2} " in printed
    first.to_csv("all.csv", index=False)
    command("invent", "all.csv", *wishes, "--out", "second.csv")
    second = pd.read_csv("second.csv")
    assert second.eval("flour + water + yeast").to_numpy() == pytest.approx(100)
    assert abs(second.water[0] - 35) < 5 and abs(second["oven temp"][0] - 210) <= 15


def test_the_number_of_a_few_runs_is_no_choice():
    table = pd.DataFrame({"run": [1, 2, 3], "heat": [40.0, 90.0, 60.0], "gain": [3.1, 2.0, 4.4]})
    assert "run" not in databots.invent(table, maximize="gain", count=4).ideas


@pytest.mark.slow
def test_a_notebook_shows_the_summary_and_a_picture_whose_legend_is_off_the_points(monkeypatch):
    figures, savefig = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda f, *a, **k: figures.append(f) or savefig(f, *a, **k)
    )
    table = beams().rename(columns={"load": "<b>load"})
    page = databots.invent(table, minimize="cost", require="<b>load>=16", count=4)._repr_html_()
    assert "Best known row" in page and "data:image/png" in page and "<b>load" not in page
    (figure,) = figures
    (legend,) = figure.findobj(Legend)
    assert not any(legend.get_window_extent().overlaps(axes.bbox) for axes in figure.axes)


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
        (["--minimize", "cost", "--bound", "width=1:2:0"], "step above 0"),
        (["--minimize", "cost/weight"], "no column 'weight'"),
        (["--minimize", "cost*metal"], "holds labels"),
        (["--minimize", "width", "--choice", "width"], "nothing to learn"),
        (["--minimize", "cost", "--choice", "load", "--outcome", "load"], "has both"),
        (["--minimize", "cost", "--require", "width*height=6"], "weighted sum"),
        (["--minimize", "cost", "--require", "width+height<=1"], "keeps the requirement"),
        (["--minimize", "cost", "--outcome", "load", "--fix", "area=99"], "keeps the table's rule"),
    ],
)
def test_bad_input_is_named(command, options, message):
    beams().to_csv("beams.csv", index=False)
    assert message in command("invent", "beams.csv", *options, status=2).err
