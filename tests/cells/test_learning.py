"""Workbooks that train themselves, against PyTorch's SGD, and their way back to a run."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import rspn
from rspn.cells import import_workbook
from rspn.nodes import LSTM, Dense, Stack, Threshold
from rspn.tables.columns.encodings import Amount, Category, Choice, Number
from rspn.tables.columns.table import Table
from rspn.tables.schema import Schema, encode
from tests.cells.programs import (
    PROGRAMS,
    close_to,
    columns_of,
    edited,
    fill_down,
    recalculated,
    type_in,
)

EXAMPLES = 7


def layers(*nodes):
    graph, source = rspn.Graph(x=3), "x"
    for number, node in enumerate(nodes, 1):
        source = graph.add("y" if number == len(nodes) else f"h{number}", node, source)
    return graph.build().double()


def tied_and_frozen():
    net = layers(Dense(3, "tanh"), Dense(3, "silu"), Dense(2))
    net["h2"].linear.weight = net["h1"].linear.weight
    net["y"].linear.bias.requires_grad_(False)
    return net


def cross_entropy(chances, wanted):
    return -(wanted * chances.log()).sum()


NETS = {
    "sigmoid": (lambda: layers(Dense(4, "sigmoid"), Dense(2, "sigmoid")), functional.mse_loss),
    "softmax": (lambda: layers(Dense(3, "relu"), Dense(2, "softmax")), cross_entropy),
    "tied": (tied_and_frozen, functional.mse_loss),
    "recurrent": (lambda: layers(LSTM(1), Stack(2, 2), Dense(2)), functional.mse_loss),
}


def examples(seed):
    random = torch.Generator().manual_seed(seed)
    x, y = (torch.randn(EXAMPLES, size, generator=random).double() for size in (3, 2))
    return {"x": x, "y": y.softmax(1)}


def by_sgd(net, loss, x, y, rate, updates=100):
    net = copy.deepcopy(net)
    optimiser, losses, state = torch.optim.SGD(net.parameters(), rate), [], None
    for update in range(updates):
        row = update % len(x)
        signals, state = net(x=x[row][None, None], state=state if row else None)
        state = {name: part.detach() for name, part in state.items()}
        optimiser.zero_grad()
        value = loss(signals["y"][0, 0], y[row])
        value.backward()
        optimiser.step()
        losses.append(value.item())
    return net, losses


def assert_trained_like(book, net, losses, out):
    assert columns_of(book, "Updates")["loss"][: len(losses)] == close_to(losses)
    imported = import_workbook(book, out, overwrite=True).net
    torch.testing.assert_close(imported.state_dict(), net.state_dict(), rtol=1e-9, atol=1e-9)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    folder, made = tmp_path_factory.mktemp("learning"), {}
    for name, (build, _) in NETS.items():
        options = {"data": examples(0), "rows": 10, "trainable": True, "from_trained": True}
        made[name] = (net := build()), rspn.export(net, folder / f"{name}.xlsx", **options)
    return made


@pytest.fixture(scope="module")
def changed(exported):
    def change(book):
        x, y = (part.T.tolist() for part in examples(1).values())
        headings = ["x_1", "x_2", "x_3", "target_y_1", "target_y_2"]
        type_in(book["Examples"], dict(zip(headings, x + y, strict=True)))
        book["Train"]["B3"] = 0.3

    books = {name: edited(book, f"{name}-changed", change) for name, (_, book) in exported.items()}
    longer = edited(exported["sigmoid"][1], "longer", lambda book: fill_down(book["Updates"], 5))
    return recalculated(books | {"longer": longer})


@pytest.mark.parametrize("name", NETS)
@pytest.mark.slow
def test_a_hundred_updates_match_sgd(name, exported, changed, tmp_path):
    (net, book), loss = exported[name], NETS[name][1]
    assert_trained_like(book, *by_sgd(net, loss, **examples(0), rate=0.1), tmp_path / "run")
    trained, losses = by_sgd(net, loss, **examples(1), rate=0.3)
    expected = trained(x=examples(0)["x"][None])[0]["y"][0, :, 0].tolist()
    for program in PROGRAMS:
        assert_trained_like(changed[program][name], trained, losses, tmp_path / "run")
        assert columns_of(changed[program][name])["predicted_y_1"][:EXAMPLES] == close_to(expected)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.slow
def test_filling_down_trains_for_longer(program, exported, changed, tmp_path):
    expected = by_sgd(
        exported["sigmoid"][0], functional.mse_loss, **examples(0), rate=0.1, updates=105
    )
    assert_trained_like(changed[program]["longer"], *expected, tmp_path / "run")


def test_the_start_is_drawn_from_the_seed_and_the_network_is_left_alone(tmp_path):
    def first_weight(net, seed):
        options = {"trainable": True, "seed": seed, "updates": 1, "rows": 1, "overwrite": True}
        book = rspn.export(net, tmp_path / "book.xlsx", **options)
        return columns_of(book, "Updates")["y.linear.weight_1_1"][0]

    one, other = layers(Dense(2)), layers(Dense(2))
    before = one["y"].linear.weight.clone()
    assert first_weight(one, 0) == first_weight(other, 0) != first_weight(one, 1)
    assert one["y"].linear.weight.equal(before)


def test_a_table_model_learns_from_raw_rows_and_skips_those_without_a_target(tmp_path):
    inputs = [Number("age", 40.0, 10.0, 0.0, 99.0), Category("town", ["a", "b"])]
    frame = pd.DataFrame({"age": [30, 45, 60, 20], "town": list("abba"), "y": [1, 2, 1, None]})
    x = torch.tensor(encode(inputs, Table.from_frame(frame)))[:3]
    wanted = torch.tensor(frame["y"][:3].to_numpy())
    jobs = [
        (Amount("y", 1.5, 0.5), Dense(3), lambda y, t: (y[0] - (t - 1.5) / 0.5) ** 2),
        (Choice("y", ["1", "2"], "number"), Dense(2, "softmax"), lambda y, t: -y[int(t) - 1].log()),
    ]
    for target, node, loss in jobs:
        run = rspn.Run(layers(node), Path(), encodings=Schema("rows", inputs, [target]).to_json())
        options = {"trainable": True, "from_trained": True, "updates": 8, "overwrite": True}
        book = rspn.export(run, tmp_path / "book.xlsx", data=frame, rows=5, **options)
        net, losses = by_sgd(run.net, loss, x, wanted, 0.1, updates=6)
        assert_trained_like(book, net, np.insert(losses, 3, 0).tolist(), tmp_path / "run")
        assert columns_of(book, "Examples")["note"][3] == "Skipped. y: blank"
        assert "lower_y" not in columns_of(book)
        imported = import_workbook(book, tmp_path / "run", overwrite=True)
        assert "lower_y" not in Schema.from_json(imported.encodings).decode(
            np.ones((1, target.width))
        )


def test_a_network_without_gradients_is_refused(tmp_path):
    with pytest.raises(rspn.InputError, match="No gradient reaches"):
        rspn.export(layers(Threshold(1)), tmp_path / "book.xlsx", trainable=True)
