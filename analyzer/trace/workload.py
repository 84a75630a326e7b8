"""What a launch makes a device do."""

import builtins
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..arrays import Array

Totals = dict[str, Any]
"""Fields of a Workload, for some of its rows."""


@dataclass(frozen=True)
class Workload:
    """Each field has one entry a candidate and, unless it says otherwise, is for an average work-group."""

    groups: Array
    """In the launch."""
    row_groups: Array
    plane_groups: Array
    group_size: Array
    local_bytes: Array

    # Executions by work-items, as the source has them.
    global_loads: Array
    global_stores: Array
    local_loads: Array
    local_stores: Array
    barriers: Array
    """That each work-item passes."""

    # Warp instructions, as the compiler emits them.
    fp32: Array
    fp64: Array
    fp16: Array
    int: Array
    special: Array
    branch: Array
    scalar: Array
    """For the scalar unit, where there is one."""
    global_requests: Array
    local_requests: Array
    constant_requests: Array
    scratch_requests: Array
    """For private arrays that are not in registers."""
    lane_use: Array
    """The share of lanes that are active, over all instructions."""

    # Traffic between warps and the memories.
    local_passes: Array
    """Through the banks: conflicts and atomics repeat them."""
    global_passes: Array
    scattered_quads: Array
    aliased_lines: Array
    global_lane_bytes: Array
    """Moved to or from all lanes, active or not."""
    load_lines: Array
    store_lines: Array
    load_sector_bytes: Array
    texture_sector_bytes: Array
    """The part of the loads that goes through the texture cache."""
    store_sector_bytes: Array
    image_bytes: Array
    """Moved between the texture units and the lanes."""
    atomic_operations: Array
    """On a sector each. Lanes that share an address take turns."""
    atomic_chain: Array
    """Those on the most contended slice of L2, in the launch."""

    # Footprints in bytes: see measuring/footprints.py.
    load_step: Array
    load_sweep: Array
    load_sweeps: Array
    load_group: Array
    load_row: Array
    load_plane: Array
    load_launch: Array
    load_runs: Array
    store_step: Array
    store_group: Array
    store_launch: Array
    store_runs: Array

    # The path of the busiest warp.
    path_instructions: Array
    path_chain: Array
    """Steps that each wait for the one before, in latencies of a simple instruction."""
    path_global_rounds: Array
    """Waits for global memory that cannot overlap."""
    path_global_loads: Array
    path_staging_loads: Array
    """The global loads that fill local memory, while the group can do nothing else."""
    path_local_rounds: Array
    path_local_loads: Array

    # What one work-item holds, in 32-bit words, and the size of the code.
    live_words: Array
    array_words: Array
    scratch_words: Array
    global_batch_words: Array
    """Loaded in the largest stretch of code without a jump back."""
    local_batch_words: Array
    reused_words: Array
    """Loaded once and kept for several iterations."""
    address_words: Array
    code_instructions: Array

    # On a CPU alone, and for work-items: see cpu.py.
    vector_width: Array
    """The group's size in x if the loop over it can be vectorised, or else 0."""
    chained_steps: Array
    """Iterations that wait for the one before."""
    library_instructions: Array
    texels: Array
    local_atomics: Array
    global_atomics: Array
    l1_misses: Array
    l2_misses: Array
    stray_misses: Array
    """Those of L2 that continue no stream."""

    @staticmethod
    def zeros(length: builtins.int) -> "Workload":
        return Workload(**{name: np.zeros(length, np.float32) for name in FIELDS})

    def take(self, rows: Array | slice) -> "Workload":
        return Workload(**{name: getattr(self, name)[rows] for name in FIELDS})


FIELDS = tuple(field.name for field in fields(Workload))
