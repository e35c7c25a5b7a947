import json
import sqlite3
import sys
import traceback
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import quote

import numpy as np
import pytest
import sqlalchemy as sql

from rspn.errors import InputError
from rspn.tables import read_table
from rspn.tables.formats.databases.tables import Bookmark, Database
from rspn.tables.formats.databases.url import Connector
from rspn.tables.sources import is_database, source_files, source_name
from rspn.urls import is_url, sqlite_uri


def counted(execute, url, rows):
    values = ", ".join(f"({n}, {n * 1.5}, 'k{n % 3}')" for n in reversed(range(rows)))
    execute(
        url,
        "CREATE TABLE items (id integer PRIMARY KEY, price float, kind text)",
        f"INSERT INTO items VALUES {values}",
    )


def test_chunks_and_samples_follow_the_key(database_url, execute):
    counted(execute, database_url, 1200)
    table = Database(database_url).table("ITEMS")
    chunks = list(table.chunks(cells=1500))
    assert [len(chunk) for chunk in chunks] == [500, 500, 200]
    assert np.concatenate([chunk.numbers("id") for chunk in chunks]).tolist() == list(range(1200))
    sample = table.sample(100, seed=1)
    ids = sample.numbers("id")
    assert len(set(ids)) == 100 and (np.diff(ids) > 0).all() and ids[-1] > 1000
    assert (sample.numbers("price") == ids * 1.5).all()
    assert (table.sample(100, seed=1).numbers("id") == ids).all()


def test_rows_after_a_bookmark_lose_no_tie(database_url, execute):
    execute(
        database_url,
        "CREATE TABLE log (id integer PRIMARY KEY, at timestamp)",
        "INSERT INTO log VALUES (1, '2024-01-02 10:00:00'), (2, '2024-01-01 10:00:00'), "
        "(3, '2024-01-02 10:00:00'), (4, '2024-01-02 10:00:00')",
    )
    table, bookmark, seen = Database(database_url).table(), None, []
    for turn in range(4):
        if turn == 2:
            execute(database_url, "INSERT INTO log VALUES (5, '2024-01-02 10:00:00')")
        rows, bookmark = table.rows_after(bookmark, "at", limit=2)
        bookmark = Bookmark(*json.loads(json.dumps(bookmark)))
        seen += rows.numbers("id").tolist()
    assert seen == [2, 1, 3, 4, 5]
    assert table.rows_after(table.rows_after(None, limit=3)[1])[0].numbers("id").tolist() == [4, 5]


def test_odd_names_views_and_empty_tables(database_url, execute):
    name = '"50% ""off""; DROP TABLE x"'
    execute(
        database_url,
        f'CREATE TABLE {name} ("select" integer, "a:b %s é" text)',
        f"INSERT INTO {name} VALUES (1, 'x')",
        f'CREATE VIEW shown AS SELECT "select" + 1 AS n FROM {name}',
        "CREATE TABLE nothing_yet (a integer)",
    )
    database = Database(database_url)
    assert database.table_names() == ['50% "off"; DROP TABLE x', "nothing_yet"]
    cells = database.table(database.table_names()[0]).read().written()
    assert cells.to_dict("list") == {"select": ["1"], "a:b %s é": ["x"]}
    assert database.table("shown").read().numbers("n").tolist() == [2]
    assert list(database.table("nothing_yet").chunks()) == []
    with pytest.raises(InputError, match=r"Choose a table with --table.*'shown'"):
        database.table()
    with pytest.raises(InputError, match="no table 'lost'"):
        database.table("lost")


def test_postgresql_types_and_schemas(postgresql, execute):
    execute(
        postgresql,
        'CREATE SCHEMA "Old"',
        'CREATE TABLE "Old".t (a numeric, b date, c jsonb, d bytea, e int[], f bool, g bigint, '
        "h timestamptz, i point)",
        """INSERT INTO "Old".t VALUES (1.25, 'infinity', '{"k": 1}', 'ab', '{1,2}', true, """
        "9007199254740993, '2024-03-01 12:00+00', '(1,2)'), ('NaN', '2024-03-01', null, null, "
        "null, null, 1, null, null)",
    )
    table = read_table(postgresql, table="Old.t")
    first = table.written().iloc[0].tolist()
    assert first[:3] == ["1.25", "infinity", '{"k": 1}']
    assert first[4:7] == ["{1,2}", "TRUE", "9007199254740993"]
    assert table["b"].days[1] == 45352 and table["h"].kind == "date"


