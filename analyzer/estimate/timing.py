"""The analytical model of a launch's time. docs/model.md has the same equations."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from ..trace.workload import Workload
from .constants import AnyConstants, Constants, CpuConstants, constants_for
from .cpu import estimate_cpu
from .latency import latency_of
from .residency import Residency, residency_of
from .throughput import core_cycles, instructions_of, outer_cycles
from .traffic import Spills, traffic_of

_DRAIN_WAVES = 0.5
"""Groups that are out of step end, on average, half a wave before the last one."""

_DISPATCH_SHARPNESS = 10
"""Groups are started beside all other work, so the slower of the two decides."""

_ROWS_AT_ONCE = 1 << 15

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
        most, places = reduce(np.maximum, self.terms.values()), np.zeros(len(self.time_ms), np.uint8)
        for place, term in reversed(list(enumerate(self.terms.values()))):
            np.putmask(places, term == most, place)
        return np.array(list(self.terms), object).take(places)

    def map(self, change: Callable[[Array], Array]) -> "Estimate":
        terms, figures = (
            {name: change(c) for name, c in each.items()} for each in (self.terms, self.figures)
        )
        return Estimate(change(self.time_ms), terms, figures)

    def put(self, rows: Array | slice, other: "Estimate") -> None:
        self.time_ms[rows] = other.time_ms
        for own, given in ((self.terms, other.terms), (self.figures, other.figures)):
            for name, column in own.items():
                column[rows] = given[name]


def estimate(
    w: Workload,
    device: Device,
    residency: Residency | None = None,
    constants: AnyConstants | None = None,
    without: str = "",
) -> Estimate:
    """`without` names one of SWITCHES."""
    c, length = constants or constants_for(device), len(w.groups)
    if length <= _ROWS_AT_ONCE:
        return _estimate(w, device, residency, c, without)

    def part(rows: slice) -> Estimate:
        return _estimate(w.take(rows), device, residency and residency.take(rows), c, without)

    # Beside the times, single precision does.
    blank = part(slice(1)).map(
        lambda one: np.empty(length, np.float32 if one.dtype.kind == "f" else one.dtype)
    )
    whole = replace(blank, time_ms=np.empty(length))
    for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, length, _ROWS_AT_ONCE)):
        whole.put(rows, part(rows))
    return whole


def _estimate(
    w: Workload, device: Device, residency: Residency | None, c: AnyConstants, without: str
) -> Estimate:
    if residency is None or without == "registers":
        residency = residency_of(w, device, 1 if without == "registers" else None)
    if isinstance(c, CpuConstants):
        return Estimate(*estimate_cpu(w, device, residency, c, without))
    busiest = np.ceil(w.groups / device.compute_units)
    resident = np.clip(residency.occupancy.groups, 1, busiest)
    spilled, requests = _spilled(w, c, residency)
    spills = Spills(spilled + w.scratch_words, requests + w.scratch_requests)
    traffic = traffic_of(w, device, c, resident, residency.occupancy.l1_bytes, spills)

    limits = core_cycles(w, device, c, resident, spills.requests)
    limits |= outer_cycles(w, device, c, traffic, busiest)
    exposed, hidden = latency_of(w, device, c, traffic, spills.requests)
    if without == "latency":
        exposed = hidden = np.zeros_like(busiest)
    if without in limits:
        limits[without] = np.zeros_like(busiest)
    service = smooth_max(limits.values(), c.limit_sharpness)
    alone = exposed + smooth_max([service, hidden], c.phase_sharpness)
    waves = w.groups / device.compute_units / resident

    def wave_cycles(groups: Array) -> Array:
        p = 1 + c.latency_sharpness
        return np.asarray(alone * (1 + (groups**p - 1) * (service / alone) ** p) ** (1 / p))

    wave = wave_cycles(resident)
    full_waves, rest = np.divmod(busiest, resident)
    in_step = full_waves * wave + (rest > 0) * wave_cycles(np.maximum(rest, 1))
    drifted = waves**2 / (waves**2 + c.lockstep_waves**2)
    cycles = (1 - drifted) * in_step + drifted * (waves + _DRAIN_WAVES) * wave
    if without == "last wave":
        cycles = waves * wave

    cycles = smooth_max([cycles, c.dispatch_cycles * w.groups], _DISPATCH_SHARPNESS)
    cycles = cycles * np.where(w.group_size % device.warp_size, 1 + c.ragged_cost, 1)

    ms_per_cycle, launch_ms = 1e-3 / device.clock_mhz, 1e-3 * c.launch_cost * device.launch_us
    terms = {name: busiest * ms_per_cycle * limit for name, limit in limits.items()}
    terms["dispatch"] = ms_per_cycle * c.dispatch_cycles * w.groups
    terms["latency"] = np.ceil(busiest / resident) * ms_per_cycle * (exposed + hidden)
    terms["launch"] = np.full_like(busiest, launch_ms)
    figures = {
        "occupancy": resident * ceil_div(w.group_size, device.warp_size) / device.max_warps,
        "occupancy_limit": np.where(
            resident < residency.occupancy.groups, "launch size", residency.occupancy.limit
        ),
        "registers": residency.registers.astype(np.int32),
        "spilled_words": np.ceil(spilled).astype(np.int32),
        "local_bytes": w.local_bytes.astype(np.int32),
        "resident_groups": resident.astype(np.int32),
        "waves": waves,
        "lane_use": w.lane_use,
        "dram_bytes": w.groups * traffic.dram_bytes,
    }
    return Estimate(launch_ms + cycles * ms_per_cycle, terms, figures)


def _spilled(w: Workload, c: Constants, residency: Residency) -> tuple[Array, Array]:
    """The words, and the requests for them. A word of an array is used far more often than a temporary."""
    of_arrays = np.clip(c.least_registers - residency.spare, 0, w.array_words)
    words = np.maximum(residency.spilled - c.register_slack, of_arrays)
    rate = c.array_spill_requests * of_arrays / np.maximum(w.array_words, 1)
    rate = rate + c.spill_requests * (words - of_arrays) / (residency.registers + words)
    return words, rate * instructions_of(w, c)


def smooth_max(values: Collection[Array], sharpness: float) -> Array:
    """The p-norm, with p one more than `sharpness`: from the sum at 0 towards the maximum."""
    largest = reduce(np.maximum, values) + 1e-9
    return np.asarray(
        largest * sum((value / largest) ** (1 + sharpness) for value in values) ** (1 / (1 + sharpness))
    )
