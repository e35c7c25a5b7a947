import math

import numpy as np
import pandas as pd
import pytest
import torch

from databots.inventing.spec import Problem, Request, as_frame
from rspn.errors import InputError
from rspn.tables import Table


def posed(frame, **request):
    table = Table.from_frame(frame)
    return Problem(table, Request(table, **request))


def trials(seed=0, rows=80):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame(draw.uniform(1, 5, (rows, 4)).round(2), columns=list("abcd"))
    noise = draw.normal(0, 0.3, (2, rows))
    return frame.assign(
        cost=frame.eval("a * b + c") + noise[0], load=frame.eval("a + b + c + 2 * d") + noise[1]
    )


@pytest.mark.parametrize("goal", "abcd")
def test_a_goal_that_was_set_stops_the_run_until_its_role_is_given(goal):
    request = {"minimize": goal, "require": "load>=12", "outcome": "cost"}
    with pytest.raises(InputError, match=f"something that you set.*--choice {goal}"):
        posed(trials(), **request)
    assert posed(trials(), **request, choice=goal).roles.choices == list("abcd")
    assert posed(trials(), **request | {"outcome": ["cost", goal]}).roles.results[0] == goal


def test_a_label_that_was_set_is_not_predicted_for_having_a_requirement():
    frame = trials().drop(columns="cost")
    frame.insert(4, "solvent", np.random.default_rng(0).choice(["water", "THF", "EtOH"], 80))
    request = {"maximize": "load", "require": "solvent!=THF"}
    for rows in (15, 80):
        with pytest.raises(InputError, match="--choice solvent"):
            posed(frame[:rows], **request)
    space = posed(frame, **request, choice="solvent").space
    assert set(as_frame(space.variables, space.sample(16).numpy()).solvent) == {"water", "EtOH"}
    for labels, need in (
        (np.where(frame.a + frame.b > 6, "gel", "liquid"), "solvent=gel"),
        (np.where(frame.solvent == "THF", "fail", "pass"), "solvent=pass"),
    ):
        roles = posed(frame.assign(solvent=labels), maximize="load", require=need).roles
        assert roles.results == ["load", "solvent"]


def test_requirements_that_are_joined_are_asked_for_one_by_one():
    for text in ("load>12 and cost<9", "load>12, cost<9", "load>12&cost<9"):
        with pytest.raises(InputError, match="--require of its own"):
            posed(trials(), require=text)
    assert len(posed(trials(), require="1<min(load, cost)<1,000").needs) == 2


def test_levels_or_a_fixed_total_give_a_setting_away_wherever_it_stands():
    draw = np.random.default_rng(0)
    frame = trials(rows=200)[["load", "a", "b"]]
    dosed = frame.assign(dose=draw.choice([12.5, 31.2, 47.8, 60.3, 88.1], 200))
    for table in (dosed, frame.assign(dose=20 - frame.a - frame.b)):
        with pytest.raises(InputError, match="--choice dose"):
            posed(table, minimize="dose", require="load>=12")


@pytest.mark.parametrize("rows", [9, 30, 300])
def test_results_of_many_kinds_are_not_taken_for_settings(rows):
    for seed in range(3):
        draw, frame = np.random.default_rng(seed), trials(seed, rows)
        frame["defects"] = draw.poisson(frame.a)
        frame["rating"] = (frame.load / 3).round()
        frame["capped"] = (8 * frame.load).clip(upper=100).round(1)
        frame["heaped"] = np.where(draw.random(rows) < 0.7, frame.load.round(), frame.load.round(1))
        frame["rugged"] = np.sin(3 * frame.a * frame.b) * frame.c
        results = list(frame)[4:]
        for table in (frame, frame[[*results, *"abcd"]]):
            assert posed(table, minimize=results).roles.results == results


def test_the_columns_of_a_formula_take_the_roles_that_they_seem_to_have():
    roles = posed(trials(), minimize="0.11*a + 0.06*d", require="load/cost>=1").roles
    assert (roles.choices, roles.results) == (list("abcd"), ["cost", "load"])


