"""The driver's source: a loop over updates, and the routines that move numbers between kernels.

It is written in the language of kernels, and is the same for every network.

Worker 0 leads. It makes every call that has one share. Of a call with several, it makes share 0,
and then any that its worker has not claimed, so a thread that comes late holds nothing up. A share
writes the same buffers whichever thread takes it, so the bits do not depend on that.
"""

import functools
import re
from collections.abc import Callable

import numpy as np

from rspn.engine.kernel.source import Source

LINE = 16
"""Counters lie this far apart, so that no two share a cache line."""
STOPPED, FINISHED, PUBLISHED = 0, 1, LINE
"""Indices in `control`. Then come each worker's two counters: the latest turn claimed, and done."""

_TEXT = f"""
def play(worker, workers: int, give_way: int, control: integers,
         calls: integers, call_count: int, tables: integers,
         patches: integers, patch_count: int, updates: int, values: integers):
    claimed = shift(control, {2 * LINE})
    done = shift(control, {3 * LINE})
    if worker == 0:
        for update in range(updates):
            for patch in range(patch_count):
                value = entry(values, entry(patches, 2 * patch + 1) * updates + update)
                store(tables, entry(patches, 2 * patch), value)
            for call in range(call_count):
                if entry(control, {STOPPED}) == 0:
                    turn = update * call_count + call + 1
                    function = entry(calls, 3 * call)
                    arguments = entry(calls, 3 * call + 1)
                    shares = entry(calls, 3 * call + 2)
                    if shares > 1:
                        raise_to(control, {PUBLISHED}, turn)
                    invoke(function, arguments, 0)
                    for share in range(1, shares):
                        if turn > raise_to(claimed, share * {2 * LINE}, turn):
                            invoke(function, arguments, share)
                            raise_to(done, share * {2 * LINE}, turn)
                    for share in range(1, shares):
                        wait_for(done, share * {2 * LINE}, turn, give_way)
            if entry(control, {STOPPED}) == 0:
                store(control, {FINISHED}, update + 1)
        for share in range(1, workers):
            raise_to(claimed, share * {2 * LINE}, updates * call_count)
        raise_to(control, {PUBLISHED}, updates * call_count)
    else:
        for update in range(updates):
            for call in range(call_count):
                if entry(calls, 3 * call + 2) > worker:
                    turn = update * call_count + call + 1
                    wait_for(control, {PUBLISHED}, turn, give_way)
                    if turn > raise_to(claimed, worker * {2 * LINE}, turn):
                        invoke(entry(calls, 3 * call), entry(calls, 3 * call + 1), worker)
                        raise_to(done, worker * {2 * LINE}, turn)

def gather(worker, target: floats, source: floats, starts: integers, cases: integers,
           batch: int, steps: int, size: int):
    for sample in range(batch):
        case = entry(cases, sample)
        own = shift(source, entry(starts, case) * size)
        real = (entry(starts, case + 1) - entry(starts, case)) * size
        row = shift(target, sample * steps * size)
        for index in range(real):
            store(row, index, get(own, index))
        last = shift(own, real - size)
        for index in range(size):
            for padding in range(real // size, steps):
                store(row, padding * size + index, get(last, index))

def mark(worker, scored: floats, lengths: floats, starts: integers, cases: integers,
         batch: int, steps: int, most: int):
    clear(scored, batch * steps)
    for sample in range(batch):
        case = entry(cases, sample)
        length = entry(starts, case + 1) - entry(starts, case)
        store(lengths, sample, spread(length))
        for time in range(length - min(length, most), length):
            store(scored, sample * steps + time, spread(1))

def copy(worker, target: floats, source: floats, size: int):
    for index in range(size):
        store(target, index, get(source, index))

def add(worker, target: floats, source: floats, size: int):
    for index in range(size):
        store(target, index, add_(get(target, index), get(source, index)))

def pool_rows(worker, target: floats, source: floats, rows: int, size: int, sums: int):
    for index in range(size):
        total = get(source, index)
        for row in range(1, rows):
            number = get(source, row * size + index)
            if index >= sums:
                total = max_(total, number)
            else:
                total = add_(total, number)
        store(target, index, total)

def sum_squares(worker, target: floats, source: floats, size: int):
    total = spread(0)
    for index in range(size):
        total = tally_(total, mul_(get(source, index), get(source, index)))
    store(target, 0, total)

def stop_unless_finite(worker, control: integers, source: floats):
    if is_nonzero(sub_(get(source, 0), get(source, 0))):
        store(control, {STOPPED}, 1)

def stop_unless_zeros(worker, control: integers, source: floats, size: int):
    for index in range(size):
        if is_nonzero(get(source, index)):
            store(control, {STOPPED}, 1)
"""


@functools.cache
def routines(itemsize: int) -> dict[str, Callable[..., None]]:
    """Each is called as a kernel's function is, with its arguments after `worker` in a table."""
    from rspn.engine.kernel import cache  # importing LLVM is only worth it now

    text = re.sub(r"def (\w+)\(worker,(.*?)\):", _reading_a_table, _TEXT, flags=re.DOTALL)
    names = tuple(re.findall(r"def (\w+)", text))
    return cache.load(Source(text, names, {}, np.empty(0), np.empty(0), 0), 1, itemsize)


def _reading_a_table(header: re.Match[str]) -> str:
    lines = [
        f"    {name} = {'entry' if kind == 'int' else kind}(table, {index})"
        for index, (name, kind) in enumerate(re.findall(r"(\w+): (\w+)", header[2]))
    ]
    return "\n".join([f"def {header[1]}(table, worker):", *lines])
