"""The candidates as the kernel sees them: the value of each parameter, argument and size."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, ceil_div, distinct_rows, split_by
from ...ir.values import Op, Value
from ...passes.facts import Facts
from ...passes.uniformity import GLOBAL_IDS, GLOBAL_OFFSETS, GLOBAL_SIZES, GROUP_COUNTS, LOCAL_SIZES
from ...problem.model import Candidates
from .data import Data
from .scope import Scope

_NEED_GLOBAL_SIZE = frozenset({Op.GROUP_ID, Op.GLOBAL_ID, Op.NUM_GROUPS, Op.GLOBAL_SIZE})
_OF_A_DIMENSION = _NEED_GLOBAL_SIZE - {Op.GLOBAL_ID} | {Op.LOCAL_SIZE}


class Batch(NamedTuple):
    """The candidates that share one variant of the kernel."""

    facts: Facts
    rows: Array


def take_batches(batches: Sequence[Batch], rows: Array) -> list[Batch]:
    """The batches of the candidates `rows`, numbered anew."""
    for batch in batches:
        if batch.rows is rows:
            return [Batch(batch.facts, np.arange(len(rows)))]
    if len(batches) == 1:
        return [Batch(batches[0].facts, np.arange(len(rows)))][: len(rows)]
    owner = np.full(1 + max(int(batch.rows.max()) for batch in batches), -1)
    for number, batch in enumerate(batches):
        owner[batch.rows] = number
    return [Batch(batches[number].facts, places) for number, places in split_by(owner[rows])]


@dataclass(frozen=True, eq=False)
class Classes:
    first: Array
    """A row of each class."""
    of: Array
    """Each row's class."""


def no_offset(length: int) -> Array:
    return np.broadcast_to(np.zeros(3, np.int64), (length, 3))


@dataclass(frozen=True, eq=False)
class Launches:
    candidates: Candidates
    dimensions: int
    warp_size: int
    arguments: Mapping[str, Any]
    """By the name of the `arg` leaf: a number, or one for each candidate."""
    data: Data
    offset: Array
    """The global offset, of shape (rows, 3)."""
    _classes: dict[frozenset[str], Classes] = field(default_factory=dict, init=False)
    _codes: dict[str, Array] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.candidates)

    def take(self, rows: Array) -> "Launches":
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return self
        arguments = {name: v[rows] if np.ndim(v) else v for name, v in self.arguments.items()}
        offset = self.offset[rows] if self.offset_varies else np.broadcast_to(self.offset[:1], (len(rows), 3))
        return Launches(
            self.candidates.take(rows),
            self.dimensions,
            self.warp_size,
            arguments,
            self.data,
            offset,
        )

    def scope(self, rows: Array) -> Scope:
        """One point for each of these candidates, in its middle work-group."""
        return _LaunchScope(self, rows)

    def classes_of(self, values: Iterable[Value]) -> Classes:
        """Groups the candidates that agree on the local size and on all that `values` read."""
        reads = frozenset[Value]().union(*{value.gist for value in values})
        settings = self.candidates.settings
        columns = {f"param {s.name}": settings[s.name] for s in reads if s.op is Op.PARAM}
        for source in reads:
            if source.op is Op.ARG and np.ndim(self.arguments.get(source.name, 0)):
                columns[f"arg {source.name}"] = self.arguments[source.name]
        for d in range(self.dimensions):
            columns[f"local {d}"] = self.candidates.local_size[:, d]
            if any(source.op in _NEED_GLOBAL_SIZE for source in reads):
                columns[f"global {d}"] = self.candidates.global_size[:, d]
            if self.offset_varies and not reads.isdisjoint((GLOBAL_IDS[d], GLOBAL_OFFSETS[d])):
                columns[f"offset {d}"] = self.offset[:, d]
        key = frozenset(columns)
        for name in key - self._codes.keys():
            values, codes = distinct_rows([columns[name]], len(self))
            self._codes[name] = codes.astype(np.min_scalar_type(len(values)))
        if key not in self._classes:
            first, class_of = distinct_rows(map(self._codes.__getitem__, sorted(key)), len(self))
            self._classes[key] = Classes(first, class_of.astype(np.min_scalar_type(len(first))))
        return self._classes[key]

    @cached_property
    def offset_varies(self) -> bool:
        return bool((self.offset != self.offset[:1]).any())


class _LaunchScope(Scope):
    """Fetches a column only when something reads it."""

    def __init__(self, launches: Launches, rows: Array) -> None:
        super().__init__(launches.data, len(rows), {})
        self._launches, self._rows = launches, rows

    def _compute(self, value: Value) -> Any:
        found = None if value.args else self._leaf(value)
        if found is None:
            return super()._compute(value)
        array = np.asarray(found).astype(value.type.dtype)
        return array[:, None] if array.ndim else array[()]

    def _leaf(self, value: Value) -> Any:
        launches, candidates, rows = self._launches, self._launches.candidates, self._rows
        if value.op in _OF_A_DIMENSION and value.dimension >= launches.dimensions:
            return value.op is not Op.GROUP_ID
        match value.op:
            case Op.PARAM:
                return candidates.settings[value.name].take(rows)
            case Op.ARG:
                given = launches.arguments.get(value.name)
                return given[rows] if given is not None and np.ndim(given) else given
            case Op.LOCAL_SIZE:
                return candidates.local_size[rows, value.dimension]
            case Op.GLOBAL_SIZE:
                return candidates.global_size[rows, value.dimension]
            case Op.GLOBAL_OFFSET:
                return launches.offset[
                    rows if launches.offset_varies or not len(rows) else 0, value.dimension
                ]
            case Op.NUM_GROUPS:
                return ceil_div(
                    self.column(GLOBAL_SIZES[value.dimension]), self.column(LOCAL_SIZES[value.dimension])
                )
            case Op.GROUP_ID:
                return (self.column(GROUP_COUNTS[value.dimension]) - 1) // 2
            case Op.WORK_DIM:
                return launches.dimensions
            case Op.WARP_SIZE:
                return launches.warp_size
        return None
