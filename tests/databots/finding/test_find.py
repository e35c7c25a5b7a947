from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch

import databots
import rspn
from databots.finding import recaller
from databots.finding.cutoff import match_count
from databots.finding.memory import distances
from tests.cells.programs import columns_of, recalculated


def customers(count, seed):
    """Every tenth is of one kind: large, cheap and by sea."""
    rng = np.random.default_rng(seed)
    planted = np.arange(count) % 10 == 0
    return pd.DataFrame(
        {
            "name": [f"c{seed}-{n}" for n in range(count)],
            "weight": np.where(planted, rng.normal(900, 20, count), rng.normal(200, 60, count)),
            "price": np.where(planted, rng.normal(3, 0.3, count), rng.normal(20, 4, count)),
            "route": np.where(planted, "sea", rng.choice(["air", "road", "sea"], count)),
        }
    ).round(2)


def test_rows_are_found_in_every_table_with_the_same_names(command):
    with pd.ExcelWriter("a.xlsx") as book:
        customers(40, 0).to_excel(book, sheet_name="May", index=False)
        later = customers(30, 1)[["price", "name", "weight"]].rename(columns=str.upper)
        later.to_excel(book, sheet_name="June's", index=False, startrow=2, startcol=1)
        pd.DataFrame({"x": [900, 3], "y": [3, 900]}).to_excel(book, sheet_name="Other", index=False)
    printed = command("find", "a.xlsx", "--like", "A2:D2", "--like", "May!12", "--out", "m.xlsx")
    assert "name c0-20, " in printed.out
    found = pd.read_excel("m.xlsx", engine="openpyxl")
    assert set(found.Sheet + "!" + found.Range) == {
        *("May!A22:D22", "May!A32:D32"),
        *("June's!B4:D4", "June's!B14:D14", "June's!B24:D24"),
    }
    weights = found.filter(regex="(?i)^weight$").squeeze()
    assert (weights > 800).all() and found.Similarity.is_monotonic_decreasing
    back = databots.find("a.xlsx", "'June''s'!B4:D4", sheet="May")
    assert set(back.range) == {"A2:D2", "A12:D12", "A22:D22", "A32:D32"}


def test_examples_may_be_a_small_table_of_their_own(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        customers(30, 3)[::10].to_excel(book, sheet_name="Wanted", index=False)
        customers(40, 4).to_excel(book, sheet_name="All", index=False)
    found = databots.find(tmp_path / "a.xlsx", "A1:D4")
    assert sorted(found.name) == ["c4-0", "c4-10", "c4-20", "c4-30"]


def test_a_dataframe_keeps_its_index_and_columns():
    frame = customers(200, 2).set_index("name")
    found = databots.find(frame, ["c2-0", "c2-10"])
    assert sorted(found.index) == sorted(frame.index[20::10])
    assert list(found) == [*frame, "similarity"]
    wished = databots.find(frame, pd.DataFrame({"price": [25.0]}), count=3)
    assert set(wished.index) == set((frame.price - 25).abs().nsmallest(3).index)


def test_one_example_is_not_held_to_columns_that_mean_nothing():
    frame = customers(300, 5)
    rng = np.random.default_rng(0)
    frame["clerk"], frame["shift"] = rng.choice([*"abcdefghij"], 300), rng.choice([*"xy"], 300)
    assert sorted(databots.find(frame, [0]).index) == list(range(10, 300, 10))


def test_blocks_are_found_by_shape_and_labels(command):
    book = openpyxl.Workbook()
    first, second = book.active, book.create_sheet("More")

    def put(sheet, top, left, rows):
        for down, row in enumerate(rows):
            for across, value in enumerate(row):
                sheet.cell(top + down, left + across, value)

    def invoice(who, amount):
        return [["Invoice", None], ["Customer", who], ["Net", amount], ["Tax", amount / 5]]

    put(first, 2, 2, invoice("Ann", 100))
    put(first, 8, 2, invoice("Bob", 2500))
    put(first, 3, 7, [["Weather", None], ["Town", "Oslo"], ["Rain", 100], ["Wind", 20]])
    put(second, 1, 1, invoice("Cy", 7))
    put(second, 900_000, 16_383, invoice("Dee", 40))
    put(second, 9, 1, [["a", "b", "c"], *np.arange(60).reshape(20, 3).tolist()])
    book.save("a.xlsx")
    printed = command("find", "a.xlsx", "--like", "B2:C5", "--out", "m.xlsx").out
    assert "Invoice | Customer, Bob | Net, 2500 | Tax, 500\n" in printed
    rows = list(openpyxl.load_workbook("m.xlsx").active.values)
    customers = {row[1:3]: rows[at + 1][5] for at, row in enumerate(rows) if at and row[0]}
    assert customers == {
        ("Sheet", "B8:C11"): "Bob",
        ("More", "A1:B4"): "Cy",
        ("More", "XFC900000:XFD900003"): "Dee",
    }
    assert databots.find("a.xlsx", "B2:C5", count=4).range[3] == "G3:H6"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--like", "Z90:Z91"], "no filled cell"),
        (["--like", "Lost!A2"], "no sheet 'Lost'"),
        (["--like", "second row"], "not a range"),
        (["--like", "A1:B1", "--match", "rows"], "not among any table's rows"),
        (["--like", "A2", "--out", "a.csv", "--overwrite"], "would replace the input"),
    ],
)
def test_refusals(command, options, cause):
    Path("a.csv").write_text("a,b\n1,2\n3,4\n5,7\n")
    assert cause in command("find", "a.csv", *options, status=2).err


