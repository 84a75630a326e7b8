"""Adds up a variant's instructions, requests and footprints into the fields of a Workload."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from ..ir.costs import costs, length
from ..passes.aliasing import restricted_buffers
from ..passes.counting.tally import Variation
from ..passes.domains import Domain, loops_of
from ..passes.uniformity import varies_by_lane
from .batch import BatchTrace, SiteTrace
from .workload import Totals

_ATOMIC_UNIT_BYTES = 1024
"""So many neighbouring bytes are taken to lie in one slice of L2, whose atomics run one after another."""
_MOVES = re.compile("shuffle|broadcast")
_VOTES = re.compile("ballot|_any$|_all$")


def add_source_counts(batch: BatchTrace, total: Totals) -> None:
    for site in batch.facts.sites:
        space, kind = site.access.buffer.space, site.access.kind
        if space in ("global", "local") and kind != "atomic":
            total[f"{space}_{kind}s"] += batch.counts(site.domain).items
    for sync, domain in batch.facts.syncs:
        counts = batch.counts(domain)
        if sync.scope == "warp" and _MOVES.search(sync.name):
            # Each word passes through the crossbar of local memory, as a load from it does.
            words = sum(ceil_div(value.type.bytes, 4) for value in sync.results)
            for name in ("local_requests", "local_passes"):
                total[name] += counts.warps * words
            total["path_local_loads"] += counts.longest * words
            total["path_local_rounds"] += counts.longest
        elif sync.scope == "warp" and _VOTES.search(sync.name):
            total["int"] += counts.warps
        elif sync.operands:
            # A collective takes a shuffle and an operation for each halving of the warp.
            total["int"] += counts.warps * 2 * np.log2(batch.device.warp_size)
        if sync.scope == "group":
            total["barriers"] += counts.items / batch.group_size
            total["branch"] += counts.warps


def add_instructions(batch: BatchTrace, total: Totals) -> None:
    facts, device = batch.facts, batch.device
    by_domain: dict[Domain, dict[tuple[Variation, str], float]] = defaultdict(lambda: defaultdict(float))
    for domain, variation, operation, count in chain(
        ((*work, count) for work, count in facts.work.items()), batch.unrolling.preparations()
    ):
        for unit, each in _units(operation, variation.by_lane, device):
            by_domain[domain][variation, unit] += count * each
    items, warps = batch.group_size, ceil_div(batch.group_size, device.warp_size)
    for domain, work in by_domain.items():
        units: Totals = defaultdict(float)
        for (variation, unit), count in work.items():
            units[unit] += count * batch.unrolling.share(domain, variation)
        counts, instructions = batch.counts(domain), sum(units.values())
        for unit, count in units.items():
            total[unit] += count * counts.warps
        total["path_instructions"] += instructions * counts.longest
        items, warps = items + instructions * counts.items, warps + instructions * counts.warps
    total["lane_use"] = items / (warps * device.warp_size)
    total["live_words"] = facts.live_words
    outside_loops = sum(n * length(w.operation) for w, n in facts.work.items() if not loops_of(w.domain))
    total["code_instructions"] = batch.unrolling.code_instructions + outside_loops


def add_chains(batch: BatchTrace, total: Totals) -> None:
    for domain, steps, carried in batch.facts.chains:
        copies = prod(batch.unrolling.straight_copies(domain).values())
        total["path_chain"] += batch.counts(domain).longest * (carried + (steps - carried) / copies)


def _units(operation: str, by_lane: bool, device: Device) -> Iterator[tuple[str, float]]:
    # A scalar unit has no floating-point instructions.
    is_scalar = device.scalar_unit and not by_lane and "float" not in operation and "double" not in operation
    for unit, count in costs(device.instruction_set)[operation].items():
        if unit == "conversion":
            unit = "special" if device.slow_conversions else "fp32"
        share = 1 / 3 if unit == "divergence" and not by_lane else 1
        unit = "branch" if unit == "divergence" else unit
        yield "scalar" if is_scalar and unit in ("int", "branch") else unit, count * share


def add_private_arrays(batch: BatchTrace, total: Totals) -> None:
    promoted = batch.unrolling.in_registers()
    for buffer, in_registers in promoted.items():
        words = 0 if buffer.bytes is None else batch.scope.column(buffer.bytes) / 4
        total["array_words"] += words * in_registers
        total["scratch_words"] += words * ~in_registers
    in_memory = {buffer: ~in_registers for buffer, in_registers in promoted.items() if not in_registers.all()}
    for site in batch.facts.sites:
        if site.access.buffer in in_memory and site.emitted:
            requests = batch.counts(site.domain).warps * ceil_div(site.access.bytes, 4)
            total["scratch_requests"] += requests * in_memory[site.access.buffer]


def add_requests(batch: BatchTrace, total: Totals) -> None:
    for traced in batch.sites.values():
        site, route, counts, request, emission, requests, *_ = traced
        if route != "operand":
            total["path_instructions"] += counts.longest * emission.instructions
        if route == "scalar":
            total["scalar"] += requests
        elif route == "constant":
            total["constant_requests"] += requests * request.addresses
        elif route == "local":
            passes = requests * request.passes(emission.bytes)
            if site.access.kind == "atomic":
                # It reads and writes, once for each lane that has the same address.
                passes = passes * 2 * np.fmax(counts.items / (counts.warps * request.addresses), 1)
            total["local_requests"] += requests
            total["local_passes"] += passes
        elif route != "operand":
            _add_global_requests(batch, traced, total)


def _add_global_requests(batch: BatchTrace, traced: SiteTrace, total: Totals) -> None:
    site, route, _, request, emission, requests, sector_bytes, _ = traced
    device, access = batch.device, site.access
    if route == "image":
        # Textures are tiled, so their sectors share lines in both directions.
        lines = passes = sector_bytes / device.line_bytes
        total["image_bytes"] += requests * emission.bytes * device.warp_size
    else:
        lines, passes = requests * request.lines, requests * request.passes(emission.bytes)
        total["scattered_quads"] += requests * request.scattered_quads
        total["aliased_lines"] += requests * request.aliased_lines
    total["global_requests"] += requests
    total["global_passes"] += passes
    total["global_lane_bytes"] += requests * emission.bytes * device.warp_size
    kind = "load" if access.kind == "load" else "store"
    total[f"{kind}_lines"] += lines
    total[f"{kind}_sector_bytes"] += sector_bytes
    if access.kind == "atomic":
        total["atomic_operations"] += _atomic_operations(traced)
    elif kind == "load" and (
        route == "image" or (device.restrict_uses_texture_cache and _is_restricted(batch, traced))
    ):
        total["texture_sector_bytes"] += sector_bytes


def _atomic_operations(traced: SiteTrace) -> Array:
    """Compilers join the integer updates that all lanes of a warp make to one cell."""
    site, counts, request = traced.site, traced.counts, traced.request
    if not varies_by_lane(site.offset) and not site.access.values[0].type.is_float:
        return counts.warps
    return np.asarray(counts.items * request.sectors / np.maximum(request.addresses, 1))


def _is_restricted(batch: BatchTrace, traced: SiteTrace) -> bool:
    return traced.site.access.buffer in restricted_buffers(batch.facts) - batch.facts.written


def add_footprints(batch: BatchTrace, total: Totals, sizes: Mapping[str, Array]) -> None:
    def within(name: str, footprint: Array) -> Array:
        return np.minimum(footprint, sizes[name][batch.rows]) if name in sizes else footprint

    launch: dict[tuple[str, str], Any] = defaultdict(float)
    for footprint, family in batch.footprints():
        access = family[0].access
        kind = "load" if access.kind == "load" else "store"
        # The lattice knows nothing of tests; what was requested bounds it.
        requested = sum(batch.sites[site].sector_bytes for site in family)
        share = np.minimum(requested / footprint.group, 1)
        whole = np.minimum(footprint.launch, requested * batch.groups)
        launch[kind, access.buffer.name] += whole
        total[f"{kind}_runs"] += footprint.runs * share
        total[f"{kind}_group"] += footprint.group * share
        total[f"{kind}_step"] += footprint.step * share
        if access.kind == "atomic":
            operations = sum(_atomic_operations(batch.sites[site]) for site in family) * batch.groups
            units = np.maximum(within(access.buffer.name, whole) / _ATOMIC_UNIT_BYTES, 1)
            total["atomic_chain"] = np.maximum(total["atomic_chain"], operations / units)
        elif kind == "load":
            total["load_sweep"] += footprint.sweep * share
            total["load_sweeps"] += np.minimum(footprint.sweeps, requested)
            total["load_row"] += np.minimum(footprint.row, requested * batch.row_groups)
            total["load_plane"] += np.minimum(footprint.plane, requested * batch.plane_groups)
    for (kind, name), whole in launch.items():
        total[f"{kind}_launch"] += within(name, whole)
