"""Integer sums and addresses, which a compiler regroups by the loop that changes each term."""

from collections import defaultdict
from math import gcd
from typing import NamedTuple

from ...ir.kernel import Access, Block
from ...ir.types import Scalar
from ...ir.values import Op, Value
from ..polynomial import Monomial, is_affine, polynomial
from ..uniformity import counters_in, known_to_compiler, varies_by_lane
from .tally import NONE, Tally, Variation, variation_of

_IMMEDIATE_BYTES = 2048
"""AMD's accesses reach a step this long only with a new pointer."""
_SMALL = frozenset({Op.LOCAL_ID, Op.COUNTER, Op.PARAM})


class _Atoms(NamedTuple):
    """What holds of a product of atoms."""

    loops: frozenset[Value]
    by_lane: bool
    factors: int
    """That are known only at run time."""
    counter: Value | None
    """The innermost loop that changes it, if it is a multiple of that loop's counter."""
    order: tuple[object, ...]
    """Outer loops first. Within a loop, neighbouring addresses have the first terms in common."""


Term = tuple[Monomial, int]


class Sums:
    def __init__(self, tally: Tally, wrapping: frozenset[Value]) -> None:
        """`wrapping` has the counters of the loops whose variable may wrap around."""
        self._tally, self._wrapping = tally, wrapping
        self._depth = {
            loop.counter: len(tally.flow.nest[header]) for header, loop in tally.flow.loops.items()
        }
        self._known: dict[Monomial, _Atoms] = {}
        self._partial_sums: dict[tuple[object, Term], tuple[int, Variation]] = {}
        """By the number of the sum so far and the next term."""

    def add_value(self, value: Value, block: Block) -> None:
        tally = self._tally
        if value.op is Op.CAST and not is_affine(value.args[0]):
            return
        terms = polynomial(tally.resolver.at(value, block))
        moving = self._moving(terms)
        operation = "wide term" if value.type.bytes == 8 and value.op is not Op.CAST else "term"
        variation = self._add_up(moving, block, operation)
        # An addition takes a constant as its third operand.
        if len(moving) == 1 < len(terms) and tally.is_new(frozenset(terms.items()), tally.flow.nest[block]):
            tally.add(block, variation, operation)

    def add_address(self, access: Access, block: Block) -> None:
        """Addresses that differ by a constant share their instructions, since an access has an offset."""
        tally, space = self._tally, access.buffer.space
        whole = polynomial(tally.resolver.at(access.offset, block))
        terms, index = self._moving(whole), _index_type(access.offset)
        is_table = space == "constant" and not any(self._atoms(monomial).factors for monomial, _ in terms)
        is_global = space in ("global", "constant") and not is_table
        wraps = is_global and self._may_wrap(terms, index)
        offset = whole.get((), 0) if wraps else 0
        place = (offset, tally.flow.nest[block])
        if not terms or not tally.is_new(access.buffer if is_global else space, frozenset(terms), place):
            return
        if not wraps:
            steps = self._steps(terms)
            terms = [term for term in terms if term not in steps]
            if space != "private":
                self._add_steps(steps, terms, block, is_global, index is Scalar.INT)
            if is_global:
                terms = self._without_strides(terms, block, index)
        if not terms:
            return
        is_wide = is_global and index.bytes == 8
        unit = gcd(16, *(coefficient for _, coefficient in terms))
        scaled = [(monomial, coefficient // unit) for monomial, coefficient in terms]
        variation = self._add_up(scaled, block, "wide term" if is_wide else "term")
        if tally.is_new("index", frozenset(terms), is_global, place):
            kind = "local index" if not is_global else "index" if index is Scalar.INT else "unsigned index"
            tally.add(block, variation, kind)
            if offset:
                tally.add(block, variation, "term")
        if is_global:
            tally.add(block, variation, "wide pointer" if is_wide and len(terms) > 1 else "pointer")

    def _may_wrap(self, terms: list[Term], index: Scalar) -> bool:
        """A 32-bit index that may wrap around is computed in full each time."""
        atoms = {atom for monomial, _ in terms for atom in monomial}
        if index is Scalar.UINT:
            return any(atom.op not in _SMALL for atom in atoms)
        return index is Scalar.INT and not atoms.isdisjoint(self._wrapping)

    def _without_strides(self, terms: list[Term], block: Block, index: Scalar) -> list[Term]:
        """A pointer moves on by a stride that is known only at run time, in place of those terms."""
        if not terms or not (counter := self._atoms(terms[-1][0]).counter):
            return terms
        strides = [term for term in terms if counter in self._atoms(term[0]).loops]
        if any(self._atoms(monomial).counter is not counter for monomial, _ in strides):
            return terms
        tally, atoms = self._tally, [self._atoms(monomial) for monomial, _ in terms]
        each = Variation(NONE.union(*(a.loops for a in atoms)), NONE, any(a.by_lane for a in atoms), False)
        operations = ["pointer stride" if index.bytes == 4 else "wide pointer stride"]
        if index.bytes == 4 and _has_global_id(terms) and tally.is_new("stride", frozenset(terms), counter):
            operations.append("index stride")
        own = frozenset([counter])
        for operation in operations:
            # Each copy but the first, and the step to the next round where there is one.
            tally.add_to_later_copies(block, each, counter, operation)
            tally.add(block, Variation(own, own, each.by_lane, True), operation)
        return self._without_strides([term for term in terms if term not in strides], block, index)

    def _steps(self, terms: list[Term]) -> list[Term]:
        """The terms that are constants in each copy of an unrolled loop."""
        unfolded = NONE.union(*(atoms.loops for m, _ in terms if (atoms := self._atoms(m)).factors))
        return [t for t in terms if not self._atoms(t[0]).factors and not self._atoms(t[0]).loops <= unfolded]

    def _add_steps(
        self, steps: list[Term], rest: list[Term], block: Block, is_global: bool, signed: bool
    ) -> None:
        tally, by_lane = self._tally, any(self._atoms(monomial).by_lane for monomial, _ in rest)
        linear: dict[frozenset[Value], int] = defaultdict(int)
        for monomial, coefficient in steps:
            atoms = self._atoms(monomial)
            if atoms.counter:
                linear[atoms.loops] += abs(coefficient)
            else:
                rolled = Variation(atoms.loops, NONE, by_lane, True)
                for operation in ("term", "index", "pointer") if is_global else ("term",):
                    tally.add(block, rolled, operation)
        for loops, step in linear.items():
            tally.add(block, Variation(loops, loops, by_lane, True), "pointer step" if is_global else "term")
            if is_global and signed and _has_global_id(rest, alone=True):
                # LLVM cannot show that such an index does not wrap, and AMD's back end then widens each.
                tally.add(block, Variation(loops, NONE, by_lane, True), "index step")
            elif is_global and step >= _IMMEDIATE_BYTES:
                tally.add(block, Variation(loops, NONE, by_lane, False), "far pointer", 0.5)

    def _add_up(self, terms: list[Term], block: Block, operation: str) -> Variation:
        """A multiply-add for each term past those that an earlier sum has in common with this one."""
        tally = self._tally
        start: object = tally.flow.nest[block]
        variation, last = Variation(NONE, NONE, False, True), None
        for place, term in enumerate(terms):
            atoms = self._atoms(term[0])
            if (start, term) not in self._partial_sums:
                loops, constant = variation.loops | atoms.loops, variation.constant and not atoms.factors
                known = Variation(loops, NONE, variation.by_lane or atoms.by_lane, constant)
                self._partial_sums[start, term] = len(self._partial_sums), known
                # Multiples of one counter become one variable of its loop.
                if place and not (atoms.counter and atoms.counter is last):
                    tally.add(block, known, operation)
                self._multiply(term, block, fused=bool(place), wide=operation != "term")
                for atom in filter(is_affine, term[0]):
                    self._add_long_sum(atom, block, operation)
            (start, variation), last = self._partial_sums[start, term], atoms.counter
        return variation

    def _add_long_sum(self, value: Value, block: Block, operation: str) -> None:
        """One that has too many terms for a polynomial, and so is an atom."""
        if self._tally.is_new("sum", value):
            self._tally.add(block, variation_of(value), operation)
            for arg in value.args:
                self._add_up(self._moving(polynomial(arg)), block, operation)

    def _multiply(self, term: Term, block: Block, fused: bool, wide: bool) -> None:
        monomial, coefficient = term
        atoms, size = self._atoms(monomial), abs(coefficient)
        products = len(monomial) - 1 + (size != 1)
        if (
            not products
            or (atoms.counter and fused)
            or not self._tally.is_new(term, self._tally.flow.nest[block])
        ):
            return
        variation = Variation(atoms.loops, NONE, atoms.by_lane, not atoms.factors)
        if not fused:
            self._tally.add(block, variation, "factor", 1 + wide)
        elif atoms.factors > 1 or size.bit_count() > 1:
            self._tally.add(block, variation, "fused factor", 1 + wide)

    def _moving(self, terms: dict[Monomial, int]) -> list[Term]:
        moving = [term for term in terms.items() if (atoms := self._atoms(term[0])).factors or atoms.loops]
        return sorted(moving, key=lambda term: self._atoms(term[0]).order)

    def _atoms(self, monomial: Monomial) -> _Atoms:
        if monomial not in self._known:
            loops, by_lane = NONE.union(*map(counters_in, monomial)), any(map(varies_by_lane, monomial))
            factors = sum(not known_to_compiler(atom) for atom in monomial)
            inner = max(loops, key=self._depth.__getitem__, default=None)
            is_linear = [atom for atom in monomial if inner in atom.gist] == [inner]
            depth = self._depth[inner] if inner else 0
            order = (depth, is_linear, not by_lane, [atom.serial for atom in monomial])
            self._known[monomial] = _Atoms(loops, by_lane, factors, inner if is_linear else None, order)
        return self._known[monomial]


def _index_type(offset: Value) -> Scalar:
    """Of the arithmetic that the source has. Of `p += i; p[j]`, that of the last index."""
    while offset.type.bytes == 8:
        is_scaled = offset.op in (Op.ADD, Op.MUL) and known_to_compiler(offset.args[1])
        if is_scaled or (offset.op is Op.CAST and offset.args[0].type.is_integer):
            offset = offset.args[0]
        elif offset.op is Op.ADD and offset.type is Scalar.LONG and offset.args[1].op is Op.MUL:
            offset = offset.args[1]
        else:
            break
    return offset.type if offset.type.bytes >= 4 else Scalar.INT


def coordinates_of(texel: Value) -> list[Value]:
    """Of an image's access, from its offset."""
    if texel.type.bytes < 8:
        return [texel]
    return [coordinate for arg in texel.args for coordinate in coordinates_of(arg)]


def _has_global_id(terms: list[Term], alone: bool = False) -> bool:
    return any(
        atom.op is Op.GLOBAL_ID
        for monomial, _ in terms
        if len(monomial) == 1 or not alone
        for atom in monomial
    )
