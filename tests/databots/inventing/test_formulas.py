import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from databots.inventing.spec import Problem, Request, evaluate, measure
from databots.inventing.spec.formulas import bind, parse
from rspn.errors import InputError
from rspn.tables import Table

NAMES = ["a", "a b", "cost ($/kg)", "a-b", "Δp>0 [Pa]", "log", "2020", "e", "yield %"]
VALUES = np.random.default_rng(0).uniform(1, 2, (12, len(NAMES)))
TABLE = Table.from_frame(pd.DataFrame(VALUES, columns=NAMES))
A, AB, COST, DASHED, DROP, LOG, YEAR, E, YIELD = VALUES.T


def computed(text):
    formula = bind(parse(TABLE, text), lambda name: ["choice", NAMES.index(name)])
    return evaluate(formula, torch.tensor(VALUES), torch.empty(0))[:, 0].numpy()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.11*a+0.06*A B", 0.11 * A + 0.06 * AB),
        ("cost ($/kg)/yield %", COST / YIELD),
        ("a-b - a", DASHED - A),
        ("-Δp>0 [Pa]^2 + 1e-3*e", -(DROP**2) + 1e-3 * E),
        ("log(log) × `2020` ÷ 2020", np.log(LOG) * YEAR / 2020),
        ("max(a, [A B])² − sqrt(abs(-e))", np.maximum(A, AB) ** 2 - E**0.5),
        ("2**a / e^-1", 2**A * E),
        ("2020", YEAR),
        ("Yield_%", YIELD),
    ],
)
def test_a_formula_reads_names_with_spaces_units_and_signs(text, expected):
    assert computed(text) == pytest.approx(expected)


@settings(max_examples=30)
@given(
    st.recursive(
        st.sampled_from(["a", "e", "1.5", "-2"]),
        lambda parts: st.builds(
            str.format, st.sampled_from(["{}+{}", "{} - {}", "{}*{}", "({})*({})"]), parts, parts
        ),
    )
)
def test_precedence_is_that_of_pandas(text):
    expected = pd.DataFrame({"a": A, "e": E}).eval(f"{text} + a")
    assert computed(f"{text} + a") == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w')",
        "a.e",
        "a if e else a",
        "a; e",
        "2a",
        "0,1*a",
        "a+",
        "min(a)",
        "1+1",
        "(" * 900 + "a" + ")" * 900,
        "a+" * 999 + "a",
        "a+" * 5000 + "a",
        "1e999*a",
        "a*nothing",
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        parse(TABLE, text)


def test_requirements_compare_formulas_from_either_side():
    texts = ["1.2<=Δp>0 [Pa]<1.8", "yield % ≥ 0.9*a", "2 > a/e + 0.8"]
    request = Request(TABLE, require=texts, outcome=["Δp>0 [Pa]", "yield %"], choice=["a", "e"])
    problem = Problem(TABLE, request)
    met = (measure(problem.needs, problem.designs, problem.measured) >= 0).numpy()
    assert met.T.tolist() == np.array([DROP >= 1.2, DROP < 1.8, YIELD >= 0.9 * A]).tolist()
    assert problem.within.tolist() == (A / E < 1.2).tolist()
    ideas = problem.space.sample(50).numpy()
    assert (ideas[:, 0] / ideas[:, -1] < 1.2).all()
