"""Operations by the block that holds them, and by what their results vary with."""

from collections import defaultdict
from typing import NamedTuple

from ...ir.kernel import Block
from ...ir.values import Op, Value
from ..flow import Flow
from ..placement import Placement
from ..resolve import Resolver
from ..uniformity import counters_in, known_to_compiler, varies_by_lane

NONE: frozenset[Value] = frozenset()


class Variation(NamedTuple):
    loops: frozenset[Value]
    """The counters of the loops whose iterations give different results."""
    folded: frozenset[Value]
    """Those among them whose unrolled copies share one instruction."""
    by_lane: bool
    constant: bool
    """Whether nothing is left of the instruction once those loops are fully unrolled."""


def variation_of(value: Value) -> Variation:
    return Variation(counters_in(value), NONE, varies_by_lane(value), known_to_compiler(value))


class Tally:
    def __init__(self, flow: Flow, resolver: Resolver, placement: Placement) -> None:
        self.flow, self.resolver, self.placement = flow, resolver, placement
        self.counts: dict[tuple[Block, Variation, str], float] = defaultdict(float)
        self._variations: dict[object, Variation] = {}
        self._counted: set[object] = set()

    def add(self, block: Block, variation: Variation, operation: str, count: float = 1) -> None:
        if variation.loops or not variation.constant:
            self.counts[block, variation, operation] += count

    def add_to_later_copies(self, block: Block, variation: Variation, counter: Value, operation: str) -> None:
        """To each unrolled copy of a loop's body but the first."""
        self.add(block, variation, operation)
        self.add(block, variation._replace(folded=frozenset([counter])), operation, -1)

    def is_new(self, *key: object) -> bool:
        """True the first time only: a compiler computes nothing twice."""
        new = key not in self._counted
        self._counted.add(key)
        return new

    def has_one_use(self, value: Value) -> bool:
        return len(self.placement.users.get(value, ())) == 1

    def variation(self, value: Value) -> Variation:
        """Of a value that may still have phis."""
        key = (value,) if value.abridged else value.gist
        if key not in self._variations:
            parts = [self.variation(arg) for arg in value.args]
            parts += [self._of_source(value)] if value.is_source else []
            loops = NONE.union(*(part.loops for part in parts))
            constant = all(part.constant for part in parts)
            self._variations[key] = Variation(loops, NONE, any(part.by_lane for part in parts), constant)
        return self._variations[key]

    def _of_source(self, source: Value) -> Variation:
        if source not in self._variations:
            if source.op is Op.UNKNOWN or (source.op is Op.PHI and source.type.is_float):
                block = self.resolver.block_of.get(source)
                nest = self.flow.loops.values() if block is None else self.flow.nest[block]
                found = Variation(frozenset(loop.counter for loop in nest), NONE, True, False)
            else:
                found = variation_of(self.resolver.expand(source))
            self._variations[source] = found
        return self._variations[source]
