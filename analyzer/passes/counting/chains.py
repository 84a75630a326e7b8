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
        own = _steps_of(operations[value]) if value in operations else float(value.op is not Op.LOAD) / 2
        near = [arg for arg in value.args if blocks.get(arg) is block]
        steps[value] = own + max((steps.get(arg, 0) for arg in near), default=0)
        if any(arg in carried for arg in value.args):
            carried[value] = own + max((carried.get(arg, 0) for arg in near), default=0)
        longest[block][:] = map(max, longest[block], (steps[value], carried.get(value, 0)))
    return (Chain(tally.resolver.domain(block), *found) for block, found in longest.items())


@cache
def _steps_of(operation: str) -> float:
    return sum(count * _STEPS.get(unit, 1) for unit, count in costs("sass")[operation].items())
