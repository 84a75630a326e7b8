"""One variant's candidates, traced access by access."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..hardware.device import Device
from ..passes.aliasing import Fences, fences_of
from ..passes.domains import Domain, loops_of
from ..passes.facts import Facts, Site
from ..passes.uniformity import GROUP_COUNTS, LOCAL_SIZES, known_to_compiler, varies_by_lane
from ..passes.vectorising import memory_sites
from .budget import BUDGET_BYTES
from .compiler.emission import Emission, emit
from .compiler.routes import Route, route_of, share_before_stores
from .compiler.unrolling import Unrolling
from .evaluation.effort import Shortfalls
from .evaluation.launches import Batch, Launches
from .measuring.footprints import Footprint, FootprintQuery
from .measuring.requests import Request, RequestQuery
from .measuring.sampling import Counts
from .measuring.tables import CountQuery, Query, Tables

_SITE_BYTES = 160
"""Of a SiteTrace, for each candidate."""


class SiteTrace(NamedTuple):
    site: Site
    route: Route
    counts: Counts
    request: Request
    emission: Emission
    requests: Array
    """Warp instructions in a work-group."""
    sector_bytes: Array
    fences: Fences


class Questions:
    """What a variant will ask of the tables."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.requests = {site: RequestQuery.of(site) for site in memory_sites(facts)}
        self.fences = fences_of(facts, self.requests)
        firsts: dict[object, Site] = {}
        self.like = {site: firsts.setdefault(self._likeness(site), site) for site in self.requests}
        """The first of the accesses that have the same figures, as the taps of a filter do."""
        # Accesses to one buffer that differ only in their base have one footprint, their union.
        families: dict[object, list[Site]] = defaultdict(list)
        for site in self.requests:
            if (access := site.access).buffer.space != "local":
                limits = {loop.counter: loop.limits for loop in loops_of(site.domain)}
                pattern = frozenset((limits.get(index, index), step) for index, step in site.address.terms)
                families[access.buffer, access.kind, access.bytes, pattern].append(site)
        self.families = [(FootprintQuery.of(sites), sites) for sites in families.values()]

    def _likeness(self, site: Site) -> object:
        if loops_of(site.domain):
            return site
        access = site.access
        form = access.kind, access.buffer, access.values[0].type, access.volatile, access.aligned
        uniformity = known_to_compiler(site.offset), varies_by_lane(site.offset)
        return self.requests[site], form, uniformity, self.fences.get(site)

    def __iter__(self) -> Iterator[Query[Any]]:
        facts = self._facts
        requests: dict[Domain, list[RequestQuery]] = defaultdict(list)
        for site, query in self.requests.items():
            requests[site.domain].append(query)
        domains = [site.domain for site in facts.sites] + [work.domain for work in facts.work]
        domains += [domain for _, domain in facts.syncs] + [chain.domain for chain in facts.chains]
        domains += [loop.domain[:end] for loop in facts.loops for end in (-1, None)]
        for domain in dict.fromkeys(domains):
            yield CountQuery(domain)
            yield from requests[domain]
        yield from (query for query, _ in self.families)


class _Sites(Mapping[Site, SiteTrace]):
    def __init__(self, sites: Collection[Site], trace: Callable[[Site], SiteTrace]) -> None:
        self._sites, self._trace = sites, trace

    def __getitem__(self, site: Site) -> SiteTrace:
        return self._trace(site)

    def __iter__(self) -> Iterator[Site]:
        return iter(self._sites)

    def __len__(self) -> int:
        return len(self._sites)


def _counts(tables: Tables, rows: Array, domain: Domain) -> Counts:
    return tables.ask(CountQuery(domain), rows)


class BatchTrace:
    def __init__(
        self, batch: Batch, questions: Questions, tables: Tables, launches: Launches, device: Device
    ) -> None:
        if batch.facts.kernel.language != "opencl":
            device = replace(device, local_offset_bytes=0)  # a habit of the OpenCL driver
        (self.facts, self.rows), self.device = batch, device
        self._questions, self._tables = questions, tables
        self.scope = launches.scope(batch.rows)
        self.group_size = np.prod([self.scope.column(size) for size in LOCAL_SIZES], axis=0)
        counts = [self.scope.column(count).astype(float) for count in GROUP_COUNTS]
        self.row_groups, self.plane_groups, self.groups = np.cumprod(counts, axis=0)
        kept = BUDGET_BYTES // 2 // (len(self.rows) * _SITE_BYTES)
        self.counts: Callable[[Domain], Counts] = lru_cache(kept)(partial(_counts, tables, self.rows))
        self.unrolling = Unrolling(self.facts, self.scope, self.counts, device)
        self._kept, self._traced = kept, dict[Site, SiteTrace]()

    @property
    def shortfalls(self) -> Shortfalls:
        return self._tables.shortfalls

    @property
    def sites(self) -> Mapping[Site, SiteTrace]:
        return _Sites(self._questions.requests, self._site)

    def footprints(self) -> Iterator[tuple[Footprint, list[Site]]]:
        for query, sites in self._questions.families:
            yield self._tables.ask(query, self.rows), sites

    def fences(self, site: Site) -> Fences:
        return self._questions.fences.get(site, Fences())

    def route(self, site: Site) -> Route:
        route = route_of(site, self.facts, self.device)
        blocked = route == "scalar" and self.device.stores_block_scalar_loads and any(self.fences(site))
        return "global" if blocked else route

    def _site(self, site: Site) -> SiteTrace:
        """Past the budget, it is worked out each time that it is needed."""
        like = self._questions.like[site]
        traced = self._traced.get(like) or self._trace(like)
        if len(self._traced) < self._kept:
            self._traced[like] = traced
        return traced if like is site else traced._replace(site=site)

    def _trace(self, site: Site) -> SiteTrace:
        self.scope.tidy()
        query = self._questions.requests[site]
        counts, request = self.counts(site.domain), self._tables.ask(query, self.rows)
        device, fences, route = self.device, self.fences(site), self.route(site)
        emission = emit(site, fences, self.unrolling, self.scope, device)
        if route != route_of(site, self.facts, device):
            emission = emission.part(1 - share_before_stores(fences, self.unrolling))
        requests = counts.warps * emission.instructions
        if route == "image":
            # Images are tiled, so neighbours in either direction share sectors.
            sector_bytes = requests * request.addresses * emission.bytes
        elif site.access.kind == "load" and not device.l1_caches_global:
            sector_bytes = requests * request.sectors * device.sector_bytes
        else:
            # The pieces of a split access follow each other at once, and move their sectors together.
            pieces = np.maximum(site.access.bytes / emission.bytes, 1)
            sector_bytes = requests / pieces * request.sectors * max(device.sector_bytes, site.access.bytes)
        return SiteTrace(site, route, counts, request, emission, requests, sector_bytes, fences)