@pytest.mark.parametrize("failures", [3, 50])
def test_a_failed_run_differs_from_one_that_is_not_measured_yet(failures):
    failed = ["failed", "FAIL", " Crashed", "did not converge", "DNF", "x", "inf", "error 12"]
    waiting = ["", "n/a", "pending", "TBD", "not measured", "not_run", "?", "in progress"]
    frame = trials().round(2).astype({"load": object})
    frame.loc[: failures - 1, "load"] = np.resize(failed, failures)
    frame.loc[72:, "cost"] = np.nan
    frame.loc[72:, "load"] = waiting
    problem = posed(frame, maximize="load", outcome="cost")
    expected = [0.0] * failures + [1.0] * (72 - failures) + [math.nan] * 8
    assert problem.measured[:, -1].tolist() == pytest.approx(expected, nan_ok=True)
    assert problem.feasible.tolist() == [x == 1 for x in expected]


def test_a_status_column_marks_failures_and_a_mistyped_number_is_no_failure():
    frame = trials().drop(columns="cost").assign(status=lambda t: np.where(t.a > 4, "Failed", "ok"))
    problem = posed(frame.assign(load=frame.load.where(frame.a <= 4)), maximize="load")
    assert problem.roles.choices == list("abcd")
    assert problem.failed.tolist() == (frame.a > 4).tolist()
    with pytest.raises(InputError, match=r"Row 0 of 'load' is '12\.\.5'"):
        posed(frame.assign(load=["12..5", *frame.load[1:]]), maximize="load")


@pytest.mark.parametrize(
    ("name", "written", "limits"),
    [
        ("yield", lambda x: 90 * x, (0, 100)),
        ("purity", lambda x: x, (0, 1)),
        ("scrap_pct", lambda x: x, (0, 100)),
        ("y", lambda x: f"{90 * x:.1f}%", (0, 1)),
        ("score", lambda x: min(100, 150 * x), (0, 100)),
        ("yield (MPa)", lambda x: 90 * x, (0, math.inf)),
        ("growth %", lambda x: 300 * x, (0, math.inf)),
        ("defects", lambda x: round(9 * x), (0, math.inf)),
        ("outlet temp", lambda x: 9 * x, (-math.inf, math.inf)),
        ("y", lambda x: x - 0.5, (-math.inf, math.inf)),
    ],
)
def test_natural_limits(name, written, limits):
    frame = pd.DataFrame({"a": np.random.default_rng(0).random(30)})
    assert (
        posed(frame.assign(**{name: frame.a.map(written)}), maximize=name).outputs[0][2:] == limits
    )


def test_a_result_that_has_only_failed_shows_no_limit():
    frame = trials(rows=9)[["a", "b"]].assign(**{"yield": "failed"})
    assert posed(frame, maximize="yield").outputs[0][2:] == (-math.inf, math.inf)


def test_only_choices_that_span_decades_are_on_a_log_scale():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"even": draw.random(60), "y": draw.random(60)})
    frame["rate"] = [float(f"{x:.3e}") for x in 10 ** draw.uniform(-20, -14, 60)]
    frame["carriers"] = [float(f"{x:.2e}") for x in 10 ** draw.uniform(14, 20, 60)]
    frame["batch"] = (2 ** draw.uniform(0, 10, 60)).round()
    space = posed(frame, maximize="y", outcome="y").space
    assert [choice.log for choice in space.variables] == [False, True, True, True]
    designs = space.sample(64)
    assert torch.allclose(space.from_unit(space.to_unit(designs)), designs, atol=0)
    ideas = as_frame(space.variables, designs.numpy())
    assert 24 <= (ideas.rate < 1e-17).sum() <= 40
    assert ideas.rate.tolist() == [float(f"{x:.3e}") for x in ideas.rate]
    assert ideas.carriers.tolist() == [float(f"{x:.2e}") for x in ideas.carriers]
    assert ideas.batch.dtype == np.int64
