"""The where and what nets are ordinary graphs, and the survey's answers come from them."""

import copy

import numpy as np
import pytest
import torch

import rspn
from databots.perception import FEATURES, retina, survey
from databots.perception.nets import (
    Sweep,
    logits_of,
    look,
    resized,
    shipped,
    what_graph,
    where_graph,
)
from databots.perception.sums import sums_above
from databots.perception.view import view_of
from databots.pretraining.perception import STAGES, case_of, rebuild
from databots.pretraining.sheets.ordinary import generate
from databots.world import Area, Book, Page
from tests.cells.programs import PROGRAMS, close_to, columns_of, edited, recalculated, type_in

ROWS = [["Name", "Age"], ["Ann", 31], ["Bo", 47], ["Cy", 22], ["Di", 58]]


def test_the_retina_shows_kind_size_and_emptiness():
    seen = dict(zip(FEATURES, retina(Page.from_rows(ROWS), -1, 0, 3, 2).tolist(), strict=True))
    assert seen["filled"] == [[0, 0], [1, 1], [1, 1]]
    assert seen["number"] == [[0, 0], [0, 0], [0, 1]]
    assert seen["size"][2] == pytest.approx([0, np.log(32) / 10])


def test_sums_start_at_breaks_and_after_other_sums():
    values = np.array([[np.nan, 30, 45, 75, 21, 40, 61, 136, 50]]).T
    no_rows = np.zeros(9, bool)
    assert np.flatnonzero(sums_above(values, no_rows, no_rows)[0]).tolist() == [3, 6, 7]


def test_a_sweep_reaches_along_a_row_and_a_column_and_no_further():
    graph = rspn.Graph(x=rspn.Grid(6, 9, 7))
    graph.add("y", Sweep(2), "x")
    x = torch.randn(1, 1, 6, 9, 7, requires_grad=True)
    graph.build(engine="eager")(x=x)[0]["y"][0, 0, :, 4, 3].sum().backward()
    expected = torch.zeros(9, 7, dtype=torch.bool)
    expected[4] = expected[:, 3] = expected[3:6, 2:5] = True
    assert torch.equal(x.grad[0, 0].abs().sum(0) > 0, expected)


def test_the_answers_are_those_of_the_nets():
    book = Book([Page.from_rows(ROWS)])
    where, what = (copy.deepcopy(shipped(name)) for name in ("where", "what"))
    assert not survey(book, where=where, what=what).tables[0].totals.any()
    with torch.no_grad():
        what["logits"].filters.bias[4] += 100
        assert survey(book, where=where, what=what).tables[0].totals.all()
        where["logits"].filters.bias -= 100
        assert survey(book, where=where, what=what).tables == []


def test_a_defined_table_is_evidence():
    page = Page.from_rows([["Owner", "Jo"], ["Status", "draft"]])

    def logit():
        view = view_of(page, Area(0, 0, 2, 2))
        return look(shipped("where"), cells=view.cells, clues=view.clues)[0, :2, :2].mean()

    without, page.tables = logit(), [Area(0, 0, 2, 2)]
    assert logit() > max(0, without)


def test_bands_give_the_whole_views_answer(monkeypatch):
    case = {name: case_of(1)[name].float().repeat(1, 20, 1) for name in ("cells", "clues")}
    whole = look(shipped("where"), **case)
    monkeypatch.setattr("databots.perception.nets._BAND_CELLS", 1)
    assert ((look(shipped("where"), **case) > 0) == (whole > 0)).float().mean() > 0.995


def test_sheets_depend_only_on_their_seed():
    first, again = (generate(5).page.window(0, 0, 40, 20).text.tolist() for _ in range(2))
    assert first == again != generate(6).page.window(0, 0, 40, 20).text.tolist()


def test_rebuilding_learns_and_saves_runs(tmp_path):
    def stages(steps):
        return [x._replace(seeds=range(2, 3), steps=steps, what_steps=steps) for x in STAGES]

    rebuild(tmp_path, 0, stages(15), validation=range(2, 3))
    rebuild(tmp_path / "start", 0, stages(1), validation=range(2, 3))
    for name in ("where", "what"):
        trained, start = (rspn.load(folder / name) for folder in (tmp_path, tmp_path / "start"))
        key = "train/validation_loss"
        assert trained.metrics[key] < 0.8 * start.metrics[key]


def windows(names, rows, columns):
    cases = [case_of(seed) for seed in range(12)]
    cases = [case for case in cases if min(case["cells"].shape[1:]) >= max(rows, columns)]
    return {n: torch.stack([c[n][:, :rows, :columns].float() for c in cases]) for n in names}


@pytest.mark.parametrize("method", ["bptt", "evolution"])
def test_the_ordinary_trainer_improves_it(tmp_path, method):
    net, inputs = (
        where_graph(4, 3, width=2, depth=1).build(engine="eager"),
        windows(["cells", "clues", "bounds"], 4, 3),
    )
    bounds, loss = inputs.pop("bounds"), torch.nn.functional.binary_cross_entropy_with_logits
    before = loss(logits_of(net, **inputs), bounds)
    rspn.train(
        net,
        (inputs, bounds),
        loss=loss,
        out=tmp_path / "run",
        method=method,
        steps=20,
        learning_rate=0.02,
    )
    assert loss(logits_of(rspn.load(tmp_path / "run").net, **inputs), bounds) < 0.95 * before


@pytest.mark.parametrize("graph", [where_graph, what_graph])
@pytest.mark.slow
def test_a_workbook_computes_what_the_net_does(tmp_path, graph):
    net = resized(graph(width=3, depth=1).build(), 3, 2).double()
    inputs = {name: x[:2, None].double() for name, x in windows(net.wiring.inputs, 3, 2).items()}
    book = rspn.export(net, tmp_path / "net.xlsx", data=inputs, rows=2)
    inputs["cells"][0, 0, -2, 0, 0] = 1234.5
    heading = [name for name in columns_of(book) if str(name).startswith("cells")][11]
    book = edited(book, "typed", lambda book: type_in(book["Predict"], {heading: [1234.5]}))
    copies, expected = (
        recalculated({"net": book}),
        net(**inputs)[0]["logits"].reshape(2, -1).T.tolist(),
    )
    for program in PROGRAMS:
        columns = columns_of(copies[program]["net"])
        found = [values for name, values in columns.items() if str(name).startswith("predicted_")]
        assert found[::-1] == [close_to(values) for values in expected]
