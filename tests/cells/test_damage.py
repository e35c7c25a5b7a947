import numpy as np
import pandas as pd
import pytest
import torch

import rspn
from rspn.nodes import Dense
from rspn.tables.columns.encodings import Amount, Number
from rspn.tables.columns.table import Table
from rspn.tables.schema import Schema
from rspn.tables.time import Clock
from rspn.tasks.damage import NOISE, damage, remove_weights
from rspn.training import compose
from rspn.training.config import build_network, build_task
from tests.cells.test_export import alone, command
from tests.cells.test_forecasts import forecaster
from tests.cells.test_tables import CASES, run_for

BY_HAND = {
    "hidden.linear.weight": 8,
    "hidden.linear.bias": -12,
    "y.linear.weight": [[-8] * 4, [8] * 4],
    "y.linear.bias": [4, -4],
}


def test_the_share_removed_is_exact():
    net = alone(Dense(10), 9)
    with torch.no_grad():
        remove_weights(net, 0.3)
    assert sum(int((weight == 0).sum()) for weight in net.parameters()) == 30


def test_noise_moves_a_linear_network_by_the_norm_of_its_weights(tmp_path):
    run = rspn.save(alone(Dense(1)), tmp_path / "run")
    weight = run.net["y"].linear.weight.detach().clone()
    _, (removed, noise) = damage(run)
    np.testing.assert_allclose(noise.scores.mean(1), np.array(NOISE) * float(weight.norm()), 0.05)
    assert removed.scores[0].max() == 0 < removed.scores[-1].min()
    assert run.net["y"].linear.weight.equal(weight)


def test_a_hand_set_majority_net_falls_from_perfect_to_chance(tmp_path, capsys):
    config = compose(["experiment=majority"])
    config["model"]["weights"] = BY_HAND
    rspn.save(build_network(config, build_task(config)), tmp_path / "run", config=config)
    assert command("damage", tmp_path / "run", "--out", tmp_path / "plot.png", "--trials", 2) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert (lines[1], lines[9]) == (["0", "1"], ["1", "0.5"])
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_tables_run_is_scored_on_the_given_rows():
    schema, frame = CASES["rows"](0)
    run, prices = run_for(schema), np.arange(12.0)
    name, (removed, _) = damage(run, Table.from_frame(frame.assign(price=prices)), trials=1)
    assert name == "rmse of price"
    assert removed.scores[-1, 0] == pytest.approx(np.sqrt(np.mean((prices - 100) ** 2)))
    with pytest.raises(rspn.InputError, match="--data FILE"):
        damage(run)


def test_the_command_reads_the_sheet_that_has_the_models_columns(tmp_path, capsys):
    schema = Schema("rows", [Number("x", 0.0, 1.0, -9.0, 9.0)], [Amount("y", 0.0, 1.0)])
    rspn.save(run_for(schema).net, tmp_path / "run", encodings=schema.to_json())
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"a": range(9), "b": range(9)}).to_excel(book, sheet_name="big", index=False)
        pd.DataFrame({"x": [1, 2], "y": [3, -3]}).to_excel(book, sheet_name="rows", index=False)
    options = ["--data", tmp_path / "data.xlsx", "--out", tmp_path / "plot.svg", "--trials", 1]
    assert command("damage", tmp_path / "run", *options) == 0
    assert capsys.readouterr().out.splitlines()[9].split() == ["1", "3"]


def test_a_forecaster_is_scored_on_the_end_of_its_history():
    run = forecaster(Clock("t", "number", 1.0))
    history = pd.DataFrame({"t": range(8), "sales": [0, 0, 0, 0, 0, 4, 5, 6]})
    _, (removed, _) = damage(run, Table.from_frame(history), trials=1)
    assert removed.scores[-1, 0] == pytest.approx(np.sqrt(2 / 3))
