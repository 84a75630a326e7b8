"""Which values a kernel needs, and which buffers' contents flow into each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from ..ir.kernel import Access, Block, Buffer, Kernel, Sync
from ..ir.values import Op, Value, walk
from ..passes.flow import NaturalLoop, natural_loops

REGISTERS = frozenset({Op.PHI, Op.LOAD, Op.UNKNOWN})
"""The values that a block defines. All others follow from these and from the launch."""
_NONE: frozenset[Buffer] = frozenset()


def is_pure(value: Value) -> bool:
    return value.op not in REGISTERS


def operands_of(effect: Access | Sync) -> list[Value]:
    if isinstance(effect, Sync):
        return list(effect.operands)
    optional = effect.choice, effect.update and effect.update.expected
    return [effect.offset, *(() if effect.kind == "load" else effect.values), *filter(None, optional)]


def results_of(effect: Access | Sync) -> tuple[Value, ...]:
    if isinstance(effect, Sync):
        return effect.results
    return (effect.update.old,) if effect.update else effect.values if effect.kind == "load" else ()


class Dataflow:
    def __init__(self, kernel: Kernel) -> None:
        self.blocks = list(kernel.blocks)
        self.effects = [effect for block in self.blocks for effect in block.effects]
        self.conditions = [test for block in kernel.blocks for test in block.exits.values()]
        self.inputs: dict[Value, list[Value]] = defaultdict(list)
        """What each register is made from."""
        for block in self.blocks:
            self.inputs.update({phi: list(incoming.values()) for phi, incoming in block.phis.items()})
        for effect in self.effects:
            for result in results_of(effect):
                self.inputs[result] += operands_of(effect)
        acting = [e for e in self.effects if isinstance(e, Sync) or e.kind != "load"]
        self.roots = [*self.conditions, *(value for effect in acting for value in operands_of(effect))]
        """All that decides a branch or is stored."""

    @cached_property
    def live(self) -> set[Value]:
        return set(self.below(self.roots))

    @cached_property
    def loops(self) -> list[NaturalLoop]:
        return list(natural_loops(self.blocks).values())

    def below(self, roots: Iterable[Value]) -> Iterator[Value]:
        """Each value that flows into `roots` other than by way of memory."""
        seen: set[Value] = set()
        pending = list(roots)
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                yield value
                pending += value.args if is_pure(value) else self.inputs.get(value, ())

    def is_needed(self, effect: Access | Sync) -> bool:
        return isinstance(effect, Sync) or effect.kind != "load" or not self.live.isdisjoint(effect.values)

    def feeders(self, value: Value) -> frozenset[Buffer]:
        """The buffers whose contents flow into a live value."""
        return self._feeders.get(value, _NONE)

    @cached_property
    def _feeders(self) -> dict[Value, frozenset[Buffer]]:
        accesses = [effect for effect in self.effects if isinstance(effect, Access)]
        read = {result: access.targets for access in accesses for result in results_of(access)}
        stores = [access for access in accesses if access.kind != "load"]
        ordered = sorted(self.live, key=lambda value: value.serial)
        feeders: dict[Value, frozenset[Buffer]] = dict.fromkeys(ordered, _NONE)
        held: dict[Buffer, frozenset[Buffer]] = defaultdict(frozenset)
        changed = True
        while changed:
            changed = False
            for value in ordered:
                found = feeders[value]
                for source in value.args if is_pure(value) else self.inputs.get(value, ()):
                    if not feeders[source] <= found:
                        found = found | feeders[source] if found else feeders[source]
                for buffer in read.get(value, ()):
                    found = found | held[buffer] | {buffer}
                if len(found) > len(feeders[value]):
                    feeders[value], changed = found, True
            for store in stores:
                stored = _NONE.union(*map(feeders.__getitem__, store.values))
                for buffer in store.targets:
                    changed |= not stored <= held[buffer]
                    held[buffer] |= stored
        return feeders


dataflow_of = lru_cache(maxsize=8)(Dataflow)


def defined_in(blocks: Iterable[Block]) -> set[Value]:
    return {
        value
        for block in blocks
        for value in (*block.phis, *(result for effect in block.effects for result in results_of(effect)))
    }


def registers_in(values: Iterable[Value]) -> set[Value]:
    return {value for value in walk(values, is_pure) if not is_pure(value)}
