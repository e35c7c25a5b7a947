import math

import numpy as np
import pandas as pd
import pytest
import torch

import rspn
from databots.novelty import Detector
from databots.novelty.blocks import WIDEST
from databots.novelty.columns import as_table
from databots.novelty.inputs import Inputs
from databots.novelty.mixture import DEGREES_OF_FREEDOM, Mixture
from rspn.runs.seeding import seeded
from rspn.tables.columns.dates import index_in
from tests.databots.novelty.support import orders

SIZES = [2, 3]


@pytest.fixture
def case():
    """A mixture with random weights, and a row."""
    with seeded(0):
        node = Mixture(3, SIZES, fills=2)
        node.setup(rspn.Vector(4), rspn.Vector(4), rspn.Vector(5))
        for weight in node.double().parameters():
            weight.requires_grad_(False).add_(0.3 * torch.randn_like(weight))
        x = torch.randn(1, 4, dtype=torch.float64)
    return node, x, x.new_tensor([[1, 0, 0, 0, 1]])


def parts_of(node, labels):
    whiten = node.whiten.triu()
    means = node.centre + node.shift @ labels[0]
    return (node.share + node.gate @ labels[0]).softmax(0), means, (whiten.mT @ whiten).inverse()


def density(node, z, labels):
    """Of a mixture of multivariate t's, from the textbook, but for a constant."""
    shares, means, scales = parts_of(node, labels)
    error = z[:, None] - means
    distance = torch.einsum("bki,kij,bkj->bk", error, scales.inverse(), error)
    return (1 + distance / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 4) / 2) @ (
        shares / scales.det().sqrt()
    )


def test_one_pass_gives_what_integrating_out_each_cell_does(case):
    node, x, labels = case
    outputs, z = node.step((x, torch.ones_like(x), labels), None)[0], node.transformed(x)
    grid = torch.linspace(-80, 80, 16_001, dtype=torch.float64)
    for place in range(4):
        line = z.repeat(len(grid), 1)
        line[:, place] = grid
        along = density(node, line, labels)
        surprise = math.log(torch.trapezoid(along, grid) / density(node, z, labels))
        assert outputs["surprise"][0, place] == pytest.approx(surprise, abs=0.03)
        mean = (along @ grid / along.sum()).item()
        assert node.transformed(outputs["rebuilt"])[0, place] == pytest.approx(mean, abs=1e-4)
    other = x.new_tensor([[1, 0, 0, 1, 0]])
    gain = math.log(density(node, z, other) / density(node, z, labels))
    assert outputs["gain"][0, [0, 3]].tolist() == pytest.approx([0, gain])


def test_blanks_are_filled_as_a_regression_on_the_given_cells_would(case):
    node, x, labels = case
    z, given = node.transformed(x), x.new_tensor([[1, 1, 0, 0]])
    _, means, scales = parts_of(node, labels)
    wanted = scales[:, 2:, :2] @ scales[:, :2, :2].inverse() @ (z - means)[:, :2, None]
    assert torch.allclose(node.code(z, given, labels).error[0, :, 2:], wanted[..., 0])


def test_rows_off_a_curve_rank_first_though_each_value_is_usual():
    random = np.random.default_rng(0)
    t = random.uniform(-1, 1, (400, 1))
    x = np.hstack([t, t**2, abs(t), t**3, np.cos(2 * t)]) + 0.02 * random.normal(size=(400, 5))
    x[:12] = random.permuted(x, axis=0)[:12]
    detector = Detector().fit(x)
    z = Inputs(detector.columns_).read(as_table(x))
    errors = detector.net_["autoencoders"].step(torch.from_numpy(z), None)[0][:, 0]
    assert (errors[:12, None] > errors[12:]).double().mean() > 0.95


def test_a_wide_table_keeps_related_columns_in_one_block(tmp_path):
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.normal(50, 10, (1200, WIDEST + 20)).round(1)).add_prefix("m")
    wide["zone"] = random.choice(["north", "south"], len(wide))
    wide["a_total"] = wide.m99 + wide.m7
    wide.loc[5, "a_total"] += 20 * np.sign(100 - wide.a_total[5])  # towards the middle
    wide.loc[9, "m3"] = np.nan
    detector = Detector().fit(wide)
    assert max(len(own) for own, _ in detector.net_["sums"].blocks()) <= WIDEST
    found = detector.examination_
    assert found.flagged[5] and found.score.argmax() == 5
    assert found.expected(5, "a_total") == pytest.approx(wide.m99[5] + wide.m7[5], abs=1)
    detector.save(tmp_path / "run")
    assert Detector.load(tmp_path / "run").decision_function(wide[:20]) == pytest.approx(
        found.score[:20]
    )


def test_a_dates_parts_are_the_calendars():
    moments = pd.date_range("1900-03-01", "2099-12-31", freq="11h", unit="s")
    days = ((moments - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_numpy()
    wanted = {
        "hour": moments.hour,
        "weekday": (moments.day_of_week + 2) % 7,
        "month": moments.month - 1,
        "year": (moments.year - 1900) % 8,
    }
    for part, places in wanted.items():
        assert np.array_equal(index_in(part, days, np.floor), places)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "bptt", "steps": 15, "learning_rate": 0.003},
        {"method": "evolution", "steps": 4, "population": 8},
    ],
)
@pytest.mark.slow
def test_the_network_trains_and_evolves_like_any_other(settings, tmp_path):
    columns = ["part", "units", "price"]
    detector = Detector().fit(orders(60)[columns])
    dearer = orders(48, seed=1)[columns].eval("price = 2 * price")
    inputs = Inputs(detector.columns_)
    rows = inputs.rows(inputs.read(as_table(dearer)))
    signals = {name: getattr(rows, name)[:, None] for name in detector.net_.wiring.inputs}
    before = detector.decision_function(dearer).mean()
    data = signals, torch.zeros(48, 1, 1, dtype=torch.float64)
    rspn.train(
        detector.net_,
        data,
        loss=lambda outputs, _: outputs["score"].mean(),
        out=tmp_path,
        overwrite=True,
        **settings,
    )
    assert detector.decision_function(dearer).mean() < before
