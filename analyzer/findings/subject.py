"""One candidate under the model, as it is and as it would be after a change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from ..arrays import Array, ceil_div
from ..estimate.residency import Residency, residency_of
from ..estimate.timing import Estimate, estimate
from ..ir.build import const
from ..ir.kernel import Buffer
from ..ir.values import Op
from ..passes.domains import Repeat
from ..passes.facts import Facts, Site, find_facts
from ..problem.model import Problem
from ..safety.blindness import Blindness
from ..safety.space import Space
from ..trace.batch import BatchTrace
from ..trace.evaluation.arguments import bytes_of, local_bytes
from ..trace.evaluation.launches import Batch
from ..trace.evaluation.scope import Scope
from ..trace.workload import Workload
from .drafts import change_of, changed

_POINTS = 1 << 17


@dataclass(frozen=True, eq=False)
class Subject:
    problem: Problem
    space: Space
    """Of one candidate."""
    registers: int | None
    shapes: Space
    """The candidates that differ from it in their work-group size alone."""
    launchable: Array
    """A mask of those that are not refused outright."""
    shown: Array
    """Of those that may be recommended."""

    @property
    def facts(self) -> Facts:
        return self.space.batches[0].facts

    @cached_property
    def scope(self) -> Scope:
        return self.space.launches.scope(np.arange(1))

    @cached_property
    def trace(self) -> BatchTrace:
        return next(self.space.trace(_POINTS))

    @cached_property
    def workload(self) -> Workload:
        return self.space.workload(_POINTS)

    @cached_property
    def residency(self) -> Residency:
        return residency_of(self.workload, self.space.device, self.registers)

    @cached_property
    def estimate(self) -> Estimate:
        return self.estimate_of(self.workload)

    @property
    def spilled_words(self) -> int:
        return int(self.estimate.figures["spilled_words"][0])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.space.launches.candidates.local_size[0].tolist())

    def executions(self, site: Site) -> float:
        """By the work-items of an average group."""
        return float(self.trace.counts(site.domain).items[0])

    def trips(self, *loops: Repeat) -> float:
        """Of all these together."""
        return prod(float(self.trace.unrolling.loops[loop.counter].trips[0]) for loop in loops)

    def size_bytes(self, buffer: Buffer) -> float:
        """As declared or given, or else infinite."""
        size = bytes_of(buffer, self.scope, np.arange(1), self.space.sizes)
        return np.inf if size is None else float(size[0])

    @property
    def wave(self) -> int:
        """The work-groups that the device holds at once."""
        return int(max(self.residency.occupancy.groups[0], 1) * self.space.device.compute_units)

    def can_spare(self, factor: int) -> bool:
        """Whether so many times fewer work-groups would not be too few."""
        return bool(self.workload.groups[0] / factor > max(self.wave / 2, self.space.device.compute_units))

    def specialised(self) -> "Subject":
        """With numbers for the tuning macros, so that strides and tests look as the compiler sees them."""
        macros = [source for source in self.facts.sources if source.op is Op.PARAM]
        if not macros:
            return self
        numbers = {macro: const(self.scope.column(macro)[0].item(), macro.type) for macro in macros}
        facts = find_facts(changed(self.facts.kernel, change_of(numbers)))
        return replace(self, space=replace(self.space, batches=[Batch(facts, np.arange(1))]))

    def times_in(self, space: Space) -> Array:
        return self.estimate_of(space.workload(_POINTS)).time_ms

    def gain_of(
        self,
        facts: Facts,
        shape: Sequence[int] | None = None,
        factors: Sequence[float] = (1, 1, 1),
        order: Sequence[int] = (0, 1, 2),
    ) -> float:
        """Of another kernel in groups of `shape`, or 0 if it does not fit.

        Its launch is smaller by `factors`, and has its dimensions in another `order`.
        """
        space, local_size = self.space, np.array([shape or self.shape])
        wanted = np.ceil(space.wanted[:, order] / factors).astype(np.int64)
        global_size = ceil_div(wanted, local_size) * local_size
        candidates = replace(space.launches.candidates, local_size=local_size, global_size=global_size)
        launches, batches = replace(space.launches, candidates=candidates), [Batch(facts, np.arange(1))]
        needed = local_bytes(batches, launches, space.sizes)
        if needed[0] > space.device.max_local_bytes or local_size.prod() > space.device.max_group_size:
            return 0.0
        other = Space(space.device, batches, launches, space.sizes, needed, wanted)
        return self.gain(other.workload(_POINTS))

    def estimate_of(self, workload: Workload, residency: Residency | None = None) -> Estimate:
        device = self.space.device
        return estimate(workload, device, residency or residency_of(workload, device, self.registers))

    def gain(self, workload: Workload, residency: Residency | None = None) -> float:
        return float(self.estimate.time_ms[0] / self.estimate_of(workload, residency).time_ms.min())

    def gain_among(self, mask: Array, sites: Mapping[Site, Site] | None = None) -> float:
        """Of the best of these shapes that is shown to be right or lacks only a guard; or 0."""
        safe = np.flatnonzero(mask & (self.shown | (~self.launchable & Blindness(self.facts).is_blind)))
        return self._gain_in(self.shapes.take(safe), sites or {}) if len(safe) else 0.0

    def gain_with(self, sites: Mapping[Site, Site], more_local_bytes: float = 0) -> float:
        """If these accesses went to other addresses."""
        return self._gain_in(
            replace(self.space, local_bytes=self.space.local_bytes + more_local_bytes), sites
        )

    def _gain_in(self, space: Space, sites: Mapping[Site, Site]) -> float:
        facts = replace(self.facts, sites=tuple(sites.get(site, site) for site in self.facts.sites))
        return self.gain(replace(space, batches=[Batch(facts, np.arange(len(space)))]).workload(_POINTS))
