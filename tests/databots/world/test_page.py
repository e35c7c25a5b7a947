import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from databots.world import Kind, Page, open_book
from rspn import InputError
from tests.tables.books import xlsx

PLACES = st.tuples(
    st.integers(0, 12) | st.integers(0, 2**20 - 1), st.integers(0, 2**14 - 1) | st.integers(0, 6)
)


@settings(max_examples=40)
@given(
    st.dictionaries(PLACES, st.integers(1, 9) | st.just("a")),
    st.integers(-3, 9),
    st.integers(-3, 5),
)
def test_a_window_shows_the_cells_that_lie_in_it(cells, top, left):
    page = Page.from_cells(cells)
    expected = [[str(cells.get((top + r, left + c), "")) for c in range(4)] for r in range(7)]
    assert page.window(top, left, 7, 4).text.tolist() == expected
    assert [*zip(*page.filled(), strict=True)] == sorted(cells)


def test_scattered_cells_take_little_room():
    page = Page.from_cells({(60 * n, n): n for n in range(16_000)})
    assert sum(patch.cells.stored.size for patch in page.patches) < 16_000**2 / 40
    assert page.window(60 * 9000, 8999, 1, 3).text.tolist() == [["", "9000", ""]]


def test_kinds_and_values_do_not_depend_on_how_a_cell_was_saved():
    cells = [
        1202.5,
        "1.202,50 €",
        "(3,5)",
        "2,5%",
        "31/01/2024",
        "Room 101",
        "true",
        "#DIV/0!",
        "n/a",
        " ",
    ]
    window = Page.from_rows([cells]).window(0, 0, 1, len(cells))
    others = [Kind.DATE, Kind.TEXT, Kind.BOOLEAN, Kind.ERROR, Kind.MISSING, Kind.EMPTY]
    assert window.kind[0].tolist() == [Kind.NUMBER] * 4 + others
    np.testing.assert_array_equal(window.value[0], [1202.5, 1202.5, -3.5, 0.025] + [np.nan] * 6)


def test_a_frame_as_a_page():
    page = Page.from_frame(pd.DataFrame({"a": [1.0, np.nan], "b": ["x", 2]}))
    assert page.window(0, 0, *page.shape).text.tolist() == [["a", "b"], ["1", "x"], ["", "2"]]


def test_what_is_hidden_is_left_out_and_counted(tmp_path):
    def hide(book, sheet):
        for columns in ("C:C", "H:XFD"):
            sheet.set_column(columns, None, None, {"hidden": True})
        book.add_worksheet("Private").hide()

    path = tmp_path / "book.xlsx"
    path.write_bytes(xlsx(hide))
    for hidden, name, counts in ((False, "", (1, 1, 1)), (True, "secret", (2, 0, 0))):
        book = open_book(path, hidden)
        assert (len(book.pages), book.hidden_sheets, book.hidden_columns) == counts
        assert book.pages[0].window(0, 0, 1, 4).text.tolist() == [["shop", "day", name, "sales"]]
    assert [page.name for page in open_book(path, sheet="private").pages] == ["Private"]
    with pytest.raises(InputError, match="no sheet 'Other'"):
        open_book(path, sheet="Other")
