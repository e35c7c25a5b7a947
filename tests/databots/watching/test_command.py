import json
import os
import queue
import signal
import subprocess
import sys
import threading

import pandas as pd
import pytest

from databots import Watcher
from databots.watching import Request, follow, saving
from tests.databots.watching.support import csv_of, places, waves

FRAME = waves(spikes=[400, 600])


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(saving.platformdirs, "user_state_path", lambda name: tmp_path / "home")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/log.csv").write_bytes(csv_of(FRAME))
    return tmp_path / "data/log.csv"


def rows_of(printed):
    return [json.loads(line)["row"] for line in printed.out.splitlines()]


def test_once_prints_json_every_time_and_leaves_nothing_behind(command, log, tmp_path):
    first = command("watch", log, "--once")
    assert first.out == command("watch", log, "--once").out
    assert rows_of(first) == [402, 602]
    alert = json.loads(first.out.splitlines()[0])
    assert list(alert) == ["row", "time", "score", "reason", "cells"]
    assert list(alert["cells"][0]) == ["cell", "column", "value", "expected"]
    assert set(tmp_path.rglob("*")) == {log, log.parent}


def test_standard_input_is_read_to_its_end(command, log, monkeypatch):
    log.write_bytes(csv_of(FRAME[:601]).rstrip())
    with log.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert rows_of(command("watch")) == [402, 602]


def test_a_file_as_people_save_it_gives_the_same_scores(command, log):
    clean = command("watch", log, "--once").out
    frame = FRAME.assign(when=pd.to_datetime(FRAME.when).dt.strftime("%m/%d/%Y %H:%M"))
    text = "Zähler 7\n\n" + csv_of(frame, sep=";", decimal=",").decode()
    log.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    saved = command("watch", log, "--once")
    assert rows_of(saved) == [404, 604]
    scores = [[json.loads(line)["score"] for line in o.splitlines()] for o in (clean, saved.out)]
    assert scores[0] == scores[1]


def test_a_state_resumes_in_the_middle_of_a_line(command, log):
    data, whole = log.read_bytes(), command("watch", log, "--once").out
    parts = []
    for end in 100, data.index(FRAME.when[600].encode()) + 21, len(data), len(data):
        log.write_bytes(data[:end])
        parts.append(command("watch", log, "--once", "--state", "state").out)
    assert parts == ["", *whole.splitlines(keepends=True), ""]
    assert command("watch", log, "--once", "--state", "state", "--fresh").out == whole


def test_a_file_with_other_columns_is_learned_afresh(command, log):
    command("watch", log, "--once", "--state", "state", "--time", "when")
    log.write_bytes(csv_of(waves(spikes=[500]).set_axis(["at", "heat"], axis=1), sep="\t"))
    assert rows_of(command("watch", log, "--once", "--state", "state", "--time", "when")) == [502]


def test_a_followed_file_resumes_by_default_and_loses_no_unsent_alert(log):
    def first_alert(send=lambda alert: None):
        stop, alerts = threading.Event(), []
        follow(
            Request(str(log)), Watcher(), lambda a: (send(a), alerts.append(a), stop.set()), stop
        )
        return places(alerts)

    def broken(alert):
        raise BrokenPipeError

    log.write_bytes(csv_of(FRAME[:500]))
    assert first_alert() == [400]
    log.write_bytes(csv_of(FRAME))
    with pytest.raises(BrokenPipeError):
        first_alert(broken)
    assert first_alert() == [600]
    assert list(log.parent.iterdir()) == [log]


