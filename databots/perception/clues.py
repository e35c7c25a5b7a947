"""What the nets are told about a cell besides what the retina shows."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.world import Kind, Window
from rspn.tables.columns import Array, Mask
from rspn.tables.layout import TOTAL_WORD

_ONLY_TOTAL = r"^\W*(?:(?:grand|sub)[ -]?)?totals?\W*$"
_MOST_REPEATS = 12
_WORDINGS = {
    "total_word": TOTAL_WORD.pattern,
    "only_total": _ONLY_TOTAL,
    "name_word": r"(?<![a-z])(?:name|id|date|type|value|code|year|number|no|count|amount|price"
    r"|description|category|status|group|region|country|item|col|column|var|variable|score)(?![a-z])",
    "note_word": r"^\W*(?:notes?|sources?|nb|see|figures \w+|data|prepared|generated|exported"
    r"|printed|created|last|updated|copyright|page|end|quelle|fuente)\b|©",
    "title_word": r"^(?:table|figure|exhibit|annex|appendix)\b|\b(?:report|summary|by|for|of)\b",
    "note_mark": r"^(?:[*#†‡¹²³]|//|\(?\w[.)] |\[\w\]|\d \w+ \w+ )",
    "bracketed": r"^[(\[].*[)\]]$",
    "unit": r"[%/°$€£]|\(.{1,8}\)$",
    "label": r":$",
    "labelled": r"\S(?:: | ?= ?)\S",
    "sentence": r"\w{3}[.!]$",
    "two_words": r" ",
    "many_words": r"(?:\S+ +){4}",
    "ruled": r"^[-=_*~ ]+$",
    "underscore": r"\w[_.]\w",
    "digits": r"\d",
    "capitals": r"^(?-i:[^a-z]+)$",
    "small_start": r"^(?-i:[a-z])",
}
_PATTERNS = [re.compile(pattern, re.IGNORECASE) for pattern in _WORDINGS.values()]
_RUNS = {"9": re.compile(r"\d+"), "a": re.compile(r"[^\W\dA-Z_]+"), "A": re.compile(r"[A-Z]+")}
CELL_CLUES = (
    *_WORDINGS,
    *("same_as_above", "same_as_first", "twice_in_column", "twice_in_row", "shaped_as_above"),
    *("whole", "year", "counts_down", "counts_across", "rises_across", "jump"),
)


def cell_clues(window: Window) -> NDArray[np.float32]:
    """[CELL_CLUES, rows, columns]."""
    written = window.kind != Kind.NUMBER
    codes, texts = _text_codes(window, written & (window.kind != Kind.EMPTY))
    described = [_described(text.strip()[:200]) for text in [*texts, ""]]
    wordings = np.array([marks for marks, _ in described])[codes].transpose(2, 0, 1)
    shapes = pd.factorize(np.array([shape for _, shape in described], object))[0][codes]
    first = codes[(codes >= 0).argmax(0), np.arange(codes.shape[1])]
    likeness = [
        codes == np.roll(codes, 1, 0),
        (codes == first) & (np.cumsum(codes >= 0, 0) > 1),
        _twice(codes),
        _twice(codes.T).T,
        shapes == np.roll(shapes, 1, 0),
    ]
    marks = [*(wordings & (window.kind == Kind.TEXT)), *(np.array(likeness) & (codes >= 0))]
    return np.array([*marks, *_number_clues(window.value)], np.float32)


def total_words(window: Window) -> tuple[Mask, Mask]:
    """The cells with a word for a total, and the common labels, where "Max" is no such word."""
    codes, texts = _text_codes(window, window.kind == Kind.TEXT)
    called = np.array([len(text) < 60 and bool(TOTAL_WORD.search(text)) for text in [*texts, ""]])
    common = np.bincount(codes[codes >= 0], minlength=len(called)) > _MOST_REPEATS
    for place in np.flatnonzero(common):
        common[place] = not re.search(_ONLY_TOTAL, texts[place], re.IGNORECASE)
    return (called & ~common)[codes], common[codes]


def _text_codes(window: Window, wanted: Mask) -> tuple[NDArray[np.intp], list[str]]:
    """Each wanted cell's place in a list of the distinct texts, and -1 for the other cells."""
    codes = np.full(wanted.shape, -1)
    codes[wanted], texts = pd.factorize(window.written[wanted].astype(object))
    return codes, list(texts)


@lru_cache(20_000)
def _described(text: str) -> tuple[list[bool], str]:
    """Which wordings a text has, and its shape: "Aa 9" for "Room 101"."""
    marks = [bool(pattern.search(text)) for pattern in _PATTERNS]
    for letter, run in _RUNS.items():
        text = run.sub(letter, text)
    return marks, text[:6]


def _twice(codes: NDArray[np.intp]) -> Mask:
    keys = codes * codes.shape[1] + np.arange(codes.shape[1])
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[places] > 1


def _number_clues(value: Array) -> list[NDArray[Any]]:
    whole, size = value == np.floor(value), np.log1p(np.abs(value))
    around = np.pad(value, 1, constant_values=np.nan)
    down, across = np.diff(around[:, 1:-1], axis=0), np.diff(around[1:-1], axis=1)
    return [
        whole,
        whole & (value >= 1900) & (value <= 2100),
        (down[:-1] == down[1:]) & (down[1:] != 0),
        (across[:, :-1] == across[:, 1:]) & (across[:, 1:] != 0),
        across[:, 1:] > 0,
        np.nan_to_num(np.tanh(np.diff(size, axis=0, prepend=np.nan) / 2)),
    ]
