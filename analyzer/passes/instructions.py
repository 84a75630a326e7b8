"""The arithmetic instructions that a compiler would emit, before it unrolls and hoists."""

from collections import defaultdict
from typing import NamedTuple

from ..ir.costs import CALLS
from ..ir.kernel import Access, Block
from ..ir.types import Scalar
from ..ir.values import Op, Value
from .domains import Domain
from .flow import Flow
from .placement import Placement
from .polynomial import is_affine, polynomial
from .resolve import Resolver
from .uniformity import counters_in, known_to_compiler, varies_by_lane

_FLOAT_UNITS = {Scalar.HALF: "fp16", Scalar.FLOAT: "fp32", Scalar.DOUBLE: "fp64"}
_NONE: frozenset[Value] = frozenset()


class Variation(NamedTuple):
    loops: frozenset[Value]
    """The counters of the loops whose iterations give different results."""
    folded: frozenset[Value]
    """Those among them that, once unrolled, only change a constant operand."""
    by_lane: bool
    constant: bool
    """Whether nothing is left of the instruction once those loops are unrolled."""


class Work(NamedTuple):
    domain: Domain
    variation: Variation
    unit: str
    """fp32, fp64, fp16, int, conversion, special or branch."""


def variation_of(value: Value) -> Variation:
    loops, constant = counters_in(value), known_to_compiler(value)
    return Variation(loops, loops if constant else _NONE, varies_by_lane(value), constant)


def count_instructions(flow: Flow, resolver: Resolver, placement: Placement) -> dict[Work, float]:
    counter = _Counter(flow, resolver)
    for value, block in placement.blocks.items():
        users = placement.users[value]
        if is_affine(value):
            if any(user is None or not is_affine(user) for user in users):
                counter.add_sum(value, block, 1)
        elif value.args and value.op is not Op.LOAD and not _is_fused(value, placement):
            for unit, count in _cost(value):
                counter.work[block, counter.variation(value), unit] += count
    for block in flow.blocks:
        for effect in block.effects:
            if isinstance(effect, Access) and effect.buffer.space != "private":
                # A 64-bit pointer takes two instructions.
                counter.add_sum(effect.offset, block, 2 if effect.buffer.space == "global" else 1)
        tests = list(block.exits.values())
        if len(tests) > 1:
            counter.work[block, counter.variation(tests[0]), "branch"] += 1
    work: dict[Work, float] = defaultdict(float)
    for (block, variation, unit), count in counter.work.items():
        if variation.loops or not variation.constant:
            work[Work(resolver.domain(block), variation, unit)] += count
    return work


def _is_fused(value: Value, placement: Placement) -> bool:
    """A product whose only use is a sum becomes part of a multiply-add, which takes one product."""
    if value.op is not Op.MUL or not value.type.is_float or len(placement.users[value]) != 1:
        return False
    user = placement.users[value][0]
    if user is None or user.op not in (Op.ADD, Op.SUB):
        return False
    return value is next(arg for arg in user.args if arg.op is Op.MUL and len(placement.users[arg]) == 1)


def _cost(value: Value) -> list[tuple[str, float]]:
    operand = value.args[-1].type
    unit = _FLOAT_UNITS.get(operand, "int")
    words = 2 if unit == "int" and operand.bytes == 8 else 1
    match value.op:
        case Op.NOT | Op.BITCAST:
            return []
        case Op.AND | Op.OR if value.type is Scalar.BOOL:
            return []  # comparisons combine a predicate for free
        case Op.CALL:
            call = CALLS[value.name]
            if unit == "fp64":
                return [(unit, 2 * call.simple + 10 * call.special)]
            return [(unit, call.simple * words), ("special", call.special)]
        case Op.CAST if Scalar.DOUBLE in (operand, value.type):
            return [("fp64", 1)]
        case Op.CAST:
            return [("conversion", 1)] if operand.is_float != value.type.is_float else [("int", 0.5)]
        case Op.DIV | Op.REM if not known_to_compiler(value.args[1]):
            return [(unit, {"int": 16 * words, "fp64": 10}.get(unit, 3)), ("special", 1)]
        case Op.DIV | Op.REM if unit == "int":
            return [(unit, 3)]
        case Op.SELECT | Op.UNKNOWN:
            return [("int", 1)]
    return [(unit, 1)]


class _Counter:
    def __init__(self, flow: Flow, resolver: Resolver) -> None:
        self._flow, self._resolver = flow, resolver
        self.work: dict[tuple[Block, Variation, str], float] = defaultdict(float)
        self._variations: dict[object, Variation] = {}
        self._counted: set[object] = set()

    def variation(self, value: Value) -> Variation:
        key = (value,) if value.abridged else value.gist
        if key not in self._variations:
            if value.abridged:
                parts = [self.variation(arg) for arg in value.args]
                parts += [self._of_source(value)] if value.is_source else []
            else:
                parts = [self._of_source(source) for source in value.reads]
            loops = _NONE.union(*(part.loops for part in parts))
            constant = all(part.constant for part in parts)
            by_lane = any(part.by_lane for part in parts)
            self._variations[key] = Variation(loops, loops if constant else _NONE, by_lane, constant)
        return self._variations[key]

    def _of_source(self, source: Value) -> Variation:
        if source not in self._variations:
            if source.op is Op.UNKNOWN or (source.op is Op.PHI and source.type.is_float):
                block = self._resolver.block_of.get(source)
                nest = self._flow.loops.values() if block is None else self._flow.nest[block]
                found = Variation(frozenset(loop.counter for loop in nest), _NONE, True, False)
            else:
                found = variation_of(self._resolver.expand(source))
            self._variations[source] = found
        return self._variations[source]

    def add_sum(self, value: Value, block: Block, instructions: int) -> None:
        """One multiply-add for each term that the compiler cannot fold, and the sum of them.

        Sums that differ by a constant share their instructions, as addresses with immediate offsets do.
        """
        resolved = self._resolver.at(value, block)
        nest = self._flow.nest[block]
        moving, unfolded = [], _NONE
        for monomial, coefficient in polynomial(resolved).items():
            loops = _NONE.union(*map(counters_in, monomial))
            constant = all(map(known_to_compiler, monomial))
            if loops or not constant:
                moving.append((monomial, coefficient))
            if not constant:
                unfolded |= loops
                if (len(monomial) > 1 or coefficient != 1) and self._is_new((monomial, nest)):
                    by_lane = any(map(varies_by_lane, monomial))
                    self.work[block, Variation(loops, _NONE, by_lane, False), "int"] += 1
        if moving and self._is_new((frozenset(moving), nest, instructions)):
            whole = variation_of(resolved)
            self.work[block, whole._replace(folded=whole.loops - unfolded), "int"] += instructions

    def _is_new(self, key: object) -> bool:
        new = key not in self._counted
        self._counted.add(key)
        return new
