"""Picks weighted warps, work-groups and iterations that stand for all executions of a block."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...arrays import Array, ceil_div, ragged_range
from ...ir.build import binary
from ...ir.values import Op, Value
from ...passes.domains import Domain, Repeat, loops_of, tests_of, values_of
from ...passes.induction import ENDLESS_TRIPS, comparison, trip_count
from ...passes.polynomial import add, collect, polynomial, value_of
from ...passes.uniformity import (
    GROUP_COUNTS,
    GROUP_IDS,
    LANE_IDS,
    LOCAL_IDS,
    LOCAL_SIZES,
    reads_group,
    varies_in_launch,
)
from ..evaluation.scope import ASSUMED_TRIPS, Scope

Kept = TypeVar("Kept")

_GOLDEN = 0.6180339887498949
_MAX_STRATA = 64
_HALVING_STRATA = 12
MAX_POINTS = 1 << 18
_FEW_GROUPS = 6
_EDGE_WARPS = 10
_MAX_WARPS = 1 << 30
_CACHED_STAGES = 24
_CACHED_KINDS = 6
_PLANNED_STEPS = 40
_SAMPLED = frozenset({Op.LOCAL_ID, Op.GROUP_ID, Op.GLOBAL_ID, Op.COUNTER})
_WITHIN_GROUP = frozenset({Op.LOCAL_ID, Op.LOCAL_SIZE, Op.GLOBAL_OFFSET, Op.PARAM, Op.ARG, Op.WARP_SIZE})


@dataclass(frozen=True)
class Points:
    """Each point is one execution of a block by one warp."""

    scope: Scope
    launch: Array
    warp: Array
    """Its number in the work-group."""
    warps: Array
    """How many warps of a work-group that one stands for."""
    repeats: Array
    """How many executions by that warp the point stands for, on average over the work-groups."""
    active: Array | None
    """The lanes that take part; None while a point is a whole work-group."""

    def __len__(self) -> int:
        return len(self.launch)

    def take(self, origin: Array, bindings: dict[Value, Any] | None = None, weight: Any = 1.0) -> "Points":
        return Points(
            self.scope.child(origin, bindings),
            self.launch[origin],
            self.warp[origin],
            self.warps[origin],
            self.repeats[origin] * weight,
            None if self.active is None else self.active.take(origin, axis=0),
        )

    def where(self, test: Any) -> "Points":
        if np.all(test):
            return self
        if self.active is None:
            return self.take(np.flatnonzero(np.broadcast_to(test, (len(self), 1))))
        active = self.active & test
        running = _lanes_in(active) > 0
        masked = replace(self, active=active)
        return masked if running.all() else masked.take(np.flatnonzero(running))


def _lanes_in(active: Array) -> Array:
    """Of each point. A reduction along so short an axis takes several times as long."""
    return np.asarray(np.einsum("ij->i", active.view(np.uint8), dtype=np.min_scalar_type(active.shape[1])))


class Counts(NamedTuple):
    """Executions of a block in an average work-group."""

    items: Array
    warps: Array
    longest: Array
    """By the warp that executes it most."""
    first_warp: Array
    last_warp: Array
    """Of those that execute it."""


def strata(sizes: Array, most: Any) -> tuple[Array, Array, Array]:
    """At most `most` samples of each range: their owner, place and weight.

    Edges differ from the interior, so the last and then the first get a sample of their own.
    """
    taken = np.minimum(sizes, most)
    owner, j = ragged_range(taken)
    size, taken = sizes[owner], taken[owner]
    if (taken == size).all():
        return owner, j, np.ones(len(j))
    first, last = (taken > 2).astype(int), (taken > 1).astype(int)
    width = (size - first - last) / (taken - first - last)
    # The jitter keeps evenly spaced samples from falling in step with tests such as `i % 2`.
    place = first + ((j - first + (0.5 + (j - first) * _GOLDEN) % 1) * width).astype(np.int64)
    is_first, is_last = j < first, j >= taken - last
    place = np.where(is_first, 0, np.where(is_last, size - 1, place))
    return owner, place, np.where(is_first | is_last, 1.0, width)


class Sampler:
    """Samples the launches of `scope` with about `detail` points each."""

    def __init__(self, scope: Scope, warp_size: int, detail: int, most_points: int = MAX_POINTS) -> None:
        self._most_points = most_points
        self.scope, self.warp_size, self._detail = scope, warp_size, detail
        self.group_size = np.prod([scope.column(size) for size in LOCAL_SIZES], axis=0)
        launches, ones = np.arange(scope.length), np.ones(scope.length)
        self._root = Points(scope, launches, launches, ones, ones, None)
        self._shared: OrderedDict[Hashable, Scope] = OrderedDict()
        self._recent: OrderedDict[frozenset[Value], OrderedDict[Domain, Points]] = OrderedDict()
        self._cache: OrderedDict[tuple[Any, ...], Points] = OrderedDict()

    def shared(self, key: Hashable, make: Callable[[], Scope]) -> Scope:
        """The scope that a recent query made for this key, or a new one."""
        return _keep(self._shared, key, self._shared.get(key) or make(), _CACHED_STAGES)

    def counts(self, domain: Domain) -> Counts:
        points, length = self.points(domain), self.scope.length
        executions = np.bincount(points.launch, points.warps * points.repeats, length)
        if points.active is None:
            warps = ceil_div(self.group_size, self.warp_size)
            return Counts(executions * self.group_size, executions * warps, executions, 0 * warps, warps - 1)
        lanes = _lanes_in(points.active)
        items = np.bincount(points.launch, points.warps * points.repeats * lanes, length)
        longest = np.zeros(length)
        each = points.launch * (int(points.warp.max(initial=0)) + 1) + points.warp
        np.maximum.at(longest, points.launch, np.bincount(each, points.repeats)[each])
        first, last = np.full(length, _MAX_WARPS), np.full(length, -1)
        np.minimum.at(first, points.launch, points.warp)
        np.maximum.at(last, points.launch, points.warp)
        return Counts(items, executions, longest, first, last)

    def points(self, domain: Domain, needs: frozenset[Value] = frozenset()) -> Points:
        """Only the ids and counters that the domain reads, or that are in `needs`, are sampled."""
        if len(domain) > _PLANNED_STEPS:
            return self._extended(domain, frozenset(source for source in needs if source.op in _SAMPLED))
        points, key = self._root, tuple[Any, ...]()
        domain = self.tightened(domain)
        stages = list(self._stages(domain, needs.union(*(value.gist for value in values_of(domain)))))
        start = next((n for n in range(len(stages), 0, -1) if tuple(stages[:n]) in self._cache), 0)
        if start:
            key = tuple(stages[:start])
            points = _keep(self._cache, key, self._cache[key], _CACHED_STAGES)
        for stage in stages[start:]:
            key += (stage,)
            points = _keep(self._cache, key, stage[0](self, points, *stage[1:]), _CACHED_STAGES)
        return points

    def _extended(self, domain: Domain, needs: frozenset[Value]) -> Points:
        """From the points of all but the last step, so that a long row of `else if` takes linear time."""
        # Each kind of sample has its own cache, or two would keep pushing each other out.
        recent = _keep(self._recent, needs, self._recent.get(needs, OrderedDict()), _CACHED_KINDS)
        if (points := recent.get(domain)) is None:
            step = domain[-1]
            outer = needs.union(*(value.gist for value in values_of((step,))))
            if isinstance(step, Repeat):
                most = self.strata_for(self._detail, 3) if step.counter in needs else 0
                points = self._repeat(self.points(domain[:-1], outer - {step.counter}), step, most)
            else:
                points = self._test(self.points(domain[:-1], outer), step)
        return _keep(recent, domain, points, _CACHED_STAGES // 2)

    def _stages(
        self, domain: Domain, needs: frozenset[Value]
    ) -> Iterator[tuple[Callable[..., Points], ...] | Any]:
        kind, detail = type(self), self._detail
        early = [test for test in tests_of(domain) if all(s.op in _WITHIN_GROUP for s in test.gist)]
        groups = [
            d
            for d in range(3)
            if GROUP_IDS[d] in needs or any(s.dimension == d for s in needs if s.op is Op.GLOBAL_ID)
        ]
        axes = len(groups) + sum(loop.counter in needs for loop in loops_of(domain))
        if not needs.isdisjoint(LANE_IDS):
            warps = self.warp_strata(axes)
            detail //= min(warps, int(ceil_div(self.group_size.max(), self.warp_size)))
            # Few warps may pass a test on the local id, so it meets them all before any is left out.
            yield kind._split_into_warps, None if early else warps, tuple(groups)
            if early:
                yield from ((kind._test, test) for test in early)
                yield kind._thin_warps, warps, tuple(groups)
        else:
            early = []
        most = self.strata_for(detail, axes)
        for step in [*(step for step in domain if step not in early), None]:
            for d in list(groups):
                if step is None or any(reads_group(value, d) for value in values_of((step,))):
                    groups.remove(d)
                    yield kind.spread_over_groups, d, most
            if isinstance(step, Repeat):
                yield kind._repeat, step, most if step.counter in needs else 0
            elif step is not None:
                yield kind._test, step

    def thinned(self, points: Points) -> Points:
        """Fewer points, drawn evenly by weight: enough for a mean, though not for a total."""
        length, most = self.scope.length, max(self._detail // 4, 2)
        if len(points) <= length * most:
            return points
        order = np.argsort(points.launch, kind="stable")
        launch, weight = points.launch[order], (points.warps * points.repeats)[order]
        share = weight / np.bincount(launch, weight, length)[launch]
        draws = np.diff(np.floor(np.cumsum(share) * most + 0.5), prepend=0)
        drawn = np.flatnonzero(draws)
        return replace(points.take(order[drawn]), warps=np.ones(len(drawn)), repeats=draws[drawn])

    def tightened(self, domain: Domain) -> Domain:
        """A test that fails from some iteration on becomes a limit of the loop: exact, and cheaper."""
        if not loops_of(domain):
            return domain
        steps: list[Value | Repeat] = []
        for step in domain:
            loop = next((r for r in reversed(loops_of(tuple(steps))) if _reads(step, r.counter)), None)
            if loop and isinstance(step, Value) and self._ends_loop(step, loop):
                limits = (*loop.limits, trip_count(step, loop.counter))
                steps[steps.index(loop)] = loop._replace(limits=limits)
            else:
                steps.append(step)
        return tuple(steps)

    def _ends_loop(self, test: Value, loop: Repeat) -> bool:
        compared = comparison(test)
        if not compared or compared[0] not in (Op.LT, Op.LE) or not compared[1].type.is_signed:
            return False
        if not loop.limits or any(map(self.scope.data.is_guess, (test, *loop.limits))):
            return False
        excess = add(polynomial(compared[1]), polynomial(compared[2]), -1)
        parts = collect(excess, lambda atom: loop.counter in atom.gist)
        if set(parts) - {()} != {(loop.counter,)}:
            return False
        slope = value_of(parts[(loop.counter,)])
        return not varies_in_launch(slope) and bool(np.all(self.scope(slope) > 0))

    def warp_strata(self, axes: int) -> int:
        return max(3, self._detail >> min(axes, 3))

    def strata_for(self, detail: int, axes: int) -> int:
        return min(max(2, int(detail ** (1 / max(axes, 1)))), _MAX_STRATA)

    def _split_into_warps(self, points: Points, most: int | None, groups: tuple[int, ...]) -> Points:
        warps = ceil_div(self.group_size, self.warp_size)
        origin, warp, weight = strata(warps, self._warps_wanted(most, groups) if most else warps)
        item = (warp[:, None] * self.warp_size).astype(np.int32) + np.arange(self.warp_size, dtype=np.int32)
        active = item < self.group_size[origin, None]
        ids: dict[Value, Any] = dict.fromkeys(LOCAL_IDS, np.int32(0))
        widths = [self.scope.column(size) for size in LOCAL_SIZES]
        wide = [d for d in range(3) if widths[d].max() > 1] or [0]
        for d in wide[:-1]:
            item, ids[LOCAL_IDS[d]] = np.divmod(item, widths[d][origin, None])
        ids[LOCAL_IDS[wide[-1]]] = item
        scope = points.scope.child(origin, ids)
        return Points(scope, origin, warp, weight, np.ones(len(origin)), active)

    def _warps_wanted(self, most: int, groups: tuple[int, ...]) -> Any:
        """More where an edge group, whose warps differ most, is a large part of the launch."""
        few = [self.scope.column(GROUP_COUNTS[d]) <= _FEW_GROUPS for d in groups]
        return np.where(np.any(few, axis=0), max(most, _EDGE_WARPS), most)

    def _thin_warps(self, points: Points, most: int, groups: tuple[int, ...]) -> Points:
        present = np.bincount(points.launch, minlength=self.scope.length)
        if present.max() <= most:
            return points
        launch, place, weight = strata(present, self._warps_wanted(most, groups))
        return replace(points.take((np.cumsum(present) - present)[launch] + place), warps=weight)

    def spread_over_groups(self, points: Points, d: int, most: int) -> Points:
        groups = points.scope.column(GROUP_COUNTS[d])
        # Where points are scarce, the edge of a long row of groups is not worth one.
        wanted = np.where(groups > 4 * self._detail, 1 if most == 2 else most, most)
        origin, place, weight = strata(groups, wanted)
        return points.take(origin, {GROUP_IDS[d]: place.astype(np.int32)[:, None]}, weight / groups[origin])

    def _test(self, points: Points, test: Value) -> Points:
        scope = points.scope
        return points.where(scope.guess_test(test) if scope.data.is_guess(test) else scope(test))

    def _repeat(self, points: Points, loop: Repeat, most: int) -> Points:
        """`most` is 0 if all iterations are alike but for the lanes that have left the loop."""
        trips = trips_of(points.scope, loop)
        known = [limit for limit in loop.limits if not points.scope.data.is_guess(limit)]
        if most and any(source.op is Op.SEARCH for limit in known for source in limit.gist):
            most = max(most, _HALVING_STRATA)
        if points.active is None or trips.shape[1] == 1:
            if not most:
                return replace(points, repeats=points.repeats * trips[:, 0]).where(trips > 0)
            origin, place, weight = self.iterations(points, trips[:, 0], most)
            return points.take(origin, {loop.counter: place[:, None]}, weight)
        longest = np.where(points.active, trips, 0).max(axis=1)
        if len(points) > self._most_points:
            origin, place, weight = self.iterations(points, longest, 1)
            return points.take(origin, {loop.counter: place[:, None]}, weight).where(
                place[:, None] < trips[origin]
            )
        shortest = np.where(points.active, trips, ENDLESS_TRIPS).min(axis=1)
        full = self.iterations(points, shortest, most or 1)
        tail = self.iterations(points, longest - shortest, most or self.strata_for(self._detail, 2))
        origin = np.concatenate([full[0], tail[0]])
        place = np.concatenate([full[1], tail[1] + shortest[tail[0]]])[:, None]
        inside = points.take(origin, {loop.counter: place}, np.concatenate([full[2], tail[2]]))
        return inside.where(place < trips[origin])

    def iterations(self, points: Points, trips: Array, most: int) -> tuple[Array, Array, Array]:
        """Deep in a nest of loops, each point keeps a single iteration."""
        return strata(trips, min(most, max(1, self._most_points // max(len(trips), 1))))


def _keep(cache: OrderedDict[Any, Kept], key: Hashable, entry: Kept, most: int) -> Kept:
    cache[key] = entry
    cache.move_to_end(key)
    if len(cache) > most:
        cache.popitem(last=False)
    return entry


def _reads(step: Value | Repeat, counter: Value) -> bool:
    return any(counter in value.gist for value in values_of((step,)))


@lru_cache(maxsize=4096)
def _least(limits: tuple[Value, ...]) -> Value:
    """By halves, most of which the blocks of a loop with many exits have in common."""
    half = len(limits) // 2
    return binary(Op.MIN, _least(limits[:half]), _least(limits[half:])) if half else limits[0]


def trips_of(scope: Scope, loop: Repeat) -> Array:
    """A bound that is known wins over one that depends on unknown data."""
    if known := tuple(filterfalse(scope.data.is_guess, loop.limits)):
        trips = np.maximum(scope(_least(known)), 0)
    else:
        trips = scope.guess_trips(loop.limits[0]) if loop.limits else np.int64(ASSUMED_TRIPS)
    if trips.max(initial=0) >= ENDLESS_TRIPS:
        scope.effort.endless.add(loop.counter)
        trips = np.where(trips >= ENDLESS_TRIPS, ASSUMED_TRIPS, trips)
    return trips if np.ndim(trips) else np.full((scope.length, 1), trips)
