import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from databots.inventing.spec import Problem, Request, as_frame
from rspn.tables import Table


def learned(frame, goal="1.0", **limits):
    table = Table.from_frame(frame.eval(f"result = {goal}"))
    return Problem(table, Request(table, minimize="result", outcome="result", **limits))


def rules(frame, **options):
    return [rule.text for rule in learned(frame, **options).space.rules]


def legal_designs(frame, **limits):
    """What the space makes of wild numbers."""
    problem = learned(frame, **limits)
    rows, noise = problem.designs, np.random.default_rng(0).normal(size=problem.designs.shape)
    wild = rows + rows.std(0) * torch.tensor(noise)
    designs = as_frame(problem.space.variables, problem.space.legal(wild).numpy())
    assert len(designs.drop_duplicates()) > len(designs) / 2
    return designs


def uniform(seed, names, rows=200, low=1, high=9):
    values = np.random.default_rng(seed).uniform(low, high, (rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(3, 7), st.sampled_from([0, 1, 3, 12]))
def test_parts_sum_exactly_even_if_the_tables_own_are_rounded(seed, parts, decimals):
    shares = np.random.default_rng(seed).dirichlet(np.full(parts, 2.0), 200)
    frame = uniform(seed, "xy").join(pd.DataFrame(100 * shares).add_prefix("p")).round(decimals)
    designs = legal_designs(frame)
    assert designs.filter(like="p").sum(axis=1).to_numpy() == pytest.approx(100, abs=1e-8)
    assert ((designs >= frame.min()) & (designs <= frame.max())).all(axis=None)


@pytest.mark.parametrize("written", ["{:.2f}", "{:.4g}", "{!r}"])
@pytest.mark.parametrize(
    "formula", ["a * b", "a / b", "a * b * c", "2 * a - 0.5 * b + 3", "a * b + c", "a / b ** 2"]
)
def test_a_column_keeps_its_formula(formula, written):
    frame = uniform(1, "abc", low=2).eval(f"d = {formula}").map(lambda x: float(written.format(x)))
    designs = legal_designs(frame)
    assert designs.d.to_numpy() == pytest.approx(designs.eval(formula).to_numpy(), abs=1e-8)


def test_rules_that_build_on_each_other_hold_around_a_fixed_column_and_a_mistyped_row():
    frame = uniform(2, "ab").round(2).eval("total = a + b").eval("share = a / total").round(4)
    frame.loc[7, "total"] += 3
    designs = legal_designs(frame, fix={"total": 10})
    assert (designs.a + designs.b).to_numpy() == pytest.approx(10)
    assert designs.share.to_numpy() == pytest.approx(designs.a.to_numpy() / 10)


def test_orderings_totals_and_labels_that_never_meet():
    random = np.random.default_rng(3)
    frame = uniform(3, ["inner", "outer", "a", "b"], 2000).round(2)
    frame["metal"], frame["glue"] = (
        random.choice(["iron", "tin"], 2000),
        random.choice(list("xyz"), 2000),
    )
    frame["density"] = frame.metal.map({"iron": 7.87, "tin": 7.31})
    rule = "inner <= outer and a + b <= 10 + 1e-9 and not (metal == 'tin' and glue == 'z')"
    designs = legal_designs(frame.query(rule).reset_index(drop=True))
    assert designs.eval(rule).all()
    assert designs.density.equals(designs.metal.map({"iron": 7.87, "tin": 7.31}))


@pytest.mark.parametrize(
    ("quantity", "cap"), [("a * c", 30), ("c / a", 2), ("a ** 2 + b ** 2", 64), ("b + c", 10)]
)
def test_a_cap_is_kept_unless_the_quantity_is_the_goal(quantity, cap):
    frame = uniform(5, "abc", 900).round(2).query(f"{quantity} <= {cap}").reset_index(drop=True)
    assert 0.97 * cap < legal_designs(frame).eval(quantity).max() <= cap + 1e-9
    assert rules(frame, goal=quantity) == []


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([15, 60, 400]), st.sampled_from([0, 2]))
def test_a_table_that_only_lacks_its_best_rows_has_no_rule(seed, rows, decimals):
    frame = (uniform(seed, "abcd", rows) * [1, 2, 3, 10]).round(decimals)
    merit = frame.eval("a ** 2 / b + c / 20")
    assert rules(frame[merit < merit.quantile(0.8)].reset_index(drop=True)) == []


def test_steps_sizes_whole_numbers_and_a_widened_bound():
    random = np.random.default_rng(4)
    frame = pd.DataFrame({"plate": random.integers(1, 33, 200) / 16})
    frame["bolt"], frame["teeth"] = (
        random.choice([4, 5, 6, 8, 12, 20], 200),
        random.integers(10, 20, 200),
    )
    designs = legal_designs(frame, bound={"teeth": (5.5, 30)})
    assert not (designs.plate * 16 % 1).any()
    assert set(designs.bolt) == {4, 5, 6, 8, 12, 20}
    assert designs.teeth.dtype == np.int64
    assert designs.teeth.min() == 6
    assert designs.teeth.max() > 20


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(3, 12))
def test_a_few_levels_in_a_full_grid_give_no_rule_but_the_true_one(seed, shapes):
    draw = np.random.default_rng(seed)
    sizes = pd.DataFrame(draw.integers(8, 40, (shapes, 4)) * 12.25, columns=list("abcd"))
    glazing = pd.DataFrame([(0, 0), *((x, k) for x in (0.1, 0.25, 0.4) for k in range(1, 6))])
    grid = sizes.merge(glazing.add_prefix("g"), "cross").merge(
        pd.Series(range(4), name="n"), "cross"
    )
    assert rules(grid) == []
    if shapes > 9:
        (rule,) = learned(grid.eval("total = a + b")).space.rules
        assert {rule.place, *rule.reads} == {0, 1, 7}


def test_a_fractional_factorial_has_no_rule():
    frame = pd.DataFrame(itertools.product([-1, 1], repeat=4), columns=list("abcd"))
    assert rules(pd.concat([frame.eval("e = a * b * c")] * 3, ignore_index=True)) == []


@pytest.mark.parametrize("rows", [8, 15])
def test_ideas_that_crowd_around_one_row_give_no_rule(rows):
    for seed in range(12):
        draw = np.random.default_rng(seed)
        known = draw.integers([1, 1, 20, 20, 10, 1], [8, 8, 90, 90, 40, 30], (rows, 6))
        crowd = known[0] + draw.integers(0, 2, (12, 6))
        assert rules(pd.DataFrame(np.vstack([known, crowd]), columns=list("abcdef"))) == []


@pytest.mark.parametrize("parts", [3, 4])
def test_a_small_mixture_design_keeps_its_sum(parts):
    lattice = [x for x in itertools.product([0, 25, 50, 75, 100], repeat=parts) if sum(x) == 100]
    (rule,) = rules(pd.DataFrame(lattice).add_prefix("p")[:15])
    assert "= 100 - p" in rule
