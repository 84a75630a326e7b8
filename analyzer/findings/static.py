"""The findings that hold for any launch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..ir.values import Op
from ..passes.facts import Site
from ..passes.uniformity import varies_by_lane
from ..problem.names import spell_shape
from ..safety.reasons import reason_for
from ..safety.vetting import Vetting
from .constraints import DEPENDS, RACES, Sizes, unguarded_site
from .doubles import accidental_doubles
from .faults.atomics import atomics_in_source
from .faults.coalescing import uncoalesced_in_source
from .faults.functions import powers_in
from .faults.staging import unshared_in
from .faults.sums import sums_in
from .faults.trees import outside_trees, trees_in
from .finding import Finding
from .layouts import conflicts_in
from .reading import Reading, names_read

_CURES = {
    "race": "write to another buffer than is read, give each cell one writer, or use an atomic",
    "missing-barrier": "put a barrier with that memory's fence between the two accesses",
}
_USUAL_GROUP_SIZE = 256


def findings_in_source(reading: Reading) -> Iterator[Finding]:
    facts = reading.facts
    yield from uncoalesced_in_source(reading)
    yield from (each.finding for each in sums_in(facts))
    yield from (tree.finding for tree in trees_in(facts))
    yield from atomics_in_source(reading)
    yield from powers_in(facts.kernel)
    yield from unshared_in(facts)
    yield from accidental_doubles(reading)
    yield from _arrays_in_memory(reading)
    for d in range(0 if reading.required_size else reading.dimensions):
        if site := unguarded_site(reading, d):
            yield missing_bounds_test(site, d)


def findings_at_sizes(reading: Reading, sizes: Sizes) -> Iterator[Finding]:
    stated = [c for c in sizes.constraints if c.rule != DEPENDS and c.id != "required-size"]
    if stated and reading.required_size:
        yield Finding("size-constraint", stated[0].position, f"at the required size, {stated[0].cause}")
    elif stated:
        evidence = f"{stated[0].cause} at some work-group sizes, which leaves {sizes.rule}"
        action = "declare the size with reqd_work_group_size, or make the kernel follow get_local_size"
        yield Finding("size-constraint", stated[0].position, evidence, action)
    if len(shapes := sizes.allowed):
        yield from _bank_conflicts(reading, shapes[_most_usual(reading, sizes)])


def races(sizes: Sizes, trial: Vetting | None) -> Iterator[Finding]:
    own = [reason_for(fault) for fault in trial.own_faults.values()] if trial else []
    for reason in (reason for reason in (*sizes.races, *own) if reason.id in RACES):
        assert reason.position
        # No barrier orders two groups, and a kernel without one has such a race at some size.
        id_ = "race" if reason in own and reason not in sizes.races else reason.id
        yield Finding(id_, reason.position, reason.text, _CURES[id_])


def missing_bounds_test(site: Site, d: int) -> Finding:
    access = site.access
    return Finding(
        "missing-bounds-test",
        access.position,
        f"no bounds test guards the {access.kind} of {access.buffer.name}, "
        f"so local_{'xyz'[d]} must divide the global size",
        f"guard it with `if (get_global_id({d}) < size)`, so that the global size can be padded",
    )


def _arrays_in_memory(reading: Reading) -> Iterator[Finding]:
    """No unrolling turns an index that differs between work-items into a constant."""
    seen = set()
    for site in reading.facts.sites:
        buffer = site.access.buffer
        if buffer.space == "private" and site.emitted and varies_by_lane(site.offset) and buffer not in seen:
            seen.add(buffer)
            yield array_in_memory(site)


def array_in_memory(site: Site) -> Finding:
    name = site.access.buffer.name
    return Finding(
        "register-spill",
        site.access.position,
        f"the private array {name} has an index that the compiler cannot know, so it lives in memory",
        f"index {name} by constants or the counters of unrolled loops, or move it to local memory",
    )


def _most_usual(reading: Reading, sizes: Sizes) -> int:
    """The allowed shape that is nearest to whole warps along x, and then to the usual group size."""
    shapes = sizes.allowed
    width = np.minimum(shapes[:, 0], reading.device.warp_size)
    uneven = (shapes & (shapes - 1) != 0).any(axis=1)
    distance = np.abs(np.log(shapes.prod(axis=1) / _USUAL_GROUP_SIZE))
    return int(np.lexsort((shapes[:, 0], distance, -width, uneven & (shapes[:, 0] > width)))[0])


def _bank_conflicts(reading: Reading, shape: Array) -> Iterator[Finding]:
    known = tuple(
        site for site in outside_trees(reading.facts).sites if not names_read([site.offset], Op.ARG)
    )
    at = spell_shape(shape[: reading.dimensions])
    launch = reading.launches(shape[None])
    for conflict in conflicts_in(replace(reading.facts, sites=known), launch, reading.device):
        if conflict.pad_bytes or not conflict.is_mild:
            position = conflict.site.access.position
            yield Finding(
                "bank-conflict", position, f"{conflict.evidence} in groups of {at}", conflict.action
            )
