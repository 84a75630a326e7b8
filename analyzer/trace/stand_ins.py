"""Where there are too many shapes to trace, one stands in for its neighbours with the same settings.

It is the one that launches the fewest warps. The others take its figures for each warp, so that they seldom
look better than they are. A ranking traces its leaders again, each on its own.
"""

import numpy as np

from ..arrays import Array, ceil_div, distinct_rows
from .evaluation.launches import Launches
from .workload import FIELDS, Workload

_STEPS_PER_DOUBLING = (16, 8, 4, 3, 2, 1.5, 1)
_SAME_IN_LAUNCH = ("global_loads", "global_stores", "local_loads", "local_stores", "atomic_operations")
_SAME = ("barriers", "atomic_chain", "load_launch", "store_launch", "code_instructions")


def choose_stand_ins(launches: Launches, share: float) -> Array:
    """For each row, the one to trace in its place: about `share` of them, if their shapes allow that."""
    candidates, length = launches.candidates, len(launches)
    local = candidates.local_size
    first, shape_of = distinct_rows(local.T, length)
    for steps in _STEPS_PER_DOUBLING:
        cells, cell_of = distinct_rows(np.rint(steps * np.log2(local[first].T)).astype(int), len(first))
        if len(cells) <= share * len(first):
            break
    _, family_of = distinct_rows([*candidates.settings.values(), cell_of[shape_of]], length)
    warps = ceil_div(local.prod(axis=1), launches.warp_size) * _group_counts(launches)[-1]
    alignment: Array = local[:, 0] & -local[:, 0]
    order = np.lexsort((-alignment, warps, family_of))
    return np.asarray(order[np.flatnonzero(np.diff(family_of[order], prepend=-1))][family_of])


def spread(workload: Workload, launches: Launches, stand_in: Array, local_bytes: Array) -> None:
    """Fills in the rows that were not traced."""

    def ratio(column: Array) -> Array:
        return np.asarray(column / column[stand_in], np.float32)

    row_groups, plane_groups, groups = _group_counts(launches)
    items = launches.candidates.local_size.prod(axis=1)
    warps = ratio(ceil_div(items, launches.warp_size))
    own = {"groups": groups, "row_groups": row_groups, "plane_groups": plane_groups}
    own |= {"group_size": items, "local_bytes": local_bytes}
    scales = dict.fromkeys(_SAME_IN_LAUNCH, 1 / ratio(groups))
    scales |= {"load_row": warps * ratio(row_groups), "load_plane": warps * ratio(plane_groups)}
    scales["vector_width"] = ratio(launches.candidates.local_size[:, 0])
    scales["lane_use"] = 1 / (warps * ratio(groups))
    for name in FIELDS:
        column = getattr(workload, name)
        if name in own:
            column[:] = own[name]
        elif column.any():
            is_same = name in _SAME or name.startswith("path_") or name.endswith("_words")
            column[:] = column[stand_in] * (1 if is_same else scales.get(name, warps))


def _group_counts(launches: Launches) -> Array:
    """In a row, a plane and the launch."""
    candidates = launches.candidates
    return np.cumprod(ceil_div(candidates.global_size, candidates.local_size).T, axis=0, dtype=float)
