"""The ways in which a kernel can go wrong at some sizes, and the candidates at which it does."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array, ceil_div
from ..errors import Position
from ..ir.build import leaf
from ..ir.kernel import Buffer
from ..ir.types import Scalar
from ..ir.values import Value
from ..passes.domains import loops_of, values_of
from ..passes.facts import Facts, Site
from ..passes.uniformity import varies_by_lane
from ..trace.launches import Batch, Launches
from ..trace.scope import Scope
from .checks import DivergentBarrier, FixedTile, Overrun
from .local_memory import Collision, LostValue, Touch, UnwrittenRead

_WORK_ITEMS_AT_ONCE = 1 << 16
_LAUNCHES_AT_ONCE = 256


class Check(Protocol):
    def values(self) -> list[Value]: ...

    def find(self, scope: Scope, warp_size: int) -> Array: ...


class Hazard(NamedTuple):
    id: str
    position: Position
    text: str
    certain: bool
    """False if a kernel that is right can do this too, as when it reads a cell and then ignores it."""

    def __str__(self) -> str:
        return f"{self.text} (line {self.position.line}) [{self.id}]"


def _size_leaf(name: str) -> Value:
    """Stands for the bytes of a pointer argument."""
    return leaf("arg", f"sizeof {name}", Scalar.LONG)


def hazards_of(facts: Facts, sized: frozenset[str] = frozenset()) -> Iterator[tuple[Hazard, Check]]:
    """What could go wrong, each with the check that finds where. `sized` names the arguments of known size."""
    arrays: dict[Buffer, list[Site]] = defaultdict(list)
    for site in facts.sites:
        access, buffer = site.access, site.access.buffer
        if buffer.space == "local":
            for target in (buffer, *access.aliases):
                arrays[target].append(site)
        if not site.emitted or access.aliases or buffer.space == "image":
            continue
        size = _size_leaf(buffer.name) if buffer.bytes is None and buffer.name in sized else buffer.bytes
        if size is not None and (
            buffer.space != "private" or varies_by_lane(site.offset) or _reads_size(site)
        ):
            text = f"the {access.kind} goes outside {buffer.name}"
            hazard = Hazard(
                "overrun", access.position, text, access.kind != "load" and buffer.space != "private"
            )
            yield hazard, Overrun(site.domain, site.offset, access.bytes, size)
        for d in range(3) if buffer.space == "global" and not facts.kernel.required_size else ():
            if tile := FixedTile.of(site, facts, d):
                text = f"the index of {buffer.name} assumes another group size in dimension {d}"
                yield Hazard("fixed-tile", access.position, text, False), tile
    for sync, domain in facts.syncs:
        if sync.scope == "group" and any(map(varies_by_lane, values_of(domain))):
            text = f"only part of a work-group reaches the {sync.name}"
            yield Hazard("divergent-barrier", sync.position, text, True), DivergentBarrier(domain)
    for buffer, sites in arrays.items():
        yield from _sharing_hazards(buffer, sites)


def _reads_size(site: Site) -> bool:
    return any(s.op == "local_size" for value in (site.offset, *values_of(site.domain)) for s in value.reads)


def _sharing_hazards(buffer: Buffer, sites: list[Site]) -> Iterator[tuple[Hazard, Check]]:
    sites = [site for site in sites if site.emitted]
    stores = [site for site in sites if site.access.kind == "store"]
    reads = [site for site in sites if site.access.kind != "store" and not site.access.aliases]
    if reads:
        check = UnwrittenRead(tuple(dict.fromkeys(map(Touch.of, reads))), tuple(map(Touch.of, stores)))
        text = f"a cell of {buffer.name} is read but never written"
        yield Hazard("unwritten-read", reads[0].access.position, text, False), check
    for site in stores:
        text = f"work-items store different values to one cell of {buffer.name}"
        yield (
            Hazard("collision", site.access.position, text, False),
            Collision(Touch.of(site), site.values()[0]),
        )
    combining = [
        s for s in stores if any(v.op == "load" and v.attr[0] is buffer for v in s.values()[0].reads)
    ]
    if combining and not any(site.access.aliases for site in sites):
        lost = LostValue(tuple(map(Touch.of, sites)), tuple(site in stores for site in sites))
        text = f"part of {buffer.name} is left out when it is combined"
        in_loop = next((site for site in combining if loops_of(site.domain)), combining[0])
        yield Hazard("lost-value", in_loop.access.position, text, False), lost


def find_hazards(
    batches: Sequence[Batch], launches: Launches, sizes: Mapping[str, Array]
) -> dict[Hazard, Array]:
    """The hazards that occur, each with a mask of the candidates. `sizes` has arguments' bytes."""
    named = {_size_leaf(name).attr: size for name, size in sizes.items()}
    launches = replace(launches, arguments={**launches.arguments, **named})
    askers: dict[Check, list[tuple[Hazard, Array]]] = defaultdict(list)
    for facts, rows in batches:
        for hazard, check in hazards_of(facts, frozenset(sizes)):
            askers[check].append((hazard, rows))
    found: dict[Hazard, Array] = {}
    for check, asked in askers.items():
        first, class_of, present = launches.classes(check.values(), [rows for _, rows in asked])
        fails = np.zeros(len(first), bool)
        for chunk in _chunks(np.flatnonzero(present), launches.candidates.local_size[first].prod(axis=1)):
            fails[chunk] = check.find(launches.scope(first[chunk]), launches.warp_size)
        for hazard, rows in asked if fails.any() else ():
            found.setdefault(hazard, np.zeros(len(launches), bool))[rows] |= fails[class_of[rows]]
    return {hazard: mask for hazard, mask in found.items() if mask.any()}


def _chunks(classes: Array, group_sizes: Array) -> list[Array]:
    load = np.cumsum(np.maximum(group_sizes[classes], _WORK_ITEMS_AT_ONCE // _LAUNCHES_AT_ONCE))
    return np.split(classes, np.flatnonzero(np.diff(ceil_div(load, _WORK_ITEMS_AT_ONCE))) + 1)
