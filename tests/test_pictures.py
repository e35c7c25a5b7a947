import functools
import shutil
import subprocess

import pytest
from matplotlib.figure import Figure

from rspn.pictures import figure_bytes
from rspn.training.monitoring.drawing import Drawing, Label, extent


def has_chinese_font():
    return shutil.which("fc-list") and subprocess.check_output(["fc-list", ":charset=4fa1 91cf"])


def drawn(text):
    return Drawing(2 + 1j, labels=[Label(text, 1 + 0.5j)]).encoded("png")


def plotted(text, file_format="png"):
    figure = Figure((2, 1))
    axes = figure.add_subplot()
    axes.set_xticks([0.5], [text])
    axes.set_title(text, fontweight="bold")
    return figure_bytes(figure, file_format)


@pytest.mark.skipif(not has_chinese_font(), reason="needs a font with Chinese letters")
@pytest.mark.parametrize("picture", [drawn, plotted, functools.partial(plotted, file_format="pdf")])
def test_chinese_letters_are_not_all_the_same_box(picture, caplog):
    assert picture("a 価格") == picture("a 価格") != picture("a 数量")
    assert not caplog.records


def test_wide_letters_get_their_room():
    assert extent("数量", 72).real == pytest.approx(2, rel=0.02)


def test_dollar_signs_are_not_mathematics():
    assert b"$\\x$" in plotted(r"$\x$", "svg")


def test_a_letter_that_no_font_has_is_named(caplog, monkeypatch):
    from matplotlib.font_manager import fontManager

    own = [font for font in fontManager.ttflist if font.name == "DejaVu Sans"]
    monkeypatch.setattr(fontManager, "ttflist", own)
    drawn("ก")
    assert "No installed font has ก" in caplog.text
