"""What a notebook shows, read back with an HTML parser."""

import base64
import io
import shutil

import numpy as np
import pandas as pd
import torch
import xlsxwriter
from lxml import html
from PIL import Image

import databots
import rspn
from rspn.nodes import Dense
from rspn.notebook import as_html
from tests.databots.novelty.support import orders, spoiled

MARKUP = "<script>$a$ & b</script>"


def shown(result):
    """The text, and each picture's bytes."""
    page = html.fromstring(result._repr_html_())
    assert not page.xpath("//script")
    pictures = [base64.b64decode(source.partition(",")[2]) for source in page.xpath("//img/@src")]
    assert all(Image.open(io.BytesIO(picture)).width > 100 for picture in pictures)
    return page.text_content(), pictures


def test_a_long_table_is_cut_and_every_part_is_escaped():
    frame = pd.DataFrame({MARKUP: [MARKUP, None] * 10, "n": [1234567.8, np.nan] * 10})
    page = html.fromstring(as_html(MARKUP, MARKUP, f"{MARKUP}\n", frame, None, frame[:0]))
    assert [x.text for x in page.xpath("//b | //th")] == [MARKUP, MARKUP, "n"]
    assert [x.text for x in page.xpath("//td")][:4] == [MARKUP, "1234568", None, None]
    assert "The first 15 of 20 rows." in page.text_content() and not page.xpath("//script")


def test_a_run_shows_its_graph_and_metrics_with_or_without_a_folder(tmp_path):
    graph = rspn.Graph(x=3)
    graph.add("hidden", Dense(2), "x")
    saved = rspn.save(graph.build(), tmp_path / "run", metrics={MARKUP: 0.25})
    for run in rspn.load(saved.path), rspn.Run(saved.net, None, metrics=saved.metrics):
        text, pictures = shown(run)
        assert len(pictures) == 1 and str(tmp_path) not in text
        assert all(words in text for words in ("8 weights", "hidden", f"{MARKUP}  0.25"))
    assert "A Linear of 3 weights" in shown(rspn.Run(torch.nn.Linear(2, 1), None))[0]


def test_a_fitted_run_shows_its_own_report_and_never_a_later_runs(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    frame = pd.DataFrame({"x": x, MARKUP: 2 * x + noise})
    folder = tmp_path / "run"
    run = rspn.fit(frame, MARKUP, out=folder, model="tiny", overrides=["trainer.steps=20"])
    report, picture = (folder / "report.txt").read_text("utf-8"), folder / "report.png"
    for each in run, rspn.load(folder):
        text, pictures = shown(each)
        assert report in text and MARKUP in report and pictures == [picture.read_bytes()]
    rspn.save(run.net, folder, overwrite=True, metrics={"test/rmse": 1.0})
    assert report not in shown(run)[0]
    shutil.rmtree(folder)
    assert "test/rmse" in shown(run)[0]


def test_a_scan_shows_its_findings_and_its_walk():
    table = spoiled(orders(100), price=(3, 1e4)).rename(columns={"price": MARKUP})
    text, pictures = shown(databots.scan(table.set_axis(range(500, 600))))
    assert len(pictures) == 1
    assert all(words in text for words in ("100 rows", "row 503", MARKUP, "10000"))


def test_the_picture_of_a_scan_marks_faults_of_formulas_too(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["units", "price", "total"])
        for row in range(1, 13):
            units, price = row * 7 % 11 + 2, row * 5 % 9 + 1.5
            sheet.write_row(row, 0, [units, price, 40])
            if row != 6:
                sheet.write_formula(row, 2, f"=A{row + 1}*B{row + 1}", None, units * price)
    result = databots.scan(tmp_path / "book.xlsx")
    assert "Sheet1!C7" in shown(result)[0] and result.walk.odd == {0: [(6, 2)]}
