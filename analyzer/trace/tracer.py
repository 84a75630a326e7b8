"""Adds up a variant's instructions and accesses into the workload of each of its candidates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from ..passes.domains import Domain, loops_of, tests_of
from ..passes.facts import Facts, Site
from ..passes.uniformity import GROUP_COUNTS, LOCAL_SIZES, known_to_compiler, varies_by_lane
from .emission import Emission, emit
from .footprints import FootprintQuery
from .launches import Batch, Launches
from .requests import Request, RequestQuery
from .sampling import Counts
from .tables import CountQuery, Query, Tables
from .unrolling import Unrolling
from .workload import Workload, assemble

_MOST_PATHS = 8
_OFF_CHIP = ("global", "image", "constant")


class SiteTrace(NamedTuple):
    site: Site
    counts: Counts
    request: Request
    emission: Emission


class Trace:
    def __init__(self, batches: Sequence[Batch], launches: Launches, device: Device, points: int) -> None:
        """`points` is roughly how many warp executions may be sampled in all."""
        self.launches, self.device, self._batches = launches, device, batches
        self.families = {batch.facts: _families(batch.facts) for batch in batches}
        askers = [(batch.rows, self._queries(batch.facts)) for batch in batches]
        self.tables = Tables(launches, device, askers, points)

    def workload(self, sizes: Mapping[str, Array], local_bytes: Array) -> Workload:
        """`sizes` has the bytes of the buffers whose size is known."""
        parts = [(batch.rows, BatchTrace(self, batch).figures(sizes)) for batch in self._batches]
        return assemble(
            len(self.launches), [*parts, (np.arange(len(local_bytes)), {"local_bytes": local_bytes})]
        )

    def _queries(self, facts: Facts) -> Iterator[Query[Any]]:
        domains = {work.domain for work in facts.work} | {domain for _, domain in facts.syncs}
        domains |= {site.domain for site in facts.sites}
        domains |= {loop.domain[:end] for loop in facts.loops for end in (-1, None)}
        yield from map(CountQuery, domains)
        yield from (RequestQuery.of(site) for site in facts.sites if _reaches_memory(site))
        yield from self.families[facts]


def _reaches_memory(site: Site) -> bool:
    return site.emitted and site.access.buffer.space != "private"


def _guarded(site: Site) -> bool:
    return not all(map(known_to_compiler, tests_of(site.domain)))


def _families(facts: Facts) -> dict[FootprintQuery, list[list[Site]]]:
    """Accesses to one buffer that differ only in their base have one footprint, their union."""
    families: dict[object, list[Site]] = defaultdict(list)
    for site in facts.sites:
        if site.emitted and site.access.buffer.space in _OFF_CHIP:
            limits = {loop.counter: loop.limits for loop in loops_of(site.domain)}
            pattern = frozenset((limits.get(index, index), stride) for index, stride in site.address.terms)
            families[site.access.buffer, site.access.kind == "load", site.access.bytes, pattern].append(site)
    queries: dict[FootprintQuery, list[list[Site]]] = defaultdict(list)
    for sites in families.values():
        first, bases = sites[0], tuple(dict.fromkeys(site.address.base for site in sites))
        query = FootprintQuery(tuple(loops_of(first.domain)), first.address.terms, bases, first.access.bytes)
        queries[query].append(sites)
    return queries


class Wait(NamedTuple):
    rounds: Array
    loads: Array
    first_warp: Array
    last_warp: Array


def _wait_for(loads: Sequence[SiteTrace]) -> Wait:
    return Wait(
        reduce(np.maximum, (t.counts.longest * t.emission.waits for t in loads)),
        reduce(np.add, (t.counts.longest * t.emission.instructions for t in loads)),
        reduce(np.minimum, (t.counts.first_warp for t in loads)),
        reduce(np.maximum, (t.counts.last_warp for t in loads)),
    )


def _longest_path(waits: Sequence[Wait]) -> tuple[Array, Array]:
    """Stretches that different warps execute run side by side, so only those of one warp add up."""
    if len(waits) == 1:
        return waits[0][:2]
    rounds, loads, first, last = map(np.array, zip(*waits, strict=True))
    takes_part = [(first <= warp) & (warp <= last) for warp in first[:_MOST_PATHS]]
    longest_rounds, longest_loads = (
        np.max([(n * on).sum(axis=0) for on in takes_part], axis=0) for n in (rounds, loads)
    )
    return longest_rounds, longest_loads


class BatchTrace:
    def __init__(self, trace: Trace, batch: Batch) -> None:
        self._trace, self._device = trace, trace.device
        self._facts, self._rows = batch
        self._scope = trace.launches.scope(batch.rows)
        self.counts = cache(self._counts)
        self.unrolling = Unrolling(self._facts, self._scope, self.counts)
        self.sites = {site: self._site(site) for site in self._facts.sites if _reaches_memory(site)}
        arguments = self._facts.kernel.arguments
        self._restricted = {a.buffer for a in arguments if a.restrict} - self._facts.written
        self._sum: dict[str, Any] = defaultdict(float)

    def _counts(self, domain: Domain) -> Counts:
        return self._trace.tables.ask(CountQuery(domain), self._rows)

    def _site(self, site: Site) -> SiteTrace:
        request = self._trace.tables.ask(RequestQuery.of(site), self._rows)
        emission = emit(site, self.unrolling, self._scope, self._device)
        return SiteTrace(site, self.counts(site.domain), request, emission)

    def figures(self, sizes: Mapping[str, Array]) -> dict[str, Array]:
        total = self._sum
        groups = np.cumprod([self._scope.column(count).astype(float) for count in GROUP_COUNTS], axis=0)
        total["row_groups"], total["plane_groups"], total["groups"] = groups
        total["group_size"] = np.prod([self._scope.column(size) for size in LOCAL_SIZES], axis=0)
        self._add_source_counts()
        self._add_instructions()
        self._add_private_arrays()
        for traced in self.sites.values():
            self._add_requests(traced)
        self._add_waits()
        self._add_footprints(sizes)
        return total

    def _add_source_counts(self) -> None:
        for site in self._facts.sites:
            space, kind = site.access.buffer.space, site.access.kind
            if space in ("global", "local") and kind != "atomic":
                self._sum[f"{space}_{kind}s"] += self.counts(site.domain).items
        for sync, domain in self._facts.syncs:
            counts = self.counts(domain)
            if sync.operands:
                # A collective takes a shuffle for each halving of the warp.
                self._sum["int"] += counts.warps * 2 * np.log2(self._device.warp_size)
            if sync.scope == "group":
                self._sum["barriers"] += counts.items / self._sum["group_size"]
                self._sum["branch"] += counts.warps

    def _add_instructions(self) -> None:
        total, device = self._sum, self._device
        by_domain: dict[Domain, dict[str, Any]] = defaultdict(lambda: defaultdict(float))
        for (domain, variation, unit), count in self._facts.work.items():
            if unit == "conversion":
                unit = "special" if device.slow_conversions else "fp32"
            if device.scalar_unit and not variation.by_lane and unit in ("int", "branch"):
                unit = "scalar"
            by_domain[domain][unit] += count * self.unrolling.share(domain, variation)
        items: Any = total["group_size"]
        warps: Any = ceil_div(items, device.warp_size)
        for domain, units in by_domain.items():
            counts, instructions = self.counts(domain), sum(units.values())
            for unit, count in units.items():
                total[unit] += count * counts.warps
            total["path_instructions"] += instructions * counts.longest
            items, warps = items + instructions * counts.items, warps + instructions * counts.warps
        total["lane_use"] = items / (warps * device.warp_size)
        total["live_words"], total["accumulators"] = self._facts.live_words, self._facts.accumulators
        total["code_instructions"] = self.unrolling.code_instructions + sum(
            count for work, count in self._facts.work.items() if not loops_of(work.domain)
        )

    def _add_private_arrays(self) -> None:
        promoted = self.unrolling.in_registers()
        for buffer, in_registers in promoted.items():
            words = 0 if buffer.bytes is None else self._scope.column(buffer.bytes) / 4
            self._sum["array_words"] += words * in_registers
            self._sum["scratch_words"] += words * ~in_registers
        for site in self._facts.sites:
            if site.access.buffer in promoted and site.emitted and not promoted[site.access.buffer].all():
                requests = self.counts(site.domain).warps * ceil_div(site.access.bytes, 4)
                self._sum["scratch_requests"] += requests * ~promoted[site.access.buffer]

    def _add_requests(self, traced: SiteTrace) -> None:
        site, counts, request, emission = traced
        total, device, access = self._sum, self._device, site.access
        requests = counts.warps * emission.instructions
        lane_bytes = requests * emission.bytes * device.warp_size
        contention = np.maximum(counts.items / np.maximum(counts.warps * request.addresses, 1e-30), 1)
        route = self._route(site)
        if route == "operand":
            return
        total["path_instructions"] += counts.longest * emission.instructions
        if route == "scalar":
            total["scalar"] += requests
        elif route == "constant":
            total["constant_requests"] += requests * request.addresses
        elif route == "local":
            total["local_requests"] += requests
            total["local_passes"] += (
                requests * request.passes(emission.bytes) * (2 * contention if access.kind == "atomic" else 1)
            )
            total["local_lane_bytes"] += lane_bytes
        else:
            # Textures are tiled, so their sectors share lines in both directions.
            lines = (
                request.sectors * device.sector_bytes / device.line_bytes
                if route == "image"
                else request.lines
            )
            total["global_requests"] += requests
            total["global_lines"] += requests * lines
            total["global_passes"] += requests * (
                lines if route == "image" else request.passes(emission.bytes)
            )
            total["scattered_quads"] += requests * request.scattered_quads
            total["global_lane_bytes"] += lane_bytes
            total["load_sector_bytes" if access.kind == "load" else "store_sector_bytes"] += self._sectors(
                traced
            )
            if access.kind == "load":
                total["load_lines"] += requests * lines
                if route == "image" or (
                    device.restrict_uses_texture_cache and access.buffer in self._restricted
                ):
                    total["texture_sector_bytes"] += self._sectors(traced)
            elif access.kind == "store":
                total["store_bytes"] += requests * request.addresses * emission.bytes
            else:
                total["atomic_operations"] += counts.items

    def _route(self, site: Site) -> str:
        """The unit that serves an access."""
        space, device = site.access.buffer.space, self._device
        if space == "constant" and device.constant_operands:
            return "operand" if known_to_compiler(site.offset) else "constant"
        read_only = space in ("global", "constant") and site.access.buffer not in self._facts.written
        if device.scalar_unit and read_only and not varies_by_lane(site.offset):
            return "scalar"
        return "global" if space == "constant" else space

    def _sectors(self, traced: SiteTrace) -> Array:
        requests = traced.counts.warps * traced.emission.instructions
        return np.asarray(requests * traced.request.sectors * self._device.sector_bytes)

    def _add_waits(self) -> None:
        """Independent loads in one stretch of code are issued together and waited for once."""
        stretches: dict[tuple[Any, ...], list[SiteTrace]] = defaultdict(list)
        for traced in self.sites.values():
            site, route = traced.site, self._route(traced.site)
            if site.access.kind == "load" and route in ("local", "global", "image"):
                rolled = [
                    r.counter for r in loops_of(site.domain) if not all(map(known_to_compiler, r.limits))
                ]
                depth = sum(s.op == "load" and s.attr[0].space != "private" for s in site.offset.reads)
                stretches[
                    "local" if route == "local" else "global", site.phase, min(depth, 3), *rolled
                ].append(traced)
        total = self._sum
        phases: dict[tuple[str, int], list[Wait]] = defaultdict(list)
        for (space, phase, *_), loads in stretches.items():
            phases[space, phase].append(_wait_for(loads))
            batch = sum(t.emission.batch_words for t in loads)
            total[f"{space}_batch_words"] = np.maximum(total[f"{space}_batch_words"], batch)
            total["reused_words"] = np.maximum(total["reused_words"], sum(map(self._kept_words, loads)))
            if space == "global":
                total["address_words"] = np.maximum(
                    total["address_words"], sum(t.emission.pointers for t in loads)
                )
        for (space, phase), waits in phases.items():
            rounds, loads_ = _longest_path(waits)
            total[f"path_{space}_rounds"] += rounds
            total[f"path_{space}_loads"] += loads_
            kinds = {
                s.access.kind for s in self.sites if s.phase == phase and s.access.buffer.space == "local"
            }
            if space == "global" and kinds == {"store"}:
                total["path_staging_loads"] += loads_

    def _kept_words(self, traced: SiteTrace) -> Any:
        """AMD's compiler sinks arithmetic to the guarded stores that use it, far from its loads."""
        if self._device.vendor != "amd":
            return traced.emission.reused_words
        site, sites = traced.site, self._facts.sites
        stores = [s for s in sites[sites.index(site) :] if s.access.kind == "store" and _reaches_memory(s)]
        if _guarded(site) or not all(map(_guarded, stores)):
            return 0.0
        # The loads follow the arithmetic to the first store, but cannot pass it.
        several = sum(self.sites[s].emission.batch_words for s in stores) > 1
        unrolled = reduce(
            np.logical_and, (self.unrolling.loops[r.counter].full for r in loops_of(site.domain)), several
        )
        return traced.emission.batch_words * unrolled

    def _add_footprints(self, sizes: Mapping[str, Array]) -> None:
        total = self._sum
        launch: dict[tuple[str, str], Any] = defaultdict(float)
        for query, families in self._trace.families[self._facts].items():
            footprint = self._trace.tables.ask(query, self._rows)
            for sites in families:
                access = sites[0].access
                kind = "load" if access.kind == "load" else "store"
                # The lattice knows nothing of tests; what was requested bounds it.
                requested = sum(self._sectors(self.sites[site]) for site in sites)
                share = np.minimum(requested / footprint.group, 1)
                whole = np.minimum(footprint.launch, requested * total["groups"])
                launch[kind, access.buffer.name] += whole
                total[f"{kind}_runs"] += footprint.runs * share
                total[f"{kind}_group"] += footprint.group * share
                if access.kind == "atomic":
                    operations = sum(self.sites[site].counts.warps for site in sites) * total["groups"]
                    sectors = np.maximum(whole / self._device.sector_bytes, 1)
                    total["atomic_chain"] = np.maximum(total["atomic_chain"], operations / sectors)
                elif kind == "load":
                    total["load_step"] += footprint.step * share
                    total["load_sweep"] += footprint.sweep * share
                    total["load_sweeps"] += np.minimum(footprint.sweeps, requested)
                    total["load_row"] += np.minimum(footprint.row, requested * total["row_groups"])
                    total["load_plane"] += np.minimum(footprint.plane, requested * total["plane_groups"])
        for (kind, name), whole in launch.items():
            total[f"{kind}_launch"] += np.minimum(whole, sizes[name][self._rows]) if name in sizes else whole
