"""What a host must know of a kernel's buffers to run it and compare its outputs."""

import numpy as np

from ..passes.domains import loops_of
from ..passes.facts import Facts
from ..passes.uniformity import varies_by_lane
from ..safety.rules import ignores_group_size
from ..trace.arguments import bytes_of, reached_bytes
from .ranking import KernelUse
from .space import Space
from .vetting import probes


def kernel_use(space: Space, row: int, legal: Space) -> KernelUse:
    """`legal` has the candidates that this one may be compared with."""
    rows = np.array([row])
    facts, scope = space.take(rows).batches[0].facts, space.launches.scope(rows)
    sizes: dict[str, int | None] = {}
    for argument in facts.kernel.arguments:
        if (buffer := argument.buffer) is None:
            continue
        size = bytes_of(buffer, scope, rows, space.sizes)
        if argument.kind == "image":
            size = space.sizes[buffer.name][rows] if buffer.name in space.sizes else np.array([np.inf])
        elif size is None:
            size = np.maximum(reached_bytes(facts, buffer, scope), 1)
        sizes[argument.name] = int(np.ceil(size[0] / buffer.element.bytes)) if np.isfinite(size[0]) else None
    written = frozenset(buffer.name for buffer in facts.written if buffer.space in ("global", "image"))
    uncomparable = _ordered_by_atomics(facts) | _per_group_outputs(legal.take(probes(legal)))
    return KernelUse(facts.kernel, sizes, written, _steering(facts), uncomparable, ignores_group_size(facts))


def _steering(facts: Facts) -> frozenset[str]:
    """Narrow integers are left out where they only index: any value of theirs is bounded."""
    values = [site.offset for site in facts.sites]
    values += [limit for loop in facts.loops for limit in loop.repeat.limits if len(loop.repeat.limits) == 1]
    loads = {source for value in values for source in value.reads if source.op == "load"}
    arguments = {argument.buffer for argument in facts.kernel.arguments}
    return frozenset(
        load.attr[0].name
        for load in loads
        if load.type.is_integer
        and load.type.bytes > 1
        and load.attr[0] in arguments
        and load.attr[0].space != "local"
    )


def _ordered_by_atomics(facts: Facts) -> frozenset[str]:
    if not any(site.access.kind == "atomic" for site in facts.sites):
        return frozenset()
    return frozenset(
        site.access.buffer.name
        for site in facts.sites
        if site.access.kind == "store"
        and site.access.buffer.space == "global"
        and any(
            s.op == "unknown" and "atomic" in s.attr[0]
            for v in (site.offset, *site.values())
            for s in v.reads
        )
    )


def _per_group_outputs(space: Space) -> frozenset[str]:
    """Buffers with one result for each work-group or work-item, where candidates differ in how many there are."""
    ends: dict[str, set[float]] = {}
    for facts, rows in space.batches:
        for site in facts.sites:
            buffer = site.access.buffer
            unguarded = not site.domain or not (varies_by_lane(site.offset) or loops_of(site.domain))
            if site.access.kind == "store" and buffer.space == "global" and unguarded:
                ends.setdefault(buffer.name, set()).update(
                    reached_bytes(facts, buffer, space.launches.scope(rows))
                )
    return frozenset(name for name, found in ends.items() if len(found) > 1)
