"""Bounds long loops alike in all candidates: each leaps over the same stretch of the memory that it walks."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import reduce
from math import lcm
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..execution.faults import is_on_chip
from ..execution.machine import Jump
from ..execution.program import Program
from ..ir.kernel import Block
from ..ir.values import Op, Value
from ..passes.domains import loops_of
from ..passes.facts import Facts, Loop
from ..passes.induction import ENDLESS_TRIPS, loop_of
from ..passes.uniformity import counters_in
from ..trace.evaluation.launches import Launches
from ..trace.evaluation.ranges import Ranges
from ..trace.evaluation.scope import Scope
from .space import Space

_MAX_ITERATIONS = 128
"""A nest of loops that runs no more often than this is followed in full."""
_VARIANTS = 4
_READING_ITERATIONS = 64
_LEAST_LEAP = 2
"""A leap must be this many times what is left before it."""


class Walk(NamedTuple):
    """One loop, in each launch."""

    trips: Array
    stride: Array
    """The bytes that an iteration moves on; 1 if it walks no memory."""


class Leap(NamedTuple):
    """In bytes."""

    start: int
    length: int
    total: float
    slack: float


class Shortening:
    def __init__(self, program: Program, first: Space, others: Space, most_calls: float) -> None:
        """The leaps suit the one candidate of `first`, and as many `others` as they can, in their order.

        There are none if `first`, whose `program` this is, takes at most `most_calls` numpy calls.
        """
        self.leaps: dict[Hashable, Leap] = {}
        facts = first.batches[0].facts
        if _calls(program, first.launches) <= most_calls:
            return
        strides: dict[Hashable, list[int]] = defaultdict(list)
        for variant, rows in others.batches[:_VARIANTS]:
            for loop, walk in _long_walks(variant, others.launches.take(rows)):
                strides[_site(loop)] += walk.stride.tolist()
        for loop, (trips, stride) in _long_walks(facts, first.launches):
            if leap := _leap(float(trips[0] * stride[0]), int(stride[0]), strides[_site(loop)]):
                self.leaps[_site(loop)] = leap

    def jumps(self, facts: Facts, launches: Launches) -> tuple[dict[Block, Jump], Array]:
        """By loop header; and the launches that cannot leap as the others do."""
        headers = {block.site: block for block in facts.kernel.blocks if block.site in self.leaps}
        loops = {_site(loop): loop for loop in facts.loops}
        unfit, jumps = np.full(len(launches), len(headers) < len(self.leaps)), {}
        for site, header in headers.items():
            leap, (trips, stride) = self.leaps[site], _walk(facts, loops[site], launches)
            unfit |= (leap.start % stride != 0) | (leap.length % stride != 0)
            unfit |= ~(np.abs(trips * stride - leap.total) <= leap.slack)
            if len(header.exits) < 2 or header.effects:
                # Only a test at the top catches a work-item that has leapt past its own end.
                fewest = _fewest_trips(loops[site], launches.scope(np.arange(len(launches))))
                unfit |= fewest * stride <= leap.start + leap.length
            jumps[header] = Jump(leap.start // stride, leap.length // stride)
        brief = first_and_last(facts, launches) if unfit.any() else {}
        for header, jump in jumps.items():
            jumps[header] = Jump(*np.where(unfit, brief.get(header, np.zeros_like(jump)), jump))
        return jumps, unfit


def first_and_last(facts: Facts, launches: Launches) -> dict[Block, Jump]:
    """Leaps from each loop's first iteration to its last, which serves to find faults but not to compare."""
    scope, headers = (
        launches.scope(np.arange(len(launches))),
        {block.site: block for block in facts.kernel.blocks},
    )
    free, jumps = {loop for loop, _ in _long_walks(facts, launches)}, {}
    for loop, _ in _long_walks(facts, launches, ("store", "atomic")):
        # One that reads the chip by its counter must go some way to meet what is unwritten.
        after = 1 if loop in free else _READING_ITERATIONS
        over = _fewest_trips(loop, scope) - 2 * after
        jumps[headers[_site(loop)]] = Jump(
            np.full(len(launches), after), np.where(over > 2 * (after - 1), over, 0)
        )
    return jumps


