"""The timing model's fitted constants: a physical first guess, times factors fitted to timings."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.resources import files
from math import exp, log, tanh

from ..hardware.device import Device

Factors = Mapping[str, Mapping[str, float]]
"""By level (`gpu`, a vendor or an architecture) and constant."""


def _guess(value: float, within: float) -> float:
    """A first guess, and the factor by which it may well be off; no fit takes it past that factor squared."""
    return field(default=value, metadata={"within": within})


@dataclass(frozen=True)
class Constants:
    """A cost is the time taken over the time at the data sheet's rate."""

    arithmetic_cost: float = _guess(1.1, 1.15)
    issue_cost: float = _guess(1.0, 1.25)
    integer_weight: float = _guess(1.0, 1.2)
    """Integer instructions emitted for each one counted."""
    special_cost: float = _guess(1.0, 1.5)
    load_store_cost: float = _guess(1.0, 1.25)
    local_cost: float = _guess(1.0, 1.35)
    l1_line_cycles: float = _guess(1.0, 2)
    l1_cost: float = _guess(0.7, 2)
    quad_cycles: float = _guess(0.1, 5)
    """For four lanes that do not coalesce."""
    l2_cost: float = _guess(1.0, 2)
    l2_line_bytes: float = _guess(16, 3)
    """What each request for a line costs the L2 beside its sectors."""
    aliased_line_bytes: float = _guess(32, 5)
    """And what it adds if the line falls on the same channel as its neighbour."""
    l2_store_cost: float = _guess(1.0, 2)
    dram_overhead: float = _guess(0.2, 1.8)
    """What a stream takes beyond its time at the data sheet's bandwidth."""
    l3_cost: float = _guess(0.4, 1.7)
    """Of a byte from the cache in front of DRAM, against one from DRAM."""
    dram_run_bytes: float = _guess(16, 3)
    """What each separate run of addresses costs DRAM beside its bytes."""
    image_bytes_per_cycle: float = _guess(32, 1.4)
    """Through a compute unit's texture units."""
    atomic_cycles: float = _guess(1.0, 2)
    """For one sector, in one slice of L2."""

    l1_capacity: float = _guess(0.7, 1.7)
    """The working set, over the cache's size, at which half of the reuse is lost."""
    l2_capacity: float = _guess(0.7, 1.7)
    drift_waits: float = _guess(3000, 5)
    """After so many waits for global memory, groups are too far out of step for half of their sharing."""

    limit_sharpness: float = _guess(2, 2.5)
    """The limits on throughput join in a p-norm with p one more than this."""
    phase_sharpness: float = _guess(1, 2.5)
    """Likewise for one group's throughput and the latency that its warps hide from each other."""
    latency_sharpness: float = _guess(1, 2.5)
    """Likewise for the resident groups' throughput and one group's time alone."""

    dependent_share: float = _guess(0.2, 2.5)
    """The share of an instruction's latency that the next one waits for."""
    global_latency: float = _guess(1.0, 1.6)
    waiting_power: float = _guess(0.25, 2)
    """Of n warps that read a line, n to this power wait for the one miss that fetches it."""
    staging_cost: float = _guess(2, 2)
    """Of the waits that fill local memory, where a store follows each load, against other waits."""
    local_loads_in_flight: float = _guess(3, 2)
    loads_in_flight: float = _guess(8, 2)
    """For one warp."""
    barrier_cycles: float = _guess(40, 3)
    barrier_skew: float = _guess(0.2, 2.2)
    """The share of one warp's time for which the others wait for it at barriers."""
    group_cycles: float = _guess(400, 1.7)
    """From a slot falling free to the next group running in it."""
    warp_start_cycles: float = _guess(8, 2.5)
    """And what each of its warps adds."""
    straggling: float = _guess(0.1, 3)
    """The spread of a wait for global memory, over its mean. A group holds its slot for its slowest warp."""
    dispatch_cycles: float = _guess(1.2, 1.6)
    """Between two groups starting anywhere on the device."""
    launch_cost: float = _guess(1.0, 1.3)
    ragged_cost: float = _guess(0.02, 1.5)
    """Of a part-filled warp, beyond what is counted."""
    lockstep_waves: float = _guess(8, 2)
    """After so many waves, groups no longer start and end together."""

    register_slack: float = _guess(12, 2)
    """The registers that a compiler gives up, by loading later, before it spills."""
    least_registers: float = _guess(16, 1.7)
    """That a work-item needs beside its arrays."""
    spill_requests: float = _guess(0.5, 3)
    """For each instruction, times the share of the registers that is spilled."""
    array_spill_requests: float = _guess(2, 2)
    """Likewise, times the share of the private arrays."""
    code_instructions: float = _guess(8000, 1.4)
    """The length of code at which fetching it adds half to the cost of issue."""


