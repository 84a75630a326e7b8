"""What a launch makes a CPU do, whose runtime wraps each stretch between barriers in loops over the group."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..ir.costs import length
from ..ir.values import Op, Value
from ..passes.counting.sums import coordinates_of
from ..passes.domains import loops_of
from ..passes.facts import Facts, Site
from ..passes.instructions import Work
from ..passes.uniformity import GLOBAL_IDS, GROUP_COUNTS, GROUP_IDS, LOCAL_IDS, LOCAL_SIZES, counters_in
from .batch import BatchTrace
from .measuring.footprints import Footprint
from .measuring.lattice import merge
from .workload import Totals

_TRANSCENDENTAL = re.compile(
    r"(native_)?(exp|log(?!ic)|pow|root|cbrt|hypot|a?(sin|cos|tan)|erf|[lt]gamma|fmod)\w*"
)
_INLINED = frozenset({"exp", "tanh", "sinpi", "cospi", "native_exp", "native_sin", "native_cos"})
"""PoCL 3.1 vectorises these. For the others it calls a library, once for each work-item."""
_PAGE_BYTES = 4096
_STREAMS = 16
"""That a core's prefetcher follows at once."""


class _Misses(NamedTuple):
    """Lines, for an average work-group."""

    l1: Any
    l2: Any
    stray: Any


def add_cpu_counts(batch: BatchTrace, total: Totals) -> None:
    facts, chains = batch.facts, _chains(batch.facts)
    calls = {work: count for work, count in facts.work.items() if _is_library_call(work)}
    total["vector_width"] = 0 if calls else _vector_width(batch)
    for (domain, variation, operation), count in calls.items():
        executions = count * batch.counts(domain).items * batch.unrolling.share(domain, variation)
        total["library_instructions"] += executions * length(operation.removeprefix("native_"))
    for site in batch.sites:
        space, items = site.access.buffer.space, batch.counts(site.domain).items
        if site.access.kind == "atomic":
            total["local_atomics" if space == "local" else "global_atomics"] += items
        elif space == "image":
            total["texels"] += items * _texels(site)
    for loop in facts.loops:
        if loop.repeat.counter in chains:
            total["chained_steps"] += batch.counts(loop.domain).items
    for footprint, family in batch.footprints():
        misses = _misses(batch, footprint, family)
        total["l1_misses"] += misses.l1
        total["l2_misses"] += misses.l2
        total["stray_misses"] += misses.stray


def _is_library_call(work: Work) -> bool:
    name, variation = work.operation.split()[0], work.variation
    is_hoisted = not variation.by_lane and not variation.loops
    return bool(_TRANSCENDENTAL.fullmatch(name)) and name not in _INLINED and not is_hoisted


def _vector_width(batch: BatchTrace) -> Any:
    """Only an innermost loop is vectorised, and it gains only on plain scalars that lie side by side."""
    if batch.facts.syncs:
        return 0
    gains = np.all([loop.full for loop in batch.unrolling.loops.values()], axis=0)
    for site in batch.sites:
        access = site.access
        if access.kind == "atomic" or access.buffer.space == "image" or len(access.values) > 1:
            return 0
        for index, stride in site.address.terms:
            if index is LOCAL_IDS[0]:
                gains = gains & (np.abs(batch.scope.column(stride)) <= access.bytes)
            elif not index.gist.isdisjoint((LOCAL_IDS[0], GLOBAL_IDS[0])):
                return 0
    return gains * batch.scope.column(LOCAL_SIZES[0])


def _texels(site: Site) -> int:
    """The sampler is not known, so a float coordinate is taken to fall between two texels."""
    floats = {c for c in coordinates_of(site.offset) if c.op is Op.CAST and c.args[0].type.is_float}
    return 1 << len(floats)


