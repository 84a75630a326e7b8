"""Array types and the few array idioms that every stage shares."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def distinct_rows(columns: Iterable[Array], length: int) -> tuple[Array, Array]:
    """The first row of each distinct combination of `columns`, and each row's place among those."""
    code, span = np.zeros(length, np.int64), 1
    for column in columns:
        if column.dtype.kind not in "iub" or (length and int(column.max()) - int(column.min()) > 1 << 20):
            column = np.unique(column, return_inverse=True)[1]
        least = int(column.min()) if length else 0
        radix = int(column.max(initial=least)) - least + 1
        if span * radix >= 1 << 62:
            code, span = np.unique(code, return_inverse=True)[1], length
        span *= radix
        code *= radix
        code += np.subtract(column, np.array(least), dtype=np.int64, casting="unsafe")
    if span > 4 * length:
        _, first, inverse = np.unique(code, return_index=True, return_inverse=True)
        return first, inverse
    first = np.full(span, length)
    np.minimum.at(first, code, np.arange(length))
    return first[first < length], (np.cumsum(first < length) - 1).take(code)


def distinct(*arrays: Array) -> Array:
    """Their values, sorted. `np.unique` hashes them, which takes many times as long."""
    values = np.sort(np.concatenate([array.ravel() for array in arrays]))
    return values.take(run_starts(values))


def first_of_each(table: Array) -> Array:
    """The places of its distinct rows, in their order. `np.unique` would compare them as bytes."""
    order = np.lexsort(table.T[::-1])
    table = table[order]
    return np.asarray(order[np.append(True, (table[1:] != table[:-1]).any(axis=1))[: len(order)]])


def run_starts(keys: Array) -> Array:
    """Where each run of equal keys begins."""
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], is_first[1:])
    return is_first.nonzero()[0]


def ragged_range(counts: Array) -> tuple[Array, Array]:
    """For counts [2, 3]: the owners [0, 0, 1, 1, 1] and the places [0, 1, 0, 1, 2]."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def ceil_div(dividend: Any, divisor: Any) -> Any:
    return -(-dividend // divisor)


def split_by(keys: Array) -> list[tuple[int, Array]]:
    """Each distinct integer with the rows that have it."""
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    return list(zip(keys[order[starts]].tolist(), np.split(order, starts[1:]), strict=False))