@dataclass(frozen=True)
class CpuConstants:
    """The first three costs are issue slots for each instruction counted; the others are plain factors."""

    core_speed: float = _guess(1.0, 2)
    """Over that of a plain core at the clock that the driver reports, which leaves out any boost."""
    float_cost: float = _guess(1.5, 2)
    integer_cost: float = _guess(0.7, 2)
    access_cost: float = _guess(1.5, 2)
    vector_cost: float = _guess(2, 2)
    """Of a vector instruction, against a scalar one."""
    unrolled_items: float = _guess(40, 1.5)
    """The width in x below which the loop over it is unrolled, and so not vectorised."""
    chain_cost: float = _guess(0.8, 1.5)
    """Of an iteration that waits for the one before, in latencies of an addition."""

    special_cycles: float = _guess(4, 2)
    library_cycles: float = _guess(1.5, 2)
    """For each instruction that a GPU would need for a function that a CPU calls in a library."""
    texel_cycles: float = _guess(20, 2)
    atomic_cycles: float = _guess(20, 2)
    bounce_cycles: float = _guess(100, 2)
    """What a global atomic adds, whose line another core had last."""
    barrier_cycles: float = _guess(2, 2)
    """For each work-item, whose values are saved and loaded again."""
    group_cycles: float = _guess(30, 2)

    l1_miss_cycles: float = _guess(2, 2)
    l2_miss_cycles: float = _guess(4, 2)
    stray_cycles: float = _guess(8, 2)
    """What a miss of L2 adds if no prefetcher foresees it."""
    stray_dram_cycles: float = _guess(20, 2)
    """And what it adds again if the data are in DRAM."""
    dram_cost: float = _guess(1.2, 1.5)
    l3_capacity: float = _guess(1, 1.7)
    """The launch's data, over the last cache's size, at which half of them come from DRAM."""
    overlap_sharpness: float = _guess(1, 2.5)
    """What an out-of-order core overlaps joins in a p-norm with p one more than this."""


AnyConstants = Constants | CpuConstants

INTERVAL_DEVIATIONS = 1.645
"""Intervals are meant to hold 90% of measurements."""


@dataclass(frozen=True)
class Fit:
    """All that the timing model takes from measurements."""

    factors: Factors
    log_error: Mapping[str, Mapping[str, float]]
    """The spread of log(measured / predicted), `relative` within a table and `absolute`, on a `checked`
    and an `unchecked` architecture."""


def fit_file(is_cpu: bool) -> str:
    return "timing-cpu.json" if is_cpu else "timing.json"


def fitted(is_cpu: bool = False) -> Fit:
    return _read_fit(fit_file(is_cpu))


@cache
def _read_fit(name: str) -> Fit:
    return Fit(**json.loads(files("wgprune.models").joinpath(name).read_text()))


def first_guess(device: Device) -> AnyConstants:
    return CpuConstants() if device.is_cpu else Constants()


def log_spreads(device: Device) -> dict[str, float]:
    """By constant of the device's model."""
    return {constant.name: log(constant.metadata["within"]) for constant in fields(first_guess(device))}


def levels_of(device: Device) -> tuple[str, ...]:
    """Nothing that was fitted to GPUs applies to a CPU."""
    return ("cpu",) if device.is_cpu else ("gpu", device.vendor, device.architecture)


def constants_for(device: Device, factors: Factors | None = None) -> AnyConstants:
    factors = fitted(device.is_cpu).factors if factors is None else factors
    levels, guess = [factors.get(level, {}) for level in levels_of(device)], first_guess(device)
    values = {}
    for name, spread in log_spreads(device).items():
        shift = sum(log(level.get(name, 1.0)) for level in levels)
        # The bound keeps a constant from standing in for some other, missing effect.
        values[name] = getattr(guess, name) * exp(2 * spread * tanh(shift / (2 * spread)))
    return replace(guess, **values)