def test_sqlite_cells_may_break_their_columns_type(tmp_path, execute):
    execute(
        f"sqlite:///{tmp_path}/a.db",
        "CREATE TABLE t (day date, n real)",
        "INSERT INTO t VALUES ('soon', 'many'), (CAST(x'ff' AS text), x'00'), ('2024-01-01', 2)",
    )
    table = read_table(tmp_path / "a.db")
    assert table["day"].text.tolist() == ["soon", "\ufffd", "2024-01-01"]
    assert np.isnan(table["n"].numbers).tolist() == [True, True, False]


def test_a_connection_cannot_write(database_url, execute):
    counted(execute, database_url, 3)
    with pytest.raises(InputError, match=r"read-?only"), Connector(database_url).connect() as db:
        db.execute(sql.delete(sql.table("items")))
    assert Database(database_url).table().count() == 3


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_leaves_no_trace(tmp_path, execute, journal):
    file = tmp_path / "a b#.db"
    execute(f"sqlite:///{file}", f"PRAGMA journal_mode = {journal}")
    counted(execute, f"sqlite:///{file}", 3)
    before = file.read_bytes()
    assert len(read_table(f"sqlite:///{file}")) == 3
    with pytest.raises(InputError, match="no SQLite file"):
        Database(f"sqlite:///{tmp_path}/missing.db")
    assert list(tmp_path.iterdir()) == [file] and file.read_bytes() == before
    assert source_files(f"sqlite:///{file}")[0] == file and is_database(file)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\a b.db", "file:////server/share/a%20b.db"),
        (r"C:\a#.db", "file:///C:/a%23.db"),
        (r"\\?\UNC\server\share\a.db", "file:////server/share/a.db"),
        (r"\\?\C:\a.db", "file:///C:/a.db"),
    ],
)
def test_a_windows_path_is_no_url_and_its_uri_names_no_host(path, uri):
    assert not is_url(path) and sqlite_uri(PureWindowsPath(path)) == uri


def test_sqlite_takes_a_uri_like_a_shares(tmp_path, execute):
    counted(execute, f"sqlite:///{tmp_path}/a.db", 3)
    uri = sqlite_uri(PurePosixPath(f"/{tmp_path}/a.db"))
    with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as connection:
        assert uri.startswith("file:////") and connection.execute("SELECT * FROM items").fetchall()


def test_a_whole_table_keeps_its_long_texts(tmp_path, execute):
    url = f"sqlite:///{tmp_path}/a.db"
    execute(url, "CREATE TABLE t (a text)", f"INSERT INTO t VALUES ('{'x' * 5000}')")
    assert read_table(url)["a"].text.tolist() == ["x" * 5000]


def refusal(url):
    with pytest.raises(InputError) as caught:
        read_table(url)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql:/me:hunter2@127.0.0.1/shop",
        "me:hunter2@127.0.0.1/shop",
        "host=127.0.0.1 user=me password=hunter2",
        "postgresql://me:a@hunter2@127.0.0.1/shop",
        "postgresql://me:a@hunter2/b@127.0.0.1/shop",
        "postgresql://127.0.0.1:1/shop?password=a@hunter2",
        "postgresql://me:hunter2/shop",
        "postgresql//me:hunter2@127.0.0.1/shop",
        "postgresql;//me:hunter2@127.0.0.1/shop",
        "postgresql:\\\\me:hunter2@127.0.0.1/shop",
        "postgresql//me:hunter2/127.0.0.1/shop",
        "postgresql:///me:hunter2@127.0.0.1/shop",
        "postgresql://me/hunter2@127.0.0.1/shop",
        "sqlite:///me:hunter2@127.0.0.1/shop",
        "a.b-c:hunter2@127.0.0.1",
        "nosuch://me:hunter2@127.0.0.1/shop",
        "mysql+mysqldb://me:hunter2@127.0.0.1/shop",
    ],
)
def test_a_faulty_url_keeps_its_password(url, monkeypatch):
    monkeypatch.setitem(sys.modules, "MySQLdb", None)
    monkeypatch.setitem(sys.modules, "psycopg", None)  # so that none of these can connect
    assert "hunter2" not in refusal(url)


def test_a_drivers_words_lose_the_password(postgresql):
    url = sql.make_url(postgresql)
    place = f"{url.host}:{url.port}/{url.database}"
    wrong = refusal(f"postgresql://me:{quote('hunter2@/#% é', safe='')}@{place}")
    assert "authentication failed" in wrong and "hunter2" not in wrong
    assert "hunter2" not in refusal(f"postgresql://me;hunter2@{place}?password=")
    cut = refusal(f"postgresql://me@{place}?password=a&hunter2=b")
    assert "***" in cut and "hunter2" not in cut
    assert source_name(postgresql) == url.database


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install ".[postgresql]"' in refusal("postgres://me@127.0.0.1/shop")
