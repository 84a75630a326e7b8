"""Which loops the compiler unrolls, and what that and hoisting leave of an instruction's executions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...hardware.device import Device
from ...ir.kernel import Buffer
from ...ir.values import Op, Value
from ...passes.counting.tally import Variation, variation_of
from ...passes.domains import Domain, loops_of
from ...passes.facts import Facts, Loop
from ...passes.uniformity import counters_in, known_to_compiler
from ..evaluation.scope import Scope
from ..measuring.sampling import Counts

FULL_UNROLL_INSTRUCTIONS = 512
"""The longest code that a loop is unrolled into without being asked."""
_PRIVATE_ARRAY_BONUS = 4
"""Compilers go further where unrolling moves an array into registers."""
_PARTIAL_FACTOR = 4
_PARTIAL_BODY_INSTRUCTIONS = 48
_EAGER_BODY_INSTRUCTIONS = 64
_TINY_FACTOR = 16
_TINY_BODY_INSTRUCTIONS = 7


class Unrolled(NamedTuple):
    trips: Array
    """The mean, and at least 1."""
    full: Array
    factor: Array
    """Copies of the body."""
    instructions: Array
    """Of all copies."""
    is_split: Array
    """Whether the compiler unrolls it in part, even if it runs too few times to gain by that."""


def _trips(loop: Loop) -> Value | None:
    """If they can be computed before the loop."""
    limits = loop.repeat.limits
    if len(limits) != 1:
        return None
    trips = limits[0].args[1] if limits[0].op is Op.SELECT else limits[0]
    trips = trips.args[0] if trips.op is Op.MAX else trips
    return None if trips.op is Op.SEARCH else trips


def _needs_division(trips: Value) -> bool:
    return trips.op is Op.DIV and not known_to_compiler(trips.args[1])


class Unrolling:
    def __init__(
        self, facts: Facts, scope: Scope, counts: Callable[[Domain], Counts], device: Device
    ) -> None:
        self._facts, self._scope, self._device = facts, scope, device
        self._private = [site for site in facts.sites if site.access.buffer.space == "private"]
        self._indexing = frozenset[Value]().union(*(counters_in(site.offset) for site in self._private))
        local = (site for site in facts.sites if site.access.buffer.space == "local")
        self._indexing_local = frozenset[Value]().union(*(counters_in(site.offset) for site in local))
        self.chasing = facts.chasing
        self.loops: dict[Value, Unrolled] = {}
        self._shares: dict[tuple[Any, ...], Any] = {}
        self._copies: dict[tuple[Value, ...], dict[Value, Array]] = {}
        inner: dict[Value | None, list[Unrolled]] = defaultdict(list)
        for loop in reversed(facts.loops):
            trips = counts(loop.domain).longest / np.maximum(counts(loop.domain[:-1]).longest, 1e-30)
            unrolled = self._decide(loop, np.maximum(trips, 1), inner[loop.repeat.counter])
            self.loops[loop.repeat.counter] = unrolled
            inner[loop.parent].append(unrolled)
        outermost = inner[None]
        self.code_instructions = sum((loop.instructions for loop in outermost), np.zeros(scope.length))

    def _decide(self, loop: Loop, trips: Array, inner: list[Unrolled]) -> Unrolled:
        body = sum((child.instructions for child in inner), np.full(len(trips), max(loop.instructions, 1.0)))
        hint, limits = loop.repeat.unroll, loop.repeat.limits
        constant = bool(limits) and all(map(known_to_compiler, limits))
        if isinstance(hint, Value):
            factor = np.maximum(self._scope.column(hint), 1)
            full = constant & (factor >= trips)
        else:
            bonus = _PRIVATE_ARRAY_BONUS if loop.repeat.counter in self._indexing else 1
            most = self._device.unroll_instructions if hint == "full" else FULL_UNROLL_INSTRUCTIONS * bonus
            full = constant & (trips * body <= most)
            innermost = np.all([child.full for child in inner], axis=0)
            factor = np.where(innermost, self._partial_factor(loop, body, constant), 1)
        copies = np.where(full, trips, np.minimum(factor, trips))
        return Unrolled(trips, full, copies, body * copies, ~full & (factor > 1))

    def _partial_factor(self, loop: Loop, body: Array, constant: bool) -> Any:
        device, trips = self._device, _trips(loop)
        if loop.repeat.unroll == "full":
            return np.where(body <= _PARTIAL_BODY_INSTRUCTIONS, _PARTIAL_FACTOR, 1)
        if trips is None or loop.synchronises or (loop.may_wrap and not constant):
            return 1
        is_plain = not loop.branches and not _needs_division(trips)
        if device.unrolls_eagerly:
            is_tiny = is_plain & (body <= _TINY_BODY_INSTRUCTIONS)
            return np.where(
                is_tiny, _TINY_FACTOR, np.where(body <= _EAGER_BODY_INSTRUCTIONS, _PARTIAL_FACTOR, 1)
            )
        if device.keeps_loops_rolled and not constant and loop.repeat.counter not in self._indexing_local:
            return 1
        return np.where(is_plain & (body <= _PARTIAL_BODY_INSTRUCTIONS), _PARTIAL_FACTOR, 1)

    def preparations(self) -> Iterator[tuple[Domain, Variation, str, Any]]:
        """The operations that split a count at run time between an unrolled loop and its remainder."""
        for loop in self._facts.loops:
            trips, unrolled = _trips(loop), self.loops[loop.repeat.counter].is_split
            if trips is not None and not known_to_compiler(trips) and np.any(unrolled):
                domain = loop.domain[:-1]
                outer = frozenset(repeat.counter for repeat in loops_of(domain))
                count = variation_of(trips)
                yield domain, count._replace(loops=outer), "remainder loop", unrolled
                if _needs_division(trips):
                    yield domain, count, "div uint", unrolled

    def share(self, domain: Domain, variation: Variation) -> Any:
        """The share of its executions in the source that an instruction keeps."""
        counters = tuple(loop.counter for loop in loops_of(domain))
        key = (counters, variation.loops, variation.folded, variation.constant)
        if key not in self._shares:
            share: Any = 1.0
            pinned: Any = np.False_  # by a rolled loop further in, which the instruction cannot leave
            for counter in reversed(counters):
                loop = self.loops[counter]
                if counter not in variation.loops:
                    share = share / np.where(pinned, 1, loop.trips)
                    continue
                if counter in variation.folded:
                    share = share / np.where(pinned, 1, loop.factor)
                pinned = pinned | ~loop.full
            self._shares[key] = share * pinned if variation.constant else share
        return self._shares[key]

    def straight_copies(self, domain: Domain) -> dict[Value, Array]:
        """For each loop, how many of its iterations lie in one stretch of code without a jump back."""
        counters = tuple(loop.counter for loop in loops_of(domain))
        if counters not in self._copies:
            copies = self._copies[counters] = {}
            straight: Any = np.True_
            for counter in reversed(counters):
                copies[counter] = np.where(straight, self.loops[counter].factor, 1)
                straight = straight & self.loops[counter].full
        return self._copies[counters]

    def in_registers(self) -> dict[Buffer, Array]:
        """A private array lives in registers where unrolling makes every index a constant."""
        promoted = {site.access.buffer: np.ones(self._scope.length, bool) for site in self._private}
        for site in self._private:
            promoted[site.access.buffer] &= known_to_compiler(site.offset)
            for counter in counters_in(site.offset):
                promoted[site.access.buffer] &= self.loops[counter].full
        return promoted
