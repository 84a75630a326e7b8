"""Who touched each cell, and whether a barrier has passed since."""

import numpy as np

from ..arrays import Array
from ..ir.kernel import AddressSpace
from .cells import Cells
from .lanes import NOWHERE, Lanes

_LAST_ITEM = np.int32(2**31 - 1)
_NONE = np.zeros(0, bool)


class Visitors:
    """The readers, the writers or the updaters of each cell: the first and last of them, and when.

    Work-items of a group, and of a warp, have adjacent numbers, so these two tell whether all lie in one.
    """

    def __init__(self, cells: Cells, role: str, space: AddressSpace) -> None:
        self._cells, self._role, self._space = cells, role, space
        self._latest = 0
        """When the last of them came."""

    def rivals(self, rows: Array, lanes: Lanes) -> tuple[Array, Array]:
        """The places among `lanes` that race with these visitors, and which of them do so across groups."""
        if not self._latest or self._are_fenced(lanes):
            return NOWHERE, _NONE
        places, ordered, inside = self._others(rows, lanes, lanes.crowd.lockstep)
        return (places[~ordered], ~inside[~ordered]) if len(places) else (NOWHERE, _NONE)

    def add(self, rows: Array, lanes: Lanes, now: int) -> None:
        first, last, when = self._columns()
        if self._are_fenced(lanes):
            first[rows] = last[rows] = 0
        elif self._latest and (self._space in lanes.crowd.fenced or self._space in lanes.crowd.warp_fenced):
            places, ordered, _ = self._others(rows, lanes, False)
            done = rows[places[ordered]]
            first[done] = last[done] = 0
        np.maximum.at(last, rows, lanes.item)
        np.maximum.at(first, rows, _LAST_ITEM - lanes.item)
        when[rows] = self._latest = now

    def _are_fenced(self, lanes: Lanes) -> bool:
        """Whether they have passed a barrier since any cell of their local memory was visited."""
        fenced = lanes.crowd.fenced.get("local") if self._space == "local" else None
        return fenced is not None and self._latest < fenced.take(lanes.groups).min(initial=self._latest + 1)

    def _columns(self) -> list[Array]:
        """The first is counted down from the top, so that zeros mean nobody."""
        return [self._cells.column(self._role + suffix, np.int32) for suffix in (" first", "", " when")]

    def _others(self, rows: Array, lanes: Lanes, lockstep: bool) -> tuple[Array, Array, Array]:
        """Where other work-items have been, whether they are done, and whether they are of the same group."""
        firsts, lasts, whens = self._columns()
        crowd, last = lanes.crowd, lasts.take(rows)
        if not np.count_nonzero(last):
            return NOWHERE, _NONE, _NONE
        first = _LAST_ITEM - firsts.take(rows)
        if not len(places := ((last > 0) & ((last != lanes.item) | (first != last))).nonzero()[0]):
            return NOWHERE, _NONE, _NONE
        low, high = first[places] - crowd.first_item, last[places] - crowd.first_item
        group, when = lanes.group[places], whens[rows[places]]
        inside = (low >= crowd.start[group]) & (high < crowd.start[group] + crowd.size[group])
        ordered = np.zeros(len(places), bool)
        if self._space in crowd.fenced:
            ordered = when < crowd.fenced[self._space][group]
        if lockstep or self._space in crowd.warp_fenced:
            warp = lanes.warp[places]
            in_step = lockstep or when < crowd.warp_fenced[self._space][lanes.index[places]]
            ordered |= (low >= warp) & (high < warp + crowd.warp_size) & in_step
        return places, ordered & inside, inside
