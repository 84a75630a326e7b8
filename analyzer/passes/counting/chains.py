"""The longest chain of dependent operations in each block, which one warp cannot run any faster."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ...ir.costs import costs
from ...ir.kernel import Block
from ...ir.values import Op, Value
from ..domains import Domain
from ..polynomial import is_affine
from .tally import Tally

_STEPS = {"special": 4, "conversion": 4, "fp64": 2}
"""Latencies, in those of a simple instruction."""


class Chain(NamedTuple):
    domain: Domain
    steps: float
    carried: float
    """Those that wait for the iteration before, so that unrolling overlaps none of them."""


def find_chains(tally: Tally, operations: Mapping[Value, str]) -> Iterator[Chain]:
    flow, blocks = tally.flow, tally.placement.blocks
    steps: dict[Value, float] = {}
    sums: set[Value] = set()
    carried = {
        phi: 0.0
        for header in flow.loops
        for phi in header.phis
        if phi in blocks and (phi.type.is_float or not is_affine(tally.resolver.expand(phi)))
    }
    longest: dict[Block, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for value in sorted(blocks, key=lambda value: value.serial):
        block = blocks[value]
        nest = flow.nest[block]
        if not value.args or (nest and nest[-1].counter not in tally.variation(value).loops):
            continue
        # A sum takes one step, however it is spelt.
        is_sum = value not in operations and value.op is not Op.LOAD
        own = _steps_of(operations[value]) if value in operations else float(is_sum)
        for table in (steps, carried) if any(arg in carried for arg in value.args) else (steps,):
            near = (arg for arg in value.args if arg in table and blocks[arg] is block)
            before = (table[arg] - (is_sum and arg in sums) for arg in near)
            table[value] = own + max(before, default=0)
        if is_sum:
            sums.add(value)
        longest[block][:] = map(max, longest[block], (steps[value], carried.get(value, 0)))
    return (Chain(tally.resolver.domain(block), *found) for block, found in longest.items())


@cache
def _steps_of(operation: str) -> float:
    return sum(count * _STEPS.get(unit, 1) for unit, count in costs("sass")[operation].items())
