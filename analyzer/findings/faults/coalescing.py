"""Global accesses whose neighbours lie far apart, told apart by what would mend them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import Array, ceil_div
from ...ir.build import leaf
from ...ir.kernel import Buffer
from ...ir.printing import show
from ...ir.values import Op, Value
from ...lowering.datatypes import long
from ...passes.addresses import Term
from ...passes.domains import loops_of
from ...passes.facts import Facts, Site, find_facts
from ...passes.polynomial import polynomial
from ...passes.uniformity import LOCAL_IDS
from ...problem.names import spell_shape
from ...trace.evaluation.arguments import reached_bytes
from ..annotation import sectors_of
from ..description import is_indirect, stride_along
from ..drafts import Draft, can_coarsen, change_of, changed
from ..finding import LEAST_GAIN, Finding
from ..layouts import adjacent, at_address, transposed
from ..reading import Reading
from ..subject import Subject

_WASTED_SECTORS = 1.9
_SMALL_RECORD, _LARGEST_RECORD = 64, 256
_NEAR_BYTES, _USUAL_SECTOR = 16, 32
_FAR_BYTES = 1 << 30
_WORTH_SORTING = 1.5
_SMALL_TILE, _LARGE_TILE, _ROWS_EACH = 16, 32, 4
_IDS = (Op.LOCAL_ID, Op.GROUP_ID, Op.GLOBAL_ID, Op.GLOBAL_OFFSET)
_SIZES = (Op.LOCAL_SIZE, Op.ENQUEUED_SIZE, Op.NUM_GROUPS, Op.GLOBAL_SIZE)


class Diagnosis(NamedTuple):
    cure: Literal["swap", "tile", "transpose", "split", "reorder"]
    cause: str
    action: str
    dimension: int = 0
    """Along which the access is adjacent, or to swap with x. 0 where one id gives row and column."""


def _is_near(site: Site, stride: Value | None) -> bool:
    return (
        stride is not None
        and stride.op is Op.CONST
        and abs(stride.number) <= max(site.access.bytes, _NEAR_BYTES)
    )


def _is_far(site: Site, d: int) -> bool:
    """Whether neighbours in that dimension touch cells that are neither the same nor near."""
    moves = any(LOCAL_IDS[d] in index.reads for index, _ in site.address.terms)
    return moves and not _is_near(site, stride_along(site, d))


def _global_sites(facts: Facts) -> list[Site]:
    return [site for site in facts.sites if site.access.buffer.space == "global" and site.emitted]


def _deepest(facts: Facts, d: int) -> int:
    """How many loops are around the innermost access that is far along d, or -1."""
    far = (site for site in _global_sites(facts) if _is_far(site, d) and not is_indirect(site))
    return max((len(loops_of(site.domain)) for site in far), default=-1)


def diagnose(facts: Facts, site: Site) -> Diagnosis:
    """Of an access that is far along x. A swap must help the deepest loop, so it is never advised back."""
    name, stride, terms = site.access.buffer.name, stride_along(site, 0), site.address.terms
    if stride is None:
        return _of_irregular(facts, site)
    if _is_record(site, stride, max(_SMALL_RECORD, _element_bytes(facts, site))):
        return _of_records(facts, site, int(abs(stride.number)))
    for d in (1, 2):
        runs_along = any(_is_near(other, stride_along(other, d)) for other in _global_sites(facts))
        if runs_along and not _is_far(site, d) and _deepest(facts, d) < _deepest(facts, 0):
            cause = f"a warp runs along x, and x picks the row of {name}"
            return Diagnosis("swap", cause, f"swap the roles of the ids in x and {'xyz'[d]}", d)
    for d in (d for d in (1, 2) if _is_near(site, stride_along(site, d))):
        return _of_transposing(name, d)
    if any(index.op is Op.COUNTER and _is_near(site, step) for index, step in terms):
        return Diagnosis(
            "transpose",
            f"each work-item walks along a stretch of {name} of its own",
            f"use a transposed copy of {name} here, so that each step of the loop touches adjacent elements",
        )
    if _is_record(site, stride, _LARGEST_RECORD):
        return _of_records(facts, site, int(abs(stride.number)))
    cause = f"neighbours in x step over elements of {name} that they do not use"
    action = f"store {name} so that they use adjacent elements, as a transposed copy does"
    return Diagnosis("transpose", cause, action)


def _element_bytes(facts: Facts, site: Site) -> int:
    """Of what its argument points to."""
    return next((a.bytes for a in facts.kernel.arguments if a.buffer is site.access.buffer), 0)


def _is_record(site: Site, stride: Value, most_bytes: int) -> bool:
    """Whether its stride is a short constant, and no other id's is shorter."""
    others = filter(None, (stride_along(site, d) for d in (1, 2)))
    return (
        stride.op is Op.CONST
        and abs(stride.number) <= most_bytes
        and not any(other.op is Op.CONST and abs(other.number) < abs(stride.number) for other in others)
    )


