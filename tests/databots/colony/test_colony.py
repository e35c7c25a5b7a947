import json
import os
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sqlalchemy
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import databots
import rspn
from databots.bot import Crew, nervous_system
from databots.colony import Foraging, evolve, foraging
from databots.colony.layouts import random_layout
from databots.inventing.search import proposing


def orders(seed, rows=12):
    frame = pd.DataFrame({"units": np.random.default_rng(seed).permutation(rows) + 1})
    frame["price"] = (frame.units * 2.5).astype(object)
    frame.loc[seed, "price"] = "oops"
    return frame


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data" / "old").mkdir(parents=True)
    with pd.ExcelWriter(tmp_path / "data" / "a.xlsx") as book:
        orders(1).to_excel(book, sheet_name="North", index=False)
        orders(2).to_excel(book, sheet_name="South", index=False, startrow=300)
    orders(3).assign(memo="x").to_csv(tmp_path / "data" / "old" / "b.csv", index=False)
    (tmp_path / "data" / "cut.xlsx").write_bytes((tmp_path / "data" / "a.xlsx").read_bytes()[:900])
    (tmp_path / "data" / "~$a.xlsx").write_text("lock")
    return tmp_path / "data"


@pytest.fixture
def small_generations(monkeypatch):
    """Few enough steps that no kernel is compiled."""
    for name, value in {"POPULATION": 24, "WORKBOOKS": 4, "JUDGED": 8, "PATIENCE": 40}.items():
        monkeypatch.setattr(foraging, name, value)
    monkeypatch.setattr(rspn.Network, "engine", property(lambda net: "eager", eagerly))


def eagerly(net, engine):
    net._engine = "eager"


def test_a_folder_gives_the_findings_of_its_files_scans(folder):
    found = databots.Colony(bots=3).scan(folder)
    alone = [databots.scan(folder / name).findings for name in ("a.xlsx", "old/b.csv")]
    expected = pd.concat(alone).drop(columns=["file", "group"]).to_numpy().tolist()
    assert sorted(found.findings.drop(columns=["file", "group"]).to_numpy().tolist()) == sorted(
        expected
    )
    assert {("a.xlsx", "B3"), ("a.xlsx", "B304"), ("old/b.csv", "B5")} <= {
        *zip(found.findings.file, found.findings.cell, strict=True)
    }
    assert {visit.bot for visit in found.walk.visits} == {0, 1, 2}
    [note] = [note for note in found.notes if note.startswith("Left out cut.xlsx")]
    assert str(folder.parent) not in note


def test_the_bots_walk_only_when_asked_and_in_the_order_of_the_scans(folder, command, monkeypatch):
    walked, explore = [], Crew.explore
    monkeypatch.setattr(
        Crew, "explore", lambda *given: walked.append(given[1].sheets) or explore(*given)
    )
    command("scan", "data/a.xlsx", "--out", "one.xlsx", "--archive")
    command("colony", "data", "--out", "all.xlsx")
    colony = databots.Colony()
    first, second = (colony.scan(folder / name) for name in ("a.xlsx", "old/b.csv"))
    assert not walked
    assert second.walk.looks > 0
    assert walked == [first.walk.site.sheets, second.walk.site.sheets]


