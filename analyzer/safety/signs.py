"""Signs of a wrong result that a comparison on sampled data can miss. Each is a count; more is worse."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Position
from ..execution.faults import is_on_chip
from ..execution.machine import Execution
from ..execution.program import Program
from ..ir.kernel import Buffer
from ..ir.values import Op, Value, walk
from ..passes.domains import Domain, values_of
from ..passes.facts import Site
from ..passes.induction import comparison
from ..passes.uniformity import counters_in, reads_group
from ..trace.evaluation.data import Data
from ..trace.evaluation.ranges import Ranges
from .blindness import Blindness, sees_groups
from .reasons import Reason
from .space import Space, is_idle

_MAX_BOUNDED_BYTES = 1 << 20


class Sign(NamedTuple):
    id: str
    """reach, unfilled, lost-value, lost-at-times or long-row."""
    buffer: str
    amount: int
    position: Position
    action: str = ""

    def against(self, other: "Sign", label: str) -> Reason:
        evidence: dict[str, tuple[Any, ...]] = {
            "reach": (self.action, *(f"{self.buffer}[{sign.amount - 1}]" for sign in (self, other))),
            "long-row": (self.amount,),
            "unfilled": (self.amount, self.buffer, other.amount),
            "lost-value": (self.amount, self.buffer, label, other.amount),
            "lost-at-times": (self.amount, self.buffer, other.amount),
        }
        return Reason(self.id, evidence[self.id], self.position)


def is_steered_by_data(domain: Domain) -> bool:
    """Whether the contents of memory decide if, or how often, it is reached."""
    return any(map(Data({}).is_guess, values_of(domain)))


def signs_of(execution: Execution) -> Iterator[tuple[int, Sign]]:
    """With the launch that shows each."""
    journal, sites = execution.journal, execution.program.facts.sites
    for number, ends in journal.reach.items():
        access = sites[number].access
        for launch, end in enumerate((ends // access.buffer.element.bytes).tolist()):
            yield launch, Sign("reach", access.buffer.name, end, access.position, access.kind)
    for position, excess in journal.row_excess.items():
        for launch, amount in enumerate(excess.tolist()):
            yield launch, Sign("long-row", str(position), amount, position)
    for number in execution.program.indirect:
        if is_on_chip(sites[number].access.buffer) and not sites[number].access.aliases:
            yield from _unfilled(execution, number)
    for site in execution.program.combining.values():
        counts = journal.unread[buffer := site.access.buffer]
        # Where data decide whether a cell is written again, only some groups show that it is lost.
        stores = (s for s in sites if s.access.buffer is buffer and s.access.kind == "store")
        is_optional = any(is_steered_by_data(store.domain) for store in stores)
        for launch in np.flatnonzero(np.isfinite(counts) & ~_leaps_over(execution, buffer)).tolist():
            yield launch, Sign("lost-value", buffer.name, int(counts[launch]), site.access.position)
            if is_optional:
                most = int(journal.most_unread[buffer][launch])
                yield launch, Sign("lost-at-times", buffer.name, most, site.access.position)


def _leaps_over(execution: Execution, buffer: Buffer) -> Array:
    """The launches that skip iterations of a loop which walks the array."""
    offsets = (site.offset for site in execution.program.facts.sites if site.access.buffer is buffer)
    sites = {counter.loop.site for offset in offsets for counter in counters_in(offset)}
    leaps = [jump.over > 0 for header, jump in execution.jumps.items() if header.site in sites]
    return np.asarray(np.any([np.zeros(len(execution.launches), bool), *leaps], axis=0))


def _unfilled(execution: Execution, number: int) -> Iterator[tuple[int, Sign]]:
    """The cells that some data would reach, if the kernel bounds the index or the array is a table."""
    site, launches = execution.program.facts.sites[number], execution.launches
    access, limits = site.access, execution.around.limits.get(site.access.buffer)
    if limits is None:
        return
    bounds = Ranges(launches.scope(np.arange(len(launches))), site.domain)(site.offset)
    lows, highs = (np.broadcast_to(end, len(launches)) for end in bounds)
    is_table = _is_table(execution.program, site)
    for launch, limit in enumerate(limits.tolist()):
        low, end = lows[launch], highs[launch] + access.bytes
        if not end - low <= _MAX_BOUNDED_BYTES:
            low, end = 0, limit * is_table
        missing = max(end - limit, 0) + max(-low, 0)
        if (filled := execution.journal.filled[number].get(launch)) is not None:
            missing += np.count_nonzero(~filled[int(max(low, 0)) : int(min(end, limit))])
        yield launch, Sign("unfilled", access.buffer.name, int(missing) // access.bytes, access.position)


def _is_table(program: Program, site: Site) -> bool:
    """Whether every group stores the same there."""
    stores = [
        s for s in program.facts.sites if s.access.buffer is site.access.buffer and s.access.kind == "store"
    ]
    return not any(reads_group(value, d) for s in stores for value in s.values() for d in range(3))


def unreached(executions: list[Execution], space: Space, is_whole: Array) -> Iterator[tuple[int, Reason]]:
    """The stores and barriers that other data or other groups may reach, and that can see the groups."""
    program, launches = executions[0].program, executions[0].launches
    scope = launches.scope(np.arange(len(launches)))
    blind, is_busy = Blindness(program.facts), ~is_idle(space)
    domains = {id(site.access): site for site in program.facts.sites if site.access.kind != "load"}
    barriers = {id(sync): domain for sync, domain in program.facts.syncs}
    for block in program.flow.blocks:
        missed = ~np.any([execution.journal.reached[block.index] for execution in executions], axis=0)
        if not missed.any():
            continue
        if not blind.is_blind and _is_a_lone_case(arm := program.facts.domain_of(block)):
            doubted = missed & ~(is_whole & (not executions[0].jumps)) & Ranges(scope, arm).reached
            for launch in np.flatnonzero(doubted):
                yield int(launch), Reason("unreached", ("branch",), block.position)
        for effect in block.effects:
            site = domains.get(id(effect))
            domain = site.domain if site else barriers.get(id(effect))
            if domain is None:
                continue
            by_group = any(reads_group(value, d) for value in values_of(domain) for d in range(3))
            doubted = missed & (is_steered_by_data(domain) | (by_group & ~is_whole))
            if site and _is_independent(site, blind, program):
                doubted = doubted & is_busy & (site.access.buffer.space != "private")
            name = f"{site.access.kind} of {site.access.buffer.name}" if site else "barrier"
            for launch in np.flatnonzero(
                doubted & Ranges(scope, domain).reached if doubted.any() else doubted
            ):
                yield int(launch), Reason("unreached", (name,), effect.position)


def _is_a_lone_case(domain: Domain) -> bool:
    """Whether it holds for one iteration, or for scattered groups, that samples and leaps may pass over."""
    test = domain[-1] if domain else None
    if not isinstance(test, Value) or not (compared := comparison(test)) or compared[0] is not Op.EQ:
        return False
    return not is_steered_by_data((test,)) and bool(counters_in(test) or Op.GROUP_ID in test.kinds)


def rounded_by_group(program: Program) -> Site | None:
    """An access that finds its place from a group's id in floats, which may round amiss in any one group."""
    blind = Blindness(program.facts)
    for site in program.facts.sites:
        steering = [blind(value) for value in (site.offset, *values_of(site.domain))]
        for value in walk(steering, lambda value: Op.GROUP_ID in value.kinds and value.op is not Op.LOAD):
            is_rounded = value.op is Op.CAST and value.type.is_float and not value.args[0].type.is_float
            if is_rounded and Op.GROUP_ID in value.kinds and Op.LOAD not in value.kinds:
                return site
    return None


def _is_independent(site: Site, blind: Blindness, program: Program) -> bool:
    """Whether it does the same at every size, or touches only what its own work-item sees."""
    feeders = {buffer for value in site.access.values for buffer in program.flow.feeders(value)}
    return (
        site.access.buffer.space == "private"
        or blind.is_blind
        or (
            blind.is_blind_at(site)
            and not any(buffer.space == "local" for buffer in feeders)
            and not any(sees_groups(blind(value)) for value in site.values())
        )
    )
