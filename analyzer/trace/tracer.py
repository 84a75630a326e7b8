"""Traces all candidates into a workload."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from .batch import BatchTrace, Questions
from .budget import BUDGET_BYTES
from .cpu import add_cpu_counts
from .evaluation.effort import Shortfalls
from .evaluation.launches import Batch, Launches
from .measuring.tables import Tables
from .stand_ins import choose_stand_ins, spread
from .totals import (
    add_chains,
    add_footprints,
    add_instructions,
    add_private_arrays,
    add_requests,
    add_source_counts,
)
from .waits import add_waits
from .workload import Totals, Workload

MOST_WORK = 1 << 21
"""Past this `Tables.least_work`, which takes about two seconds, shapes stand in for each other."""
_ALWAYS_TRACED = 512
_ROW_BYTES = 2048
_LOOP_BYTES = 128
"""That a BatchTrace and its totals take for each candidate, and for each loop."""


class Survey(NamedTuple):
    workload: Workload
    shortfalls: Shortfalls


def trace(batches: Sequence[Batch], launches: Launches, device: Device, points: int) -> Iterator[BatchTrace]:
    """`points` is roughly how many warp executions may be sampled in all. A batch may come in parts."""
    return _Job([(batch, Questions(batch.facts)) for batch in batches], launches, device, points).traces()


def survey(
    batches: Sequence[Batch],
    launches: Launches,
    device: Device,
    points: int,
    sizes: Mapping[str, Array],
    local_bytes: Array,
) -> Survey:
    """`sizes` has the bytes of the buffers whose size is known."""
    job = _Job([(batch, Questions(batch.facts)) for batch in batches], launches, device, points)
    stand_in = None
    if len(launches) > _ALWAYS_TRACED and job.tables.least_work > MOST_WORK:
        stand_in = choose_stand_ins(launches, MOST_WORK / 2 / job.tables.least_work)
        job = job.only(stand_in == np.arange(len(launches)))
    # A variant's rows lie far apart, so its figures are first packed together. The last place stays zero.
    packed: dict[str, Array] = defaultdict(lambda: np.zeros(len(launches) + 1, np.float32))
    places, end, shortfalls = np.full(len(launches), -1), 0, Shortfalls()
    for batch in job.traces():
        start, end = end, end + len(batch.rows)
        places[batch.rows] = np.arange(start, end)
        for name, figure in _totals(batch, sizes, local_bytes).items():
            packed[name][start:end] = figure
        shortfalls |= batch.shortfalls
    workload = Workload.zeros(len(launches))
    for name in list(packed):
        if (column := packed.pop(name)).any():  # Pages of zeros that are never written take no memory.
            getattr(workload, name)[:] = column.take(places)
    if stand_in is not None:
        spread(workload, launches, stand_in, local_bytes)
    return Survey(workload, shortfalls)


@dataclass(frozen=True)
class _Job:
    asked: list[tuple[Batch, Questions]]
    launches: Launches
    device: Device
    points: int
    share: float = 1.0

    @cached_property
    def tables(self) -> Tables:
        askers = [(batch.rows, questions) for batch, questions in self.asked]
        return Tables(self.launches, self.device, askers, self.points, self.share)

    def only(self, chosen: Array, share: float = 1.0) -> "_Job":
        asked = [(Batch(facts, rows[chosen[rows]]), questions) for (facts, rows), questions in self.asked]
        return replace(self, asked=[each for each in asked if len(each[0].rows)], share=self.share * share)

    def traces(self) -> Iterator[BatchTrace]:
        length = sum(len(batch.rows) for batch, _ in self.asked)
        if (pieces := min(ceil_div(self.tables.size_bytes, BUDGET_BYTES), length)) > 1:
            # No answer is shared between shapes, so nothing is measured twice.
            rows = np.concatenate([batch.rows for batch, _ in self.asked])
            rows = rows[np.lexsort(self.launches.candidates.local_size[rows].T)]
            for piece in np.array_split(rows, pieces):
                chosen = np.zeros(len(self.launches), bool)
                chosen[piece] = True
                yield from self.only(chosen, 1 / pieces).traces()
            return
        for (facts, rows), questions in self.asked:
            row_bytes = _ROW_BYTES + _LOOP_BYTES * len(facts.loops)
            for part in np.array_split(
                rows, min(ceil_div(len(rows) * row_bytes, BUDGET_BYTES // 2), len(rows))
            ):
                yield BatchTrace(Batch(facts, part), questions, self.tables, self.launches, self.device)


def _totals(batch: BatchTrace, sizes: Mapping[str, Array], local_bytes: Array) -> Totals:
    total: Totals = defaultdict(float, local_bytes=local_bytes[batch.rows])
    for name in ("groups", "row_groups", "plane_groups", "group_size"):
        total[name] = getattr(batch, name)
    for add in (add_source_counts, add_instructions, add_chains, add_private_arrays, add_requests, add_waits):
        add(batch, total)
    add_footprints(batch, total, sizes)
    if batch.device.is_cpu:
        add_cpu_counts(batch, total)
    return total
