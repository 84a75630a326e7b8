"""Checks on single accesses and barriers. Each can show that a launch goes wrong, never that it is right."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..ir.values import Value
from ..passes.addresses import address_of
from ..passes.domains import Domain, loops_of, tests_of, values_of
from ..passes.facts import Facts, Site
from ..passes.uniformity import (
    GROUP_COUNTS,
    GROUP_IDS,
    LOCAL_IDS,
    LOCAL_SIZES,
    reads_group,
    varies_by_lane,
)
from ..trace.ranges import Ranges
from ..trace.sampling import trips_of
from ..trace.scope import Scope
from .enumeration import Enumerator, followed, is_exact, some_groups

_ITERATIONS = 4


@dataclass(frozen=True)
class Overrun:
    """An access outside its buffer, whose size in bytes is `size`."""

    domain: Domain
    offset: Value
    bytes: int
    size: Value

    def values(self) -> list[Value]:
        return [*values_of(self.domain), self.offset, self.size]

    def find(self, scope: Scope, warp_size: int) -> Array:
        found = np.zeros(scope.length, bool)
        if not is_exact(scope, self.domain, self.offset):
            return found
        ranges = Ranges(scope, self.domain)
        low, high = ranges(self.offset)
        rows = np.flatnonzero(ranges.reached & ((low < 0) | (high + self.bytes > scope.column(self.size))))
        for group in some_groups(scope.child(rows), self.values()) if len(rows) else ():
            points = Enumerator(group, warp_size, _ITERATIONS).points(self.domain, self.offset.reads)
            points = followed(points, self.values())
            offset = points.scope(self.offset)
            outside = points.where((offset < 0) | (offset + self.bytes > points.scope(self.size)))
            found[rows[outside.launch]] = True
        return found


@dataclass(frozen=True)
class DivergentBarrier:
    """A barrier that some work-items of a group reach more often than others."""

    domain: Domain

    def values(self) -> list[Value]:
        return values_of(self.domain)

    def find(self, scope: Scope, warp_size: int) -> Array:
        found = np.zeros(scope.length, bool)
        if not is_exact(scope, self.domain) or not any(map(varies_by_lane, self.values())):
            return found
        for group in some_groups(scope, self.values()):
            found |= self._diverges(group, warp_size)[0]
        for d in range(3):
            if any(reads_group(value, d) for value in self.values()):
                found |= self._at_edge(scope, d, warp_size)
        return found

    def _diverges(self, group: Scope, warp_size: int) -> tuple[Array, Array]:
        enumerator = Enumerator(group, warp_size)
        counts = enumerator.counts(self.domain)
        everyone = Enumerator(group, warp_size).counts((), frozenset(LOCAL_IDS + GROUP_IDS)).items
        uneven = ~np.isclose(counts.items, counts.longest * everyone, rtol=1e-9)
        return uneven & ~enumerator.partial, counts.longest

    def _at_edge(self, scope: Scope, d: int, warp_size: int) -> Array:
        """Bisects for the group in which the data ends, since the launch may reach past it."""

        def at(rows: Array, place: Array) -> tuple[Array, Array]:
            ids: dict[Value, Any] = dict.fromkeys(GROUP_IDS, np.int32(0))
            return self._diverges(
                scope.child(rows, ids | {GROUP_IDS[d]: place.astype(np.int32)[:, None]}), warp_size
            )

        rows = np.arange(scope.length)
        low, high = np.zeros(scope.length, int), scope.column(GROUP_COUNTS[d]) - 1
        found, at_start = at(rows, low)
        rows = rows[at(rows, high)[1] != at_start]
        while len(rows := rows[(high[rows] - low[rows] > 1) & ~found[rows]]):
            middle = (low[rows] + high[rows]) // 2
            found[rows], passes = at(rows, middle)
            same = passes == at_start[rows]
            low[rows[same]], high[rows[~same]] = middle[same], middle[~same]
        return found


@dataclass(frozen=True)
class FixedTile:
    """A store whose index gives each group a fixed share, which only one group size fills exactly."""

    domain: Domain
    offset: Value
    bases: tuple[Value, ...]
    d: int

    @staticmethod
    def of(site: Site, facts: Facts, d: int) -> "FixedTile | None":
        strides = dict(site.address.terms)
        if site.access.kind != "store" or LOCAL_IDS[d] not in strides or GROUP_IDS[d] not in strides:
            return None
        limits = [limit for loop in loops_of(site.domain) for limit in loop.limits]
        adapts = any(LOCAL_SIZES[d] in value.reads for value in (*strides.values(), *limits))
        picks_lanes = [t for t in tests_of(site.domain) if LOCAL_IDS[d] in t.reads and not reads_group(t, d)]
        if adapts or picks_lanes or any(map(varies_by_lane, limits)) or any(index.args for index in strides):
            return None
        stores = [
            s for s in facts.sites if s.access.kind == "store" and s.access.buffer is site.access.buffer
        ]
        bases = dict.fromkeys(s.address.base for s in stores if s.address.terms == site.address.terms)
        return FixedTile(site.domain, site.offset, tuple(bases), d)

    def values(self) -> list[Value]:
        return [*values_of(self.domain), self.offset, *self.bases]

    def find(self, scope: Scope, warp_size: int) -> Array:
        strides = {index: np.abs(scope.column(stride)) for index, stride in address_of(self.offset).terms}
        item, share = strides[LOCAL_IDS[self.d]], strides[GROUP_IDS[self.d]]
        covered = item * scope.column(LOCAL_SIZES[self.d])
        counts = {loop.counter: trips_of(scope, loop)[:, 0] for loop in loops_of(self.domain)}
        counts |= {LOCAL_IDS[d]: scope.column(LOCAL_SIZES[d]) for d in range(3) if d != self.d}
        for index, count in counts.items():
            if index in strides:
                covered = covered * np.where((item <= strides[index]) & (strides[index] < share), count, 1)
        bases = np.sort([scope.column(base) for base in self.bases], axis=0)
        apart = np.diff(bases, axis=0)
        covered = covered * (1 + ((apart >= item) & (bases[1:] - bases[0] < share) & (item > 0)).sum(axis=0))
        return np.asarray((item < share) & (covered != share))
