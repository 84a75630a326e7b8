"""The model of a launch's time on a CPU, where a thread runs one work-group after another."""

import numpy as np

from ..arrays import Array
from ..hardware.device import Device
from ..trace.workload import Workload
from .constants import CpuConstants
from .residency import Residency
from .traffic import lost

_IDLE_GROUPS = 0.25
"""Threads take groups as they fall free, so the last one ends about this much after an even share."""
_OVERLAPPING = ("issue", "latency", "L1", "L2", "DRAM")


def estimate_cpu(
    w: Workload, device: Device, residency: Residency, c: CpuConstants, without: str
) -> tuple[Array, dict[str, Array], dict[str, Array]]:
    """The fields of an Estimate."""
    ms_per_cycle, launch_ms = 1e-3 / (c.core_speed * device.clock_mhz), 1e-3 * device.launch_us
    threads = np.minimum(w.groups, device.compute_units)
    waves, turns = w.groups / device.compute_units, np.ceil(w.groups / device.compute_units)
    cold = lost(w.load_launch + w.store_launch, c.l3_capacity * max(device.l3_bytes, device.l2_bytes))
    dram_bytes = cold * (w.load_launch + w.store_launch)
    vectorised = vectorised_share(w, device, c)
    # The scalar instructions that one of a warp costs.
    passes = vectorised * c.vector_cost + (1 - vectorised) * device.warp_size * w.lane_use
    bounce_cycles = c.bounce_cycles * (1 - 1 / threads)
    library_cycles = c.library_cycles * w.library_instructions
    cycles = {
        "issue": passes * _instructions(w, c) / device.issue_warps,
        "latency": c.chain_cost * device.alu_latency_cycles * w.chained_steps * (w.vector_width == 0),
        "L1": c.l1_miss_cycles * w.l1_misses,
        "L2": c.l2_miss_cycles * w.l2_misses,
        "cache misses": (c.stray_cycles + cold * c.stray_dram_cycles) * w.stray_misses,
        "DRAM": c.dram_cost * dram_bytes / w.groups * threads / (1e6 * device.dram_gb_per_s * ms_per_cycle),
        "special functions": c.special_cycles * passes * w.special + library_cycles,
        "images": c.texel_cycles * w.texels,
        "atomics": c.atomic_cycles * (w.local_atomics + w.global_atomics) + bounce_cycles * w.global_atomics,
        "barriers": c.barrier_cycles * w.barriers * w.group_size,
        "dispatch": np.full_like(turns, c.group_cycles),
    }
    if without in cycles:
        cycles[without] = np.zeros_like(turns)
    p = 1 + c.overlap_sharpness
    group_cycles = sum(cycles[name].astype(float) ** p for name in _OVERLAPPING) ** (1 / p)
    group_cycles = group_cycles + sum(own for name, own in cycles.items() if name not in _OVERLAPPING)
    busiest = waves if without == "last wave" else np.maximum(turns, waves + _IDLE_GROUPS * (waves > 1))

    terms = {name: busiest * ms_per_cycle * own for name, own in cycles.items()}
    terms["launch"] = np.full_like(turns, launch_ms)
    figures = {
        "occupancy": waves / turns,
        "occupancy_limit": np.where(waves < 1, "launch size", residency.occupancy.limit),
        "registers": residency.registers.astype(np.int32),
        "spilled_words": np.zeros(len(turns), np.int32),
        "local_bytes": w.local_bytes.astype(np.int32),
        "resident_groups": np.ones(len(turns), np.int32),
        "waves": waves,
        "lane_use": w.lane_use,
        "dram_bytes": dram_bytes,
    }
    return launch_ms + busiest * ms_per_cycle * group_cycles, terms, figures


def vectorised_share(w: Workload, device: Device, c: CpuConstants) -> Array:
    """Of the work-items. The others run one at a time."""
    width = np.maximum(w.vector_width, 1)
    # A short loop over x is unrolled, which leaves the vectoriser the one over y and its gathers.
    is_kept = np.where(width == w.group_size, 1, 1 / (1 + (c.unrolled_items / width) ** 4))
    return np.asarray(is_kept * (width - width % device.warp_size) / width)


def _instructions(w: Workload, c: CpuConstants) -> Array:
    memory = w.global_requests + w.local_requests + w.constant_requests + w.scratch_requests
    integer = w.int + w.scalar + w.branch
    return np.asarray(
        c.float_cost * (w.fp32 + w.fp64 + w.fp16) + c.integer_cost * integer + c.access_cost * memory
    )
