"""The operations that a compiler would emit, before it unrolls and hoists."""

from collections import defaultdict
from typing import NamedTuple

from ..ir.costs import length
from ..ir.kernel import Access, Block, Kernel
from ..ir.types import Scalar
from ..ir.values import Op, Value
from .counting.arithmetic import add_operation
from .counting.chains import Chain, find_chains
from .counting.control import PREDICATED_INSTRUCTIONS, add_control, counted_tests, may_wrap
from .counting.sums import Sums, coordinates_of
from .counting.tally import NONE, Tally, Variation
from .domains import Domain
from .flow import Flow, NaturalLoop
from .placement import Placement
from .polynomial import is_affine
from .resolve import Resolver
from .uniformity import GLOBAL_IDS

_LEAVES = {
    Op.GLOBAL_ID: "global id",
    Op.ARG: "argument",
    **dict.fromkeys((Op.LOCAL_ID, Op.GROUP_ID), "id"),
    **dict.fromkeys((Op.LOCAL_SIZE, Op.NUM_GROUPS, Op.GLOBAL_SIZE), "size"),
}


class Work(NamedTuple):
    domain: Domain
    variation: Variation
    operation: str
    """As ir/costs.py names it."""


class Operations(NamedTuple):
    work: dict[Work, float]
    wrapping: frozenset[Value]
    """The counters of the loops whose variable may wrap around, for all that a compiler knows."""
    chains: tuple[Chain, ...]


def count_operations(kernel: Kernel, flow: Flow, resolver: Resolver, placement: Placement) -> Operations:
    tally = Tally(flow, resolver, placement)
    counted = counted_tests(tally)
    wrapping = frozenset(loop.counter for block, loop in counted.items() if may_wrap(tally, block, loop))
    _add_start(tally, kernel)
    operations = _add_values(tally, Sums(tally, wrapping), kernel, _in_rounds(tally, counted))
    flattened = add_control(tally, counted)
    work: dict[Work, float] = defaultdict(float)
    for (block, variation, operation), count in tally.counts.items():
        work[Work(resolver.domain(flattened.get(block, block)), variation, operation)] += count
        if block in flattened:
            # Its test still steers the result, which those who read the domains must see.
            work[Work(resolver.domain(block), variation, "nothing")] = 0
    return Operations(work, wrapping, tuple(find_chains(tally, operations)))


def _add_start(tally: Tally, kernel: Kernel) -> None:
    once = Variation(NONE, NONE, True, False)
    tally.add(kernel.entry, once, "kernel")
    for argument in kernel.arguments:
        if argument.buffer:
            tally.add(kernel.entry, once, "image argument" if argument.kind == "image" else "argument")
    live = tally.placement.blocks
    for value in live:
        # A global id is made of the others.
        is_part = (
            value.op in (Op.LOCAL_ID, Op.GROUP_ID, Op.LOCAL_SIZE) and GLOBAL_IDS[value.dimension] in live
        )
        if value.op in _LEAVES and not is_part:
            tally.add(kernel.entry, once, _LEAVES[value.op])


def _add_values(tally: Tally, sums: Sums, kernel: Kernel, in_rounds: set[Value]) -> dict[Value, str]:
    """Returns the operation of each value that is no sum."""
    placement = tally.placement
    accesses = [
        (effect, block)
        for block in kernel.blocks
        for effect in block.effects
        if isinstance(effect, Access) and effect.offset in placement.blocks
    ]
    coordinates = {c for a, _ in accesses if a.buffer.space == "image" for c in coordinates_of(a.offset)}
    lengths: dict[Value, float] = {}
    operations: dict[Value, str] = {}

    def is_needed(value: Value) -> bool:
        """In a register, and not just as part of a sum."""
        users = placement.users[value]
        return value in coordinates or any(u is None or not (is_affine(u) or u in in_rounds) for u in users)

    for value in sorted(placement.blocks, key=lambda value: value.serial):
        block = placement.blocks[value]
        if value.op is Op.PHI and _is_linear(tally, value) and is_needed(value):
            tally.add_to_later_copies(block, tally.variation(value), tally.flow.loops[block].counter, "term")
        if not value.args or value.op is Op.LOAD or value in in_rounds:
            continue
        if is_affine(value):
            if is_needed(value):
                sums.add_value(value, block)
            continue
        if value in coordinates and value.op is Op.CAST:
            continue  # a texture unit takes floats
        # With the operands that nothing else needs.
        own = [lengths.get(arg, 0) if tally.has_one_use(arg) else 0 for arg in value.args]
        operations[value] = add_operation(tally, value, block, kernel.precision)
        lengths[value] = length(operations[value]) + sum(own)
        is_conditional = value.op is Op.SELECT or (value.op in (Op.AND, Op.OR) and value.type is Scalar.BOOL)
        if is_conditional and max(own[1:]) > PREDICATED_INSTRUCTIONS:
            test = tally.variation(value.args[0])
            if not test.constant:
                tally.add(block, tally.variation(value), "divergent " * test.by_lane + "branch")
            lengths[value] = 0
    for access, block in accesses:
        if access.buffer.space == "image":
            tally.add(block, tally.variation(access.offset)._replace(by_lane=True, constant=False), "texel")
        else:
            sums.add_address(access, block)
    return operations


def _is_linear(tally: Tally, phi: Value) -> bool:
    """Whether it is a loop's variable, to which each iteration adds the same."""
    loop = tally.flow.loops.get(tally.resolver.block_of[phi])
    if loop is None or not is_affine(loop.header.phis[phi][loop.latch]):
        return False
    return is_affine(tally.resolver.expand(phi))


def _in_rounds(tally: Tally, counted: dict[Block, NaturalLoop]) -> set[Value]:
    """The comparisons and increments that are counted with a loop's round, or with the sums that use them."""
    found = set()
    for block in counted:
        for test in block.exits.values():
            found.add(test.args[0] if test.op is Op.NOT else test)
    for header, loop in tally.flow.loops.items():
        for phi, values in header.phis.items():
            if phi in tally.placement.blocks and _is_linear(tally, phi):
                found.add(values[loop.latch])
    return found
