"""The work-items that run together, and the values that they hold."""

from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, ragged_range, run_starts
from ..ir.kernel import AddressSpace

NOWHERE = np.zeros(0, int)
"""No places among some lanes."""


class Crowd:
    """Whole work-groups of one or more launches, a lane for each work-item. Groups are in order of launch."""

    def __init__(self, launch: Array, sides: Array, first_item: int, warp_size: int, lockstep: bool) -> None:
        self.launch, self.sides, self.first_item = launch, sides, first_item
        self.warp_size, self.lockstep = warp_size, lockstep
        self.size = sides.prod(axis=1)
        self.start = np.cumsum(self.size) - self.size
        self.group, self.place = ragged_range(self.size)
        self.is_marked = np.zeros(len(launch), bool)
        self.fenced: dict[AddressSpace, Array] = {}
        """When each group last passed a barrier for that memory."""
        self.warp_fenced: dict[AddressSpace, Array] = {}
        """Likewise for each lane's warp."""
        self.everyone = Lanes(self, np.arange(len(self.group)))

    def local_id(self, d: int) -> Array:
        step, side = self.sides[:, :d].prod(axis=1)[self.group], self.sides[self.group, d]
        return np.asarray(self.place // step % side, np.int32)


class Lanes:
    """Some lanes of a crowd, in order. Code that does not diverge passes one such object along."""

    def __init__(self, crowd: Crowd, index: Array) -> None:
        self.crowd, self.index = crowd, index
        self.invariants: dict[object, Any] = {}
        """Their share of what stays the same throughout a run."""

    def __len__(self) -> int:
        return len(self.index)

    def where(self, chosen: Array) -> "Lanes":
        return Lanes(self.crowd, self.index[chosen])

    def spread(self, values: Array) -> Array:
        return values if values.ndim else values.repeat(len(self.index))

    @cached_property
    def group(self) -> Array:
        return self.crowd.group.take(self.index)

    @cached_property
    def launch(self) -> Array:
        return self.crowd.launch.take(self.group)

    @cached_property
    def groups(self) -> Array:
        """Those that are present."""
        return self.group.take(run_starts(self.group))

    @cached_property
    def marked_launches(self) -> Array:
        return np.asarray(self.crowd.launch[self.groups[self.crowd.is_marked[self.groups]]])

    @cached_property
    def item(self) -> Array:
        """A number above 0 that no other work-item of the execution has."""
        return np.asarray(self.index + self.crowd.first_item, np.int32)

    @cached_property
    def warp(self) -> Array:
        """The lane with which each one's warp begins."""
        return np.asarray(self.index - self.crowd.place[self.index] % self.crowd.warp_size)

    @cached_property
    def launches(self) -> tuple[Array, Array]:
        """The launches that are present, and where the lanes of each begin."""
        starts = run_starts(self.launch)
        return self.launch[starts], starts


class Register:
    """A value for each lane. It is spread over all lanes only once they part."""

    __slots__ = ("_all", "_is_spread", "_lanes", "_part")

    def __init__(self, lanes: Lanes, values: Any) -> None:
        self._lanes, self._part, self._is_spread = lanes, values, False
        self._all: Array | None = None

    def write(self, lanes: Lanes, values: Any) -> None:
        if lanes is not self._lanes and lanes is not lanes.crowd.everyone:
            self._spread()
        self._lanes, self._part, self._is_spread = lanes, values, False

    def read(self, lanes: Lanes) -> Any:
        if lanes is not self._lanes:
            if self._lanes is lanes.crowd.everyone and not self._part.ndim:
                return self._part
            self._part, self._lanes = self._spread().take(lanes.index), lanes
        return self._part

    def _spread(self) -> Array:
        if self._all is None:
            self._all = np.zeros(len(self._lanes.crowd.group), self._part.dtype)
        if not self._is_spread:
            self._all[self._lanes.index], self._is_spread = self._part, True
        return self._all
