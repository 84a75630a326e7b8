"""The cycles for which one work-group keeps each resource of a compute unit busy."""

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from ..trace.workload import Workload
from .constants import Constants
from .traffic import Traffic, lost


def instructions_of(w: Workload, c: Constants) -> Array:
    memory = w.global_requests + w.local_requests + w.constant_requests
    return np.asarray(w.fp32 + w.fp64 + w.fp16 + c.integer_weight * w.int + w.special + w.branch + memory)


def core_cycles(
    w: Workload, device: Device, c: Constants, resident: Array, spills: Array
) -> dict[str, Array]:
    """Of the compute unit's own pipelines. `spills` are requests for spilled words."""
    lanes, integer = device.warp_size, c.integer_weight * w.int
    floating = (w.fp32 + integer * device.shared_int_pipe) / device.fp32_lanes + w.fp16 / device.fp16_lanes
    arithmetic = lanes * np.max([floating, integer / device.int_lanes, w.fp64 / device.fp64_lanes], axis=0)
    fetch = 1 + lost(np.minimum(w.code_instructions, w.path_instructions), c.code_instructions)
    issue = fetch * (instructions_of(w, c) + spills + w.scalar) / device.issue_warps
    requests = (w.global_requests + w.local_requests + spills) * lanes / device.load_store_lanes

    pass_bytes = device.local_banks * device.bank_bytes
    local = c.local_cost * w.local_passes * pass_bytes / device.local_bytes_per_cycle
    l1_cycles_per_byte = c.l1_cost / device.l1_bytes_per_cycle
    l1 = np.maximum(c.l1_line_cycles * w.global_passes, w.global_lane_bytes * l1_cycles_per_byte)
    l1 = l1 + c.quad_cycles * w.scattered_quads + spills * lanes * 4 * l1_cycles_per_byte
    l1 = np.maximum(l1, w.image_bytes / c.image_bytes_per_cycle)
    if device.local_from_l1:
        # They are one memory, whose time goes under the name of its larger part.
        local, l1 = (local + l1) * (local > l1), (local + l1) * (local <= l1)
    # A warp stays with one scheduler and its pipes, so the scheduler with the most sets the pace.
    warps_each = resident * ceil_div(w.group_size, lanes) / device.schedulers
    imbalance = np.ceil(warps_each) / warps_each
    return {
        "arithmetic": imbalance * c.arithmetic_cost * arithmetic,
        "special functions": imbalance * c.special_cost * w.special * lanes / device.special_lanes,
        "issue": imbalance * c.issue_cost * issue,
        "load/store unit": c.load_store_cost * requests + w.constant_requests,
        "local memory": local,
        "L1": l1,
    }


def outer_cycles(
    w: Workload, device: Device, c: Constants, traffic: Traffic, busiest: Array
) -> dict[str, Array]:
    """Of what compute units share. The busiest of them runs `busiest` groups."""
    missed = traffic.l2_load_bytes / np.maximum(w.load_sector_bytes, 1)
    lines = w.load_lines * missed + w.store_lines
    aliased = w.aliased_lines / np.maximum(w.load_lines + w.store_lines, 1)
    l2_bytes = (
        c.l2_cost * (traffic.l2_load_bytes + traffic.l2_spill_bytes)
        + c.l2_store_cost * w.store_sector_bytes
        + lines * (c.l2_line_bytes + c.aliased_line_bytes * aliased)
    )
    runs = w.load_runs * traffic.dram_load_bytes / np.maximum(w.load_group, 1) + w.store_runs
    dram_bytes = traffic.dram_bytes + c.dram_run_bytes * runs + c.l3_cost * traffic.l3_bytes
    # A compute unit with more than its share of the groups gets more of the bandwidth.
    share = busiest / w.groups
    dram_bytes_per_cycle = share * 1e3 * device.dram_gb_per_s / device.clock_mhz
    return {
        "L2": l2_bytes / device.l2_bytes_per_cycle,
        "DRAM": (1 + c.dram_overhead) * dram_bytes / dram_bytes_per_cycle,
        "atomics": c.atomic_cycles * np.maximum(w.atomic_operations, w.atomic_chain / busiest),
    }
