"""A kernel's loops, accesses, arrays and barriers in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ..errors import Position
from ..ir.build import binary, const, leaf, substitution
from ..ir.kernel import TEXEL_BYTES
from ..ir.printing import show
from ..ir.types import Scalar
from ..ir.values import Op, Value
from ..passes.addresses import without_offset
from ..passes.domains import loops_of, tests_of, values_of
from ..passes.facts import Facts, Site
from ..passes.induction import comparison
from ..passes.polynomial import add, polynomial
from ..passes.uniformity import LOCAL_IDS, varies_by_lane

_MAX_CHARACTERS = 120

Uniformity = Literal["launch", "group", "work-item"]
"""The widest set of work-items that agree on a value."""


@dataclass(frozen=True)
class LoopSummary:
    position: Position
    counter: str
    """What strides call its iteration number."""
    depth: int
    trips: str
    uniformity: Uniformity


@dataclass(frozen=True)
class AccessSummary:
    position: Position
    kind: str
    space: str
    buffer: str
    bytes: int
    base: str
    strides: Mapping[str, str]
    """In bytes, by id, loop counter or other index."""
    pattern: str
    """uniform, contiguous, strided, indirect or irregular: how work-items that are neighbours in x differ."""
    words: str
    uniformity: Uniformity
    guards: tuple[str, ...]


@dataclass(frozen=True)
class ArraySummary:
    position: Position
    name: str
    bytes: str | None
    """None for an argument, whose size the host sets."""


@dataclass(frozen=True)
class BarrierSummary:
    position: Position
    name: str
    loop_depth: int
    uniformity: Uniformity
    """Of the tests and loop bounds that lead to it."""


def uniformity_of(values: Sequence[Value]) -> Uniformity:
    if any(map(varies_by_lane, values)):
        return "work-item"
    return "group" if any(s.op is Op.GROUP_ID for value in values for s in value.reads) else "launch"


def loops_in(facts: Facts) -> Iterator[LoopSummary]:
    for loop in facts.loops:
        limits, depth = loop.repeat.limits, len(loops_of(loop.domain))
        bounds = ", ".join(map(_trips, limits))
        trips = f"min({bounds})" if len(limits) > 1 else bounds or "no bound found"
        yield LoopSummary(loop.position, show(loop.repeat.counter), depth, trips, uniformity_of(limits))


def _trips(limit: Value) -> str:
    """Without the floor of 0 that every count has."""
    if limit.op is Op.MAX and const(0, Scalar.LONG) in limit.args:
        return in_words(next(arg for arg in limit.args if arg.op is not Op.CONST))
    return f"while {in_words(limit.args[0])}" if limit.op is Op.SEARCH else in_words(limit)


@lru_cache(maxsize=4096)
def in_words(value: Value) -> str:
    """As C, but a loop variable without a closed form reads `{v = 1; v * 2}`: its start and its update."""
    if value.op is Op.NOT and (compared := comparison(value)):
        value = binary(*compared)
    names = {}
    for source in value.reads:
        if source.op is Op.CARRIED:
            names[source] = "k" if source.variable.place < 0 else "v" + str(source.variable.place or "")
        elif source.op is Op.RECUR:
            system, place = source.args[1:], source.system.chosen
            start, update = (in_words(system[place + half]) for half in (0, len(system) // 2))
            names[source] = f"{{v{place or ''} = {start}; {update}}}"
        elif source.op is Op.SEARCH:
            names[source] = "{trips of a loop}"
    text = show(substitution({old: leaf(Op.ARG, name, old.type) for old, name in names.items()})(value))
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "..."


def accesses_in(facts: Facts) -> Iterator[AccessSummary]:
    for site in facts.sites:
        access = site.access
        if access.buffer.space != "private":
            yield AccessSummary(
                access.position,
                access.kind,
                access.buffer.space,
                access.buffer.name,
                access.bytes,
                in_words(without_offset(site.address).base),
                {in_words(index): in_words(stride) for index, stride in without_offset(site.address).terms},
                *_pattern(site),
                uniformity_of([site.offset]),
                tuple(map(in_words, tests_of(site.domain))),
            )


def stride_along(site: Site, d: int) -> Value | None:
    """The bytes between work-items that are neighbours along d, if that is the same for all of them."""
    terms = [term for term in site.address.terms if LOCAL_IDS[d] in term.index.reads]
    return terms[0].stride if [term.index for term in terms] == [LOCAL_IDS[d]] else None


def picks_one(test: Value) -> bool:
    """Whether it compares a local id with what the whole group agrees on, as `lid == 0` does."""
    compared = comparison(test) if test.op in (Op.EQ, Op.NOT) else None
    if compared is None or compared[0] is not Op.EQ:
        return False
    terms = add(polynomial(compared[1]), polynomial(compared[2]), -1)
    atoms = {atom for monomial in terms for atom in monomial if varies_by_lane(atom)}
    return bool(atoms) and atoms <= set(LOCAL_IDS)


def is_indirect(site: Site) -> bool:
    return any(s.op in (Op.LOAD, Op.UNKNOWN) and varies_by_lane(s) for s in site.offset.reads)


def _pattern(site: Site) -> tuple[str, str]:
    if not varies_by_lane(site.offset):
        return "uniform", "one address for the whole work-group"
    if is_indirect(site):
        return "indirect", "at an index that comes from data"
    if not any(LOCAL_IDS[0] in index.reads for index, _ in site.address.terms):
        return "uniform", "one address for neighbours in x"
    if (stride := stride_along(site, 0)) is None:
        return "irregular", "not linear in the id in x"
    step = TEXEL_BYTES if site.access.buffer.space == "image" else site.access.bytes
    if stride.op is Op.CONST and abs(stride.number) == step:
        return "contiguous", "neighbours in x are adjacent" + ", backwards" * (stride.number < 0)
    if site.access.buffer.space == "image":
        return "strided", "neighbours in x are not adjacent texels"
    return "strided", f"neighbours in x are {show(stride)} bytes apart"


def local_arrays_in(facts: Facts) -> Iterator[ArraySummary]:
    kernel = facts.kernel
    for buffer in (*kernel.arrays, *(argument.buffer for argument in kernel.arguments)):
        if buffer is not None and buffer.space == "local":
            yield ArraySummary(buffer.position, buffer.name, show(buffer.bytes) if buffer.bytes else None)


def barriers_in(facts: Facts) -> Iterator[BarrierSummary]:
    for sync, domain in facts.syncs:
        yield BarrierSummary(
            sync.position, sync.name, len(loops_of(domain)), uniformity_of(values_of(domain))
        )
