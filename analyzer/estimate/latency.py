"""The cycles that a work-group's busiest warp spends waiting."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, ceil_div
from ..hardware.device import Device
from ..trace.workload import Workload
from .constants import Constants
from .traffic import Traffic


class Latency(NamedTuple):
    exposed: Array
    """While the whole group stands still, so that only other groups can hide it."""
    hidden: Array
    """While the group's other warps can work."""


def latency_of(w: Workload, device: Device, c: Constants, traffic: Traffic, spills: Array) -> Latency:
    # A wait lasts as long as the slowest of its loads.
    batch = np.clip(w.path_global_loads / np.maximum(w.path_global_rounds, 1e-9), 1, c.loads_in_flight)
    requested = np.maximum(w.load_sector_bytes, 1)
    waiting = (requested / np.clip(w.load_sweeps, 1, requested)) ** c.waiting_power
    past_l1, past_l2 = (
        1 - (1 - np.minimum(waiting * passed / requested, 1)) ** batch
        for passed in (traffic.l2_load_bytes, np.maximum(traffic.dram_load_bytes, traffic.l3_bytes))
    )
    l1_miss_cycles = device.l2_latency_cycles - device.l1_latency_cycles
    load_cycles = (
        device.l1_latency_cycles
        + past_l1 * l1_miss_cycles
        + past_l2 * (device.dram_latency_cycles - device.l2_latency_cycles)
    )
    waits = c.global_latency * load_cycles * np.maximum(w.path_global_loads / batch, w.path_global_rounds)
    staging = w.path_staging_loads / np.maximum(w.path_global_loads, 1e-9)

    warps = ceil_div(w.group_size, device.warp_size)
    # The slowest of n warps is late by about log n times the spread of a warp's sum of waits.
    straggling = c.straggling * np.log(warps) * waits / np.sqrt(np.maximum(w.path_global_rounds, 1))

    issue_cycles = max(device.warp_size * device.schedulers / device.fp32_lanes, 1)
    instruction_cycles = issue_cycles + c.dependent_share * device.alu_latency_cycles
    local_rounds = np.maximum(w.path_local_rounds, w.path_local_loads / c.local_loads_in_flight)
    spill_rounds = spills / warps / c.loads_in_flight
    spill_misses = traffic.l2_spill_bytes / np.maximum(4 * spills * device.warp_size, 1e-9)
    own = (
        np.maximum(w.path_instructions * instruction_cycles, w.path_chain * device.alu_latency_cycles)
        + (1 - staging) * waits
        + straggling
        + local_rounds * device.local_latency_cycles
        + spill_rounds * (device.l1_latency_cycles + spill_misses * l1_miss_cycles)
    )
    skew = c.barrier_skew * (w.barriers > 0)
    start = c.group_cycles + c.warp_start_cycles * warps
    standstill = start + c.barrier_cycles * w.barriers + c.staging_cost * staging * waits
    return Latency(standstill + skew * own, (1 - skew) * own)
