"""Builds blocks and phis while the source is read in order.

A loop's header must have its phis before its body is read. They start as a guess from the syntax; where
the back edge proves the guess wrong, that becomes a lesson, and the kernel is lowered again.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import Position
from ..ir.build import FALSE, TRUE, leaf, negate
from ..ir.kernel import Block
from ..ir.values import Op, Value
from .datatypes import Parts, Reference, Storage

Variables = dict[Storage, Parts]
Slot = tuple[Storage, int]

# A cell that lacked its phi this often keeps it, so that the rounds come to an end.
_MAX_MISSES = 4


class Edge(NamedTuple):
    """An edge whose target is not made yet, with the variables as they are along it."""

    block: Block
    condition: Value
    variables: Variables


class Fork(NamedTuple):
    yes: list[Edge]
    no: list[Edge]


@dataclass
class Lesson:
    """What earlier rounds showed of one loop."""

    changes: dict[Slot, bool] = field(default_factory=dict)
    """Whether a cell is to have a phi."""
    misses: dict[Slot, int] = field(default_factory=dict)
    """How often it changed and had none."""
    targets: dict[Slot, tuple[Storage | None, ...]] = field(default_factory=dict)


class OpenLoop(NamedTuple):
    header: Block
    lesson: Lesson
    phis: dict[Slot, Value]
    choices: dict[Slot, Value]
    """A further phi for each pointer that may change its target."""
    variables: Variables


def _value(part: Value | Reference) -> Value:
    return part.offset if isinstance(part, Reference) else part


def united(addresses: Iterable[Reference]) -> tuple[Storage | None, ...]:
    return tuple(dict.fromkeys(target for address in addresses for target in address.targets))


def _is_redirected(old: Reference, new: Reference, has_phi: bool) -> bool:
    return united([old, new]) != old.targets or (
        not has_phi and len(old.targets) > 1 and old.key() is not new.key()
    )


def _keep_steady(first: dict[Value, Value], following: dict[Value, Value]) -> None:
    """Keeps the phis that always have their first value, such as the offsets of two swapped pointers."""
    while changing := [phi for phi in first if first.get(following[phi], following[phi]) is not first[phi]]:
        for phi in changing:
            del first[phi]


class BlockBuilder:
    def __init__(self, position: Position, lessons: dict[Hashable, Lesson]) -> None:
        self.lessons = lessons
        self.must_repeat = False
        self.block = Block(0, position)
        self.blocks = [self.block]
        self.nowhere = Block(-1, position)
        """The current block in code that is never reached, which is read only for its types."""
        self.variables: Variables = {}
        self._edges: list[tuple[Block, Block, Value]] = []
        self._phi_count = 0

    @property
    def is_live(self) -> bool:
        return self.block is not self.nowhere

    def entry_condition(self) -> Value | None:
        """Of the edge into the current block, if it has just one."""
        conditions = [condition for _, target, condition in self._edges[-2:] if target is self.block]
        return conditions[0] if len(conditions) == 1 else None

    def parts(self, storage: Storage) -> Parts:
        return self.variables.get(storage) or storage.type.zero

    def jump(self) -> list[Edge]:
        """Leaves the current block."""
        edges = [] if self.block is self.nowhere else [Edge(self.block, TRUE, self.variables)]
        self.block, self.variables = self.nowhere, {}
        return edges

    def fork(self, test: Value) -> Fork:
        if test is FALSE:
            return Fork([], self.jump())
        if test is TRUE or self.block is self.nowhere:
            return Fork(self.jump(), [])
        block, variables = self.block, self.variables
        self.block, self.variables = self.nowhere, {}
        return Fork([Edge(block, test, variables)], [Edge(block, negate(test), variables.copy())])

    def enter(self, edges: list[Edge], position: Position) -> None:
        """Goes on where these edges meet, if there are any."""
        if not edges:
            self.block, self.variables = self.nowhere, {}
            return
        first = edges[0]
        self.variables = first.variables
        if len(edges) == 1 and first.condition is TRUE and first.block is self.blocks[-1]:
            self.block = first.block
            return
        self._start(edges, position)
        held = first.variables.get
        for storage in {
            s: None for e in edges[1:] for s, parts in e.variables.items() if held(s) is not parts
        }:
            if storage.in_scope:
                zero = storage.type.zero
                self.variables[storage] = self.merge(edges, [e.variables.get(storage, zero) for e in edges])

    def _start(self, edges: list[Edge], position: Position) -> None:
        self.block = Block(len(self.blocks), position)
        self.blocks.append(self.block)
        for edge in edges:
            self._edges.append((edge.block, self.block, edge.condition))

    def merge(self, edges: list[Edge], choices: list[Parts]) -> Parts:
        """What the block just entered has, given a choice for each of its edges."""
        blocks = [edge.block for edge in edges]
        merged: list[Value | Reference] = []
        for options in zip(*choices, strict=True):
            value = self._joined(blocks, [_value(option) for option in options])
            if isinstance(options[0], Reference):
                targets = united(options)
                choice = self._joined(blocks, [p.key() for p in options]) if len(targets) > 1 else None
                merged.append(Reference(targets, value, choice))
            else:
                merged.append(value)
        return tuple(merged)

    def _joined(self, blocks: list[Block], values: list[Value]) -> Value:
        if values.count(values[0]) == len(values):
            return values[0]
        return self._phi(dict(zip(blocks, values, strict=True)), values[0])

    def _phi(self, incoming: dict[Block, Value], like: Value) -> Value:
        phi = leaf(Op.PHI, self._phi_count, like.type)
        self._phi_count += 1
        self.block.phis[phi] = incoming
        return phi

    def mark(self) -> Edge:
        """The present state, for `rewind`."""
        return Edge(self.block, TRUE, self.variables.copy())

    def rewind(self, mark: Edge, arms: list[Edge]) -> bool:
        """Undoes a fork at `mark` if its arms, which have ended in these edges, did nothing but compute."""
        if mark.block is not self.nowhere:
            if not arms or len(self.blocks) != mark.block.index + 1 + len(arms):
                return False
            if any(arm.block.effects or arm.variables != mark.variables for arm in arms):
                return False
            del self.blocks[-len(arms) :], self._edges[-len(arms) :]
        self.block, self.variables = mark.block, mark.variables
        return True

    def open_loop(self, key: Hashable, guess: Iterable[Slot], position: Position) -> OpenLoop:
        lesson = self.lessons.get(key) or self.lessons.setdefault(key, Lesson())
        before = self.block
        self._start([Edge(before, TRUE, self.variables)], position)
        phis, choices = {}, {}
        for (storage, slot), changes in (dict.fromkeys(guess, True) | lesson.changes).items():
            if changes and storage.buffer is None:
                part = self.parts(storage)[slot]
                phi = phis[storage, slot] = self._phi({before: _value(part)}, _value(part))
                self._set(storage, slot, part._replace(offset=phi) if isinstance(part, Reference) else phi)
        for (storage, slot), targets in lesson.targets.items():
            if storage.buffer is None:
                part = self.parts(storage)[slot]
                choice = choices[storage, slot] = self._phi({before: part.key()}, part.key())
                either = united([part, Reference(targets, part.offset)])
                self._set(storage, slot, Reference(either, part.offset, choice))
        return OpenLoop(self.block, lesson, phis, choices, self.variables.copy())

    def _set(self, storage: Storage, slot: int, part: Any) -> None:
        parts = self.parts(storage)
        self.variables[storage] = (*parts[:slot], part, *parts[slot + 1 :])

    def close_loop(self, loop: OpenLoop, back: Edge | None) -> None:
        if back:
            self._edges.append((back.block, loop.header, back.condition))
            self._learn_changes(loop, back)
        incoming = loop.header.phis
        steady = {phi: next(iter(incoming[phi].values())) for phi in loop.phis.values()}
        if back:
            for (storage, slot), phi in loop.phis.items():
                incoming[phi][back.block] = _value(back.variables[storage][slot])
            for (storage, slot), phi in loop.choices.items():
                incoming[phi][back.block] = back.variables[storage][slot].key()
            _keep_steady(steady, {phi: incoming[phi][back.block] for phi in steady})
        for cell, phi in loop.phis.items():
            if phi in steady and loop.lesson.misses.get(cell, 0) < _MAX_MISSES:
                loop.lesson.changes[cell] = False
                self.must_repeat = True

    def _learn_changes(self, loop: OpenLoop, back: Edge) -> None:
        held, lesson = loop.variables.get, loop.lesson
        assigned = [s for s, parts in back.variables.items() if held(s) is not parts]
        assigned = [s for s in assigned if s.in_scope and s.born <= loop.header.index]
        missed = False
        for storage in assigned:
            pairs = zip(held(storage, storage.type.zero), back.variables[storage], strict=True)
            for slot, (old, new) in enumerate(pairs):
                if (storage, slot) not in loop.phis and _value(old) is not _value(new):
                    missed = lesson.changes[storage, slot] = True
                    lesson.misses[storage, slot] = lesson.misses.get((storage, slot), 0) + 1
                if isinstance(old, Reference) and _is_redirected(old, new, (storage, slot) in loop.choices):
                    lesson.targets[storage, slot] = united([old, new])
                    self.must_repeat = True
        if missed:
            self.must_repeat = True
            # Otherwise a shift register would take one round for each of its cells.
            for storage in assigned:
                for slot in range(len(storage.type.cells)):
                    lesson.changes.setdefault((storage, slot), True)

    def linked_blocks(self) -> tuple[Block, ...]:
        for source, target, condition in self._edges:
            if target not in source.exits:
                target.sources.append(source)
            source.exits[target] = condition
        return tuple(self.blocks)
