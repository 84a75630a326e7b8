"""Joins neighbouring scalar accesses, such as `p[i].x` and `p[i].y`, into the wide one that is emitted."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..ir.kernel import Buffer
from .facts import Facts, Site
from .polynomial import polynomial

WIDEST_BYTES = 16
"""That one instruction moves for one lane."""


def memory_sites(facts: Facts) -> list[Site]:
    """The accesses that leave the work-item, in the order of the text."""
    sites = [site for site in facts.sites if site.emitted and site.access.buffer.space != "private"]
    # A pointer argument is known to be aligned only for its own type.
    alignment = {argument.buffer: argument.bytes for argument in facts.kernel.arguments}
    neighbours: dict[object, dict[int, Site]] = defaultdict(dict)
    stretch: dict[str, tuple[str, int]] = {}
    for site in sites:
        access, terms = site.access, dict(polynomial(site.offset))
        # Accesses cannot pass one of another kind, which might touch the same memory.
        kind, number = stretch.get(access.buffer.space, ("", 0))
        stretch[access.buffer.space] = access.kind, number + (kind != access.kind)
        if access.kind != "atomic" and not access.volatile and access.aligned:
            at = terms.pop((), 0)
            key = (
                access.buffer,
                site.domain,
                site.phase,
                stretch[access.buffer.space],
                frozenset(terms.items()),
            )
            neighbours[key].setdefault(at, site)
    joined: dict[Site, Site | None] = {}
    for group in neighbours.values():
        for first, *rest in _runs(group, alignment) if len(group) > 1 else ():
            values = tuple(value for site in (first, *rest) for value in site.access.values)
            joined |= {
                first: replace(first, access=replace(first.access, values=values)),
                **dict.fromkeys(rest),
            }
    return [kept for site in sites if (kept := joined.get(site, site))]


def _runs(group: dict[int, Site], alignment: dict[Buffer | None, int]) -> Iterator[list[Site]]:
    """Sites that together fill an aligned block; `group` has them by their constant offset."""
    end = min(group)
    for start, site in sorted(group.items()):
        if start < end:
            continue
        bits = alignment.get(site.access.buffer, 0) | WIDEST_BYTES
        for coefficient in polynomial(site.offset).values():
            bits |= coefficient
        run, longest, reach = list[Site](), 0, 0
        while start + reach in group and reach + group[start + reach].access.bytes <= bits & -bits:
            run.append(group[start + reach])
            reach += run[-1].access.bytes
            if reach & (reach - 1) == 0:
                longest, end = len(run), start + reach
        if longest > 1:
            yield run[:longest]
