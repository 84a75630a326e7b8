"""The bytes that pass each level of the caches, for an average work-group."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..hardware.device import Device
from ..trace.workload import Workload
from .constants import Constants


class Traffic(NamedTuple):
    l2_load_bytes: Array
    dram_load_bytes: Array
    dram_store_bytes: Array
    l2_spill_bytes: Array
    dram_spill_bytes: Array

    @property
    def dram_bytes(self) -> Array:
        return np.asarray(self.dram_load_bytes + self.dram_store_bytes + self.dram_spill_bytes)


def lost(working_set_bytes: Any, capacity_bytes: Any, stray: float = 0.0) -> Any:
    """The share of reuse that a cache loses: it rises smoothly as the working set outgrows the cache."""
    pressure = (working_set_bytes / np.maximum(capacity_bytes, 1)) ** 2
    return (pressure + stray) / (pressure + 1 + stray)


def traffic_of(
    w: Workload,
    device: Device,
    c: Constants,
    resident: Array,
    l1_bytes: Array,
    spills: Array,
    spilled_words: Array,
) -> Traffic:
    """`spills` are a group's requests for the `spilled_words` that each work-item keeps in memory."""
    requested = w.load_sector_bytes
    once = np.minimum(w.load_group, requested)
    each_sweep = np.clip(w.load_sweeps, once, requested)
    l1 = c.l1_capacity * (l1_bytes if device.l1_caches_global else device.texture_cache_bytes)
    cached = (
        once
        + (each_sweep - once) * lost(resident * w.load_sweep, l1, c.l1_stray_misses)
        + (requested - each_sweep) * lost(resident * w.load_step, l1, c.l1_stray_misses)
    )
    through_l1 = 1.0 if device.l1_caches_global else w.texture_sector_bytes / np.maximum(requested, 1)
    l2_loads = requested + through_l1 * (cached - requested)

    wave = np.minimum(resident * device.compute_units, w.groups)
    wave_bytes = np.minimum(_footprint(w, wave), wave * once)
    each_wave = wave_bytes / wave
    compulsory = np.minimum(w.load_launch / w.groups, each_wave)
    l2 = c.l2_capacity * max(device.l2_bytes, device.l3_bytes)
    sharing = each_wave / np.maximum(once, 1)
    lost_in_sweep = lost(wave * sharing * w.load_sweep, l2)
    lost_in_step = lost(wave * sharing * w.load_step, l2, c.l2_stray_misses)
    # A timed launch follows another like it, so data that fits in the cache is there already.
    cold = lost(w.load_launch + w.store_launch, l2)
    lost_in_wave = lost(wave_bytes + wave * w.store_group, l2)
    dram_loads = (
        compulsory * cold
        + c.drift_misses * (once - each_wave) * lost_in_wave
        + (each_wave - compulsory) * lost_in_wave
        + sharing * (each_sweep - once) * lost_in_sweep
        + np.maximum(l2_loads - sharing * each_sweep, 0) * lost_in_step
    )
    # A sector that leaves the cache before it is complete is written again.
    stored = np.minimum(w.store_launch / w.groups, w.store_sector_bytes)
    dram_stores = stored * cold + (w.store_sector_bytes - stored) * lost(
        wave * w.store_group, l2, c.l2_stray_misses
    )
    stack_bytes = 4 * spilled_words * w.group_size
    l2_spills = spills * device.warp_size * 4 * lost(resident * stack_bytes, c.l1_capacity * l1_bytes)
    dram_spills = l2_spills * lost(wave * stack_bytes, l2)
    return Traffic(l2_loads, np.minimum(dram_loads, l2_loads), dram_stores, l2_spills, dram_spills)


def _footprint(w: Workload, groups: Array) -> Array:
    """Of so many consecutive work-groups: linear between one, a row, a plane and the launch."""
    knots = [
        (1.0, w.load_group),
        (w.row_groups, w.load_row),
        (w.plane_groups, w.load_plane),
        (w.groups, w.load_launch),
    ]
    total = w.load_group
    for (start, before), (end, after) in pairwise(knots):
        total = total + np.maximum(after - before, 0) * np.clip(
            (groups - start) / np.maximum(end - start, 1), 0, 1
        )
    return total
