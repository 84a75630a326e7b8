"""Checks on how a work-group shares a local array, from every access that one group makes to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..ir.values import Value
from ..passes.domains import Domain, Repeat, loops_of, values_of
from ..passes.facts import Site
from ..passes.uniformity import LOCAL_IDS, varies_by_lane
from ..trace.sampling import Points
from ..trace.scope import Scope
from .enumeration import Enumerator, active_lanes, followed, is_exact, some_groups

_MAX_ARRAY_BYTES = 1 << 18
_READ_ITERATIONS = 3


class Touch(NamedTuple):
    domain: Domain
    offset: Value
    bytes: int

    @staticmethod
    def of(site: Site) -> "Touch":
        return Touch(site.domain, site.offset, site.access.bytes)

    def values(self) -> list[Value]:
        return [*values_of(self.domain), self.offset]

    def points(self, enumerator: Enumerator, needs: frozenset[Value] = frozenset()) -> Points:
        points = enumerator.points(self.domain, self.offset.reads | needs | frozenset(LOCAL_IDS))
        return followed(points, self.values())

    def cells(self, points: Points, cell_bytes: int) -> Array:
        """A row for each active lane, with a number for each cell that it touches, apart for each launch."""
        offset = np.clip(points.scope(self.offset), 0, _MAX_ARRAY_BYTES - self.bytes)
        first = active_lanes(points, (offset + points.launch[:, None] * _MAX_ARRAY_BYTES) // cell_bytes)
        return first[:, None] + np.arange(self.bytes // cell_bytes)


def _cell_bytes(touches: Sequence[Touch]) -> int:
    return int(np.gcd.reduce([touch.bytes for touch in touches]))


def _launches_with(cells: Array, cell_bytes: int, length: int) -> Array:
    return np.bincount(cells * cell_bytes // _MAX_ARRAY_BYTES, minlength=length) > 0


@dataclass(frozen=True)
class UnwrittenRead:
    """A load of a cell that no store of the group reaches."""

    reads: tuple[Touch, ...]
    writes: tuple[Touch, ...]

    def values(self) -> list[Value]:
        return [value for touch in self.reads + self.writes for value in touch.values()]

    def find(self, scope: Scope, warp_size: int) -> Array:
        found, data = np.zeros(scope.length, bool), scope.data
        # A store under an unknown test may happen, so it counts.
        writes = [
            write._replace(
                domain=tuple(s for s in write.domain if isinstance(s, Repeat) or not data.is_guess(s))
            )
            for write in self.writes
        ]
        if not all(is_exact(scope, write.domain, write.offset) for write in writes):
            return found
        reads = [read for read in self.reads if is_exact(scope, read.domain, read.offset)]
        cell = _cell_bytes([*self.reads, *writes])
        tests = [value for touch in reads + writes for value in values_of(touch.domain)]
        for group in some_groups(scope, tests, first=False):
            every, some = Enumerator(group, warp_size), Enumerator(group, warp_size, _READ_ITERATIONS)
            written = np.zeros(scope.length * _MAX_ARRAY_BYTES // cell + 1, bool)
            for write in writes:
                written[write.cells(write.points(every), cell)] = True
            for read in reads:
                cells = read.cells(read.points(some), cell)
                found |= _launches_with(cells[~written[cells]], cell, scope.length) & ~every.partial
        return found


@dataclass(frozen=True)
class Collision:
    """Work-items that store different values to one cell in the same execution of a store."""

    write: Touch
    value: Value

    def values(self) -> list[Value]:
        return [*self.write.values(), self.value]

    def find(self, scope: Scope, warp_size: int) -> Array:
        write = self.write
        if not is_exact(scope, write.domain, write.offset) or not varies_by_lane(self.value):
            return np.zeros(scope.length, bool)
        points = write.points(Enumerator(scope, warp_size, 1))
        cells = write.cells(points, write.bytes)[:, 0]
        # Unknown data is a function of its address here, so equal loads give equal values.
        values = active_lanes(points, points.scope(self.value))
        moment: Any = np.uint64(0)
        for loop in loops_of(write.domain):
            moment = moment * np.uint64(1_000_003) + np.asarray(points.scope(loop.counter)).astype(np.uint64)
        moments = active_lanes(points, moment)
        order = np.lexsort((cells, moments))
        cells, moments, values = cells[order], moments[order], values[order]
        differ = (values[1:] != values[:-1]) & (values[1:] == values[1:])
        clash = (cells[1:] == cells[:-1]) & (moments[1:] == moments[:-1]) & differ
        return _launches_with(cells[1:][clash], write.bytes, scope.length)


@dataclass(frozen=True)
class LostValue:
    """In an array that is combined in place, a cell whose last value nothing reads."""

    touches: tuple[Touch, ...]
    """In the order of the text."""
    is_write: tuple[bool, ...]

    def values(self) -> list[Value]:
        return [value for touch in self.touches for value in touch.values()]

    def find(self, scope: Scope, warp_size: int) -> Array:
        if not all(is_exact(scope, touch.domain, touch.offset) for touch in self.touches):
            return np.zeros(scope.length, bool)
        every, cell = Enumerator(scope, warp_size), _cell_bytes(self.touches)
        cells, times, writes = [], [], []
        for place, touch in enumerate(self.touches):
            points = touch.points(every)
            touched = touch.cells(points, cell)
            cells.append(touched.ravel())
            times.append(np.repeat(active_lanes(points, self._time(place, points)), touched.shape[1]))
            writes.append(np.full(touched.size, self.is_write[place]))
        order = np.lexsort((np.concatenate(times), np.concatenate(cells)))
        ordered = np.concatenate(cells)[order]
        lost = np.concatenate(writes)[order] & (ordered != np.append(ordered[1:], -1))
        return np.asarray(_launches_with(ordered[lost], cell, scope.length) & ~every.partial)

    def _time(self, place: int, points: Points) -> Any:
        """Rises in the order of execution: each loop squeezes its iterations into the places of its text."""
        time: Any = float(place)
        for loop in reversed(loops_of(self.touches[place].domain)):
            inside = [
                i
                for i, t in enumerate(self.touches)
                if loop.counter in (r.counter for r in loops_of(t.domain))
            ]
            start, length = inside[0], inside[-1] + 1 - inside[0]
            iteration = points.scope(loop.counter) + (time - start) / length
            time = start + length * iteration / (iteration + 1)
        return time
