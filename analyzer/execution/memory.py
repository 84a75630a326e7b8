"""One buffer that the kernel writes: what its cells hold, and who has touched them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..ir.kernel import Access, Buffer
from ..ir.types import Scalar
from ..ir.values import Op
from . import atomics
from .budget import Budget
from .cells import Cells
from .contents import hashed
from .faults import Journal, fault_at, is_on_chip, worst_of
from .lanes import NOWHERE, Lanes
from .operations import as_bits, from_bits
from .program import Usage
from .races import Visitors

CELL_BITS = 48
"""The key of a cell of global memory has its launch above this many bits."""
_IDEMPOTENT = (Op.MIN, Op.MAX, Op.AND, Op.OR)


class Touch(NamedTuple):
    """One scalar of one access, by some lanes."""

    access: Access
    site: int
    lanes: Lanes
    offsets: Array
    type: Scalar
    now: int


class Written(NamedTuple):
    """The cells of global memory that were stored to, in order of their keys."""

    keys: Array
    values: Array
    before: Array
    sites: Array
    is_marked: Array
    """Whether a marked group stored to it."""


class Memory:
    def __init__(
        self,
        buffer: Buffer,
        usage: Usage,
        journal: Journal,
        initial: Callable[[Touch], Array],
        owners: int = 0,
        size_bytes: int = 0,
        tracks_reads: bool = False,
    ) -> None:
        """On the chip, each of `owners` groups or work-items has an array of at most `size_bytes`."""
        self.buffer, self._usage, self._journal, self._initial = buffer, usage, journal, initial
        self.tracks_reads = tracks_reads
        """Whether `unread_counts` will be asked for."""
        self.grain = min(type_.bytes for type_ in usage.types)
        self.holds_floats = len(usage.types) == 1 and next(iter(usage.types)).is_float
        """Otherwise its cells hold bits."""
        self._dtype = np.dtype(float if self.holds_floats else f"u{self.grain}")
        self.pitch = -(-size_bytes // self.grain) if is_on_chip(buffer) else 1 << CELL_BITS
        self._cells = Cells(owners * self.pitch if is_on_chip(buffer) else np.inf)
        self._written: Written | None = None
        self._readers, self._writers, self._updaters = (
            Visitors(self._cells, role, buffer.space) for role in ("readers", "writers", "updaters")
        )

    def load(self, touch: Touch, checks: bool, records: bool) -> tuple[Array, Array]:
        """The values, and the places that read an unwritten cell. It `checks` for races, and `records`."""
        every = self._rows(touch)
        pieces, unwritten = self._read(touch, every)
        for rows, held in zip(every, pieces, strict=True):
            if checks:
                atomic = touch.access.volatile or self._usage.compares
                self._check(touch, rows, [self._writers, *[self._updaters] * (not atomic)], held)
            if records and not (
                self._usage.compares or (touch.access.volatile and "atomic" in self._usage.kinds)
            ):
                self._readers.add(rows, touch.lanes, touch.now)
            if self.tracks_reads:
                self._cells.column("is read", bool)[rows] = True
        return self._joined(pieces, touch.type), unwritten

    def store(self, touch: Touch, values: Array) -> None:
        every, pieces = self._rows(touch), self._split(values, touch.type)
        held = self._cells.column("values", self._dtype)
        if self.buffer.space == "private":
            for rows, new in zip(every, pieces, strict=True):
                held[rows], self._cells.column("sites", np.int32)[rows] = new, touch.site + 1
            return
        for rows, old, new in zip(every, self._read(touch, every)[0], pieces, strict=True):
            is_first = self._claim(touch, rows, old)
            held[rows] = new
            if len(lost := _differ(held.take(rows), new).nonzero()[0]):
                for launch, place in worst_of(touch.lanes, lost, touch.offsets):
                    self._report(touch, launch, place, "race", held[rows[place]], new[place])
            # A store that changes nothing depends on the order only as a load does.
            changes = _differ(old, new) | is_first if is_on_chip(self.buffer) else _differ(old, new)
            if np.count_nonzero(changes) < len(changes):
                self._readers.add(rows[~changes], touch.lanes.where(~changes), touch.now)
                rows, old, new = rows[changes], old[changes], new[changes]
                changing = touch._replace(lanes=touch.lanes.where(changes), offsets=touch.offsets[changes])
            else:
                changing = touch
            self._check(changing, rows, [self._writers, self._readers, self._updaters], old, new)
            self._writers.add(rows, changing.lanes, touch.now)

    def update(
        self, touch: Touch, operands: list[Array], wanted: bool, budget: Budget
    ) -> tuple[Array, Array]:
        """As `load`. The lanes take their turns in an order that differs from launch to launch."""
        update, every = touch.access.update, self._rows(touch)
        assert update
        pieces, unwritten = self._read(touch, every)
        old = self._joined(pieces, touch.type).copy()
        if update.action in _IDEMPOTENT and not wanted and not is_on_chip(self.buffer):
            # What was there would hide all that the launch contributes.
            old[unwritten] = operands[0][unwritten]
        _, first, place = np.unique(every[0], return_index=True, return_inverse=True)
        held, order = old[first], np.argsort(hashed(touch.lanes.item, int(touch.lanes.crowd.size.sum())))
        found = np.empty_like(old)
        found[order] = atomics.apply(update, held, place[order], [x[order] for x in operands], wanted, budget)
        for rows, before, new in zip(every, pieces, self._split(held[place], touch.type), strict=True):
            self._claim(touch, rows, before)
            self._cells.column("values", self._dtype)[rows] = new
            self._check(touch, rows, [self._writers, self._readers], before, new)
            self._updaters.add(rows, touch.lanes, touch.now)
        return found, unwritten

    def written(self) -> Written:
        self._written = self._written or self._list_written()
        return self._written

    def __len__(self) -> int:
        return len(self._cells)

    def _list_written(self) -> Written:
        sites = self._cells.column("sites", np.int32)
        rows = np.flatnonzero(sites)
        rows = rows[np.argsort(self._cells.keys(rows))]
        values, before = (self._cells.column(name, self._dtype)[rows] for name in ("values", "before"))
        return Written(
            self._cells.keys(rows),
            values,
            before,
            sites[rows] - 1,
            self._cells.column("is marked", bool)[rows],
        )

    def read_keys(self) -> Array:
        return self._cells.keys(np.flatnonzero(self._cells.column("readers", np.int32)))

    def filled_bytes(self, owner: int) -> Array:
        rows = self._cells.rows(owner * self.pitch + np.arange(self.pitch))
        return np.repeat(self._cells.column("sites", np.int32)[rows] > 0, self.grain)

    def unread_counts(self, owners: int) -> Array:
        """Infinite for an owner that wrote nothing."""
        rows = np.flatnonzero(self._cells.column("sites", np.int32))
        owner, is_read = (
            self._cells.keys(rows) // max(self.pitch, 1),
            self._cells.column("is read", bool)[rows],
        )
        return np.where(np.bincount(owner, minlength=owners), np.bincount(owner, ~is_read, owners), np.inf)

    def _rows(self, touch: Touch) -> list[Array]:
        """Of each cell that a scalar covers."""
        lanes, space = touch.lanes, self.buffer.space
        if (starts := lanes.invariants.get((space, self.pitch))) is None:
            owner = lanes.group if space == "local" else lanes.index if space == "private" else lanes.launch
            starts = lanes.invariants[space, self.pitch] = owner * self.pitch
        keys = touch.offsets >> (self.grain.bit_length() - 1)
        if not is_on_chip(self.buffer):
            keys &= self.pitch - 1
        keys += starts
        if (count := touch.type.bytes // self.grain) == 1:
            return [self._cells.rows(keys)]
        return list(self._cells.rows((keys + np.arange(count)[:, None]).ravel()).reshape(count, -1))

    def _read(self, touch: Touch, every: list[Array]) -> tuple[list[Array], Array]:
        sites, held = self._cells.column("sites", np.int32), self._cells.column("values", self._dtype)
        pieces, unwritten = [held.take(rows) for rows in every], NOWHERE
        for number, rows in enumerate(every):
            if (count := np.count_nonzero(writers := sites.take(rows))) < len(rows):
                unwritten, some = (writers == 0).nonzero()[0], touch
                if count:
                    some = touch._replace(
                        lanes=touch.lanes.where(unwritten), offsets=touch.offsets[unwritten]
                    )
                pieces[number][unwritten] = self._split(self._initial(some), touch.type)[number]
        return pieces, unwritten

    def _claim(self, touch: Touch, rows: Array, old: Array) -> Array:
        """Marks cells as written, and says which of them were not."""
        sites = self._cells.column("sites", np.int32)
        is_first = np.asarray(sites.take(rows) == 0)
        sites[rows] = touch.site + 1
        if self.tracks_reads:
            self._cells.column("is read", bool)[rows] = False
        elif not is_on_chip(self.buffer):
            self._cells.column("before", self._dtype)[rows[is_first]] = old[is_first]
            self._cells.column("is marked", bool)[rows[touch.lanes.crowd.is_marked[touch.lanes.group]]] = True
            self._written = None
        return is_first

    def _check(self, touch: Touch, rows: Array, others: list[Visitors], *values: Array) -> None:
        for visitors in others:
            places, across = visitors.rivals(rows, touch.lanes)
            for is_across in (True, False) if len(places) else ():
                for launch, place in worst_of(touch.lanes, places[across == is_across], touch.offsets):
                    id_ = "race" if is_across else "missing-barrier"
                    self._report(touch, launch, place, id_, *(v[place] for v in values), across=is_across)

    def _report(
        self, touch: Touch, launch: int, place: int, id_: Any, *held: Any, across: bool = False
    ) -> None:
        whole = not self.holds_floats and touch.type.bytes == self.grain
        values = [(from_bits(value, touch.type) if whole else value).item() for value in held]
        fault = fault_at(id_, touch.access, self.buffer, touch.offsets[place], *values)
        self._journal.add(launch, fault._replace(across_groups=across))

    def _split(self, values: Array, type_: Scalar) -> list[Array]:
        if self.holds_floats:
            return [values]
        return list(np.ascontiguousarray(as_bits(values, type_)).view(self._dtype).reshape(len(values), -1).T)

    def _joined(self, pieces: list[Array], type_: Scalar) -> Array:
        if self.holds_floats:
            return pieces[0]
        return np.asarray(
            from_bits(pieces[0] if len(pieces) == 1 else np.stack(pieces, axis=1).ravel(), type_)
        )


def _differ(a: Array, b: Array) -> Array:
    differs: Array = a != b
    return differs & ((a == a) | (b == b)) if a.dtype.kind == "f" and np.count_nonzero(differs) else differs
