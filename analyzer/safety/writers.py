"""Finds the work-groups that may store to given cells, by cutting up the launch until intervals tell."""

import numpy as np

from ..arrays import Array, ceil_div, distinct, ragged_range
from ..execution.budget import Budget
from ..execution.memory import CELL_BITS
from ..execution.program import Program
from ..ir.kernel import Buffer
from ..ir.values import Value
from ..passes.domains import Domain, loops_of
from ..passes.uniformity import GROUP_IDS, LOCAL_IDS
from ..trace.evaluation.launches import Launches
from ..trace.evaluation.ranges import Range, Ranges
from .regions import distinct_groups, group_counts

_WAYS = 16
_MAX_BOXES = 1 << 11
"""Of one launch, before they are cut."""
_CALLS_PER_ROUND = 500


def writers_of(
    program: Program,
    launches: Launches,
    buffer: Buffer,
    keys: Array,
    grain: int,
    most_items: float,
    budget: Budget,
) -> tuple[Array, Array]:
    """The groups, and the launches for which these are only a sample. `keys` are a `Memory`'s, sorted."""
    stores = (s for s in program.facts.sites if s.access.kind != "load" and buffer in s.access.targets)
    found, sampled = [np.zeros((0, 4), np.int64)], np.zeros(len(launches), bool)
    for offset, domain, width in dict.fromkeys((s.offset, s.domain, s.access.bytes) for s in stores):
        if budget.left <= 0:
            sampled[:] = True
            break
        found.append(_Search(launches, offset, domain, budget).groups(keys, grain, width, sampled))
    groups = distinct_groups(*found)
    most = np.maximum(most_items // launches.candidates.local_size.prod(axis=1), 2).astype(np.int64)
    return groups[_thinned(groups[:, 0], most, sampled)], sampled


def _thinned(launch: Array, most: Array | int, sampled: Array) -> Array:
    """An even sample of the rows of each launch, which are in order."""
    count = np.bincount(launch, minlength=len(sampled))
    sampled |= count > most
    return np.asarray(ragged_range(count)[1] % ceil_div(count, most)[launch] == 0)


class _Search:
    """A box has a range for each group id, local id and counter."""

    def __init__(self, launches: Launches, offset: Value, domain: Domain, budget: Budget) -> None:
        self._launches, self._offset, self._domain, self._budget = launches, offset, domain, budget
        self._scope = launches.scope(np.arange(len(launches)))
        anywhere = Ranges(self._scope, domain)
        counters = [loop.counter for loop in loops_of(domain) if loop.counter in offset.gist]
        trips = {c: np.broadcast_to(anywhere(c).high + 1, len(launches)) for c in counters}
        trips = {counter: n for counter, n in trips.items() if np.isfinite(n).all()}
        self._variables = [*GROUP_IDS, *LOCAL_IDS, *trips]
        self._lengths = np.column_stack(
            [group_counts(launches), launches.candidates.local_size, *trips.values()]
        )

    def groups(self, keys: Array, grain: int, width: int, sampled: Array) -> Array:
        launch, strides = distinct(keys >> CELL_BITS), self._strides()
        low, length = np.zeros_like(self._lengths[launch]), self._lengths[launch]
        found = [np.zeros((0, 4), np.int64)]
        while len(launch):
            reached, (least, most) = self._bounds(launch, low, length, self._domain)
            # Not with //, which makes NaN of an infinite bound.
            cells = np.floor([least / grain, (most + width - 1) / grain + 1])
            ends = np.clip(cells, 0, 1 << CELL_BITS).astype(np.int64)
            first, end = np.searchsorted(keys, ends + (launch << CELL_BITS))
            hits, is_one = reached & (first < end), (length[:, :3] == 1).all(axis=1)
            found.append(np.column_stack([launch, low[:, :3].astype(np.int64)])[hits & is_one])
            rows = np.flatnonzero(hits & ~is_one)
            rows = rows[_thinned(launch[rows], _MAX_BOXES, sampled)]
            launch, low, length = _cut(launch[rows], low[rows], length[rows], strides)
        return np.concatenate(found)

    def _strides(self) -> Array:
        """How far one step of each variable moves the address, on average."""
        count, variables = self._lengths.shape
        launch, free = (
            np.repeat(np.arange(count), variables),
            np.tile(np.eye(variables, dtype=bool), (count, 1)),
        )
        length = np.where(free, self._lengths[launch], 1)
        least, most = self._bounds(launch, np.zeros_like(length), length, ())[1]
        spans = np.nan_to_num(most - least, posinf=2.0**60).reshape(count, variables)
        # Groups must be told apart even if the address ignores them.
        return np.asarray(
            np.maximum(spans / np.maximum(self._lengths - 1, 1), np.where(np.arange(variables) < 3, 1e-9, 0))
        )

    def _bounds(self, launch: Array, low: Array, length: Array, domain: Domain) -> tuple[Array, Array]:
        self._budget.spend(_CALLS_PER_ROUND, len(launch))
        high = low + length - 1.0
        ids = {variable: Range(1.0 * low[:, n], high[:, n]) for n, variable in enumerate(self._variables)}
        ranges = Ranges(self._scope.child(launch), domain, ids)
        return ranges.reached, np.array([np.broadcast_to(end, len(launch)) for end in ranges(self._offset)])


def _cut(launch: Array, low: Array, length: Array, strides: Array) -> tuple[Array, Array, Array]:
    """Each box, along the variable that moves the address furthest."""
    axis = (strides[launch] * (length - 1)).argmax(axis=1)
    side = length[np.arange(len(launch)), axis]
    step = ceil_div(side, _WAYS)
    box, place = ragged_range(ceil_div(side, step).astype(np.int64))
    low, length, rows = low[box], length[box], np.arange(len(box))
    low[rows, axis[box]] += place * step[box]
    length[rows, axis[box]] = np.minimum(step[box], side[box] - place * step[box])
    return launch[box], low, length