def _chains(facts: Facts) -> set[Value]:
    """The innermost loops with floating-point work. One over a private array has independent iterations."""
    private = (site for site in facts.sites if site.access.buffer.space == "private")
    independent = frozenset[Value]().union(*(counters_in(site.offset) for site in private))
    nests = {
        tuple(loop.counter for loop in loops_of(work.domain) if loop.counter not in independent)
        for work in facts.work
        if "float" in work.operation or "double" in work.operation
    }
    return {nest[-1] for nest in nests if nest} - {counter for nest in nests for counter in nest[:-1]}


def _nest(batch: BatchTrace, site: Site) -> dict[Value, Array]:
    """The count of each index, innermost first. A loop with a barrier lies outside those over the group."""
    shared = {loop.counter for _, domain in batch.facts.syncs for loop in loops_of(domain)}
    counters = [loop.counter for loop in reversed(loops_of(site.domain))]
    counts = {counter: batch.unrolling.loops[counter].trips for counter in counters}
    for index, count in zip((*LOCAL_IDS, *GROUP_IDS), (*LOCAL_SIZES, *GROUP_COUNTS), strict=True):
        counts[index] = batch.scope.column(count).astype(float)
    own, outside = ([c for c in counters if (c in shared) == is_shared] for is_shared in (False, True))
    return {index: counts[index] for index in (*own, *LOCAL_IDS, *outside, *GROUP_IDS)}


def _misses(batch: BatchTrace, footprint: Footprint, family: Sequence[Site]) -> _Misses:
    """A loop finds a line again if all that one of its iterations touches fits in the cache."""
    device, site = batch.device, family[0]
    line_bytes, sizes = device.line_bytes, (device.l1_bytes, device.l2_bytes / device.compute_units)
    accesses = np.max([batch.counts(each.domain).items for each in family], axis=0)
    nest, strides = _nest(batch, site), dict(site.address.terms)
    if site.access.buffer.space == "image" or not strides.keys() <= nest.keys():
        lines, past_l2 = np.minimum(footprint.group / line_bytes, accesses), _lost(footprint.launch, sizes[1])
        return _Misses(lines, lines * past_l2, np.minimum(footprint.runs, lines) * past_l2)

    misses, steps, counts = [accesses, accesses], list[Array](), list[Array]()
    one = np.ones(batch.scope.length)
    lines, runs, room_bytes, streamed = one, one, one, 0 * one
    for index, count in nest.items():
        if index is GROUP_IDS[0]:
            streamed = lines - runs * _lost(runs, _STREAMS)
        if count.max() <= 1:
            continue
        steps.append(batch.scope.column(strides[index]) * one if index in strides else 0 * one)
        counts.append(count)
        lattice = merge(steps, counts, site.access.bytes * one, line_bytes - 1)
        runs, run_lines = lattice.runs(), np.ceil(lattice.run / line_bytes)
        new = np.minimum(runs * run_lines / (lines * count), 1)
        misses = [
            m * (new + (1 - new) * _lost(room_bytes, size)) for m, size in zip(misses, sizes, strict=True)
        ]
        # Runs that lie a power of two apart compete for a few of the cache's sets.
        bits = np.bitwise_or.reduce([(s * (np.abs(s) > lattice.run)).astype(np.int64) for s in steps])
        bits |= _PAGE_BYTES
        lines = runs * run_lines
        room_bytes = runs * np.maximum(run_lines * line_bytes, (bits & -bits) * (runs > 1))
    least = np.minimum(footprint.launch / batch.groups / line_bytes, accesses)
    # The taps of a filter share their lines; accesses that lie far apart do not.
    copies = np.clip(footprint.launch / (lines * line_bytes), 1, len(family))
    l1, l2 = (np.maximum(copies * each, least) for each in misses)
    return _Misses(l1, l2, np.maximum(l2 - copies * streamed, 0))


def _lost(needed: Any, available: float) -> Any:
    """From nothing where half of what is available will do, to all where twice as much is needed."""
    return np.clip(np.log2(np.maximum(needed, 1) / available) / 2 + 0.5, 0, 1)
