"""Which values matter, and the block in which each is computed: the nearest one that dominates its uses."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from ..ir.kernel import Access, Block
from ..ir.values import Value
from .flow import Flow
from .polynomial import is_affine
from .resolve import Resolver


@dataclass(frozen=True)
class Placement:
    blocks: dict[Value, Block]
    """Of every live value but the constants."""
    users: dict[Value, list[Value | None]]
    """None stands for a phi, a branch or a store. Use as an address is not listed."""
    live_words: int
    """The most 32-bit values that are live from one block to the next."""


def place(flow: Flow, resolver: Resolver) -> Placement:
    uses = _outside_uses(flow, resolver)
    blocks: dict[Value, Block] = {}
    users: dict[Value, list[Value | None]] = defaultdict(list)
    used_in: dict[Value, set[Block]] = defaultdict(set)

    def use(value: Value, block: Block) -> None:
        if not value.gist and not value.args:
            return
        used_in[value].add(block)
        earlier = blocks.get(value, block)
        blocks[value] = block if earlier is block else flow.common_dominator(earlier, block)

    for value, block, is_address in uses.roots:
        use(value, block)
        if not is_address:
            users[value].append(None)
    # An operand is older than its user, so this meets all users of a value before the value.
    for value in sorted(uses.live, key=attrgetter("serial"), reverse=True):
        if value in resolver.block_of:
            blocks[value] = resolver.block_of[value]
        elif value.args and value in blocks:
            for arg in value.args:
                use(arg, blocks[value])
                users[arg].append(value)
    return Placement(blocks, users, _live_words(flow, blocks, used_in))


class _Uses:
    def __init__(self) -> None:
        self.roots: list[tuple[Value, Block, bool]] = []
        self.live: set[Value] = set()


def _outside_uses(flow: Flow, resolver: Resolver) -> _Uses:
    """The uses by effects, branches and phis that can reach an effect."""
    uses = _Uses()
    loads: dict[Value, list[tuple[Value, Block, bool]]] = defaultdict(list)
    for block in flow.blocks:
        for effect in block.effects:
            if not isinstance(effect, Access):
                uses.roots += [(value, block, False) for value in effect.operands]
            elif effect.kind == "load":
                for value in effect.values:
                    loads[value].append((effect.offset, block, True))
            else:
                uses.roots += [(effect.offset, block, True), *((v, block, False) for v in effect.values)]
        uses.roots += [(test, block, False) for test in block.exits.values()]
    pending = [value for value, _, _ in uses.roots]
    while pending:
        value = pending.pop()
        if value in uses.live:
            continue
        uses.live.add(value)
        if not value.args and value in resolver.block_of:
            found = [(v, source, False) for source, v in resolver.block_of[value].phis[value].items()]
        elif value in loads:
            found = loads[value]
        else:
            pending += value.args
            continue
        uses.roots += found
        pending += [operand for operand, _, _ in found]
    return uses


def _live_words(flow: Flow, blocks: dict[Value, Block], used_in: dict[Value, set[Block]]) -> int:
    change = [0] * (len(flow.blocks) + 1)
    for value, block in blocks.items():
        if not value.gist or is_affine(value) or not (value.args or value in block.phis):
            continue
        last = start = block.index
        for user in used_in[value] - {block}:
            # A value from before a loop is needed until the loop's last iteration.
            entered = next((loop.latch for loop in flow.nest[user] if block not in loop.blocks), user)
            last = max(last, entered.index)
        words = 2 if value.type.bytes == 8 else 1
        change[start] += words
        change[last] -= words
    return max(accumulate(change))
