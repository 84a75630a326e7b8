"""Loads that many work-items repeat, which more work for each or a tile in local memory would save."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...ir.values import Op, Value
from ...lowering.datatypes import long
from ...passes.addresses import Term
from ...passes.domains import Repeat, loops_of, values_of
from ...passes.facts import Facts, Site
from ...passes.uniformity import GLOBAL_IDS, GROUP_IDS, LOCAL_IDS, varies_by_lane
from ...problem.names import spell_shape
from ..drafts import Draft, can_coarsen, flat_id
from ..finding import Finding, listed
from ..layouts import at_address
from ..subject import Subject

FEWEST_USES = 4
"""Of each element of a tile."""
_WORTH_RESTRUCTURING = 1.25
_FEWEST_LOADS = 8
"""Of a work-item."""
_BLOCKS = ((4, 1, 1), (1, 4, 1), (4, 4, 1))
_SHAPES = {1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}
_MOST_TILE_BYTES = 16 << 10
_MOST_POINTS = 1 << 19
_STEP = 32
"""The iterations of a long loop that one tile serves."""


class Option(NamedTuple):
    gain: float
    site: Site
    evidence: str
    action: str


class Tile(NamedTuple):
    """What one group loads of one buffer in some iterations. Sizes count elements."""

    sites: list[Site]
    elements: int
    run: int
    pitch: int
    uses: float
    refills: int
    advance: int
    """From one filling to the next."""


def missed_reuse(subject: Subject) -> Iterator[Finding]:
    facts = subject.facts
    loads = [
        s for s in facts.sites if s.emitted and s.access.buffer.space == "global" and not s.access.aliases
    ]
    loads = [s for s in loads if s.access.buffer not in facts.written and _all_take_part(subject, s)]
    if _is_blocked(facts) or sum(map(subject.executions, loads)) < _FEWEST_LOADS * prod(subject.shape):
        return
    # A CPU's local memory is no nearer than its other memory.
    options = [*_more_work(subject, loads), *(() if subject.space.device.is_cpu else _tiling(subject, loads))]
    if options := sorted((o for o in options if o.gain >= _WORTH_RESTRUCTURING), key=lambda o: -o.gain):
        best, *others = options
        action = best.action + "".join(f"; or, for {other.gain:.2f}x, {other.action}" for other in others)
        cause = "each of these loads takes an instruction and a pass through the cache, even where it hits"
        yield Finding("missed-reuse", best.site.access.position, best.evidence, action, best.gain, cause)


def _all_take_part(subject: Subject, site: Site) -> bool:
    """Or at least a good part of the group."""
    return subject.executions(site) > 0.3 * prod(subject.shape) * subject.trips(*loops_of(site.domain))


def _is_blocked(facts: Facts) -> bool:
    """Whether its work-items already share loads, or have several results each."""
    stores = [
        s for s in facts.sites if s.access.kind != "load" and s.access.buffer.space in ("global", "image")
    ]
    cells: dict[object, set[Value]] = defaultdict(set)
    for site in stores:
        if any(loop.counter in site.offset.gist for loop in loops_of(site.domain)):
            return True
        cells[site.access.buffer, site.address.terms].add(site.address.base)
    return bool(facts.syncs) or any(len(bases) >= 4 for bases in cells.values())


def _more_work(subject: Subject, loads: list[Site]) -> Iterator[Option]:
    facts, wanted = subject.facts, subject.space.wanted[0]
    looped = [
        site for site in loads if any(loop.counter in site.offset.gist for loop in loops_of(site.domain))
    ]
    shared = [[site for site in looped if _is_shared(site, d)] if wanted[d] > 1 else [] for d in range(3)]
    options = []
    for factors in _BLOCKS:
        sides = [d for d in range(3) if factors[d] > 1]
        if (
            all(shared[d] for d in sides)
            and subject.can_spare(prod(factors))
            and can_coarsen(facts, prod(factors))
        ):
            d, site = max(((d, s) for d in sides for s in shared[d]), key=lambda e: subject.executions(e[1]))
            name = site.access.buffer.name
            evidence = f"all {wanted[d]:,} work-items along {'xyz'[d]} load the same elements of {name}"
            places = {0: "4 in x, a quarter of the width apart", 1: "4 neighbours in y"}
            action = (
                f"let each work-item compute {prod(factors)} results in one loop "
                f"({', by '.join(places[d] for d in sides)}), so that a load serves several"
            )
            gain = subject.gain_of(Draft(facts).finished(factors), factors=factors)
            options.append(Option(gain, site, evidence, action))
    yield from sorted(options, key=lambda option: -option.gain)[:1]


def _is_shared(site: Site, d: int) -> bool:
    """Whether work-items along d make the same loads in step."""
    first = next(place for place, step in enumerate(site.domain) if isinstance(step, Repeat))
    return not any(GLOBAL_IDS[d] in value.gist for value in (site.offset, *values_of(site.domain[first:])))


def _tiling(subject: Subject, loads: list[Site]) -> Iterator[Option]:
    shape = _SHAPES[1 + int(np.flatnonzero(subject.space.wanted[0] > 1).max(initial=0))]
    families: dict[object, list[Site]] = defaultdict(list)
    for site in loads:
        bounds = (limit for loop in loops_of(site.domain) for limit in loop.limits)
        is_known = not any(s.op in (Op.LOAD, Op.UNKNOWN) for s in site.offset.gist)
        if is_known and not any(map(varies_by_lane, bounds)):
            families[
                site.access.buffer, site.access.bytes, site.address.terms, *loops_of(site.domain)
            ].append(site)
    tiles = [
        t for sites in families.values() if (t := _tile_of(subject, sites, shape)) and t.uses >= FEWEST_USES
    ]
    # A few weights that all work-items read alike are served well by any cache.
    tiles = [tile for tile in tiles if tile.refills > 1 or varies_by_lane(tile.sites[0].offset)]
    if not tiles or subject.facts.kernel.required_size:
        return
    draft = Draft(subject.facts)
    for tile in tiles:
        _read_locally(subject, draft, tile)
    for refills in {tile.refills for tile in tiles}:
        draft.surround(before=_filling(subject, [t for t in tiles if t.refills == refills], shape))
    gain = subject.gain_of(draft.finished(), shape)
    if gain >= _WORTH_RESTRUCTURING and gain >= _WORTH_RESTRUCTURING * subject.gain_of(subject.facts, shape):
        most = max(tiles, key=lambda tile: sum(map(subject.executions, tile.sites)))
        group = spell_shape(shape[: subject.space.launches.dimensions])
        names = listed(dict.fromkeys(tile.sites[0].access.buffer.name for tile in tiles))
        name = most.sites[0].access.buffer.name
        evidence = f"a work-group of {group} loads each element of {name} {most.uses:.0f} times"
        action = f"let work-groups of {group} copy tiles of {names} to local memory, and read those"
        yield Option(gain, most.sites[0], evidence, action)


def _number(subject: Subject, value: Value) -> int:
    return int(subject.scope.column(value)[0])


def _tile_of(subject: Subject, sites: list[Site], shape: Sequence[int]) -> Tile | None:
    """All iterations if they fit, and otherwise some of the longest loop."""
    width, terms = sites[0].access.bytes, dict(sites[0].address.terms)
    trips = {loop.counter: round(subject.trips(loop)) for loop in loops_of(sites[0].domain)}
    longest = max(trips, key=lambda counter: trips[counter], default=None)
    step = _STEP if varies_by_lane(sites[0].offset) or shape[1] > 1 else shape[0]
    refills, advance = 1, 0
    if longest in terms and trips[longest] > 2 * step:
        refills, advance = ceil(trips[longest] / step), step * _number(subject, terms[longest]) // width
        trips[longest] = step
    extents = trips | dict(zip(LOCAL_IDS, shape, strict=True))
    if prod(extents.values()) * len(sites) > _MOST_POINTS:
        return None
    cells = np.unique(_offsets(subject, sites, extents) // width)
    if len(cells) * width > _MOST_TILE_BYTES:
        return None
    starts = np.flatnonzero(np.diff(cells, prepend=cells[0] - 2) > 1)
    run = ceil(len(cells) / len(starts))
    pitch = int(np.median(np.diff(cells[starts]))) if len(starts) > 1 else 1 << 30
    return Tile(
        sites, len(cells), run, pitch, prod(extents.values()) * len(sites) / len(cells), refills, advance
    )


def _offsets(subject: Subject, sites: list[Site], extents: dict[Value, int]) -> Array:
    """Of one group, away from the edges of the data."""
    grid = np.indices(tuple(extents.values())).reshape(len(extents), 1, -1)
    points = subject.scope.child(
        None, {v: g.astype(v.type.dtype) for v, g in zip(extents, grid, strict=True)}
    )
    moving = np.ravel(points(at_address(sites[0], long(0), sites[0].address.terms).offset))
    bases = np.array([_number(subject, site.address.base) for site in sites])
    return np.asarray(bases[:, None] + np.unique(moving))


def _read_locally(subject: Subject, draft: Draft, tile: Tile) -> None:
    first = tile.sites[0]
    width = first.access.bytes
    array = draft.declare(f"tile of {first.access.buffer.name}", first.access, tile.elements * width)
    lowest = min(_number(subject, site.address.base) for site in tile.sites)

    def packed(offset_bytes: int) -> Value:
        rows = round(offset_bytes / width / tile.pitch)
        return long(offset_bytes + rows * (tile.run - tile.pitch) * width)

    terms = [Term(i, packed(_number(subject, s))) for i, s in first.address.terms if i not in GROUP_IDS]
    for site in tile.sites:
        base = packed(_number(subject, site.address.base) - lowest)
        draft.move(site.access, array, at_address(site, base, terms).offset)


def _filling(subject: Subject, tiles: list[Tile], shape: Sequence[int]) -> str:
    parameters, copies = [], []
    for n, tile in enumerate(tiles):
        width, strides = tile.sites[0].access.bytes, dict(tile.sites[0].address.terms)
        type_name = {1: "char", 2: "short", 4: "int", 8: "int2"}.get(width, "int4")
        corner = "".join(
            f"get_group_id({d}) * {shape[d] * _number(subject, strides[LOCAL_IDS[d]]) // width} + "
            for d in range(3)
            if LOCAL_IDS[d] in strides
        )
        place = (
            "cell" if tile.run == tile.elements else f"cell / {tile.run} * {tile.pitch} + cell % {tile.run}"
        )
        parameters.append(f"__global {type_name} *from{n}, __local {type_name} *to{n}")
        copies.append(
            f"for (uint round = 0; round < {ceil(tile.elements / prod(shape))}; round++) {{"
            f"  uint cell = round * {prod(shape)} + {flat_id(shape)};"
            f"  if (cell < {tile.elements}) to{n}[cell] = "
            f"from{n}[{corner}turn * {tile.advance} + {place}]; }}"
        )
    wait, refills = "barrier(CLK_LOCAL_MEM_FENCE);", tiles[0].refills
    body = " ".join(copies) + wait * (1 + (refills > 1))
    return f"({', '.join(parameters)}) {{ for (int turn = 0; turn < {refills}; turn++) {{ {body} }} }}"