def _of_transposing(name: str, d: int) -> Diagnosis:
    return Diagnosis(
        "tile",
        f"the kernel transposes: {name} goes by columns where another access goes by rows, whichever id is x",
        _tiling(_LARGE_TILE),
        d,
    )


def _tiling(side: int) -> str:
    return f"pass {side}x{side} tiles through local memory, with rows padded to {side + 1}"


def _of_records(facts: Facts, site: Site, size: int) -> Diagnosis:
    buffer, terms = site.access.buffer, site.address.terms
    alike = (s for s in _global_sites(facts) if s.access.buffer is buffer and s.address.terms == terms)
    used = sum(
        {polynomial(each.address.base).get((), 0) % size: each.access.bytes for each in alike}.values()
    )
    verb = "is" if _element_bytes(facts, site) == size else "is used like"
    cause = f"{buffer.name} {verb} an array of structs of {size} bytes"
    if used < size and not any(index.op is Op.COUNTER for index, _ in terms):
        cause += f", of which the kernel uses {used}"
    action = "keep each field in an array of its own (a struct of arrays)"
    if any(index.op is Op.COUNTER for index, _ in terms) and _element_bytes(facts, site) != size:
        action = (
            f"give neighbours adjacent elements and step the loop by the global size or, for fields, {action}"
        )
    is_vector = size in (8, _NEAR_BYTES) and 2 * used > size
    return Diagnosis("split", cause, action + ", or access each struct whole, as one vector" * is_vector)


def _of_irregular(facts: Facts, site: Site) -> Diagnosis:
    name = site.access.buffer.name
    if is_indirect(site):
        action = f"sort the indices, or store {name} in the order in which the work-items use it"
        return Diagnosis("reorder", "the index comes from data", action)
    strides = {index.op: stride for index, stride in site.address.terms if LOCAL_IDS[0] in index.reads}
    is_split = any(op in strides and not _is_near(site, strides[op]) for op in (Op.REM, Op.AND))
    if not (is_split and any(_is_near(site, strides.get(op)) for op in (Op.DIV, Op.SHR))):
        action = f"store {name} in the order in which the work-items use it"
        return Diagnosis("reorder", "the index jumps from one work-item to the next", action)
    # One id is split into a row and a column.
    others = (s for s in _global_sites(facts) if len(loops_of(s.domain)) >= len(loops_of(site.domain)))
    along = ((s, step) for s in others for index, step in s.address.terms if _is_fast_part(index))
    if any(_is_near(other, step) for other, step in along):
        return _of_transposing(name, 0)
    cause = f"the id's remainder picks the row of {name}, and its quotient the column"
    return Diagnosis("swap", cause, "take the column from the remainder, and the row from the quotient")


def _is_fast_part(index: Value) -> bool:
    return index is LOCAL_IDS[0] or (index.op in (Op.REM, Op.AND) and LOCAL_IDS[0] in index.reads)


def _finding(site: Site, evidence: str, diagnosis: Diagnosis) -> Finding:
    return Finding(
        "uncoalesced-access", site.access.position, evidence, diagnosis.action, cause=diagnosis.cause
    )


def uncoalesced_in_source(reading: Reading) -> Iterator[Finding]:
    for site in _global_sites(reading.facts):
        access, stride = site.access, stride_along(site, 0)
        if stride is None or is_indirect(site):
            continue
        step = reading.number(stride)
        if step is None or abs(step) >= max(
            min(reading.device.sector_bytes, _USUAL_SECTOR), 4 * access.bytes
        ):
            verb = {"load": "read", "store": "write", "atomic": "update"}[access.kind]
            evidence = f"neighbouring work-items {verb} {access.buffer.name} {show(stride)} bytes apart"
            yield _finding(site, evidence, diagnose(reading.facts, site))


