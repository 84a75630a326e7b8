"""The shape of the control-flow graph: dominators, natural loops, and the path to each block."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter

from ..errors import SourceError
from ..ir.build import FALSE, TRUE, binary, negate
from ..ir.kernel import Block, Kernel
from ..ir.types import Scalar
from ..ir.values import LoopName, Op, Value, node

MAX_PATH_STEPS = 20_000_000
"""A row of n `else if` or `case` has about n * n."""


@dataclass(eq=False)
class NaturalLoop:
    header: Block
    latch: Block
    blocks: set[Block]
    counter: Value
    """The number of the iteration, from 0."""


Path = tuple[Value | NaturalLoop, ...]
"""The conditions that hold, and the loops that are open, where a block runs."""


class Flow:
    def __init__(self, kernel: Kernel) -> None:
        self.blocks = list(kernel.blocks)
        self.dominator = _immediate_dominators(self.blocks)
        self._dominated = self._number_dominator_tree()
        self.loops = natural_loops(self.blocks)
        self.nest: dict[Block, tuple[NaturalLoop, ...]] = dict.fromkeys(self.blocks, ())
        for loop in self.loops.values():
            for block in loop.blocks:
                self.nest[block] += (loop,)
        self.paths: dict[Block, Path] = {}
        self._never: set[Path] = set()
        self._alternatives: dict[Path, list[Path]] = {}
        steps = 0
        for block in self.blocks:
            self._find_path(block)
            if (steps := steps + len(self.paths[block])) > MAX_PATH_STEPS:
                raise SourceError(
                    f"the kernel's blocks stand under more than {MAX_PATH_STEPS:,} tests in all",
                    block.position,
                )

    def common_dominator(self, a: Block, b: Block) -> Block:
        a, b = (a, b) if a.index < b.index else (b, a)
        while self._dominated[b].start not in self._dominated[a]:
            a = self.dominator[a]
        return a

    def _number_dominator_tree(self) -> dict[Block, range]:
        """In preorder: each block's own number, and then those of the blocks that it dominates."""
        sizes = dict.fromkeys(self.blocks, 1)
        for block in self.blocks[:0:-1]:
            sizes[self.dominator[block]] += sizes[block]
        numbers, free = {self.blocks[0]: range(len(sizes))}, {self.blocks[0]: 1}
        for block in self.blocks[1:]:
            start = free[self.dominator[block]]
            numbers[block], free[block] = range(start, start + sizes[block]), start + 1
            free[self.dominator[block]] += sizes[block]
        return numbers

    def edge_path(self, source: Block, target: Block) -> Path:
        """Conditions from a loop that the edge leaves stand for their value in its last iteration."""
        condition = source.exits[target]
        path = self.paths[source] + (() if condition is TRUE else (condition,))
        left = [loop for loop in self.nest[source] if target not in loop.blocks]
        return tuple(step for step in path if step not in left) if left else path

    def stay_conditions(self, loop: NaturalLoop) -> list[Value]:
        """What holds in an iteration that is followed by another."""
        path = self.edge_path(loop.latch, loop.header)
        return [step for step in path[path.index(loop) :] if isinstance(step, Value)]

    def _find_path(self, block: Block) -> None:
        sources = [source for source in block.sources if source.index < block.index]
        path = self._join([self.edge_path(source, block) for source in sources]) if sources else ()
        self.paths[block] = (*path, self.loops[block]) if block in self.loops else path
        for loop in self.nest[block]:
            if loop.latch is block:
                # After the loop, the path round it is false, which completes the paths out of it.
                self._never.add(tuple(s for s in self.edge_path(block, loop.header) if s is not loop))

    def _join(self, paths: list[Path]) -> Path:
        """The disjunction of paths; where two differ only in the last test, that test drops out."""
        if len(paths) > 1:
            paths = [part for path in paths for part in self._alternatives.get(path, [path])]
        pending, remaining = sorted(paths, key=len), dict.fromkeys(paths)
        while pending:
            path = pending.pop()
            if path in remaining and path and isinstance(path[-1], Value):
                sibling = (*path[:-1], negate(path[-1]))
                if sibling in remaining or sibling in self._never:
                    del remaining[path]
                    remaining.pop(sibling, None)
                    remaining[path[:-1]] = None
                    pending.append(path[:-1])
        paths = list(remaining)
        if len(paths) == 1:
            return paths[0]
        shared = shared_length(paths)
        either = reduce(lambda a, b: binary(Op.OR, a, b), (all_of(path[shared:]) for path in paths), FALSE)
        joined = (*paths[0][:shared], either)
        self._alternatives[joined] = paths
        return joined


def natural_loops(blocks: Iterable[Block]) -> dict[Block, NaturalLoop]:
    """By header, outer ones first."""
    return {
        header: _natural_loop(header, latch)
        for header in blocks
        for latch in header.sources
        if latch.index >= header.index
    }


def _natural_loop(header: Block, latch: Block) -> NaturalLoop:
    blocks, stack = {header}, [latch]
    while stack:
        block = stack.pop()
        if block not in blocks:
            blocks.add(block)
            stack.extend(block.sources)
    counter = node(Op.COUNTER, Scalar.LONG, (), LoopName(header.site, header.position.line))
    return NaturalLoop(header, latch, blocks, counter)


def _immediate_dominators(blocks: list[Block]) -> dict[Block, Block]:
    """A loop is entered only at its header, so edges back change nothing, and one pass in order is enough."""
    dominator: dict[Block, Block] = {}
    for block in blocks[1:]:
        *others, found = sorted((s for s in block.sources if s.index < block.index), key=attrgetter("index"))
        for other in reversed(others):
            while other is not found:
                if other.index > found.index:
                    other = dominator[other]
                else:
                    found = dominator[found]
        dominator[block] = found
    return dominator


def shared_length(paths: Sequence[Path]) -> int:
    steps = zip(*paths, strict=False)
    return next((i for i, step in enumerate(steps) if len(set(step)) > 1), min(map(len, paths)))


def all_of(steps: Iterable[Value | NaturalLoop]) -> Value:
    return reduce(lambda a, b: binary(Op.AND, a, b), (s for s in steps if isinstance(s, Value)), TRUE)


def conjuncts(test: Value) -> list[Value]:
    if test.op is Op.AND:
        return [part for arg in test.args for part in conjuncts(arg)]
    if test.op is Op.NOT and test.args[0].op is Op.OR:
        return [part for arg in test.args[0].args for part in conjuncts(negate(arg))]
    return [] if test is TRUE else [test]
