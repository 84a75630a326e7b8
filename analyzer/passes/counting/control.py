"""What branches and loops cost, and which branches a compiler does without."""

from collections import defaultdict
from typing import NamedTuple

from ...ir.costs import length
from ...ir.kernel import Access, Block
from ...ir.values import Op
from ..flow import NaturalLoop, conjuncts
from ..induction import trip_count
from ..polynomial import polynomial
from ..uniformity import known_to_compiler
from .tally import NONE, Tally, Variation

FLATTENED_INSTRUCTIONS = 6
"""Arms that only compute, and are no longer than this, run in all lanes, and a selection follows."""
PREDICATED_INSTRUCTIONS = 12
"""The longest arm that NVIDIA's compiler predicates."""
_SPECULATED_INSTRUCTIONS = 3
"""Past this, in both arms, AMD's compiler still masks the lanes."""
_ENDLESS = 1e9


class _Arm(NamedTuple):
    instructions: float
    is_pure: bool
    ends_kernel: bool


def counted_tests(tally: Tally) -> dict[Block, NaturalLoop]:
    """The blocks whose test only compares a loop's counter with its limit."""
    found = {}
    for loop in tally.flow.loops.values():
        for block in (loop.header, loop.latch):
            stays = [test for target, test in block.exits.items() if target in loop.blocks]
            if len(block.exits) == 2 and len(stays) == 1:
                tests = conjuncts(tally.resolver.at(stays[0], block))
                if len(tests) == 1 and trip_count(tests[0], loop.counter).op is not Op.SEARCH:
                    found[block] = loop
    return found


def may_wrap(tally: Tally, block: Block, loop: NaturalLoop) -> bool:
    """Whether the variable that `block` tests could wrap around, with a step that is known only at run time.

    Only signed addition is taken never to overflow, so `i += get_local_size(0)` hides the trip count.
    """
    test = next(iter(block.exits.values()))
    for phi in loop.header.phis.keys() & test.gist:
        update = loop.header.phis[phi][loop.latch]
        is_signed = update.op in (Op.ADD, Op.SUB) and update.type.is_signed
        steps = [atom for monomial in polynomial(update) for atom in monomial if atom is not phi]
        if update.type.is_integer and not is_signed and not all(map(known_to_compiler, steps)):
            return True
    return False


def add_control(tally: Tally, counted: dict[Block, NaturalLoop]) -> dict[Block, Block]:
    """Returns the arms that need no branch, each with the block that they become part of."""
    flow, arms, flattened = tally.flow, _arms(tally), dict[Block, Block]()
    for block in flow.blocks:
        nest = flow.nest[block]
        if block in counted:
            _add_rounds(tally, block, counted[block])
        elif len(block.exits) > 1:
            test = tally.variation(next(iter(block.exits.values())))
            # A test that no loop changes is made once, but its branch stays.
            each = test if test.constant else test._replace(loops=frozenset(loop.counter for loop in nest))
            if nest and not nest[-1].blocks.issuperset(block.exits):
                tally.add(block, each, "divergent exit" if test.by_lane else "branch")
                continue
            own = [target for target in block.exits if len(target.sources) == 1]
            inside = [arms[target] for target in own]
            longest = max((arm.instructions for arm in inside), default=0)
            if not test.constant and all(arm.is_pure for arm in inside) and longest <= FLATTENED_INSTRUCTIONS:
                flattened |= dict.fromkeys(own, flattened.get(block, block))
                if sum(arm.instructions for arm in inside) <= _SPECULATED_INSTRUCTIONS:
                    continue
            elif not nest and any(arm.ends_kernel for arm in inside):
                tally.add(block, each, "return" if test.by_lane else "branch")
                continue
            short = "short " * (longest <= PREDICATED_INSTRUCTIONS)
            tally.add(block, each, short + "divergent " * test.by_lane + "branch")
            if len(inside) > 1 and all(arm.instructions for arm in inside):
                tally.add(block, each, f"{short}else")
    _add_joins(tally, flattened)
    return flattened


def _add_rounds(tally: Tally, block: Block, loop: NaturalLoop) -> None:
    condition = next(iter(block.exits.values()))
    test, own = tally.variation(condition), frozenset([loop.counter])
    each = Variation(own, own, test.by_lane, test.constant)
    tally.add(loop.latch, each, "divergent " * test.by_lane + "round")
    if any(source in loop.header.phis and source.type.bytes == 8 for source in condition.gist):
        tally.add(loop.latch, each, "wide round")
    if not test.constant:
        before = tally.flow.dominator[loop.header]
        outer = frozenset(each.counter for each in tally.flow.nest[before])
        tally.add(before, Variation(outer, NONE, test.by_lane, False), "loop")


def _add_joins(tally: Tally, flattened: dict[Block, Block]) -> None:
    flow, live = tally.flow, tally.placement.blocks
    for block in flow.blocks:
        if not block.phis or block in flow.loops or len((fork := flow.dominator[block]).exits) < 2:
            continue
        if tally.variation(next(iter(fork.exits.values()))).constant:
            continue
        is_flat = all(source is fork or source in flattened for source in block.sources)
        for phi, values in block.phis.items():
            if phi in live:
                if is_flat:
                    is_computed = any(live.get(value) is arm is not fork for arm, value in values.items())
                    operation = "predicated select" if is_computed else "select"
                else:
                    operation = "select" if any(v.op is Op.CONST for v in values.values()) else "move"
                tally.add(block, tally.variation(phi)._replace(constant=False), operation)


def _arms(tally: Tally) -> dict[Block, _Arm]:
    """Of each block, with those that it dominates."""
    flow = tally.flow
    sizes: dict[Block, float] = defaultdict(float)
    for (block, variation, operation), count in tally.counts.items():
        if not variation.constant:
            sizes[block] += count * length(operation)
    impure, last = set(), set()
    for block in reversed(flow.blocks):
        sizes[block] += len(block.effects) + _ENDLESS * (block in flow.loops)
        if any(not isinstance(e, Access) or e.buffer.space != "private" for e in block.effects):
            impure.add(block)
        if all(not target.exits and not target.effects for target in block.exits):
            last.add(block)
        if (above := flow.dominator.get(block)) is not None:
            sizes[above] += sizes[block]
            for marked in (impure, last):
                if block in marked:
                    marked.add(above)
    return {block: _Arm(sizes[block], block not in impure, block in last) for block in flow.blocks}