def test_the_cut_goes_in_the_gap_or_stays_close():
    rng = np.random.default_rng(0)
    strangers = np.sort(rng.normal(1, 0.1, 500))
    assert match_count(np.concatenate([np.linspace(0.1, 0.4, 37), strangers])) == 37
    assert match_count(strangers) == 0
    assert match_count(np.linspace(0, 2, 1000)) < 60


def test_recall_measures_the_way_to_the_nearest_example():
    rng = np.random.default_rng(0)
    examples, attention = 5 * rng.normal(size=(4, 6)), rng.uniform(0.5, 1, 6)
    x = examples[rng.integers(4, size=30)] + rng.normal(size=(30, 6))
    searched = np.sqrt((attention * (x[:, None] - examples) ** 2).sum(2).min(1))
    assert distances(recaller(examples), x, attention) == pytest.approx(searched, rel=1e-4)


@pytest.mark.parametrize("method", ["bptt", "evolution"])
def test_the_memory_trains_and_evolves(method):
    x = torch.randn(40, 2) / 10 + 1
    data = {"x": x, "attention": torch.ones(40, 2)}, torch.zeros(40, 1)
    net, cases = recaller(np.zeros((1, 2)), "eager"), (x.numpy(), np.ones(2))
    before = distances(net, *cases).mean()
    rspn.train(net, data, method=method, steps=40, learning_rate=0.1)
    assert distances(net, *cases).mean() < before / 2


def test_the_memory_saves_and_exports(tmp_path):
    rng = np.random.default_rng(0)
    net, x = recaller(rng.normal(size=(3, 2))), rng.normal(size=(5, 2))
    rspn.save(net, tmp_path / "run")
    data = {"x": x, "attention": np.ones((5, 2))}
    book = rspn.export(rspn.load(tmp_path / "run"), tmp_path / "memory.xlsx", data=data, rows=5)
    for copies in recalculated({"book": book}).values():
        [shown] = [v for k, v in columns_of(copies["book"]).items() if "mismatch" in k][-1:]
        assert shown == pytest.approx(distances(net, x, np.ones(2)) ** 2, rel=1e-3, abs=1e-5)


def test_a_block_keeps_its_long_codes(command):
    codes = ["900719925474099301", "900719925474099302"]
    blocks = (f"Invoice,\nAccount,{code}\nNet,10\n" for code in codes)
    Path("a.csv").write_text(",\n,\n".join(blocks), "utf-8")
    command("find", "a.csv", "--like", "A1:B3", "--out", "m.xlsx")
    assert any(codes[1] in row for row in openpyxl.load_workbook("m.xlsx").active.values)
