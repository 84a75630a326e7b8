"""What keeps a launch far below its roof, in a sentence."""

from collections import defaultdict
from collections.abc import Callable, Collection
from math import prod

import numpy as np

from ..estimate.constants import CpuConstants
from ..estimate.cpu import vectorised_share
from ..passes.facts import Site
from ..trace.batch import SiteTrace
from .finding import listed
from .subject import Subject

_MEMORY = ("global", "image")
_LOW_LANE_USE = 0.7


def limit_of(subject: Subject, resource: str) -> str:
    """`resource` is the bottleneck."""
    estimate, lane_use = subject.estimate, float(subject.workload.lane_use[0])
    share = min(float(estimate.terms[resource][0] / estimate.time_ms[0]), 1)
    is_cpu = subject.space.device.is_cpu
    known = _CPU_DETAILS if is_cpu else _DETAILS
    details = [known[resource](subject) if resource in known else ""]
    details += [f"only {lane_use:.0%} of the lanes are active"] * (lane_use < _LOW_LANE_USE and not is_cpu)
    detail = "; ".join(filter(None, details))
    return f"{resource}, which alone takes {share:.0%} of the time" + f": {detail}" * bool(detail)


def _heaviest(subject: Subject, routes: Collection[str], cost: Callable[[SiteTrace], float]) -> str:
    """The access with the largest part of a cost."""
    costs: dict[tuple[str, str, int], float] = defaultdict(float)
    for site, traced in subject.trace.sites.items():
        if traced.route in routes:
            costs[_name(site)] += cost(traced)
    if not (total := sum(costs.values())):
        return ""
    (kind, buffer, line), most = max(costs.items(), key=lambda each: each[1])
    return f", {most / total:.0%} of them for the {kind} of {buffer} at line {line}"


def _name(site: Site) -> tuple[str, str, int]:
    return site.access.kind, site.access.buffer.name, site.access.position.line


def _requests(traced: SiteTrace) -> float:
    return float(traced.requests[0])


def _per_warp(subject: Subject, count: float) -> str:
    each = count / np.ceil(prod(subject.shape) / subject.space.device.warp_size)
    return f"{each:,.0f}" if each >= 10 else f"{each:.2g}"


def _instructions(subject: Subject) -> str:
    w = subject.workload
    kinds = {
        "floating-point": w.fp32 + w.fp64 + w.fp16,
        "integer": w.int + w.scalar,
        "special-function": w.special,
        "memory": w.global_requests + w.local_requests + w.constant_requests + w.scratch_requests,
        "branch": w.branch,
    }
    counts = sorted(((float(count[0]), name) for name, count in kinds.items()), reverse=True)
    total = max(sum(count for count, _ in counts), 1e-9)
    shares = listed(f"{count / total:.0%} {name}" for count, name in counts if count >= 0.05 * total)
    return f"a warp runs {_per_warp(subject, total)} instructions, {shares}"


def _special_functions(subject: Subject) -> str:
    count, device = _per_warp(subject, subject.workload.special[0]), subject.space.device
    rate = device.special_lanes / device.fp32_lanes
    return f"a warp's {count} roots, reciprocals and the like run at {rate:.0%} of the usual rate"


def _load_store_unit(subject: Subject) -> str:
    w = subject.workload
    count = _per_warp(subject, w.global_requests[0] + w.local_requests[0] + w.constant_requests[0])
    most = _heaviest(subject, (*_MEMORY, "local", "constant"), _requests)
    return f"a warp issues {count} loads and stores{most}; wider or fewer accesses would help"


def _local_memory(subject: Subject) -> str:
    most = _heaviest(
        subject, ["local"], lambda t: float((t.requests * t.request.passes(t.emission.bytes))[0])
    )
    return (
        f"a warp makes {_per_warp(subject, subject.workload.local_passes[0])} passes through the banks{most}"
    )


