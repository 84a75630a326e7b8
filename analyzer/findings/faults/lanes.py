"""Warps that do their work with most lanes idle."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from math import prod

import numpy as np

from ...ir.build import TRUE, binary, cast, const
from ...ir.values import Op, Value, walk
from ...passes.domains import Domain, Repeat, loops_of, tests_of
from ...passes.facts import Facts, Site, find_facts
from ...passes.flow import NaturalLoop
from ...passes.polynomial import add, polynomial, value_of
from ...passes.uniformity import GLOBAL_IDS, GROUP_IDS, LOCAL_IDS, varies_by_lane, varies_in_launch
from ...problem.names import shape_text
from ...search.customary import is_customary
from ..description import in_words, picks_one
from ..drafts import Draft, change_of, changed, group_sum
from ..finding import Finding
from ..subject import Subject

_MOST_ACTIVE = 0.55
_FEWEST_TRIPS = 8
_COMBINING = (Op.ADD, Op.SUB, Op.MUL, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR)
_LAUNCH_FEWER = "launch only the work-items that pass it, and compute their index from the id"
_CAUSE = "a warp takes as long for one active lane as for all"


def idle_lanes(subject: Subject) -> Iterator[Finding]:
    warp = subject.space.device.warp_size
    filled = prod(subject.shape) / np.ceil(prod(subject.shape) / warp)
    if filled <= _MOST_ACTIVE * warp:
        yield from _small_group(subject, filled / warp)
        return
    cost: dict[Domain, float] = defaultdict(float)
    for work, count in subject.facts.work.items():
        cost[work.domain] += count * subject.trace.counts(work.domain).warps[0]
    for domain in sorted(cost, key=lambda domain: -cost[domain])[:1]:
        counts = subject.trace.counts(domain)
        if counts.warps[0] and (active := counts.items[0] / counts.warps[0] / filled) <= _MOST_ACTIVE:
            tests = [t for t in tests_of(domain) if varies_by_lane(t) and not subject.scope.data.is_guess(t)]
            options = chain(
                (_serial_loop(subject, domain, test) for test in tests),
                (_periodic_test(subject, test, active) for test in tests),
                (_narrow_test(subject, test) for test in tests),
            )
            yield from islice(filter(None, options), 1)


def _small_group(subject: Subject, share: float) -> Iterator[Finding]:
    sizes = subject.shapes.launches.candidates.local_size
    whole = is_customary(sizes) & (sizes.prod(axis=1) % subject.space.device.warp_size == 0)
    if len(rows := np.flatnonzero(whole & subject.shown)):
        times = subject.times_in(subject.shapes.take(rows))
        yield Finding(
            "idle-lanes",
            subject.facts.kernel.position,
            f"a work-group of {shape_text(subject.problem, subject.shape)} fills {share:.0%} of its warps",
            f"launch it in work-groups of {shape_text(subject.problem, sizes[rows[times.argmin()]])}",
            float(subject.estimate.time_ms[0] / times.min()),
            _CAUSE,
        )


def _periodic_test(subject: Subject, test: Value, active: float) -> Finding | None:
    """A test on a remainder of the id, in a kernel whose work-items do not cooperate."""
    facts, id_ = subject.facts, GLOBAL_IDS[0]
    if facts.syncs or LOCAL_IDS[0] in facts.sources:
        return None
    parts = (v for v in walk([test]) if v.op in (Op.REM, Op.AND) and v.type.is_integer)
    part = next((v for v in parts if id_ in v.args[0].gist and not varies_in_launch(v.args[1])), None)
    if part is None:
        return None
    period = int(subject.scope.column(part.args[1])[0])
    period = 1 << period.bit_length() if part.op is Op.AND else period
    width = int(subject.space.wanted[0, 0])
    if not 1 < period <= width // subject.space.device.warp_size:
        return None
    if _guards_all(facts, test):
        if not (passing := _passing(subject, test, period)):
            return None
        scaled = binary(Op.ADD, binary(Op.MUL, id_, const(period)), const(passing[0]))
        draft = changed(facts.kernel, change_of({id_: scaled}))
        gain = subject.gain_of(find_facts(draft), factors=(period / len(passing), 1, 1))
        action = _LAUNCH_FEWER
    else:
        # Each warp of a run of `period` takes one remainder.
        warp = subject.space.device.warp_size
        lane, run = binary(Op.REM, id_, const(warp)), binary(Op.DIV, id_, const(warp * period))
        remainder = binary(Op.REM, binary(Op.DIV, id_, const(warp)), const(period))
        place = binary(Op.MUL, binary(Op.ADD, binary(Op.MUL, run, const(warp)), lane), const(period))
        gain = subject.gain_of(
            find_facts(changed(facts.kernel, change_of({id_: binary(Op.ADD, place, remainder)})))
        )
        action = f"renumber the work so that each run of {warp} work-items takes the same branch"
    return _under_test(facts, test, active, action, gain)


def _narrow_test(subject: Subject, test: Value) -> Finding | None:
    """Any other test on the ids, if those that fail it have nothing to do."""
    facts, is_guess = subject.facts, subject.scope.data.is_guess
    plain = (s for s in facts.sites if not loops_of(s.domain) and not any(map(is_guess, tests_of(s.domain))))
    first = next((site for site in plain if test in site.domain), None)
    if facts.syncs or not first or not _guards_all(facts, test) or not _parts_a_group(subject, test):
        return None
    items, counts, draft = prod(subject.shape), subject.trace.counts(first.domain), Draft(facts)
    active = counts.items[0] / max(counts.warps[0], 1e-30) / min(items, subject.space.device.warp_size)
    if not 0 < active <= _MOST_ACTIVE:
        return None
    for source, target, condition in draft.ways_to(first.access):
        if varies_by_lane(condition) and not subject.scope.data.is_guess(condition):
            draft.decide(source, target, TRUE)
    factors = np.ones(3)
    factors[(subject.space.wanted[0] / subject.shape).argmax()] = items / counts.items[0]
    gain = subject.gain_of(draft.finished(), factors=factors.tolist())
    return _under_test(facts, test, active, _LAUNCH_FEWER, gain)


def _parts_a_group(subject: Subject, test: Value) -> bool:
    """Whether it is on the ids alone, and few of the first group pass it."""
    if any(source.op is Op.LOAD for source in test.gist):
        return False
    ids = dict(zip(LOCAL_IDS, np.indices(subject.shape, np.int32).reshape(3, 1, -1), strict=True))
    holds = subject.scope.child(None, ids | dict.fromkeys(GROUP_IDS, np.int32(0)))(test)
    return bool(np.mean(holds) <= _MOST_ACTIVE)


def _guards_all(facts: Facts, test: Value) -> bool:
    stores = (s for s in facts.sites if s.access.kind != "load" and s.access.buffer.space != "private")
    return all(test in site.domain for site in stores)


def _under_test(facts: Facts, test: Value, active: float, action: str, gain: float) -> Finding:
    named = f"the test {words}" if len(words := in_words(test)) < 50 else "a test on the ids"
    places = [site.access.position for site in facts.sites if test in site.domain]
    places += [loop.position for loop in facts.loops if test in loop.domain]
    evidence = f"{named} leaves {active:.0%} of a warp's lanes active"
    return Finding("idle-lanes", min(places, default=facts.kernel.position), evidence, action, gain, _CAUSE)


def _passing(subject: Subject, test: Value, period: int) -> list[int]:
    """The remainders for which it holds, if they alone decide."""
    if any(varies_in_launch(source) and source is not GLOBAL_IDS[0] for source in test.gist):
        return []
    holds = subject.scope.child(None, {GLOBAL_IDS[0]: np.arange(period, dtype=np.int32)[None]})(test)
    return np.flatnonzero(holds).tolist()


def _serial_loop(subject: Subject, domain: Domain, test: Value) -> Finding | None:
    """A loop that one work-item of each group runs, and whose iterations the group could share."""
    loops = loops_of(domain[domain.index(test) :])
    if not picks_one(test) or not loops or (trips := subject.trips(loops[0])) < _FEWEST_TRIPS:
        return None
    facts, draft, counter = subject.facts, Draft(subject.facts), loops[0].counter
    inside = [s for s in facts.sites if any(each.counter is counter for each in loops_of(s.domain))]
    loop, items = draft.loop_of(counter), prod(subject.shape)
    # A cell that every iteration updates is a sum too.
    cells = {
        (s.access.buffer, s.offset)
        for s in inside
        if s.access.kind == "store" and counter not in s.offset.gist
    }
    moving = [site for site in inside if (site.access.buffer, site.offset) not in cells]
    if not moving or len(loops[0].limits) != 1 or not _are_independent(moving, loops[0]):
        return None
    steps, sums = _variables(loop)
    stored = frozenset[Value]().union(
        *(v.reads for s in moving for v in s.access.values if s.access.kind != "load")
    )
    if not steps or len(steps) + len(sums) < len(loop.header.phis) or not stored.isdisjoint(sums):
        return None
    own = binary(Op.ADD, LOCAL_IDS[0], binary(Op.MUL, LOCAL_IDS[1], const(subject.shape[0])))
    for phi, step in steps.items():
        incoming = loop.header.phis[phi]
        for source, value in incoming.items():
            start, times = (phi, const(items)) if source is loop.latch else (value, own)
            incoming[source] = binary(Op.ADD, start, binary(Op.MUL, step, cast(times, phi.type)))
    for source, target, condition in draft.ways_to(inside[0].access):
        if source not in loop.blocks and any(map(picks_one, walk([condition]))):
            draft.decide(source, target, TRUE)
    for cell in cells:
        draft.keep_in_register(*(s.access for s in inside if (s.access.buffer, s.offset) == cell))
    results = len(sums) + len(cells)
    draft.surround(after=group_sum(subject.shape, "float", times=results) if results else "")
    return Finding(
        "idle-lanes",
        loop.header.position,
        f"one work-item of each {items} runs this loop's {trips:,.0f} iterations while the others idle",
        "share the iterations among the work-group" + ", and combine the results in a tree" * bool(results),
        subject.gain_of(draft.finished()),
        _CAUSE,
    )


def _are_independent(sites: list[Site], loop: Repeat) -> bool:
    """Whether no iteration loads from a buffer that another stores to, at another cell."""
    for store in (site for site in sites if site.access.kind == "store"):
        if any(s.access.buffer is store.access.buffer and s.offset is not store.offset for s in sites):
            return False
    return not any(varies_by_lane(limit) for limit in loop.limits)


def _gathers(phi: Value, update: Value) -> bool:
    return update.op in _COMBINING and phi in update.args and sum(phi in a.reads for a in update.args) == 1


def _arms(value: Value, phis: Mapping[Value, Sequence[Value]]) -> Sequence[Value]:
    return value.args[1:] if value.op is Op.SELECT else phis.get(value, ())


def _picks(phi: Value, options: Sequence[Value]) -> bool:
    """Whether a variable either stays or takes a new value, as a maximum does."""
    return phi in options and not any(phi in other.reads for other in options if other is not phi)


def _variables(loop: NaturalLoop) -> tuple[dict[Value, Value], list[Value]]:
    """The phis that move by a fixed step, with it, and those that only gather a result."""
    steps, sums, phis = {}, [], loop.header.phis
    inner = {phi: list(incoming.values()) for block in loop.blocks for phi, incoming in block.phis.items()}
    for phi, incoming in phis.items():
        update = incoming[loop.latch]
        step = value_of(add(polynomial(update), {(phi,): 1}, -1), phi.type) if phi.type.is_integer else None
        if step is not None and step.reads.isdisjoint(inner) and not any(s.op is Op.LOAD for s in step.gist):
            steps[phi] = step
        elif _gathers(phi, update) or (update not in phis and _picks(phi, _arms(update, inner))):
            sums.append(phi)
    return steps, sums