def test_refusals_name_their_cause(command, log, tmp_path, monkeypatch):
    def refusal(*options, source=log):
        return command("watch", source, "--once", *options, status=2).err

    assert "No such file" in refusal(source="missing.csv")
    assert "--table is for databases" in refusal("--table", "t")
    assert "needs a folder" in refusal("--state", log)
    FRAME[:5].to_excel("book.xlsx")
    assert "databots scan" in refusal(source="book.xlsx")
    FRAME[:50].to_json("lines.json", orient="records", lines=True)
    assert "reads CSV text" in refusal(source="lines.json")
    command("watch", log, "--once", "--state", "state")
    assert "was saved with" in refusal("--state", "state", "--time", "when")
    with saving.locked(tmp_path / "state"):
        assert "Another watcher" in refusal("--state", "state")
    monkeypatch.setattr(saving, "FORMAT", 1)
    assert "is in format 2" in refusal("--state", "state")
    (tmp_path / "state/watch.safetensors").write_bytes(b"damaged")
    assert "--fresh" in refusal("--state", "state")


def test_a_table_is_followed_by_its_key(command, database_url, execute):
    def insert(rows):
        values = ", ".join(f"({n + 1}, '{t}', {x})" for n, t, x in rows.itertuples())
        execute(database_url, f"INSERT INTO meter VALUES {values}")

    execute(database_url, "CREATE TABLE meter (id INTEGER PRIMARY KEY, at TIMESTAMP, load REAL)")
    for part, row in (FRAME[:500], 402), (FRAME[500:], 602):
        insert(part)
        printed = command("watch", database_url, "--table", "meter", "--once", "--state", "state")
        assert rows_of(printed) == [row]


@pytest.mark.slow
def test_a_table_with_a_text_key_is_followed_by_its_times(command, database_url, execute):
    execute(database_url, "CREATE TABLE meter (id TEXT PRIMARY KEY, at TIMESTAMP, load REAL)")
    arguments = "watch", database_url, "--once"
    for part, row in (FRAME[:500], 402), (FRAME[500:], 602):
        values = ", ".join(f"('k{999 - n}', '{t}', {x})" for n, t, x in part.itertuples())
        execute(database_url, f"INSERT INTO meter VALUES {values}")
        assert rows_of(command(*arguments, "--time", "at", "--state", "state")) == [row]
    assert "--key" in command(*arguments, status=2).err


def test_a_row_that_arrives_with_a_lower_key_is_read_or_else_reported(
    command, database_url, execute, monkeypatch
):
    def alerts_after(rows):
        values = ", ".join(f"({n + 1}, '{t}', {x})" for n, t, x in rows.itertuples())
        execute(database_url, f"INSERT INTO meter VALUES {values}")
        printed = command("watch", database_url, "--once", "--state", "state").out
        return list(map(json.loads, printed.splitlines()))

    monkeypatch.setattr("databots.watching.late_rows.RECENT", 100)
    execute(database_url, "CREATE TABLE meter (id INTEGER PRIMARY KEY, at TIMESTAMP, load REAL)")
    assert not alerts_after(FRAME[:380].drop([50, 375]))
    [late] = alerts_after(FRAME[375:376].assign(load=9000))
    assert late["cells"][0]["value"] == 9000
    execute(database_url, "DELETE FROM meter WHERE id < 20")
    assert not alerts_after(FRAME[380:381])
    [older] = alerts_after(FRAME[50:51])
    assert "too far back to be read: 1" in older["reason"]
    assert not alerts_after(FRAME[381:382])


@pytest.mark.skipif(os.name != "posix", reason="sends SIGTERM")
@pytest.mark.slow
def test_a_process_alerts_on_a_single_new_row_and_stops_cleanly(command, log, tmp_path):
    log.write_bytes(csv_of(FRAME[:600]))
    arguments = [sys.executable, "-m", "databots", "watch", log, "--state", tmp_path / "state"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        printed = queue.Queue()
        threading.Thread(target=lambda: list(map(printed.put, process.stdout))).start()
        try:
            assert json.loads(printed.get(timeout=300))["row"] == 402
            with log.open("ab") as file:
                file.write(csv_of(FRAME[600:601], header=False))
            assert json.loads(printed.get(timeout=300))["row"] == 602
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(300) == 0
    assert command("watch", log, "--once", "--state", "state").out == ""
