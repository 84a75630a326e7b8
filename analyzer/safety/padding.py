"""Whether rounding the global size up changes nothing."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..passes.facts import Facts, Site
from ..passes.uniformity import GLOBAL_IDS, GLOBAL_SIZES, GROUP_COUNTS, GROUP_IDS, LOCAL_IDS, LOCAL_SIZES
from ..trace.ranges import Range, Ranges
from ..trace.scope import Scope

NO_GUARD = "no bounds test guards"


def padding_obstacles(facts: Facts, scope: Scope, d: int) -> tuple[Array, str]:
    """Where the work-items added in dimension `d` could matter, and the first cause. `scope` is unpadded."""
    size = scope.column(LOCAL_SIZES[d])
    last, used = np.divmod(scope.column(GLOBAL_SIZES[d]).astype(float), size)
    blocked, cause = np.zeros(scope.length, bool), ""
    if not used.any():
        return blocked, cause
    for leaf, name in ((GLOBAL_SIZES[d], "get_global_size"), (GROUP_COUNTS[d], "get_num_groups")):
        if leaf in facts.sources:
            return used > 0, f"the kernel reads {name}({d})"
    for sync, _ in facts.syncs:
        if sync.operands:
            return (
                used > 0,
                f"the added work-items would take part in {sync.name} at line {sync.position.line}",
            )
    extra = {GROUP_IDS[d]: Range(last, last), LOCAL_IDS[d]: Range(used, size - 1.0)}
    reached: dict[Any, Any] = {}
    for site in facts.sites:
        if not _is_harmless(site, d):
            if site.domain not in reached:
                reached[site.domain] = Ranges(scope, site.domain, extra).reached
            matters = (used > 0) & reached[site.domain]
            if site.access.kind == "load" and matters.any():
                matters &= ~_stays_inside(site, scope, d, extra, last * size + used)
            if matters.any() and not cause:
                access = site.access
                cause = f"{NO_GUARD} the {access.kind} of {access.buffer.name} at line {access.position.line}"
            blocked |= matters
    return blocked, cause


def _is_harmless(site: Site, d: int) -> bool:
    space = site.access.buffer.space
    if space == "private" or not site.emitted:
        return True
    same_for_all = site.offset.reads.isdisjoint((LOCAL_IDS[d], GLOBAL_IDS[d]))
    return site.access.kind == "load" and (space in ("image", "local") or same_for_all)


def _stays_inside(site: Site, scope: Scope, d: int, extra: dict[Any, Range], work_items: Array) -> Any:
    """Whether the added work-items, clamped, read within the bounds that the others do."""
    if LOCAL_IDS[d] in site.offset.reads:
        return np.False_
    added = Ranges(scope, site.domain, extra)(site.offset)
    others = Ranges(scope, site.domain, {GLOBAL_IDS[d]: Range(0.0, work_items - 1)})(site.offset)
    return np.isfinite(added.high - added.low) & (added.low >= others.low) & (added.high <= others.high)
