"""Which sizes to execute before any is asked for: those that a kernel may have been written for."""

import numpy as np

from ..arrays import Array, distinct_rows
from ..ir.values import Op, walk
from .space import Space

_HANDY_SIZE = 64
"""Large enough to show how a kernel shares its work, and cheap to execute."""
_MOST_CONSTANTS = 64


def in_order(space: Space, rows: Array) -> Array:
    """Unpadded sizes first; then powers of two and the kernel's own numbers; then the handiest."""
    first, kind = distinct_rows(space.launches.candidates.local_size[rows].T, len(rows))
    local = space.launches.candidates.local_size[rows[first]]
    size, is_round = local.prod(axis=1), is_power_of_two(local)
    is_own = (is_round | np.isin(local, _own_numbers(space))).all(axis=1)
    oblong = np.ptp(np.log2(local[:, : space.launches.dimensions]), axis=1)
    cost = np.abs(np.log2(size / _HANDY_SIZE)) + oblong / 4 - np.log2(local[:, 0]) / 64
    rank = distinct_rows(np.array([~is_round.all(axis=1), ~is_own, cost]), len(local))[1]
    return rows[np.argsort(rank[kind] + len(local) * space.padded[rows].any(axis=1), kind="stable")]


def is_power_of_two(sizes: Array) -> Array:
    return np.asarray(sizes & (sizes - 1) == 0)


def varied(space: Space, rows: Array, count: int) -> Array:
    """The first of `rows`, and then each time the one that is least like all before it."""
    candidates = space.launches.candidates
    local = candidates.local_size[rows]
    sizes = np.column_stack([local, local.prod(axis=1)])
    features = [np.log2(sizes), 3.0 * ~is_power_of_two(local), 2.0 * (sizes[:, 3:] % 32 > 0)]
    features += [2.0 * (column[rows] != column[rows[:1]])[:, None] for column in candidates.settings.values()]
    points, chosen = np.column_stack(features), [0][: len(rows)]
    distance = np.full(len(rows), np.inf)
    while len(chosen) < min(count, len(rows)):
        distance = np.minimum(distance, np.abs(points - points[chosen[-1]]).sum(axis=1))
        distance[chosen] = -1
        chosen.append(int(distance.argmax()))
    return rows[chosen]


def _own_numbers(space: Space) -> list[int]:
    facts = space.batches[0].facts
    sizes = [buffer.bytes for buffer in facts.kernel.arrays if buffer.bytes]
    constants = (
        v for v in walk([*facts.steering_values(), *sizes]) if v.op is Op.CONST and v.type.is_integer
    )
    numbers = sorted({value.integer for value in constants if value.integer > 2})[:_MOST_CONSTANTS]
    # An address counts bytes, and a tile may have a halo.
    return [n // scale - halo for n in numbers for scale in (1, 4) for halo in (0, 1, 2) if not n % scale]