def test_its_own_report_is_not_read_and_no_input_is_replaced(folder, command):
    options = ["--out", "data/report.xlsx", "--json", "data/r.json", "--archive", "--replay"]
    first = command("colony", "data", *options).out
    again = command("colony", "data", *options, "--overwrite").out
    assert (
        again.replace("Left out report.xlsx: It is an earlier report.\n", "").replace(
            "Left out other kinds of file: .json\n", ""
        )
        == first
    )
    assert "already exists" in command("colony", "data", *options, status=2).err
    refusal = command("colony", "data", "--out", "data/a.xlsx", "--overwrite", status=2)
    assert "would replace the input" in refusal.err
    tables = json.loads((folder / "r.json").read_text())["tables"]
    assert [table["file"] for table in tables] == ["a.xlsx", "a.xlsx", "old/b.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="makes links, and a name that is not UTF-8")
def test_whatever_a_folder_holds_is_read_or_named(folder, tmp_path, monkeypatch):
    for name in ("b.csv", "caf\udce9.csv", ".git/c.csv", "locked/d.csv", "notes.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        orders(4).to_csv(folder / name, index=False)
    (folder / "gone.csv").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")

    def scandir(path, real=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    found = databots.Colony().scan(folder, out=tmp_path / "r.xlsx")
    assert found.files == ["a.xlsx", "b.csv", "caf\\udce9.csv", "old/b.csv"]
    left_out = {note.partition(":")[0].removeprefix("Left out ") for note in found.notes}
    assert left_out == {"cut.xlsx", "gone.csv", "locked", "loop", "other kinds of file"}


def test_a_column_to_ignore_need_be_in_only_one_file(folder, tmp_path):
    found = databots.Colony().scan(folder, ignore="memo", out=tmp_path / "r.xlsx", archive=True)
    assert [list(table.columns) for table in found.tables] == [["units", "price"]] * 3
    assert "North odd" in openpyxl.load_workbook(tmp_path / "r.xlsx").sheetnames
    with pytest.raises(rspn.InputError, match="No file has a column 'note'"):
        databots.Colony().scan(folder, ignore="note")


def test_a_database_gives_the_findings_of_its_scan(database_url):
    for seed in (1, 2):
        orders(seed).astype({"price": str}).to_sql(f"orders{seed}", database_url, index=False)
    found = databots.Colony().scan(database_url)
    assert len(found.findings) >= 2
    assert found.findings.equals(databots.scan(database_url).findings)


def test_no_output_holds_a_password(postgresql, command, tmp_path, small_generations):
    orders(1).astype({"price": str}).to_sql("orders", postgresql, index=False)
    options = "--out r.xlsx --json r.json --replay --evolve run --generations 1"
    texts = [*command("colony", postgresql, *options.split())]
    texts += command("colony", postgresql, "--table", "none", status=2)
    with zipfile.ZipFile(tmp_path / "r.xlsx") as book:
        book.extractall(tmp_path / "book")
    texts += [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert "orders!B3" in texts[0]
    assert not any(sqlalchemy.make_url(postgresql).password in text for text in texts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("data --bots 0", "1 to 64 bots"),
        ("data --minimize price", "goes together with"),
        ("data --link i.csv --minimize price", "not a folder"),
        ("data/a.xlsx --bots 1 --link i.csv --minimize price", "at least 2 bots"),
        ("data --evolve data --overwrite", "is not a run"),
        ("data --evolve run --out run/r.xlsx", "would replace the output"),
        ("data --bot data", "is not a run"),
        ("data --sheet West", "No file could be read"),
    ],
)
def test_bad_requests_are_refused(folder, command, options, message):
    assert message in command("colony", *options.split(), status=2).err


@pytest.mark.slow
def test_linked_bots_invent_better_rows(tmp_path, command, monkeypatch):
    taught, surrogate = [], proposing.Surrogate
    monkeypatch.setattr(
        proposing, "Surrogate", lambda *given: taught.append(given[1]) or surrogate(*given)
    )
    designs = pd.DataFrame(np.random.default_rng(0).uniform(0, 5, (100, 2)), columns=["x", "y"])
    designs["cost"] = (designs.x - 2) ** 2 + (designs.y - 3) ** 2
    designs[designs.cost > 0.5].round(3).to_csv(tmp_path / "d.csv", index=False)
    command("colony", "d.csv", "--bots", 3, "--link", "ideas.csv", "--minimize", "cost")
    best = pd.read_csv(tmp_path / "ideas.csv").iloc[0]
    assert (best.x - 2) ** 2 + (best.y - 3) ** 2 < 0.25
    first, second = taught
    assert (first | second).all() and not (first.all() or second.all())


def test_the_task_counts_the_looks_that_a_crew_takes():
    site, faults = random_layout(np.random.default_rng(4))
    crew, task = Crew(), Foraging(1, [(site, faults)])
    batch = task.sample(2)
    batch.inputs["seed"].zero_()
    looks = task.outputs(crew.nerves, batch)["looks"][1]
    assert looks == crew.explore(site, faults.__getitem__).looks


def test_evolution_saves_looks_and_charts_its_fitness(tmp_path, small_generations):
    run = evolve(nervous_system(), tmp_path / "run", 6)
    [file] = run.path.rglob("events.*")
    fitness = EventAccumulator(str(file)).Reload().Scalars("evolution/median_loss")
    assert len(fitness) == 6
    assert run.metrics["test/missed"] < 0.8 * run.metrics["test/starting_missed"]
    assert run.net["fovea"].net["unrest"].linear.weight == -2


def test_a_scan_and_a_colony_walk_with_the_run_that_they_are_given(
    folder, command, small_generations
):
    command("colony", "data/a.xlsx", "--evolve", "run", "--generations", 1)
    assert "South!B304" in command("scan", "data/a.xlsx", "--bot", "run").out
    # One generation may change nothing, so a gaze that cannot move stands in for a later one.
    still = rspn.load("run").net
    for name in ("move", "turn"):
        for weight in still["fovea"].net[name].parameters():
            torch.nn.init.zeros_(weight)
    rspn.save(still, "still")
    for scan in (databots.scan, lambda path, bot: databots.Colony(1, bot).scan(path)):
        usual, other = (scan(folder / "a.xlsx", bot=bot) for bot in (None, "still"))
        assert other.findings.equals(usual.findings) and other.walk.looks > usual.walk.looks
    printed = command("colony", "data/a.xlsx", "--bots", 1, "--bot", "still").out
    assert f"Looks: {other.walk.looks}." in printed
