"""The analytical model of a launch's time. docs/model.md has the same equations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from ..hardware.occupancy import Occupancy, occupancy, register_cap
from ..trace.workload import Workload
from .constants import Constants, constants_for
from .registers import register_demand
from .traffic import Traffic, lost, traffic_of

_ATOMIC_CYCLES = 2

SWITCHES = ("arithmetic", "issue", "local memory", "L1", "L2", "DRAM", "latency", "last wave", "registers")
"""The parts of the model that a study can switch off."""


@dataclass(frozen=True)
class Estimate:
    """One entry for each candidate."""

    time_ms: Array
    terms: Mapping[str, Array]
    """The time in ms that each resource would take alone."""
    figures: Mapping[str, Array]

    @property
    def bottleneck(self) -> Array:
        return np.asarray(np.array(list(self.terms), object)[np.argmax(list(self.terms.values()), axis=0)])

    def replaced(self, rows: Array, other: "Estimate") -> "Estimate":
        def merged(old: Array, new: Array) -> Array:
            column = old.copy()
            column[rows] = new
            return column

        terms = {name: merged(term, other.terms[name]) for name, term in self.terms.items()}
        figures = {name: merged(figure, other.figures[name]) for name, figure in self.figures.items()}
        return Estimate(merged(self.time_ms, other.time_ms), terms, figures)


@dataclass(frozen=True)
class Residency:
    registers: Array
    spilled: Array
    """Words that do not fit in the registers."""
    occupancy: Occupancy


def residency_of(w: Workload, device: Device, registers: Any = None) -> Residency:
    """`registers` replaces the estimate where it is above 0."""
    demand = register_demand(w, device)
    if registers is not None:
        demand = np.where(registers > 0, registers, demand)
    # The count is uncertain, so too high a one spills and does not refuse.
    allotted = np.minimum(np.ceil(demand), register_cap(device, w.group_size))
    return Residency(
        allotted, np.maximum(demand - allotted, 0), occupancy(device, w.group_size, allotted, w.local_bytes)
    )


def estimate(
    w: Workload,
    device: Device,
    residency: Residency | None = None,
    constants: Constants | None = None,
    without: str = "",
) -> Estimate:
    """`without` names one of SWITCHES."""
    c = constants or constants_for(device)
    if residency is None or without == "registers":
        residency = residency_of(w, device, 1 if without == "registers" else None)
    busiest = np.ceil(w.groups / device.compute_units)
    resident = np.clip(residency.occupancy.groups, 1, busiest)
    spilled = np.maximum(
        np.maximum(
            residency.spilled - c.register_slack,
            w.array_words + c.least_registers - register_cap(device, w.group_size.astype(int)),
        ),
        0,
    )
    spills = w.scratch_requests + c.spill_requests * spilled / (
        residency.registers + spilled
    ) * _instructions(w, c)
    traffic = traffic_of(
        w, device, c, resident, residency.occupancy.l1_bytes, spills, spilled + w.scratch_words
    )
    limits = _throughput_cycles(w, device, c, traffic, spills, busiest)
    limits = {name: cycles * (name != without) for name, cycles in limits.items()}
    outside = [limits[name] for name in ("L2", "DRAM", "atomics", "dispatch")]
    core = smooth_max([limits[name] for name in list(limits)[:6]], 1 + c.core_sharpness)
    service = smooth_max([core, *outside], 1 + c.limit_sharpness)
    exposed, hidden = (
        cycles * (without != "latency") for cycles in _latency_cycles(w, device, c, traffic, spills)
    )
    alone = exposed + smooth_max([service, hidden], 1 + c.phase_sharpness)

    def wave_cycles(groups: Array) -> Array:
        p = 1 + c.latency_sharpness
        return np.asarray(alone * (1 + (groups**p - 1) * (service / alone) ** p) ** (1 / p))

    full_waves, rest = np.divmod(busiest, resident)
    wave = wave_cycles(resident)
    in_step = full_waves * wave + (rest > 0) * wave_cycles(np.maximum(rest, 1))
    waves = w.groups / device.compute_units / resident
    out_of_step = waves**2 / (waves**2 + c.lockstep_waves**2)
    cycles = in_step + out_of_step * ((waves + c.drain_waves) * wave - in_step)
    if without == "last wave":
        cycles = w.groups / device.compute_units / resident * wave_cycles(resident)
    cycles = np.maximum(cycles, w.atomic_chain * _ATOMIC_CYCLES * device.warp_size / 8)

    ms_per_cycle, launch_ms = 1e-3 / device.clock_mhz, 1e-3 * device.launch_us
    terms = {name: busiest * group_cycles * ms_per_cycle for name, group_cycles in limits.items()}
    terms["atomics"] = np.maximum(
        terms["atomics"], w.atomic_chain * _ATOMIC_CYCLES * device.warp_size / 8 * ms_per_cycle
    )
    terms["latency"] = np.ceil(busiest / resident) * (exposed + hidden) * ms_per_cycle
    terms["launch"] = np.full(len(cycles), launch_ms)
    figures = {
        "occupancy": resident * ceil_div(w.group_size, device.warp_size) / device.max_warps,
        "occupancy_limit": np.where(
            resident < residency.occupancy.groups, "launch size", residency.occupancy.limit
        ),
        "registers": residency.registers.astype(int),
        "spilled_words": np.ceil(spilled).astype(int),
        "local_bytes": w.local_bytes.astype(int),
        "resident_groups": resident.astype(int),
        "waves": w.groups / device.compute_units / resident,
        "lane_use": w.lane_use,
        "dram_bytes": w.groups * traffic.dram_bytes,
    }
    return Estimate(launch_ms + cycles * ms_per_cycle, terms, figures)


def smooth_max(values: list[Array], p: float) -> Array:
    largest = np.maximum(np.max(values, axis=0), 1e-9)
    return np.asarray(largest * sum((value / largest) ** p for value in values) ** (1 / p))


def _instructions(w: Workload, c: Constants) -> Array:
    memory = w.global_requests + w.local_requests + w.constant_requests
    return np.asarray(w.fp32 + w.fp64 + w.fp16 + c.integer_weight * w.int + w.special + w.branch + memory)


def _throughput_cycles(
    w: Workload, device: Device, c: Constants, traffic: Traffic, spills: Array, busiest: Array
) -> dict[str, Array]:
    """The cycles for which one work-group keeps each resource of a compute unit busy."""
    lanes = device.warp_size
    integer = c.integer_weight * w.int * lanes / device.int_lanes
    floating = w.fp32 * lanes / device.fp32_lanes + w.fp16 * lanes / device.fp16_lanes
    shared = floating + c.integer_weight * w.int * lanes / device.fp32_lanes * device.shared_int_pipe
    arithmetic = np.max([shared, integer, w.fp64 * lanes / device.fp64_lanes], axis=0)
    fetch = 1 + lost(np.minimum(w.code_instructions, w.path_instructions), c.code_instructions)
    issue = (_instructions(w, c) + spills + w.scalar) / device.issue_warps * fetch

    pass_bytes = device.local_banks * device.bank_bytes
    local = c.local_cost * w.local_passes * pass_bytes / device.local_bytes_per_cycle
    l1 = np.maximum(
        c.l1_line_cycles * w.global_passes, c.l1_cost * w.global_lane_bytes / device.l1_bytes_per_cycle
    )
    l1 = l1 + c.quad_cycles * w.scattered_quads + c.l1_cost * spills * lanes * 4 / device.l1_bytes_per_cycle
    requests = w.global_requests + w.local_requests + spills
    load_store = c.load_store_cost * requests * lanes / device.load_store_lanes

    missed = traffic.l2_load_bytes / np.maximum(w.load_sector_bytes, 1)
    l2_lines = w.load_lines * missed + w.global_lines - w.load_lines
    l2_bytes = (
        c.l2_cost * (traffic.l2_load_bytes + traffic.l2_spill_bytes)
        + c.l2_store_cost * traffic.l2_store_bytes
        + c.l2_line_bytes * l2_lines
        + c.partial_store_cost * np.maximum(w.store_sector_bytes - w.store_bytes, 0)
    )
    dram_bytes = traffic.dram_bytes
    runs = w.load_runs * traffic.dram_load_bytes / np.maximum(w.load_group, 1) + w.store_runs
    # DRAM serves the whole device, so a compute unit with more than its share of groups gets more of it.
    dram_bytes_per_cycle = 1e3 * device.dram_gb_per_s / device.clock_mhz * busiest / w.groups
    return {
        "arithmetic": c.arithmetic_cost * arithmetic,
        "special functions": c.special_cost * w.special * lanes / device.special_lanes,
        "issue": c.issue_cost * issue,
        "load/store unit": load_store + w.constant_requests,
        "local memory": local + l1 * device.local_from_l1 * (w.local_passes > 0),
        "L1": l1 * ((w.local_passes == 0) | (not device.local_from_l1)),
        "L2": l2_bytes / device.l2_bytes_per_cycle,
        "DRAM": c.dram_cost * (dram_bytes + c.dram_run_bytes * runs) / dram_bytes_per_cycle,
        "atomics": _ATOMIC_CYCLES * w.atomic_operations,
        "dispatch": c.dispatch_cycles + c.warp_start_cycles * ceil_div(w.group_size, lanes),
    }


def _latency_cycles(
    w: Workload, device: Device, c: Constants, traffic: Traffic, spills: Array
) -> tuple[Array, Array]:
    """The cycles that one work-group takes on a compute unit of its own."""
    requested = np.maximum(w.load_sector_bytes, 1)
    # A wait lasts as long as its slowest load.
    batch = np.clip(w.path_global_loads / np.maximum(w.path_global_rounds, 1e-9), 1, c.loads_in_flight)
    past_l1, past_l2 = (
        1 - (1 - np.minimum(b / requested, 1)) ** batch
        for b in (traffic.l2_load_bytes, traffic.dram_load_bytes)
    )
    load_cycles = (
        device.l1_latency_cycles
        + past_l1 * (device.l2_latency_cycles - device.l1_latency_cycles)
        + past_l2 * (device.dram_latency_cycles - device.l2_latency_cycles)
    )
    independent = np.clip(w.accumulators + w.array_words, 1, 8)
    issue_cycles = max(device.warp_size * device.schedulers / device.fp32_lanes, 1)
    instruction_cycles = issue_cycles + c.dependent_share * device.alu_latency_cycles / independent
    warps = ceil_div(w.group_size, device.warp_size)
    waits = c.global_latency * load_cycles * np.maximum(w.path_global_loads / batch, w.path_global_rounds)
    staging = w.path_staging_loads / np.maximum(w.path_global_loads, 1e-9)
    local_rounds = np.maximum(w.path_local_rounds, w.path_local_loads / c.local_loads_in_flight)
    exposed = c.group_cycles + w.barriers * c.barrier_cycles + staging * waits
    hidden = (
        w.path_instructions * instruction_cycles
        + (1 - staging) * waits
        + device.local_latency_cycles * local_rounds
        + spills / warps / c.loads_in_flight * device.l1_latency_cycles
    )
    return exposed, hidden
