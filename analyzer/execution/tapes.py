"""Each block as a list of steps, in which every value is computed once and dropped after its last use."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import Position
from ..ir.kernel import Access, Block, Sync
from ..ir.values import Op, Value, walk
from .dataflow import Dataflow, is_pure, operands_of, registers_in, results_of
from .operations import Function, constant, function_of

_MAX_HOISTED = 128


class Step(NamedTuple):
    action: Function | Access | Sync | None
    """None fetches the one result from its register."""
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    spent: list[Value]


class Exit(NamedTuple):
    target: Block
    condition: Value
    moves: tuple[tuple[Value, Value], ...]
    """Each phi of the target, with what it takes."""


@dataclass(eq=False)
class Tape:
    constants: dict[Value, Any] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    exits: list[Exit] = field(default_factory=list)
    subscripts: list[tuple[Value, Value, Position]] = field(default_factory=list)
    known: set[Value] = field(default_factory=set)

    def compute(self, values: Iterable[Value], hoisted: Container[Value], rounded: Container[Value]) -> None:
        def is_computed(value: Value) -> bool:
            return bool(value.args) and is_pure(value) and value not in hoisted and value not in self.known

        for value in list(walk(values, is_computed)):
            if value.op is Op.CONST:
                self.constants[value] = constant(value)
            elif is_computed(value):
                self.steps.append(Step(function_of(value, value in rounded), value.args, (value,), []))
            elif value not in self.known:
                self.steps.append(Step(None, (), (value,), []))
            self.known.add(value)

    def drop_spent(self, kept: Iterable[Value]) -> None:
        later = {*kept, *self.constants}
        for step in reversed(self.steps):
            step.spent.extend({*step.operands} - later)
            later.update(step.operands)


class Tapes:
    def __init__(self, flow: Dataflow) -> None:
        rounded, self.hoisted = _deciding_floats(flow), _invariants(flow)
        self.prologue = Tape()
        """Computes `hoisted`, once for all work-items."""
        self.prologue.compute(self.hoisted, (), rounded)
        self.prologue.drop_spent(self.hoisted)
        self.of_block = [self._tape(flow, block, rounded) for block in flow.blocks]
        steps = (step for tape in self.of_block for step in tape.steps)
        self.fetched = {step.results[0] for step in steps if step.action is None}
        """The values that outlive the block which defines them."""

    def _tape(self, flow: Dataflow, block: Block, rounded: set[Value]) -> Tape:
        tape = Tape()
        for effect in filter(flow.is_needed, block.effects):
            operands = tuple(operands_of(effect))
            tape.compute(operands, self.hoisted, rounded)
            tape.steps.append(Step(effect, operands, results_of(effect), []))
            tape.known.update(results_of(effect))
        for target, test in block.exits.items():
            moves = tuple((phi, given[block]) for phi, given in target.phis.items() if phi in flow.live)
            tape.exits.append(Exit(target, test, moves))
        for subscript in block.subscripts:
            if all(each in flow.live and not flow.feeders(each) for each in registers_in(subscript[:1])):
                tape.subscripts.append(subscript)
        leaving = _passed_on(tape.exits) + [value for each in tape.subscripts for value in each[:2]]
        tape.compute(leaving, self.hoisted, rounded)
        tape.drop_spent(leaving)
        return tape


def _passed_on(exits: list[Exit]) -> list[Value]:
    """The second condition is the negation of the first."""
    return [each.condition for each in exits[:1]] + [value for each in exits for _, value in each.moves]


def _deciding_floats(flow: Dataflow) -> set[Value]:
    """Those that no data enters, and that become an integer or are compared."""
    deciding = [v for v in flow.live if is_pure(v) and not v.type.is_float and not flow.feeders(v)]
    floats = [arg for value in deciding for arg in value.args if arg.type.is_float]
    return {value for value in flow.below(floats) if value.type.is_float}


def _invariants(flow: Dataflow) -> dict[Value, None]:
    """The largest expressions in loops that follow from ids and arguments alone."""
    blocks = [block for block in flow.blocks if any(block in loop.blocks for loop in flow.loops)]
    roots = [v for b in blocks for effect in filter(flow.is_needed, b.effects) for v in operands_of(effect)]
    for block in blocks:
        for target, test in block.exits.items():
            roots += [
                test,
                *(given[block] for phi, given in target.phis.items() if phi in flow.live),
            ]
    fixed: set[Value] = set()
    for value in walk(roots, is_pure):
        if is_pure(value) and fixed.issuperset(value.args):
            fixed.add(value)
    largest = [v for v in walk(roots, lambda v: is_pure(v) and v not in fixed) if v in fixed and v.args]
    return dict.fromkeys(largest[:_MAX_HOISTED])
