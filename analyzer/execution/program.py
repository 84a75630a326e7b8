"""A kernel made ready to run: its tapes, and what each access must be watched for."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from ..errors import Position
from ..ir.build import TESTS
from ..ir.kernel import Access, Block, Buffer, Sync
from ..ir.types import Scalar
from ..ir.values import Op, Value
from ..passes.domains import tests_of
from ..passes.facts import Facts, Site
from ..passes.induction import comparison
from ..passes.polynomial import add, polynomial
from ..passes.uniformity import varies_by_lane
from ..trace.evaluation.data import Data
from .collectives import collective_of
from .dataflow import dataflow_of, defined_in, registers_in
from .faults import is_on_chip
from .tapes import Tapes

_CHOOSING = TESTS | {Op.MIN, Op.MAX, Op.AND, Op.OR}
_LOSSY = frozenset({Op.AND, Op.SHR, Op.DIV, Op.REM})
_CALLS_PER_SCALAR = 16
_UNFOLLOWED = ("unknown-function", "recursion", "inline-assembly", "unknown-pointer")


class Usage(NamedTuple):
    """How a kernel uses one buffer."""

    types: frozenset[Scalar]
    kinds: frozenset[str]
    compares: bool
    """Whether it has a compare-and-exchange, before which a plain read is usual."""


class Program:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.kernel = facts, facts.kernel
        self.flow = dataflow_of(self.kernel)
        self.number_of = {id(site.access): number for number, site in enumerate(facts.sites)}
        """Each access's place among the sites."""
        self.accesses = [site.access for site in facts.sites if self.flow.is_needed(site.access)]
        touching: dict[Buffer, list[Access]] = defaultdict(list)
        for access in self.accesses:
            for buffer in access.targets:
                touching[buffer].append(access)
        self.usage = {buffer: _usage(accesses) for buffer, accesses in touching.items()}
        self.outputs = [b for b in self.usage if b in facts.written and b.space in ("global", "image")]

    @cached_property
    def tapes(self) -> Tapes:
        return Tapes(self.flow)

    def calls_in(self, counter: Value) -> int:
        """About how many numpy calls one iteration of a loop takes, those of inner loops aside."""
        loops = sorted(self.flow.loops, key=lambda loop: len(loop.blocks))
        own = (
            b for b in self.flow.blocks if next((p.counter for p in loops if b in p.blocks), None) is counter
        )
        steps = [step for block in own for step in self.tapes.of_block[block.index].steps]
        return sum(
            _CALLS_PER_SCALAR * len(s.action.values) if isinstance(s.action, Access) else 2 for s in steps
        )

    @cached_property
    def obstacle(self) -> tuple[str, Position] | None:
        """What keeps it from being run."""
        for effect in self.flow.effects:
            if isinstance(effect, Sync) and effect.results and not collective_of(effect.name):
                return effect.name, effect.position
            if isinstance(effect, Access) and effect.aliases and not effect.choice:
                return "a pointer that was read from memory", effect.position
        for assumption in self.kernel.assumptions:
            if assumption.id in _UNFOLLOWED:
                return assumption.id.replace("-", " "), assumption.position
        unmade = (v for v in self.flow.live if v.op is Op.UNKNOWN and v not in self.flow.inputs)
        return next(((v.origin.reason.replace("-", " "), self.kernel.position) for v in unmade), None)

    @cached_property
    def data_tests(self) -> frozenset[Value]:
        """The comparisons that the contents of memory decide."""
        return frozenset(v for v in self.flow.live if v.op in TESTS and self.flow.feeders(v))

    @cached_property
    def indirect(self) -> frozenset[int]:
        """The sites whose address the contents of memory decide, if only by way of a branch."""
        is_guess = Data({}).is_guess
        return frozenset(number for number, site in enumerate(self.facts.sites) if is_guess(site.offset))

    @cached_property
    def chooses(self) -> bool:
        """Whether it picks among data, as a maximum does, so that a lost input seldom changes a result."""
        values = (
            value for value in self.flow.live if value.op in _CHOOSING and value.type is not Scalar.BOOL
        )
        compared = [*values, *self.data_tests]
        updates = [access.update.action for access in self.accesses if access.update]
        names = [sync.name for sync, _ in self.facts.syncs]
        return (
            any(all(map(self.flow.feeders, value.args)) for value in compared)
            or not _CHOOSING.isdisjoint(updates)
            or any(name.endswith(("_min", "_max")) for name in names)
        )

    @cached_property
    def cut_sums(self) -> list[Value]:
        """Integer sums of data that are capped, wrapped or narrowed, which only large data show."""

        def is_sum(value: Value) -> bool:
            is_shared = value.op is Op.LOAD and value.read.buffer.space == "local"
            return is_shared or (value.op in (Op.ADD, Op.PHI) and bool(self.flow.feeders(value)))

        def cuts(value: Value) -> bool:
            return value.op in (Op.MIN, Op.MAX, Op.REM) or (value.op is Op.CAST and value.type.bytes < 4)

        return [
            value
            for value in self.flow.live
            if value.type.is_integer and cuts(value) and self.flow.feeders(value)
            if any(map(is_sum, value.args))
            if not all(map(self.flow.feeders, value.args[1:])) or value.op is Op.CAST
        ]

    @cached_property
    def loses_bits(self) -> bool:
        """Whether it keeps only a part of some data, so that different inputs often give one result."""

        def loses(value: Value) -> bool:
            is_rounded = value.op is Op.CAST and value.args[0].type.is_float
            return value.type.is_integer and (is_rounded or value.op in _LOSSY)

        return bool(self.data_tests) or any(loses(v) and self.flow.feeders(v) for v in self.flow.live)

    @cached_property
    def weighed(self) -> frozenset[int]:
        """The sites that load an input for a test, minimum or maximum, where most inputs leave no trace."""
        tests = (value for value in self.flow.live if value.op in TESTS | {Op.MIN, Op.MAX})
        read = frozenset[Value]().union(*(test.gist for test in tests))
        loads = (
            a for a in self.accesses if a.buffer.space == "global" and a.buffer not in self.facts.written
        )
        return (
            frozenset(self.number_of[id(a)] for a in loads if not read.isdisjoint(a.values)) - self.indirect
        )

    @cached_property
    def combining(self) -> dict[Buffer, Site]:
        """A store to each local array that is folded in place, or that one work-item draws a result from."""
        stores, feeders = [s for s in self.facts.sites if s.access.kind != "load"], self.flow.feeders
        drawn = {
            buffer
            for site in stores
            if not is_on_chip(site.access.buffer) and any(map(_picks_one, tests_of(site.domain)))
            for value in site.access.values
            for buffer in feeders(value)
        }
        return {
            site.access.buffer: site
            for site in stores
            if site.access.buffer.space == "local"
            and site.access.kind == "store"
            and site.access.buffer in drawn.union(*map(feeders, site.access.values))
        }

    @cached_property
    def takes_turns(self) -> bool:
        """Whether the order of atomics can show, as it does in a ticket from a counter."""
        updates = (access.update for access in self.accesses if access.update)
        return any(
            u.expected is None and (u.old in self.flow.live or u.action == "exchange") for u in updates
        )

    @cached_property
    def rounds_data(self) -> bool:
        """Whether floats pass through their bits, and so lose the precision of doubles."""
        mixed = (usage.types for buffer, usage in self.usage.items() if buffer in self.facts.written)
        return any(len(types) > 1 and any(t.is_float for t in types) for types in mixed) or any(
            value.op is Op.BITCAST and value.args[0].type.is_float for value in self.flow.live
        )

    @cached_property
    def data_exits(self) -> list[Value]:
        """The conditions on data that end a loop."""
        return [
            test
            for loop in self.flow.loops
            for block in loop.blocks
            for target, test in block.exits.items()
            if target not in loop.blocks and self.flow.feeders(test)
        ]

    @cached_property
    def steps(self) -> dict[Block, frozenset[Value]]:
        """By loop header: the integer phis that gain the same amount in every iteration."""
        found = {}
        for loop in self.flow.loops:
            inner, steady = defined_in(loop.blocks), set()
            for phi, incoming in loop.header.phis.items():
                gain = add(polynomial(incoming[loop.latch]), {(phi,): 1}, -1)
                if phi.type.is_integer and inner.isdisjoint(registers_in(a for term in gain for a in term)):
                    steady.add(phi)
            found[loop.header] = frozenset(steady)
        return found

    @cached_property
    def unfenced(self) -> tuple[set[int], set[int]]:
        """The loads of local memory that can follow a store, and precede one, with no barrier between."""
        return self._beyond_stores(1), self._beyond_stores(-1)

    def _beyond_stores(self, direction: int) -> set[int]:
        found = set()
        stored: dict[Block, set[Buffer]] = defaultdict(set)
        pending = self.flow.blocks[::-direction]
        while pending:
            block = pending.pop()
            buffers = set(stored[block])
            for effect in block.effects[::direction]:
                if isinstance(effect, Sync):
                    if effect.scope == "group" and "local" in effect.fences:
                        buffers.clear()
                elif effect.kind != "load":
                    buffers.update(effect.targets)
                elif not buffers.isdisjoint(effect.targets):
                    found.add(self.number_of[id(effect)])
            for neighbour in block.exits if direction > 0 else block.sources:
                if not buffers <= stored[neighbour]:
                    stored[neighbour] |= buffers
                    pending.append(neighbour)
        return found


def _picks_one(test: Value) -> bool:
    compared = comparison(test)
    return compared is not None and compared[0] is Op.EQ and varies_by_lane(test)


def _usage(accesses: list[Access]) -> Usage:
    return Usage(
        frozenset(value.type for access in accesses for value in access.values),
        frozenset(access.kind for access in accesses),
        any(access.update and access.update.expected for access in accesses),
    )
