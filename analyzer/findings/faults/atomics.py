"""Atomics of many work-items on few addresses of global memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from ...ir.kernel import Access
from ...ir.values import Op, Value, walk
from ...lowering.datatypes import long
from ...passes.domains import loops_of, tests_of
from ...passes.facts import Facts, Site
from ...passes.uniformity import GLOBAL_IDS, LOCAL_IDS, reads_group, varies_by_lane
from ...trace.evaluation.arguments import reached_bytes
from ..description import is_indirect
from ..drafts import Draft, can_coarsen, flat_id, group_sum, roots_of
from ..finding import Finding
from ..reading import Reading
from ..subject import Subject

_INPUTS = 16
"""That a work-item takes, to spread the cost of the group's last step."""
_MOST_TABLE_BYTES = 16 << 10
_FEWEST_UPDATES = 16
"""Of one cell."""
_QUEUE = "atomics on one cell run one after another, across the whole device"


def _atomics(facts: Facts) -> Iterator[Site]:
    """Those that combine values. An exchange counts if a loop retries it, as it does to add floats."""
    for site in facts.sites:
        update = site.access.update
        if (
            update
            and site.access.buffer.space == "global"
            and (update.action != "exchange" or _retries(site))
        ):
            yield site


def _retries(site: Site) -> bool:
    update, loops = site.access.update, loops_of(site.domain)
    # A lock is taken by exchanging one constant for another.
    return bool(update and update.expected and loops) and site.access.values[0].op is not Op.CONST


def _is_binned(site: Site) -> bool:
    """Not the last step of a group, which hands its own table over cell by cell."""
    return is_indirect(site) or _wraps(site)


def _wraps(site: Site) -> bool:
    return any(i.op in (Op.REM, Op.AND) and varies_by_lane(i) for i, _ in site.address.terms)


def _team_of(subject: Subject, site: Site) -> int:
    """How many work-items of a group update one cell."""
    ids = np.indices(subject.shape, np.int32).reshape(3, 1, -1)
    cells = subject.scope.child(None, dict(zip(LOCAL_IDS, ids, strict=True)))(site.offset)
    return ids.shape[2] // len(np.unique(cells))


def _takes_ticket(facts: Facts, access: Access) -> bool:
    assert access.update
    return access.update.expected is None and access.update.old in walk(roots_of(facts.kernel))


def _on_one_cell(facts: Facts, site: Site, count: str, inputs: int = 1) -> Finding:
    access, loops = site.access, loops_of(site.domain)[: -1 if _retries(site) else None]
    is_repeated = (
        bool(loops) and loops[-1].counter not in site.offset.gist and not _takes_ticket(facts, access)
    )
    first = f"let each work-item combine {inputs if inputs > 1 else 'its'} inputs in a private variable"
    first *= inputs > 1 or is_repeated
    action = (
        "count in local memory, and let one work-item reserve the whole group's share"
        if _takes_ticket(facts, access)
        else "reduce in the work-group's local memory, and let one work-item make the update"
    )
    evidence = f"{count} update the same cell of {access.buffer.name}"
    return Finding("contended-atomic", access.position, evidence, _in_order(first, action), cause=_QUEUE)


def _on_few_cells(access: Access, count: str, cells: int, inputs: int = 1) -> Finding:
    name = access.buffer.name
    first = f"let each work-item take {inputs} inputs" if inputs > 1 else ""
    action = f"update a copy of the {cells:,} cells in local memory, and merge it into {name} once a group"
    evidence = f"{count} update at most {cells:,} cells of {name}"
    return Finding("contended-atomic", access.position, evidence, _in_order(first, action), cause=_QUEUE)


def _in_order(*steps: str) -> str:
    return ", ".join(filter(None, steps))


def atomics_in_source(reading: Reading) -> Iterator[Finding]:
    """Those that every work-item inside the data makes."""
    facts = reading.facts
    for site in _atomics(facts):
        if not all(map(_is_bounds_test, tests_of(site.domain))):
            continue
        if site.offset.gist.isdisjoint((LOCAL_IDS[0], GLOBAL_IDS[0])) and not is_indirect(site):
            whole = "row of a group" if varies_by_lane(site.offset) else "group"
            yield _on_one_cell(facts, site, f"all work-items of a {whole}")
        elif _is_binned(site) and not any(source.op is Op.ARG for source in _outside_loads(site.offset)):
            scope = reading.launches(np.array([[256, 1, 1]])).scope(np.arange(1))
            size_bytes = reached_bytes(facts, site.access.buffer, scope)[0]
            if 0 < size_bytes <= _MOST_TABLE_BYTES and not _takes_ticket(facts, site.access):
                cells = int(size_bytes) // site.access.bytes
                yield _on_few_cells(site.access, "all work-items", cells, _INPUTS)


def _outside_loads(value: Value) -> Iterator[Value]:
    return walk([value], lambda part: part.op is not Op.LOAD)


