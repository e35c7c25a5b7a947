import json
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sql


@pytest.fixture
def small(tmp_path):
    (tmp_path / "a.csv").write_text("name,n,m\nann,1,5\nbob,two,6\ncy,3,#N/A\ndee,4,8\n")
    return "a.csv"


def test_with_no_output_it_prints_the_ranked_findings(command, small):
    lines = command("scan", small).out.splitlines()
    ranked = [line for line in lines if line.startswith((" 1.", " 2."))]
    assert "C4 m is #N/A" in ranked[0] and "B3 n is two" in ranked[1]
    assert "C4" not in command("scan", small, "--ignore", "M").out
    assert [path.name for path in Path().iterdir()] == [small]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--json", "a.csv", "--overwrite"], "would replace the input"),
        (["--out", "r.xlsx", "--json", "taken.json"], "already exists"),
        (["--out", "r.xlsx", "--json", "r.xlsx"], "would replace the output"),
        (["--out", "r.csv"], "ending in .xlsx"),
        (["--json", "taken.json/r.json"], "not a folder"),
        (["--save", "taken.json", "--overwrite"], "not a run"),
        (["--archive"], "need --out"),
        (["--table", "t"], "for databases"),
        (["--ignore", "nothing"], "nothing"),
        (["--out", "r.xlsx", "--bot", "nowhere"], "nowhere"),
        (["--out", "r.xlsx", "--save", "run"], "nothing to --save"),
    ],
)
def test_refusals_write_nothing(command, small, options, cause):
    Path("taken.json").write_text("mine")
    assert cause in command("scan", small, *options, status=2).err
    assert sorted(path.name for path in Path().iterdir()) == [small, "taken.json"]


def test_an_empty_file_is_refused_and_a_lone_note_is_listed(command):
    Path("a.csv").write_text("")
    assert "no filled cells" in command("scan", "a.csv", status=2).err
    Path("a.csv").write_text("Later")
    printed = command("scan", "a.csv").out
    assert "no table" in printed and "csv!A1:A1" in printed


def test_a_database_is_explored_table_by_table(command, database_url, execute):
    execute(
        database_url,
        "CREATE TABLE people (id integer PRIMARY KEY, age text)",
        "INSERT INTO people VALUES (9, '31'), (7, 'old'), (3, '45'), (12, '52')",
        'CREATE TABLE "a/b" (x float, y text)',
        "INSERT INTO \"a/b\" VALUES (1, 'p'), (2, 'q'), (1, 'p')",
        "CREATE TABLE unused (x integer)",
    )
    printed = command("scan", database_url, "--out", "r.xlsx", "--json", "r.json")
    assert "people!B3 (id = 7) age is old" in printed.out and "'unused' is empty" in printed.out
    tables = json.loads(Path("r.json").read_text())["tables"]
    flagged = {t["sheet"]: [row["row"] for row in t["rows"] if row["flagged"]] for t in tables}
    assert flagged == {"a/b": [4], "people": [3]}
    with zipfile.ZipFile("r.xlsx") as report:
        written = b"".join(map(report.read, report.namelist())) + "".join(printed).encode()
    url = sql.make_url(database_url)
    for secret in filter(None, [url.password, url.username, url.host]):
        assert secret.encode() not in written
    assert "a/b" not in command("scan", database_url, "--table", "people").out


def test_the_sqlite_file_is_never_an_output(command, execute):
    execute("sqlite:///shop.db", "CREATE TABLE t (x integer)")
    for source in ("sqlite:///shop.db", "sqlite:///file:shop.db?uri=true", "shop.db"):
        refusal = command("scan", source, "--json", "shop.db", "--overwrite", status=2).err
        assert "would replace the input" in refusal