def uncoalesced(subject: Subject) -> Iterator[Finding]:
    """One for each buffer, and one for all that a swap of the ids mends."""
    wasteful: dict[Buffer, dict[Site, tuple[float, float]]] = defaultdict(dict)
    traces = subject.trace.sites
    for site, traced in traces.items():
        sectors, least = sectors_of(traced, subject.space.device)
        if (
            site.access.buffer.space == "global"
            and not site.access.update
            and sectors >= _WASTED_SECTORS * least
        ):
            wasteful[site.access.buffer][site] = sectors, least

    def cost(site: Site) -> float:
        return wasteful[site.access.buffer][site][0] * float(traces[site].counts.warps[0])

    said: set[str] = set()
    for worst in sorted((max(sites, key=cost) for sites in wasteful.values()), key=cost, reverse=True):
        diagnosis, gain = _cure(subject, worst)
        if gain and not (diagnosis.action in said and diagnosis.cure in ("swap", "tile")):
            said.add(diagnosis.action)
            sectors, least = wasteful[worst.access.buffer][worst]
            what = f"{worst.access.kind} of {worst.access.buffer.name}"
            evidence = f"a warp's {what} touches {sectors:.3g} sectors where {least:.0f} would do"
            yield replace(_finding(worst, evidence, diagnosis), gain=gain)
    if not said:
        yield from _hidden_by_the_shape(subject)


def _hidden_by_the_shape(subject: Subject) -> Iterator[Finding]:
    """In a tall group, a warp runs partly along y. That is the best that the size can do for a transpose."""
    far = [
        s for s in _global_sites(subject.facts) if stride_along(s, 0) and _is_far(s, 0) and not is_indirect(s)
    ]
    if far and subject.shape[0] < subject.space.device.warp_size:
        site = max(far, key=subject.executions)
        if diagnose(subject.facts, site).cure in ("swap", "tile"):
            diagnosis, gain = _cure(subject, site)
            what = f"{site.access.kind} of {site.access.buffer.name}"
            evidence = (
                f"neighbours in x make the {what} far apart, which this narrow work-group only partly hides"
            )
            if diagnosis.dimension and (diagnosis.cure == "tile" or gain >= LEAST_GAIN):
                yield replace(_finding(site, evidence, diagnosis), gain=gain)


def _cure(subject: Subject, site: Site) -> tuple[Diagnosis, float]:
    """With its gain, or 0 if there is nothing to mend."""
    facts, stride = subject.facts, stride_along(site, 0)
    pitch = None if stride is None else abs(int(subject.scope.column(stride)[0]))
    if (_usual_step(subject, site) if pitch is None else pitch) <= site.access.bytes:
        gain = subject.gain_among(_wider(subject))
        cause = "the work-group is narrower than a warp, which therefore spans several rows"
        return Diagnosis("swap", cause, "make the work-group wider in x"), gain * (gain >= LEAST_GAIN)
    diagnosis = diagnose(facts, site)
    alike = [s for s in _global_sites(facts) if s.access.buffer is site.access.buffer]
    alike = [s for s in alike if stride_along(s, 0) is stride]
    if diagnosis.cure == "swap" and not diagnosis.dimension:
        split = (each for each in _global_sites(facts) if each.address.terms == site.address.terms)
        return diagnosis, subject.gain_with({each: adjacent(each) for each in split})
    if diagnosis.cure == "swap":
        return _swapped(subject, diagnosis)
    if diagnosis.cure == "tile":
        return _tiled(subject, diagnosis, alike)
    if not pitch:
        return _reordered(subject, site, alike, diagnosis)
    rows = _rows(subject, site.access.buffer, pitch)
    turned = {each: transposed(each, pitch, rows) for each in alike}
    gain = max(subject.gain_with(turned), subject.gain_among(_wider(subject), turned))
    # The cache serves a short stride well enough.
    return diagnosis, gain * (gain >= LEAST_GAIN or pitch > _SMALL_RECORD)


