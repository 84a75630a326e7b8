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
    l2_spill_bytes: Array
    l3_bytes: Array
    """0 on a device without that cache."""
    dram_load_bytes: Array
    dram_bytes: Array


class Spills(NamedTuple):
    words: Array
    """That each work-item keeps in memory."""
    requests: Array


def lost(working_set_bytes: Any, capacity_bytes: Any) -> Any:
    """The share of reuse that a cache loses: it rises smoothly as the working set outgrows the cache."""
    pressure = (working_set_bytes / np.maximum(capacity_bytes, 1)) ** 2
    return pressure / (pressure + 1)


def traffic_of(
    w: Workload, device: Device, c: Constants, resident: Array, l1_bytes: Array, spills: Spills
) -> Traffic:
    requested = w.load_sector_bytes
    once = np.minimum(w.load_group, requested)
    each_sweep = np.clip(w.load_sweeps, once, requested)
    l1 = c.l1_capacity * (l1_bytes if device.l1_caches_global else device.texture_cache_bytes)
    cached = (
        once
        + (each_sweep - once) * lost(resident * w.load_sweep, l1)
        + (requested - each_sweep) * lost(resident * w.load_step, l1)
    )
    through_l1 = 1.0 if device.l1_caches_global else w.texture_sector_bytes / np.maximum(requested, 1)
    l2_loads = requested + through_l1 * (cached - requested)
    stack_bytes = 4 * spills.words * w.group_size
    l2_spills = (
        4 * spills.requests * device.warp_size * lost(resident * stack_bytes, c.l1_capacity * l1_bytes)
    )

    wave = np.minimum(resident * device.compute_units, w.groups)
    each_wave = np.minimum(_footprint(w, wave) / wave, once)
    compulsory = np.minimum(w.load_launch / w.groups, each_wave)
    unshared = each_wave / np.maximum(once, 1)
    drift = w.path_global_rounds / (w.path_global_rounds + c.drift_waits)
    # A store after a long loop takes no room during that loop's steps.
    stored_meanwhile = np.minimum(w.store_step, w.store_group * w.load_step / np.maximum(each_sweep, 1))
    stored = np.minimum(w.store_launch / w.groups, w.store_sector_bytes)

    def misses(cache_bytes: int) -> tuple[Array, Array]:
        """Of loads, and of all."""
        size = c.l2_capacity * cache_bytes
        # A timed launch follows another like it, so data that fits in the cache is there already.
        # It is used in the same order, so little of it is once it does not fit.
        cold = lost(np.square((w.load_launch + w.store_launch) / size), 1)
        lost_in_wave = lost(wave * (each_wave + w.store_group), size)
        lost_in_sweep = lost(wave * unshared * w.load_sweep, size)
        lost_in_step, rewritten = (
            lost(wave * (unshared * w.load_step + stores), size)
            for stores in (stored_meanwhile, w.store_step)
        )
        loads = np.minimum(
            compulsory * cold
            + (each_wave - compulsory) * lost_in_wave
            + (unshared * (each_sweep - once) + drift * (1 - unshared) * each_sweep) * lost_in_sweep
            + np.maximum(l2_loads - unshared * each_sweep - once + each_wave, 0) * lost_in_step,
            l2_loads,
        )
        # A sector that leaves the cache before it is complete is written again.
        stores = stored * cold + (w.store_sector_bytes - stored) * rewritten
        return loads, loads + stores + l2_spills * lost(wave * stack_bytes, size)

    l3_bytes = misses(device.l2_bytes)[1] if device.l3_bytes else np.zeros_like(requested)
    return Traffic(l2_loads, l2_spills, l3_bytes, *misses(max(device.l2_bytes, device.l3_bytes)))


def _footprint(w: Workload, groups: Array) -> Array:
    """Of so many consecutive work-groups: linear between one, a row, a plane and the launch."""
    counts = (np.ones_like(groups), w.row_groups, w.plane_groups, w.groups)
    footprints = (w.load_group, w.load_row, w.load_plane, w.load_launch)
    total = w.load_group
    for (start, end), (before, after) in zip(pairwise(counts), pairwise(footprints), strict=True):
        progress = np.clip((groups - start) / np.maximum(end - start, 1), 0, 1)
        total = total + np.maximum(after - before, 0) * progress
    return total
