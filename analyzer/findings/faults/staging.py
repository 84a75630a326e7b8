"""Local memory that only costs: nothing in it is shared, or the cache would serve as well."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...ir.kernel import Buffer
from ...ir.values import Op, Value
from ...lowering.datatypes import long
from ...passes.addresses import Term
from ...passes.facts import Facts, Site
from ...passes.uniformity import LOCAL_IDS, varies_by_lane
from ..description import stride_along
from ..drafts import Draft
from ..finding import Finding
from ..layouts import at_address
from ..subject import Subject
from .reuse import FEWEST_USES

_COST = "the copy takes a store, a load and room, and its barrier makes the whole group wait"


def _arrays(facts: Facts) -> Iterator[tuple[Buffer, list[Site]]]:
    arrays: dict[Buffer, list[Site]] = defaultdict(list)
    for site in facts.sites:
        for buffer in site.access.targets if site.access.buffer.space == "local" else ():
            arrays[buffer].append(site)
    for buffer, sites in arrays.items():
        if {s.access.kind for s in sites} == {"load", "store"} and not any(s.access.aliases for s in sites):
            yield buffer, sites


def _is_unshared(facts: Facts, sites: list[Site]) -> bool:
    """Whether each work-item only ever touches one cell, its own."""
    ids = {LOCAL_IDS[s.dimension] for s in facts.sources if s.op in (Op.LOCAL_ID, Op.GLOBAL_ID)}
    places = {(site.address, site.access.bytes) for site in sites}
    return len(places) == 1 and bool(ids) and {index for index, _ in sites[0].address.terms} == ids


def _unshared(buffer: Buffer) -> Finding:
    return Finding(
        "needless-local-memory",
        buffer.position,
        f"each work-item reads only the cell of {buffer.name} that it wrote itself",
        f"use a private variable, and drop the barriers that only {buffer.name} needed",
        cause=_COST,
    )


def unshared_in(facts: Facts) -> Iterator[Finding]:
    yield from (_unshared(buffer) for buffer, sites in _arrays(facts) if _is_unshared(facts, sites))


def unshared_arrays(subject: Subject) -> Iterator[Finding]:
    """The gain is that of mending them all."""
    arrays = [
        (buffer, sites) for buffer, sites in _arrays(subject.facts) if _is_unshared(subject.facts, sites)
    ]
    if arrays:
        draft = Draft(subject.facts)
        for buffer, sites in arrays:
            draft.keep_in_register(*(site.access for site in sites))
            draft.discard(buffer)
        gain = subject.gain_of(draft.finished())
        yield from (replace(_unshared(buffer), gain=gain) for buffer, _ in arrays)


def needless_copies(subject: Subject) -> Iterator[Finding]:
    """Tiles of an input that are read too seldom to be advised, and in the order of the input."""
    facts = subject.facts
    for buffer, sites in _arrays(facts):
        stores, loads = ([s for s in sites if s.access.kind == kind] for kind in ("store", "load"))
        sources = [_source_of(facts, store) for store in stores]
        written, read = (sum(map(subject.executions, each)) for each in (stores, loads))
        origins = {source and source.access.buffer for source in sources}
        if _is_unshared(facts, sites) or len(origins) > 1 or not 0 < read < FEWEST_USES * written * 0.9:
            continue
        store, source = max(zip(stores, sources, strict=True), key=lambda pair: subject.executions(pair[0]))
        if source is None or not all(direct := [_direct(subject, load, store, source) for load in loads]):
            continue
        draft, name = Draft(facts), source.access.buffer.name
        for load, offset in zip(loads, filter(None, direct), strict=True):
            draft.move(load.access, source.access.buffer, offset)
        for each in stores:
            draft.put(each.access)
        draft.discard(buffer)
        uses = "once" if read < 1.05 * written else f"{read / written:.1f} times"
        yield Finding(
            "needless-local-memory",
            buffer.position,
            f"{buffer.name} is a copy of part of {name}, and each element of it is read {uses}",
            f"read {name} itself, and drop the barriers that only {buffer.name} needed",
            subject.gain_of(draft.finished()),
            _COST,
        )


def _source_of(facts: Facts, store: Site) -> Site | None:
    """The load of an input whose value it stores, perhaps with a constant past the edges."""
    value = store.values()[0]
    while value.op is Op.SELECT and any(arm.op is Op.CONST for arm in value.args[1:]):
        value = value.args[1 + (value.args[1].op is Op.CONST)]
    if value.op is not Op.LOAD or value.read.buffer.space != "global" or value.read.buffer in facts.written:
        return None
    return next((s for s in facts.sites if s.access.kind == "load" and s.values()[0] is value), None)


def _direct(subject: Subject, load: Site, store: Site, source: Site) -> Value | None:
    """Where in the input a load's element came from, if neighbours would find theirs side by side."""

    def number(value: Value | None) -> int:
        return 0 if value is None else int(subject.scope.column(value)[0])

    inner, outer = dict(store.address.terms), dict(source.address.terms)
    steps = sorted({(abs(number(inner[i])), number(outer.get(i))) for i in inner}, reverse=True)
    if not all(here and there for here, there in steps) or load.access.bytes != store.access.bytes:
        return None

    def place(offset: int) -> Value:
        total = 0
        for here, there in steps:
            count = round(offset / here)
            offset, total = offset - count * here, total + count * there
        return long(total)

    terms = [Term(index, place(number(stride))) for index, stride in load.address.terms]
    terms += [term for term in source.address.terms if term.index not in inner]
    shift = number(place(number(load.address.base) - number(store.address.base)))
    moved = at_address(load, long(number(source.address.base) + shift), terms)
    is_scattered = any(varies_by_lane(index) and index not in LOCAL_IDS for index, _ in terms)
    return None if is_scattered or abs(number(stride_along(moved, 0))) > load.access.bytes else moved.offset