def _usual_step(subject: Subject, site: Site) -> float:
    """The bytes from one work-item to the next in x, where a clamp or a quotient hides the stride."""
    lanes = np.arange(subject.space.device.warp_size, dtype=np.int32)[None]
    offsets = np.broadcast_to(subject.scope.child(None, {LOCAL_IDS[0]: lanes})(site.offset), lanes.shape)
    return float(np.median(np.abs(np.diff(offsets)))) if lanes.size > 1 else 0.0


def _reordered(
    subject: Subject, site: Site, alike: list[Site], diagnosis: Diagnosis
) -> tuple[Diagnosis, float]:
    if subject.scope.data.is_guess(site.offset):
        # Data may as well pick entries of a small table, which no order would help.
        data = (s for s in site.offset.gist if s.op in (Op.LOAD, Op.UNKNOWN))
        if not all(s.op is Op.LOAD and s.type.is_integer and s.type.bytes >= 4 for s in data):
            return diagnosis, 0
        diagnosis = diagnosis._replace(cause=f"{diagnosis.cause}, which was not given and is taken as random")
    # Accesses to different cells must not come to share them.
    places = {offset: n * _FAR_BYTES for n, offset in enumerate(dict.fromkeys(s.offset for s in alike))}
    gain = subject.gain_with({each: adjacent(each, places[each.offset]) for each in alike})
    return diagnosis, gain * (gain >= _WORTH_SORTING)


def _swapped(subject: Subject, diagnosis: Diagnosis) -> tuple[Diagnosis, float]:
    d, facts, own = diagnosis.dimension, subject.facts, subject.shape
    table = {leaf(op, a): leaf(op, b) for op in (*_IDS, *_SIZES) for a, b in ((0, d), (d, 0))}
    swapped, order = find_facts(changed(facts.kernel, change_of(table))), [0, 1, 2]
    order[0], order[d] = d, 0
    turned = tuple(own[axis] for axis in order)
    is_free = facts.sources.isdisjoint(LOCAL_IDS) and own[0] >= own[d]
    shape = own if is_free else turned
    action = diagnosis.action + ", and the global sizes" + ", and the work-group's sides" * (shape != own)
    return diagnosis._replace(action=action), subject.gain_of(swapped, shape, order=order)


def _tiled(subject: Subject, diagnosis: Diagnosis, sites: list[Site]) -> tuple[Diagnosis, float]:
    d, draft, element = diagnosis.dimension, Draft(subject.facts), sites[0].access
    rows = _ROWS_EACH if d == 1 and can_coarsen(subject.facts, _ROWS_EACH) else 1
    side = _LARGE_TILE if rows > 1 else _SMALL_TILE
    tile = draft.declare("tile", element, side * (side + 1) * element.bytes)
    swap = {LOCAL_IDS[0]: LOCAL_IDS[d], LOCAL_IDS[d]: LOCAL_IDS[0]}
    row = [Term(LOCAL_IDS[0], long(element.bytes)), Term(LOCAL_IDS[1], long((side + 1) * element.bytes))]
    for site in sites:
        base, terms = site.address
        along = at_address(site, base, (Term(swap.get(i, i), s) for i, s in terms)) if d else adjacent(site)
        draft.through(site.access, along.offset, tile, at_address(site, long(0), row).offset)
    shape = [side, 1, 1]
    shape[d] *= side // rows
    gain = subject.gain_of(draft.finished((1, rows, 1), side // rows), shape, (1, rows, 1))
    group = spell_shape(shape[: subject.space.launches.dimensions])
    return diagnosis._replace(action=f"{_tiling(side)}, in work-groups of {group}"), gain


def _rows(subject: Subject, buffer: Buffer, pitch_bytes: int) -> int:
    size_bytes = subject.size_bytes(buffer)
    if not np.isfinite(size_bytes):
        size_bytes = reached_bytes(subject.facts, buffer, subject.scope)[0]
    if np.isfinite(size_bytes):
        return int(ceil_div(size_bytes, pitch_bytes))
    return int(subject.space.launches.candidates.global_size[0, 0])


def _wider(subject: Subject) -> Array:
    """The shapes of the same size that are wider in x."""
    own, sizes = (space.launches.candidates.local_size for space in (subject.space, subject.shapes))
    wider = (sizes[:, 0] > own[0, 0]) & (sizes.prod(axis=1) == own.prod())
    return np.asarray(wider & subject.launchable)
