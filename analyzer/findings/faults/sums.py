"""A sum that a loop keeps in global memory, and the `restrict` that would let the compiler move loads."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from ...ir.kernel import Buffer
from ...ir.values import Op, Value
from ...passes.aliasing import restricted_buffers
from ...passes.domains import Repeat, loops_of, tests_of
from ...passes.facts import Facts, Site
from ...passes.polynomial import add, polynomial
from ...problem.model import Memory
from ..drafts import Draft
from ..finding import Finding, listed
from ..subject import Subject

_FEWEST_TRIPS = 4


class Sum(NamedTuple):
    store: Site
    sites: tuple[Site, ...]
    """All accesses to its cell in the loop."""
    loop: Repeat
    """The outermost in which the cell stays the same."""
    rivals: tuple[Buffer, ...]
    """The buffers of the loop's other accesses that, for all the compiler knows, are to that cell."""

    @property
    def is_unconditional(self) -> bool:
        return not tests_of(self.store.domain[_depth_of(self.loop, self.store) :])

    @property
    def finding(self) -> Finding:
        access, names = self.store.access, listed(buffer.name for buffer in self.rivals)
        name = access.buffer.name
        cause = f"the compiler must keep that cell up to date, since an access to {names} might touch it"
        return Finding(
            "global-accumulator",
            access.position,
            f"each iteration of the loop stores to the same cell of {name} in global memory",
            "keep the value in a private variable and store it once after the loop"
            + f", if no other access to {name} in the loop is to that cell" * (access.buffer in self.rivals),
            cause=cause if self.rivals else "the compiler may not move a store out from under its test",
        )


def _depth_of(loop: Repeat, site: Site) -> int:
    return next(
        n for n, step in enumerate(site.domain) if isinstance(step, Repeat) and step.counter is loop.counter
    )


def sums_in(facts: Facts) -> Iterator[Sum]:
    with_barrier = {loop.counter for _, domain in facts.syncs for loop in loops_of(domain)}
    inside: dict[Value, list[Site]] = defaultdict(list)
    for site in facts.sites:
        for loop in loops_of(site.domain) if site.access.buffer.space == "global" else ():
            inside[loop.counter].append(site)
    seen, restricted = set[Site](), restricted_buffers(facts)
    for store in dict.fromkeys(site for sites in inside.values() for site in sites):
        if store.access.kind != "store" or store in seen:
            continue
        loops = _steady_loops(store, store.offset.gist | with_barrier)
        if loops and not all(map(_is_short, loops)):
            found = _sum_at(store, loops[-1], inside[loops[-1].counter], restricted)
            seen.update(found.sites)
            is_plain = not any(s.access.volatile or s.access.aliases or s.access.update for s in found.sites)
            is_read = any(site.access.kind == "load" for site in found.sites)
            # With no rival the compiler does it unasked. A flag that is only set is seldom stored.
            if is_plain and (found.rivals if found.is_unconditional else is_read):
                yield found


def _steady_loops(site: Site, barred: frozenset[Value]) -> list[Repeat]:
    """Innermost first."""
    return list(takewhile(lambda loop: loop.counter not in barred, reversed(loops_of(site.domain))))


def _is_short(loop: Repeat) -> bool:
    return any(limit.op is Op.CONST and limit.number < _FEWEST_TRIPS for limit in loop.limits)


def _sum_at(store: Site, loop: Repeat, sites: list[Site], restricted: frozenset[Buffer]) -> Sum:
    own, rivals, buffer = [], [], store.access.buffer
    for site in sites:
        if site.access.buffer is not buffer:
            rivals += [site.access.buffer] * restricted.isdisjoint((buffer, site.access.buffer))
            continue
        apart = add(polynomial(site.offset), polynomial(store.offset), -1)
        if not apart and site.access.bytes == store.access.bytes:
            own.append(site)
        elif apart.keys() - {()} or -site.access.bytes < apart.get((), 0) < store.access.bytes:
            rivals.append(buffer)
    return Sum(store, tuple(own), loop, tuple(dict.fromkeys(rivals)))


def _promoted(facts: Facts, sums: list[Sum]) -> Facts:
    draft = Draft(facts)
    for each in sums:
        loop = draft.loop_of(each.loop.counter)
        before = next(block for block in loop.header.sources if block is not loop.latch)
        exits = (target for block in loop.blocks for target in block.exits if target not in loop.blocks)
        after = max(exits, key=lambda block: block.index, default=before)
        store = replace(each.store.access, offset=each.store.offset)
        loads = [site.access for site in each.sites if site.access.kind == "load"]
        draft.keep_in_register(*(site.access for site in each.sites))
        if loads:
            first = draft.fresh_load(loads[0], store.offset)
            before.effects.append(first)
            store = replace(store, values=first.values)
        after.effects.insert(0, store)
    return draft.finished()


def global_accumulators(subject: Subject) -> Iterator[Finding]:
    """The gain is that of mending them all."""
    sums = [each for each in sums_in(subject.facts) if _stores_often(subject, each)]
    gain = subject.gain_of(_promoted(subject.facts, sums)) if sums else None
    yield from (replace(each.finding, gain=gain) for each in sums)


def _stores_often(subject: Subject, each: Sum) -> bool:
    loops = loops_of(each.store.domain[_depth_of(each.loop, each.store) :])
    return subject.executions(each.store) > 0 and subject.trips(*loops) >= _FEWEST_TRIPS


def missing_restrict(subject: Subject) -> Iterator[Finding]:
    facts, kernel = subject.facts, subject.facts.kernel
    used = {buffer for site in facts.sites for buffer in site.access.targets if buffer.space == "global"}
    plain = [a for a in kernel.arguments if a.buffer in used and a.is_passed and not a.restrict]
    is_shared = any(isinstance(given, Memory) and given.shares for given in subject.problem.args.values())
    if len(plain) < 2 or is_shared or any(sums_in(facts)):
        return
    inputs = {a.buffer for a in plain} - facts.written
    loads = {site: traced for site, traced in subject.trace.sites.items() if site.access.buffer in inputs}
    held = [site for site, traced in loads.items() if any(traced.fences)]
    if not held and not (loads and subject.space.device.restrict_uses_texture_cache):
        return
    access = max(held or loads, key=lambda site: loads[site].counts.warps[0]).access
    outputs = listed(a.name for a in plain if a.buffer in facts.written)
    arguments = tuple(replace(a, restrict=True) if a in plain else a for a in kernel.arguments)
    yield Finding(
        "missing-restrict",
        access.position,
        f"the load of {access.buffer.name} "
        + ("cannot move ahead of a store, or out of its loop" if held else "cannot use the read-only cache"),
        f"declare {listed(a.name for a in plain)} restrict, if the host never passes overlapping memory",
        subject.gain_of(replace(facts, kernel=replace(kernel, arguments=arguments))),
        f"for all the compiler knows, {access.buffer.name} overlaps {outputs or 'another argument'}",
    )
