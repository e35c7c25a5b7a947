import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from databots.watching import sources
from databots.watching.sources import GrowingFile
from rspn.tables.columns.column import Spelling
from rspn.tables.streams import BadRow, CsvStream


def rows_in(pieces):
    found = []
    for piece in pieces:
        if isinstance(piece, BadRow):
            found.append((piece.row, "bad"))
        else:
            found += zip(piece.numbers, piece.table.written().to_numpy().tolist(), strict=True)
    return found


@settings(max_examples=25)
@given(
    notes=st.lists(st.text('é€😀a,"\n', max_size=6), min_size=1, max_size=8),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    size=st.integers(1, 40),
)
def test_bytes_may_be_cut_anywhere_with_a_restart_at_each_cut(notes, encoding, ending, size):
    rows = [[str(n), note] for n, note in enumerate(["plain"] * 45 + notes)]
    written = io.StringIO()
    csv.writer(written, lineterminator=ending).writerows([["n", "note"], *rows])
    data, text, pieces = written.getvalue().encode(encoding), CsvStream(Spelling()), []
    for start in range(0, len(data), size):
        pieces += text.push(data[start : start + size])
        text = CsvStream.restored(Spelling(), text.snapshot())
    assert rows_in(pieces) == list(enumerate(rows, 2))


def test_a_stream_that_format_1_saved_within_a_letter_goes_on():
    saved = {
        "form": {
            "encoding": "utf_8",
            "separator": ",",
            "names": ["n", "x"],
            "header": ["n", "x"],
            "first_row": 2,
            "has_units": False,
            "typed": [True, False],
            "fewest": 2,
        },
        "held": "c3",
        "flags": 0,
        "rest": '50,"two\nl',
        "row": 51,
    }
    text = CsvStream.restored(Spelling(), saved)
    assert rows_in(text.push(b'\xa9"\r\n')) == [(52, ["50", "two\nlé"])]


def lines(numbers, header="n,x\n"):
    return (header + "".join(f"{n},{n % 7}\n" for n in numbers)).encode()


def test_bad_rows_do_not_swallow_the_rest():
    data = lines(range(50)) + b'1,2,3\n\n4\n5,"6\n' + lines(range(60), "")
    found = rows_in(CsvStream(Spelling()).push(data))
    assert found[50:54] == [(52, "bad"), (54, "bad"), (55, "bad"), (56, ["0", "0"])]
    assert len(found) == 113


@pytest.mark.parametrize("end", [b"Total,147\n", b"50,", b"50"])
def test_a_total_or_an_unfinished_line_at_the_end_is_no_row(end):
    assert len(rows_in(CsvStream(Spelling()).push(lines(range(50)) + end, final=True))) == 50


@pytest.fixture
def followed(tmp_path, monkeypatch):
    """A path, and a function that gives each new row's number and first cell."""
    monkeypatch.setattr(sources, "PAUSE", 0)
    source = GrowingFile(tmp_path / "log.csv", Spelling(), None)

    def news():
        pieces = [piece for batch in iter(source.poll, None) for piece in batch]
        return [(row, int(cells[0])) for row, cells in rows_in(pieces)]

    assert news() == []
    source.path.write_bytes(lines(range(50)))
    assert len(news()) == 50
    yield source.path, news
    source.close(False)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_half_written_line_waits(followed):
    path, news = followed
    append(path, b"12")
    assert news() == []
    append(path, b"3,4\n")
    assert news() == [(52, 123)]


@pytest.mark.parametrize(("header", "first"), [("n,x\n", 2), ("", 1), ("Title\n\nn,x\n", 4)])
@pytest.mark.parametrize("count", [1, 80])
def test_a_file_written_again_is_read_at_once_from_its_top(followed, header, first, count):
    path, news = followed
    path.write_bytes(lines(range(100, 100 + count), header))
    assert news() == list(enumerate(range(100, 100 + count), first))


def test_rotation_loses_no_row(followed):
    path, news = followed
    old = path.rename(path.with_suffix(".1"))
    assert news() == []
    append(old, b"50,1\n")
    path.write_bytes(lines([51]))
    assert news() == [(52, 50), (2, 51)]


def test_a_replaced_files_half_written_line_is_dropped(followed):
    path, news = followed
    append(path, b"50,1")
    assert news() == []
    path.write_bytes(lines([70]))
    assert news() == [(2, 70)]


def test_a_longer_copy_in_its_place_repeats_no_row(followed):
    path, news = followed
    path.unlink()
    assert news() == []
    path.write_bytes(lines(range(51)))
    assert news() == [(52, 50)]
