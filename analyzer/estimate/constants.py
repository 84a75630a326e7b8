"""The timing model's fitted constants: a physical first guess, times a factor fitted for each architecture."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from math import prod
from typing import Any

from ..hardware.device import Device

Factors = Mapping[str, Mapping[str, float]]
"""By level (`gpu`, a vendor or an architecture) and constant."""


@dataclass(frozen=True)
class Constants:
    """A cost is the time taken over the time at the data sheet's rate."""

    arithmetic_cost: float = 1.1
    issue_cost: float = 1.0
    integer_weight: float = 1.0
    """Integer instructions emitted for each one counted."""
    special_cost: float = 1.0
    load_store_cost: float = 1.0
    local_cost: float = 1.0
    constant_cycles: float = 1.0
    """For each distinct address of a `__constant` load."""
    l1_line_cycles: float = 1.0
    quad_cycles: float = 0.1
    """For four lanes that do not coalesce."""
    l1_cost: float = 0.7
    l2_cost: float = 1.0
    l2_line_bytes: float = 16.0
    """What each request for a line costs the L2 beside its sectors."""
    store_cost: float = 1.0
    """Of a sector stored, against one loaded."""
    dram_cost: float = 1.2
    dram_run_bytes: float = 16.0
    """What each separate run of addresses costs DRAM beside its bytes."""
    l1_capacity: float = 0.7
    """The working set, over the cache's size, at which half of the reuse is lost."""
    l2_capacity: float = 0.7
    l1_stray_misses: float = 0.05
    """The share of reuse that is lost however small the working set."""
    l2_stray_misses: float = 0.02
    drift_misses: float = 0.1
    """The share of reuse between groups that is lost because they run out of step."""
    partial_store_cost: float = 1.0
    """For each byte of a stored sector that is not written."""
    core_sharpness: float = 2.0
    """A compute unit's limits join in a p-norm with p one more than this."""
    phase_sharpness: float = 1.0
    drain_share: float = 0.3
    lockstep_waves: float = 8.0
    limit_sharpness: float = 2.0
    """Throughput limits join in a p-norm with p one more than this."""
    latency_sharpness: float = 1.0
    """Likewise for throughput and latency."""
    dependent_share: float = 0.4
    """The share of an instruction's latency that the next one waits for."""
    global_latency: float = 1.0
    local_latency: float = 1.0
    loads_in_flight: float = 8.0
    """For one warp."""
    barrier_cycles: float = 40.0
    group_cycles: float = 400.0
    """From a slot falling free to the next group running in it."""
    dispatch_cycles: float = 40.0
    """Between two groups starting on one compute unit."""
    warp_start_cycles: float = 4.0
    launch_cost: float = 1.0
    register_slack: float = 12.0
    """The registers that a compiler gives up, by loading later, before it spills."""
    least_registers: float = 16.0
    spill_requests: float = 0.5
    """For each instruction, times the share of the registers that is spilled."""
    code_instructions: float = 8000.0
    """The length of code at which instruction fetch doubles the cost of issue."""
    atomic_cycles: float = 2.0


NAMES = tuple(field.name for field in fields(Constants))


@cache
def fitted() -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(files("wgprune.models").joinpath("timing.json").read_text())
    return stored


def levels_of(device: Device) -> tuple[str, ...]:
    """Nothing that was fitted to GPUs applies to a CPU."""
    return ("cpu",) if device.vendor == "cpu" else ("gpu", device.vendor, device.architecture)


def constants_for(device: Device, factors: Factors | None = None) -> Constants:
    factors = fitted()["factors"] if factors is None else factors
    levels, guess = [factors.get(level, {}) for level in levels_of(device)], Constants()
    return Constants(**{n: getattr(guess, n) * prod(level.get(n, 1.0) for level in levels) for n in NAMES})
