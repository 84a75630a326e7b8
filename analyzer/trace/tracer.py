"""Traces all candidates into a workload."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..arrays import Array
from ..hardware.device import Device
from .batch import BatchTrace, Questions
from .launches import Batch, Launches
from .tables import Tables
from .totals import add_footprints, add_instructions, add_private_arrays, add_requests, add_source_counts
from .waits import add_waits
from .workload import Totals, Workload, assemble


def trace(batches: Sequence[Batch], launches: Launches, device: Device, points: int) -> Iterator[BatchTrace]:
    """`points` is roughly how many warp executions may be sampled in all."""
    asked = [(batch, Questions(batch.facts)) for batch in batches]
    tables = Tables(launches, device, [(batch.rows, questions) for batch, questions in asked], points)
    return (BatchTrace(batch, questions, tables, launches, device) for batch, questions in asked)


def workload_of(traces: Iterator[BatchTrace], sizes: Mapping[str, Array], local_bytes: Array) -> Workload:
    """`sizes` has the bytes of the buffers whose size is known."""

    def totals(batch: BatchTrace) -> Totals:
        total: Totals = defaultdict(float, local_bytes=local_bytes[batch.rows])
        for name in ("groups", "row_groups", "plane_groups", "group_size"):
            total[name] = getattr(batch, name)
        for add in (add_source_counts, add_instructions, add_private_arrays, add_requests, add_waits):
            add(batch, total)
        add_footprints(batch, total, sizes)
        return total

    return assemble(len(local_bytes), ((batch.rows, totals(batch)) for batch in traces))
