"""The stores that a compiler may not move a global load across, since they could be to the same address."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..ir.kernel import Buffer
from ..ir.values import Value
from .domains import loops_of
from .facts import Facts, Site


class Fences(NamedTuple):
    before: int = 0
    """How many such stores come before the load in the text."""
    loops: frozenset[Value] = frozenset()
    """The counters of the loops that hold both the load and such a store."""


def restricted_buffers(facts: Facts) -> frozenset[Buffer]:
    return frozenset(a.buffer for a in facts.kernel.arguments if a.restrict and a.buffer)


def fences_of(facts: Facts, sites: Iterable[Site]) -> dict[Site, Fences]:
    """Any two global pointers may be the same, unless one of them is `restrict`."""
    restricted = restricted_buffers(facts)
    stores: Counter[Buffer | None] = Counter()
    loops: dict[Buffer | None, set[Value]] = defaultdict(set)
    loads = []
    for site in sites:
        buffer = site.access.buffer
        if buffer.space == "global":
            memory, counters = buffer if buffer in restricted else None, _counters(site)
            if site.access.kind == "load":
                loads.append((site, stores[memory], counters, loops[memory]))
            else:
                stores[memory] += 1
                loops[memory] |= counters
    return {site: Fences(before, counters & storing) for site, before, counters, storing in loads}


def _counters(site: Site) -> frozenset[Value]:
    return frozenset(loop.counter for loop in loops_of(site.domain))
