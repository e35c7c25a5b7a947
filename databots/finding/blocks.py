"""Blocks of cells that are shaped and labelled like the examples, on any sheet."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from databots.finding.memory import distances, recaller
from databots.perception import FEATURES, Retina, receptors
from databots.world import Area, Kind, Page, Window
from rspn.errors import InputError
from rspn.tables.columns import Array, fold, tidy

MAX_BLOCK_CELLS = 2500
_STRIDE = 1 << 16
"""A place is row × this + column, with room for the margin on either side."""
_ANCHORS, _ANCHOR_CELLS = 24, 50_000
_CANDIDATE_CELLS, _BATCH_CELLS = 1_500_000, 30_000
_KINDS = [str(kind.name).lower() for kind in Kind]
_LOOK = np.array([1.0 if name in ("filled", *_KINDS) else 0.15 for name in FEATURES])
_LABEL, _MARGIN = 3.0, 0.3
"""The attention on a label, and on whether a cell round the block is filled."""

Places = NDArray[np.int64]


class Block(NamedTuple):
    page: Page
    area: Area


class _Label(NamedTuple):
    """A text that an example has this far down and across from its corner."""

    down: int
    across: int
    text: str


def like_blocks(examples: Sequence[Block], searched: Sequence[Block]) -> list[tuple[Block, float]]:
    """Blocks inside `searched`, nearest first, that overlap neither an example nor each other."""
    ranked: list[tuple[Block, float]] = []
    for shape in dict.fromkeys(_shape(example.area) for example in examples):
        if shape[0] * shape[1] > MAX_BLOCK_CELLS:
            raise InputError(f"A block to look for may have {MAX_BLOCK_CELLS:,} cells at most.")
        ranked += _recall([e for e in examples if _shape(e.area) == shape], searched, shape)
    taken = {cell for example in examples for cell in _cells(example)}
    kept = []
    for block, distance in sorted(ranked, key=lambda pair: pair[1]):
        if taken.isdisjoint(_cells(block)):
            taken.update(_cells(block))
            kept.append((block, distance))
    return kept


def _recall(
    examples: list[Block], searched: Sequence[Block], shape: tuple[int, int]
) -> Iterator[tuple[Block, float]]:
    height, width = shape
    labels = list(dict.fromkeys(label for example in examples for label in _labels(example)))
    shown = np.vstack([_features(e.page, np.array([e.area[:2]]), shape, labels) for e in examples])
    look = np.zeros((height + 2, width + 2, len(FEATURES)))
    look[..., FEATURES.index("filled")], look[1:-1, 1:-1] = _MARGIN, _LOOK
    # Text that differs between the examples is content, and not a label.
    agreement = shown[:, look.size :].mean(0) ** 2
    attention = np.concatenate([look.ravel(), _LABEL * agreement])
    attention /= (attention * shown**2).sum(1).mean()  # so that an empty block lies at 1
    net, batch = recaller(shown, "eager"), 1 + _BATCH_CELLS // look[..., 0].size
    for page, bounds in searched:
        corners = _candidates(page, examples, labels)
        corners = corners[(corners >= bounds[:2]).all(1) & (corners + shape <= bounds[2:]).all(1)]
        corners = np.unique(corners[: _CANDIDATE_CELLS // look[..., 0].size], axis=0)
        for start in range(0, len(corners), batch):
            some = corners[start : start + batch]
            away = distances(net, _features(page, some, shape, labels), attention)
            for (top, left), distance in zip(some.tolist(), away.tolist(), strict=True):
                if distance < 1:
                    yield Block(page, Area(top, left, top + height, left + width)), distance


def _features(page: Page, corners: Places, shape: tuple[int, int], labels: list[_Label]) -> Array:
    """What the retina sees of each block with a margin of one cell, then which labels it has."""
    rows, down = np.unique(corners[:, :1] + np.arange(-1, shape[0] + 1), return_inverse=True)
    columns, across = np.unique(corners[:, 1:] + np.arange(-1, shape[1] + 1), return_inverse=True)
    window = page.cells(rows, columns)
    seen = Retina().step(receptors(window)[None], None)[0][0].permute(1, 2, 0).numpy()
    blocks = seen[down[:, :, None], across[:, None, :]].reshape(len(corners), -1)
    words = _words(window)
    has = [words[down[:, x.down + 1], across[:, x.across + 1]] == x.text for x in labels]
    return np.column_stack([blocks, *has])


def _candidates(page: Page, examples: list[Block], labels: list[_Label]) -> Places:
    """The corners worth a look, best first: where a label, or a rare bit of outline, would fit."""
    places, outlines = _outlines(page)
    anchors = []
    for example in examples:
        own, shapes = (places, outlines) if example.page is page else _outlines(example.page)
        top, left, bottom, right = example.area
        rows, columns = np.divmod(own, _STRIDE)
        inside = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
        for shape, first in zip(*np.unique(shapes[inside], return_index=True), strict=True):
            anchors.append(places[outlines == shape] - (own[inside][first] - top * _STRIDE - left))
    if labels:
        parts = (_words(Window(c.written, c.stored, c.flags))[c.filled] for *_, c in page.patches)
        codes, words = pd.factorize(np.concatenate([np.zeros(0, object), *parts]))
        for label, code in zip(
            labels, pd.Index(words).get_indexer([x.text for x in labels]), strict=True
        ):
            anchors.append(places[codes == code] - (label.down * _STRIDE + label.across))
    rarest = [each[:_ANCHOR_CELLS] for each in sorted(filter(len, anchors), key=len)[:_ANCHORS]]
    corners, votes = np.unique(np.concatenate([places[:0], *rarest]), return_counts=True)
    rows, columns = np.divmod(corners[np.argsort(-votes, kind="stable")] + _STRIDE // 2, _STRIDE)
    return np.stack([rows, columns - _STRIDE // 2], 1)


def _outlines(page: Page) -> tuple[Places, Places]:
    """Each filled cell's place, and four bits for which of its neighbours are filled."""
    rows, columns = page.filled()
    places = rows.astype(np.int64) * _STRIDE + columns
    outlines = np.zeros(len(places), np.int64)
    for step in (-_STRIDE, -1, 1, _STRIDE):
        nearest = places.searchsorted(places + step).clip(max=len(places) - 1)
        outlines = 2 * outlines + (places[nearest] == places + step)
    return places, outlines


def _labels(example: Block) -> Iterator[_Label]:
    window = example.page.window(*example.area[:2], *_shape(example.area))
    words = _words(window)
    for down, across in np.argwhere(words != "").tolist():
        yield _Label(down, across, words[down, across])


def _words(window: Window) -> NDArray[np.object_]:
    """Text cells without letter case, stray spaces or a colon, and "" for any other cell."""
    words = np.full(window.kind.shape, "", object)
    places, texts = pd.factorize(window.written[window.kind == Kind.TEXT].astype(object))
    folded = np.array([fold(tidy(text)).rstrip(": ") for text in texts], object)
    words[window.kind == Kind.TEXT] = folded[places]
    return words


def _shape(area: Area) -> tuple[int, int]:
    return area.bottom - area.top, area.right - area.left


def _cells(block: Block) -> Iterator[tuple[str, int, int]]:
    top, left, bottom, right = block.area
    return ((block.page.name, r, c) for r in range(top, bottom) for c in range(left, right))
