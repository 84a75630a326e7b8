"""Columns of numbers, with a row for each cell of memory that has been touched."""

from typing import Any

import numpy as np

from ..arrays import Array

MAX_SPARSE_CELLS = 1 << 20
_MAX_DENSE_CELLS = 1 << 22
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_NEIGHBOURS = 16
"""This many adjacent cells stay adjacent in the table, for the sake of the processor's cache."""


class TooManyCellsError(Exception):
    pass


class Cells:
    """Keys below a small `span` are their own rows; others are hashed. Columns start as zeros."""

    def __init__(self, span: float = np.inf) -> None:
        self.is_dense = span <= _MAX_DENSE_CELLS
        self._length = int(span) if self.is_dense else 1 << 12
        self._columns: dict[str, Array] = {}
        self._keys = np.zeros(0 if self.is_dense else self._length, np.int64)
        """Each row's key plus 1, or 0."""
        self._most = 0
        """No more rows than this are in use."""

    def column(self, name: str, dtype: Any) -> Array:
        """It is valid until `rows` is next called."""
        if name not in self._columns:
            self._columns[name] = np.zeros(self._length, dtype)
        return self._columns[name]

    def __len__(self) -> int:
        """At least the hashed cells that are in use."""
        return self._most

    def keys(self, rows: Array) -> Array:
        return rows if self.is_dense else self._keys[rows] - 1

    def rows(self, keys: Array) -> Array:
        if self.is_dense:
            return keys
        if 2 * (self._most + len(keys)) > self._length:
            self._grow(len(keys))
        return self._find(keys + 1)

    def _grow(self, more: int) -> None:
        used = np.flatnonzero(self._keys)
        self._most = len(used)
        if len(used) > MAX_SPARSE_CELLS:
            raise TooManyCellsError
        if 3 * (len(used) + more) > self._length:
            keys, self._length = self._keys[used], 1 << (3 * (len(used) + more)).bit_length()
            self._keys, self._most = np.zeros(self._length, np.int64), 0
            rows, old, self._columns = self._find(keys), self._columns, {}
            for name, column in old.items():
                self.column(name, column.dtype)[rows] = column[used]

    def _find(self, keys: Array) -> Array:
        mask, shift = self._length - 1, np.uint64(65 - self._length.bit_length())
        start = ((keys // _NEIGHBOURS).view(np.uint64) * _MIXER >> shift).view(np.int64)
        rows = (start + (keys & _NEIGHBOURS - 1)) & mask
        pending, step = np.flatnonzero(self._keys[rows] != keys), 0
        self._most += len(pending)
        while len(pending):
            at, wanted = rows[pending], keys[pending]
            free = self._keys[at] == 0
            self._keys[at[free]] = wanted[free]
            pending, step = pending[self._keys[at] != wanted], step + 1
            rows[pending] = (rows[pending] + _NEIGHBOURS * step + 1) & mask
        return np.asarray(rows)