def _is_bounds_test(test: Value) -> bool:
    narrowing = (Op.EQ, Op.NE, Op.LOAD, Op.UNKNOWN, Op.REM)
    return not varies_by_lane(test) or (
        test.gist.isdisjoint(LOCAL_IDS) and not any(part.op in narrowing for part in walk([test]))
    )


def contended_atomics(subject: Subject) -> Iterator[Finding]:
    """One for each buffer."""
    facts, groups = subject.facts, float(subject.workload.groups[0])
    atomics = [site for site in _atomics(facts) if subject.executions(site) > 1]
    for buffer in dict.fromkeys(site.access.buffer for site in atomics):
        sites = [site for site in atomics if site.access.buffer is buffer]
        worst = max(sites, key=subject.executions)
        access, each = worst.access, subject.executions(worst)
        each /= subject.trips(*loops_of(worst.domain)[-1:]) if _retries(worst) else 1
        team = _team_of(subject, worst)
        if team >= _FEWEST_UPDATES and not (is_indirect(worst) or _wraps(worst)):
            times = subject.trips(*(p for p in loops_of(worst.domain) if p.counter in worst.offset.gist))
            if (on_one := each / times * team / np.prod(subject.shape)) >= _FEWEST_UPDATES:
                draft = _reduced(subject, sites, round(times), team)
                gain, inputs = _gain(subject, draft, not reads_group(worst.offset, 0))
                count = f"{_count(subject, worst, on_one)} atomics of each work-group"
                yield replace(_on_one_cell(facts, worst, count, inputs), gain=gain)
        elif _is_binned(worst) and not _takes_ticket(facts, access):
            size_bytes = min(subject.size_bytes(buffer), reached_bytes(facts, buffer, subject.scope)[0])
            cells = size_bytes // access.bytes
            if 0 < size_bytes <= _MOST_TABLE_BYTES and each * groups >= _FEWEST_UPDATES * cells:
                gain, inputs = _gain(subject, _binned(subject, sites, int(cells)))
                count = f"{_count(subject, worst, each * groups)} atomics"
                yield replace(_on_few_cells(access, count, int(cells), inputs), gain=gain)


def _count(subject: Subject, site: Site, count: float) -> str:
    is_guess = any(map(subject.scope.data.is_guess, tests_of(site.domain)))
    return "if its test on data holds half of the time, " * is_guess + f"{count:,.0f}"


def _gain(subject: Subject, draft: Draft, may_coarsen: bool = True) -> tuple[float, int]:
    """With the inputs for each work-item that give it."""
    gain = subject.gain_of(draft.finished())
    if may_coarsen and subject.can_spare(_INPUTS) and can_coarsen(subject.facts, _INPUTS):
        more = subject.gain_of(draft.finished((_INPUTS, 1, 1)), factors=(_INPUTS, 1, 1))
        if more > 1.1 * gain:
            return more, _INPUTS
    return gain, 1


def _reduced(subject: Subject, sites: list[Site], times: int, team: int) -> Draft:
    draft, access = Draft(subject.facts), sites[0].access
    if _takes_ticket(subject.facts, access):
        counter = draft.declare("tickets", access, access.bytes)
        for site in sites:
            draft.move(site.access, counter, long(0))
        draft.surround(*_around_table(subject, access, 1))
        return draft
    draft.keep_in_register(*(site.access for site in sites))
    for site in filter(_retries, sites):
        draft.run_once(draft.loop_of(loops_of(site.domain)[-1].counter))
    type_name = "long" if access.bytes == 8 else "int"
    own = [d for d in range(3) if reads_group(sites[0].offset, d)]
    cell = reduce(lambda outer, d: f"({outer}) * get_num_groups({d}) + get_group_id({d})", own[::-1], "turn")
    teams = int(np.prod(subject.shape)) // team
    last_step = f"atomic_add(total + ({cell}) * {teams}{f' + own / {team}' * (teams > 1)}, part[own]);"
    draft.surround(after=group_sum(subject.shape, type_name, last_step, times, team))
    return draft


def _binned(subject: Subject, sites: list[Site], cells: int) -> Draft:
    draft, access = Draft(subject.facts), sites[0].access
    table = draft.declare("copy", access, cells * access.bytes)
    for site in sites:
        draft.move(site.access, table, site.access.offset)
    draft.surround(*_around_table(subject, access, cells))
    return draft


def _around_table(subject: Subject, access: Access, cells: int) -> tuple[str, str]:
    """Clears a table, and merges it."""
    each = f"for (int cell = {flat_id(subject.shape)}; cell < {cells}; cell += {np.prod(subject.shape)})"
    wait, copy = "barrier(CLK_LOCAL_MEM_FENCE);", f"__local {'long' if access.bytes == 8 else 'int'} *copy"
    return (
        f"({copy}) {{ {each} copy[cell] = 0; {wait} }}",
        f"({copy}, __global int *total) {{ {wait} {each} atomic_add(total + cell, copy[cell]); }}",
    )
