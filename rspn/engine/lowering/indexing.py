"""Reading and writing by index.

An index that is constant only moves ids. One that is computed becomes a comparison with every
place, so it costs as much as the axis is long, and it is checked to be in range.
"""

from typing import Any

import numpy as np

from rspn.engine.lowering.terms import RULES, Term, rule
from rspn.engine.program import ZERO, Check
from rspn.errors import NotFusable

MOST_COMPARISONS = 1 << 21
OUT_OF_RANGE = Check("An index is out of range.", "error")
NOT_FINITE = Check("An embedding holds a number that is not finite.", "range")


def _is_sure(places: Term, length: int) -> bool:
    counts = places.writer.counts
    return all(counts.get(place, length + 1) <= length for place in places.ids.ravel().tolist())


def _outside(places: Term, length: int) -> Term:
    return (places < 0).where(1, places >= length)


def _in_range(places: Term, length: int) -> Term:
    if not _is_sure(places, length):
        places.writer.forbid(_outside(places, length), OUT_OF_RANGE)
    return places


def _every_place(places: Term, length: int) -> np.ndarray:
    if places.ids.size * length > MOST_COMPARISONS:
        raise NotFusable("it has too many indices that are computed or kept in a buffer")
    _in_range(places, length)
    return np.arange(length)


def _take(x: Term, places: Term) -> Term:
    """x [..., n] at places [..., m] -> [..., m]; the leading axes broadcast."""
    if places.known is not None:
        return x.moved(np.take_along_axis(x.ids, places.known.astype(np.int64), -1))
    hit = places[..., None].equals(_every_place(places, x.shape[-1]))
    return hit.where(x[..., None, :], 0).sum(-1)


def _spread(source: Term, places: Term, length: int) -> Term:
    """The transpose of `_take`: source [..., m] summed at places [..., m] -> [..., length]."""
    if places.known is not None:
        rows = np.arange(source.ids[..., 0].size).reshape(*source.shape[:-1], 1)
        flat = rows * length + places.known.astype(np.int64) % length
        return source.summed_into(flat, (*source.shape[:-1], length))
    hit = places[..., None, :].equals(_every_place(places, length)[:, None])
    return hit.where(source[..., None, :], 0).sum(-1)


def _rearranged(x: Term, arrange: Any) -> Term:
    return Term(x.writer, arrange(x.ids), None if x.known is None else arrange(x.known))


def _swapped(x: Term, dim: int) -> Term:
    return _rearranged(x, lambda array: array.swapaxes(dim, -1))


def _as_row(places: Term, ndim: int) -> Term:
    return _rearranged(places, lambda array: array.reshape(*[1] * (ndim - 1), -1))


@rule("gather")
def gather(x: Term, dim: int, index: Term, sparse_grad: bool = False) -> Term:
    x, index = _swapped(x, dim), _swapped(index, dim)
    return _swapped(_take(x[tuple(map(slice, index.shape[:-1]))], index), dim)


@rule("index_select")
def index_select(x: Term, dim: int, index: Term) -> Term:
    return _swapped(_take(_swapped(x, dim), _as_row(index, x.ids.ndim)), dim)


def _scattered(x: Term, dim: int, index: Term, source: Any) -> Term:
    if isinstance(source, Term):
        source = source[tuple(map(slice, index.shape))]
    else:
        source = x.writer.term(np.full(index.shape, source))
    sums = _swapped(_spread(_swapped(source, dim), _swapped(index, dim), x.shape[dim]), dim)
    short = [(0, room) for room in np.subtract(x.shape, sums.shape)]
    return x.moved(np.pad(sums.ids, short, constant_values=ZERO))


@rule("scatter_add")
def scatter_add(x: Term, dim: int, index: Term, source: Term) -> Term:
    return x + _scattered(x, dim, index, source)


@rule("scatter")
def scatter(x: Term, dim: int, index: Term, source: Any, reduce: str | None = None) -> Term:
    if reduce is not None:
        raise NotFusable("the generator lacks scatter with reduce")
    for turn in range(index.shape[dim]):  # one at a time, so that the last write wins
        only = (*[slice(None)] * (dim % x.ids.ndim), slice(turn, turn + 1))
        place = _rearranged(index, lambda array, only=only: array[only])
        written = _scattered(x, dim, place, source[only] if isinstance(source, Term) else source)
        x = _scattered(x, dim, place, 1).where(written, x)
    return x


