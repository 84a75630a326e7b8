"""The stores that a compiler may not move a global load across, since they could be to the same address."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..ir.kernel import Buffer
from ..ir.values import Value
from .domains import loops_of
from .facts import Facts, Site
from .uniformity import counters_in


class Fences(NamedTuple):
    before: int = 0
    """How many such stores come before the load in the text."""
    loops: frozenset[Value] = frozenset()
    """The counters of the loops that hold both the load and such a store."""
    forwarded: frozenset[Value] = frozenset()
    """Those whose one such store is to this very cell, so that the next iteration needs no load."""


def restricted_buffers(facts: Facts) -> frozenset[Buffer]:
    return frozenset(a.buffer for a in facts.kernel.arguments if a.restrict and a.buffer)


def fences_of(facts: Facts, sites: Iterable[Site]) -> dict[Site, Fences]:
    """Any two global pointers may be the same, unless one of them is `restrict`."""
    restricted = restricted_buffers(facts)
    stores: Counter[Buffer | None] = Counter()
    in_loops: dict[Buffer | None, dict[Value, list[Site]]] = defaultdict(lambda: defaultdict(list))
    loads = []
    for site in sites:
        buffer = site.access.buffer
        if buffer.space == "global":
            memory = buffer if buffer in restricted else None
            if site.access.kind == "load":
                loads.append((site, stores[memory], in_loops[memory]))
            else:
                stores[memory] += 1
                for counter in _counters(site):
                    in_loops[memory][counter].append(site)
    fences = {}
    for site, before, storing in loads:
        loops = frozenset(counter for counter in _counters(site) if counter in storing)
        fences[site] = Fences(before, loops, frozenset(c for c in loops if _forwards(storing[c], site, c)))
    return fences


def _forwards(stores: list[Site], load: Site, counter: Value) -> bool:
    store = stores[0]
    cells = [(s.access.buffer, s.offset, s.access.bytes, s.domain, s.phase) for s in (store, load)]
    is_plain = store.access.kind == "store" and not load.access.volatile
    return len(stores) == 1 and is_plain and cells[0] == cells[1] and counter not in counters_in(load.offset)


def _counters(site: Site) -> frozenset[Value]:
    return frozenset(loop.counter for loop in loops_of(site.domain))