def _fewest_trips(loop: Loop, scope: Scope) -> Array:
    ranges = Ranges(scope, loop.domain[:-1])
    fewest = reduce(
        np.minimum, (ranges(limit).low for limit in loop.repeat.limits), np.full(scope.length, np.inf)
    )
    return np.where((fewest > 0) & (fewest < ENDLESS_TRIPS), fewest, 0).astype(np.int64)


def _leap(total: float, stride: int, others: list[int]) -> Leap | None:
    if not np.isfinite(total):
        return None
    unit, widest = stride, max(stride, *others, 1)
    for other in dict.fromkeys(others):
        if lcm(unit, other) <= min(3 * widest, total / (_LEAST_LEAP + 2)):
            unit = lcm(unit, other)
    start = max(unit, 2 * stride)
    length = int((total - start - stride - 1) // unit) * unit
    return Leap(start, length, total, 2.0 * max(unit, widest)) if length >= _LEAST_LEAP * start else None


def _site(loop: Loop) -> Hashable:
    return loop.repeat.counter.loop.site


def _nests(facts: Facts, walks: Mapping[Value, Walk]) -> Iterator[tuple[Loop, float]]:
    """Each loop, with how often its body runs at most."""
    most = {counter: walk.trips[np.isfinite(walk.trips)].max(initial=1) for counter, walk in walks.items()}
    for loop in facts.loops:
        yield loop, float(np.prod([most[step.counter] for step in loops_of(loop.domain)]))


def _calls(program: Program, launches: Launches) -> float:
    facts = program.facts
    walks = {loop.repeat.counter: _walk(facts, loop, launches) for loop in facts.loops}
    return sum(count * program.calls_in(loop.repeat.counter) for loop, count in _nests(facts, walks))


def _long_walks(
    facts: Facts, launches: Launches, kinds: tuple[str, ...] = ("load", "store", "atomic")
) -> Iterator[tuple[Loop, Walk]]:
    """Of the loops in long nests that may leap: those that index the chip by none of these `kinds`."""
    walks = {loop.repeat.counter: _walk(facts, loop, launches) for loop in facts.loops}
    long = {
        s.counter for loop, n in _nests(facts, walks) if n > _MAX_ITERATIONS for s in loops_of(loop.domain)
    }
    # A leap would leave part of an array on the chip unwritten, or spoil an index that the loop works out.
    on_chip = (site for site in facts.sites if is_on_chip(site.access.buffer) and site.access.kind in kinds)
    barred = {counter for site in on_chip for counter in counters_in(site.offset)}
    sources = {source for site in facts.sites for source in site.offset.reads} if long - barred else ()
    barred |= {loop_of(source) for source in sources if source.op is Op.RECUR}
    carrying = {source.origin.loop for source in sources if source.op is Op.UNKNOWN}
    for loop in facts.loops:
        if (counter := loop.repeat.counter) in long - barred and counter.loop not in carrying:
            yield loop, walks[counter]


def _walk(facts: Facts, loop: Loop, launches: Launches) -> Walk:
    scope, counter = launches.scope(np.arange(len(launches))), loop.repeat.counter
    trips = np.broadcast_to(Ranges(scope, loop.domain)(counter).high + 1, len(launches))
    sites = (
        site for site in facts.sites if not is_on_chip(site.access.buffer) and counter in site.offset.gist
    )
    for site in sorted(sites, key=lambda site: site.access.buffer.name):
        if stride := dict(site.address.terms).get(counter):
            return Walk(trips, np.maximum(np.abs(scope.column(stride)), 1))
    return Walk(trips, np.ones(len(launches), np.int64))