@rule("index_add")
def index_add(x: Term, dim: int, index: Term, source: Term, alpha: float = 1) -> Term:
    added = _spread(_swapped(source, dim), _as_row(index, x.ids.ndim), x.shape[dim])
    return x + _swapped(added, dim) * alpha


@rule("embedding")
def embedding(table: Term, index: Term, *_: Any) -> Term:
    return RULES["index"](table, [index]) if index.known is not None else _looked_up(table, index)


def _one_hot(index: Term, count: int) -> Term:
    return index.moved(_in_range(index, count).ids.reshape(1, -1, 1)).equals(np.arange(count))


def _looked_up(table: Term, index: Term) -> Term:
    table.writer.forbid((table * 0).sum().isnan(), NOT_FINITE)  # the product would spread it
    rows = _one_hot(index, table.shape[0]).matmul(table[None])
    return rows.moved(rows.ids.reshape(*index.shape, -1))


@rule("embedding_dense_backward")
def embedding_backward(grad: Term, index: Term, count: int, padding: int, scaled: bool) -> Term:
    if scaled:
        raise NotFusable("the generator lacks scale_grad_by_freq")
    hit = _one_hot(index, count) * (np.arange(count) != padding)
    return _swapped(hit, 1).matmul(grad.moved(grad.ids.reshape(1, index.ids.size, -1)))[0]


def _flat_places(x: Term, indices: list[Term | None]) -> Term:
    """The flat place in `x` of each number that x[indices] selects."""
    grid = np.arange(x.ids.size).reshape(x.shape)
    keys: list[Any] = []
    for index in indices:
        if index is not None and index.known is None and not index.whole:
            raise NotFusable("a mask that depends on values gives a result of unknown size")
        if index is None or index.known is not None:
            keys.append(slice(None) if index is None else index.known)
        else:
            keys.append(np.zeros(index.shape, dtype=np.int64))
    places = x.writer.term(grid[tuple(keys)])
    for axis, index in enumerate(indices):
        if index is not None and index.known is None:
            x.writer.indexed = True
            # Indexing the index by the same keys lays it out as the result is.
            order = np.arange(index.ids.size).reshape(index.shape)
            sizes = [order.size if a == axis else size for a, size in enumerate(x.shape)]
            layout = np.indices(sizes, sparse=True)[axis]
            spread = np.broadcast_to(layout, sizes)[(*keys[:axis], order, *keys[axis + 1 :])]
            wrapped = _from_the_start(index, x.shape[axis], x.ids.size)
            step = int(np.prod(x.shape[axis + 1 :]))
            places = places + wrapped.moved(wrapped.ids.ravel()[spread]) * step
    return places if places.known is not None else places.as_index(x.ids.size)


def _from_the_start(index: Term, length: int, size: int) -> Term:
    """One out of range is moved out of all `size` places, so that a formula reads no other row."""
    if _is_sure(index, length):
        return index
    index = (index < 0).where(index + length, index)
    outside = _outside(index, length)
    index.writer.forbid(outside, OUT_OF_RANGE)
    return outside.where(-size, index)


@rule("index")
def select(x: Term, indices: list[Term | None]) -> Term:
    places = _flat_places(x, indices)
    return x.moved(_take(_as_row(x, 1), _as_row(places, 1)).ids.reshape(places.shape))


@rule("index_put", "_index_put_impl")
def put(x: Term, indices: list[Any], source: Term, accumulate: bool = False, *_: Any) -> Term:
    mask = indices[0]
    if len(indices) == 1 and mask.known is None and not mask.whole and not source.ids.ndim:
        hit = mask[(..., *[None] * (x.ids.ndim - mask.ids.ndim))]
        return hit.where(x + source if accumulate else source, x)
    places = _flat_places(x, indices)
    source = source.moved(np.broadcast_to(source.ids, places.shape).ravel())
    if places.known is not None and not accumulate:
        ids = x.ids.copy()
        ids.flat[places.known.ravel()] = source.ids
        return x.moved(ids)
    write = scatter_add if accumulate else scatter
    return x.moved(write(_as_row(x, 1), 0, _as_row(places, 1), source).ids.reshape(x.shape))


@rule("unfold_backward")
def unfold_backward(grad: Term, shape: list[int], dim: int, size: int, step: int) -> Term:
    grid = np.arange(np.prod(shape)).reshape(shape)
    windows = np.lib.stride_tricks.sliding_window_view(grid, size, axis=dim)
    return grad.summed_into(
        windows.take(range(0, windows.shape[dim % len(shape)], step), dim % len(shape)), shape
    )
