"""What a kernel's source calls, in NumPy, so that it runs without compiling.

A pointer is a flat array that starts there, and an absent one is None.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rspn.engine.evaluate import MEANING
from rspn.engine.kernel.layout import VECTOR_BYTES, WIDTHS
from rspn.engine.kernel.products.routines import Dots, Product
from rspn.engine.noise import KEY_SIZE, uniforms


def operations(lanes: int, dtype: Any) -> dict[str, Any]:
    def store(target: np.ndarray, place: int, numbers: Any) -> None:
        target[place + np.arange(np.size(numbers))] = numbers

    def take(
        target: np.ndarray, array: Any, start: int, stride: int, size: int, count: int, repeat: int
    ) -> None:
        tile = target[: size * lanes].reshape(size, lanes)
        tile[:] = 0
        if array is not None:
            transpose(target, lanes, array[start:], stride, count, size)
            tile[:, count:] = tile[:, count - 1 : count] if repeat else 0

    def give(
        array: Any, start: int, stride: int, source: np.ndarray, size: int, count: int
    ) -> None:
        if array is not None:
            transpose(array[start:], stride, source, lanes, size, count)

    def draw(
        target: np.ndarray, key: Any, sample: int, count: int, time: int, first: int, size: int
    ) -> None:
        samples, indices = sample + np.arange(lanes).clip(max=count - 1), first + np.arange(size)
        target[: size * lanes] = uniforms(key[:KEY_SIZE], samples, time, indices[:, None]).ravel()

    def list_takers(target: np.ndarray, condition: np.ndarray, count: int) -> int:
        takers = np.flatnonzero(condition[:count])
        target[: len(takers)] = takers
        return len(takers)

    return {f"{op}_": meaning for op, meaning in MEANING.items()} | {
        **dict.fromkeys(["entry", "integers", "floats", "get"], lambda array, place: array[place]),
        **{f"several{n}": lambda array, place, n=n: array[place + np.arange(n)] for n in WIDTHS},
        **{f"copies{n}": lambda array, place, n=n: np.full(n, array[place]) for n in WIDTHS},
        **{f"tiled{n}": lambda array, at, n=n: np.tile(array[at:][:lanes], n) for n in WIDTHS},
        **{f"each{n}": lambda array, at, n=n: np.repeat(array[at:][:n], lanes) for n in WIDTHS},
        "by_lane": lambda numbers: numbers.reshape(-1, lanes).sum(0),
        "tally_": np.add,
        "shift": lambda array, place: array[place:],
        "load": lambda array, place: array[place + np.arange(lanes)],
        "splat": lambda array, place: np.full(lanes, array[place]),
        "spread": lambda number: np.full(lanes, number),
        "across": np.sum,
        "store": store,
        "clear": lambda array, size: array[:size].fill(0),
        "copy": lambda target, source, size: np.copyto(target[:size], source[:size]),
        "local": lambda size: np.empty(size, dtype),
        "keep_branch": lambda: None,
        "transpose": transpose,
        "take": take,
        "give": give,
        "draw": draw,
        "list_takers": list_takers,
        **dict.fromkeys(["product", "team_product"], lambda *sizes: product(Product(*sizes))),
        **dict.fromkeys(["dots", "team_dots"], lambda *sizes: dots(Dots(*sizes))),
        "on_team": lambda function, table, _, shares: [function(table, n) for n in range(shares)],
        "flush_denormals": lambda: np.seterr(all="ignore"),
        "restore_denormals": lambda mode: np.seterr(**mode),
    }


def transpose(
    target: np.ndarray, target_stride: int, source: np.ndarray, stride: int, rows: int, columns: int
) -> None:
    row, column = np.ogrid[:rows, :columns]
    target[column * target_stride + row] = source[row * stride + column]


def dots(shape: Dots) -> Callable[..., None]:
    def multiply(c: np.ndarray, a: np.ndarray, b: np.ndarray, depth: int, *hints: Any) -> None:
        weights = b[np.arange(shape.units)[:, None] * shape.stride + np.arange(depth)]
        result = weights @ a[: shape.rows * depth].reshape(shape.rows, depth).T
        c[: result.size] = result.ravel()

    return multiply


def product(shape: Product) -> Callable[..., None]:
    block, row = np.divmod(np.arange(shape.rows)[:, None], shape.block_rows)

    def multiply(c: np.ndarray, a: np.ndarray, b: np.ndarray, depth: int, *hints: Any) -> None:
        group, k = np.divmod(np.arange(depth), shape.a_group)
        left = a[block * shape.a_block + row * shape.a_row + group * shape.a_depth + k]
        width = shape.block_vectors * VECTOR_BYTES // b.itemsize
        width = width if shape.b_in_panels else shape.columns + shape.b_gap
        panel, column = np.divmod(np.arange(shape.columns), width)
        result = (left @ b[(panel * depth + np.arange(depth)[:, None]) * width + column]).ravel()
        c[: result.size] = result + c[: result.size] if shape.add else result

    return multiply
