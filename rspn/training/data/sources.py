"""Drawing batches from tensors, Datasets and DataLoaders."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np
import torch
from torch.utils import data as torch_data

from rspn.engine.internals import version_of
from rspn.errors import InputError
from rspn.network import Network
from rspn.runs.seeding import seeded
from rspn.training.data.cases import Parts, gathered, parts_of
from rspn.training.task import Stream

FEWEST_TO_SPLIT = 50


def shuffled_rows(count: int, size: int, seed: int, start: int) -> Iterator[np.ndarray]:
    """Row numbers for batch `start` onward. A pass sees each row once, in near-equal batches."""
    for number in itertools.count(start):
        yield shuffled_batches(count, size, seed, number, 1)[0]


def shuffled_batches(
    count: int, size: int, seed: int, start: int, batches: int
) -> tuple[np.ndarray, np.ndarray]:
    """That many of `shuffled_rows`, end to end, and the size of each."""
    per_pass = math.ceil(count / size)
    passes, within = np.divmod(np.arange(start, start + batches + 1), per_pass)
    smallest, larger = divmod(count, per_pass)
    ends = (passes - passes[0]) * count + within * smallest + np.minimum(within, larger)
    orders = [_order(count, seed, epoch) for epoch in range(passes[0], passes[-2] + 1)]
    rows = np.concatenate(orders) if len(orders) > 1 else orders[0]
    return rows[ends[0] : ends[-1]].copy(), np.diff(ends)


@functools.lru_cache(maxsize=1)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, Stream.ORDER, epoch]).permutation(count)


class Indexed:
    """Cases that can be fetched by number: columns of tensors, or a Dataset."""

    def __init__(self, data: Any, net: Network, rows: np.ndarray | None = None) -> None:
        data = data.tensors if type(data) is torch_data.TensorDataset else data
        self.data, self.net = data, net
        self.columns = parts_of(data, net) if _is_columns(data) else None
        self.rows = np.arange(self._count()) if rows is None else rows
        if not len(self.rows):
            raise InputError("The data has no cases.")

    def endless(self, size: int, seed: int, start: int) -> Iterator[Parts]:
        for chosen in shuffled_rows(len(self.rows), size, seed, start):
            yield self._fetch(self.rows[chosen])

    def once(self, size: int) -> Iterator[Parts]:
        return map(self._fetch, np.array_split(self.rows, math.ceil(len(self.rows) / size)))

    def split(self, share: float, seed: int) -> "tuple[Indexed, Indexed] | None":
        if (halves := _split_rows(len(self.rows), share, seed)) is None:
            return None
        return Indexed(self.data, self.net, halves[0]), Indexed(self.data, self.net, halves[1])

    def is_in_memory(self) -> bool:
        """If not, it is a Dataset that may give another case each time that it is asked."""
        return self.columns is not None or type(self.data) is list

    def version(self) -> list[int]:
        """This changes when one of its tensors is written to."""
        return [version_of(column) for column in self._all_columns() if _counts_writes(column)]

    def is_versioned(self) -> bool:
        """Whether `version` covers all of it. Arrays and lists do not count their writes."""
        return self.columns is not None and all(map(_counts_writes, self._all_columns()))

    def _all_columns(self) -> list[Any]:
        inputs, targets, lengths = self.columns or Parts({}, {})
        return [*inputs.values(), *targets.values(), *([] if lengths is None else [lengths])]

    def _count(self) -> int:
        if self.columns is None:
            return len(self.data)
        counts = [
            len(c) if isinstance(c, Sized) and getattr(c, "ndim", True) else 0
            for c in self._all_columns()
        ]
        if len(set(counts)) > 1:
            raise InputError(f"Inputs and targets should have as many cases each, got {counts}.")
        return counts[0]

    def _fetch(self, rows: np.ndarray) -> Parts:
        if self.columns is None:
            return gathered([parts_of(self.data[row], self.net) for row in rows.tolist()])
        inputs, targets, lengths = self.columns
        return Parts(
            {name: _take(column, rows) for name, column in inputs.items()},
            {name: _take(column, rows) for name, column in targets.items()},
            None if lengths is None else _take(lengths, rows),
        )


class Streamed:
    """Data that comes in its own order: a DataLoader's batches, or an IterableDataset's cases."""

    def __init__(self, data: Any, net: Network) -> None:
        self.data, self.net = data, net

    def endless(self, size: int, seed: int, start: int) -> Iterator[Parts]:
        passes = self._passes(size, seed)
        with seeded(seed, Stream.ORDER):  # the only way to a stream's place is to replay it
            next(itertools.islice(passes, start, start), None)
        return passes

    def once(self, size: int) -> Iterator[Parts]:
        items = (parts_of(item, self.net) for item in self.data)
        if not isinstance(self.data, torch_data.IterableDataset):
            return items
        return map(gathered, iter(lambda: list(itertools.islice(items, size)), []))

    def split(self, share: float, seed: int) -> "tuple[Streamed, Streamed] | None":
        """Only a DataLoader that samples a Dataset in the usual way can be split."""
        loader, usual = self.data, (torch_data.RandomSampler, torch_data.SequentialSampler)
        if type(getattr(loader, "sampler", None)) not in usual or loader.batch_size is None:
            return None
        if (halves := _split_rows(len(loader.dataset), share, seed)) is None:
            return None
        training, held_out = (
            torch_data.DataLoader(
                torch_data.Subset(loader.dataset, rows.tolist()),
                loader.batch_size,
                shuffle=rows is halves[0] and isinstance(loader.sampler, usual[0]),
                num_workers=loader.num_workers,
                collate_fn=loader.collate_fn,
                worker_init_fn=loader.worker_init_fn,
            )
            for rows in halves
        )
        return Streamed(training, self.net), Streamed(held_out, self.net)

    def _passes(self, size: int, seed: int) -> Iterator[Parts]:
        for epoch in itertools.count():
            with seeded(seed, Stream.ORDER, epoch):  # a loader shuffles at its first batch
                batches = self.once(size)
                first = next(batches, None)
            if first is None:
                raise InputError("The data has no cases.")
            yield first
            yield from batches


def source_of(data: Any, net: Network) -> Indexed | Streamed:
    if isinstance(data, Iterator):
        raise InputError("Data is read many times, so it cannot be a generator. Make it a list.")
    if isinstance(data, torch_data.DataLoader | torch_data.IterableDataset):
        return Streamed(data, net)
    if isinstance(data, Sized) and hasattr(data, "__getitem__"):
        return Indexed(data, net)
    return Streamed(data, net) if isinstance(data, Iterable) else Indexed([data], net)


def _is_columns(data: Any) -> bool:
    """A list is a Dataset if it holds cases, and otherwise stands for a tuple."""
    if isinstance(data, list):
        return len(data) in (2, 3) and hasattr(data[1], "shape")
    return isinstance(data, tuple | Mapping | torch.Tensor | np.ndarray)


def _counts_writes(column: Any) -> bool:
    return isinstance(column, torch.Tensor) and not column.is_inference()


def _split_rows(count: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
    if count < FEWEST_TO_SPLIT:
        return None
    order = np.random.default_rng([seed, Stream.VALIDATION]).permutation(count)
    held = min(max(round(share * count), 1), count - 1)
    return np.sort(order[held:]), np.sort(order[:held])


def _take(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, torch.Tensor | np.ndarray):
        return column[rows]
    if hasattr(column, "iloc"):  # pandas indexes by label
        return column.iloc[rows].to_numpy()
    return [column[row] for row in rows.tolist()]