def _caches(subject: Subject) -> str:
    w, dram_bytes = subject.workload, max(float(subject.estimate.figures["dram_bytes"][0]), 1)
    asked = float((w.load_sector_bytes[0] + w.store_sector_bytes[0]) * w.groups[0])
    most = _heaviest(subject, _MEMORY, lambda traced: float(traced.sector_bytes[0]))
    return f"warps ask for {asked / 1e6:,.1f} MB of sectors{most}, and DRAM moves {dram_bytes / 1e6:,.1f} MB"


def _dram(subject: Subject) -> str:
    moved, alone_ms = (
        float(each[0]) for each in (subject.estimate.figures["dram_bytes"], subject.estimate.terms["DRAM"])
    )
    share = moved / alone_ms / 1e6 / subject.space.device.dram_gb_per_s
    return f"it moves {moved / 1e6:,.1f} MB, in a pattern that reaches {share:.0%} of the quoted bandwidth"


def _atomics(subject: Subject) -> str:
    most = _heaviest(subject, _MEMORY, lambda t: float(t.counts.items[0]) * (t.site.access.kind == "atomic"))
    return f"global atomics queue for their cells{most}"


def _latency(subject: Subject) -> str:
    w, figures = subject.workload, subject.estimate.figures
    waits = {
        "times for global memory": w.path_global_rounds[0],
        "times for local memory": w.path_local_rounds[0],
        "times at a barrier": w.barriers[0],
    }
    steps = [f"runs {w.path_instructions[0]:,.0f} instructions"]
    steps += [f"waits {count:,.0f} {what}" for what, count in waits.items() if count >= 1.5]
    return (
        f"the busiest warp {listed(steps)}, in turn, and at {figures['occupancy'][0]:.0%} occupancy "
        f"(limited by {figures['occupancy_limit'][0]}) too few others can work meanwhile"
    )


def _dispatch(subject: Subject) -> str:
    return f"its {subject.workload.groups[0]:,.0f} work-groups each do too little to repay their start"


def _vectorisation(subject: Subject) -> str:
    w, device = subject.workload, subject.space.device
    if not w.vector_width[0]:
        return (
            "work-items run one at a time, since a loop, barrier, atomic, image, library call, "
            "vector type or stride keeps the compiler from vectorising across them"
        )
    if vectorised_share(w, device, CpuConstants())[0] < 0.5:
        return "the work-group is too narrow in x to be vectorised"
    return f"work-items run {device.warp_size} at a time, in vectors"


def _misses(subject: Subject) -> str:
    w = subject.workload
    l1, l2, stray = (float(n[0] * w.groups[0]) / 1e6 for n in (w.l1_misses, w.l2_misses, w.stray_misses))
    return (
        f"{l1:.3g} million accesses miss L1 and {l2:.3g} million L2, {stray:.2g} million of them unforeseen"
    )


_DETAILS: dict[str, Callable[[Subject], str]] = {
    "arithmetic": _instructions,
    "issue": _instructions,
    "special functions": _special_functions,
    "load/store unit": _load_store_unit,
    "local memory": _local_memory,
    "L1": _caches,
    "L2": _caches,
    "DRAM": _dram,
    "atomics": _atomics,
    "latency": _latency,
    "dispatch": _dispatch,
    "launch": lambda _: (
        "the kernel is too short to repay a launch; give it more work, or join it with another"
    ),
}
_CPU_DETAILS: dict[str, Callable[[Subject], str]] = {
    "issue": _vectorisation,
    "latency": lambda _: "work-items run one at a time, and each iteration of a loop waits for the last",
    "special functions": lambda _: "most functions are calls into a library, one for each work-item",
    "images": lambda _: "a CPU reads and writes images in software; buffers are faster",
    "atomics": lambda _: "each one locks its cache line, and a global one takes it from another core",
    "barriers": lambda _: "at each one, every work-item's values are saved and loaded again",
    **dict.fromkeys(("L1", "L2", "cache misses"), _misses),
    **{name: _DETAILS[name] for name in ("dispatch", "launch")},
}
