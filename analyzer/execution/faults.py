"""What execution notes of each launch."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ..arrays import Array, run_starts
from ..errors import Position
from ..ir.kernel import Access, Buffer
from .lanes import Lanes

FaultId = Literal["overrun", "unwritten-read", "race", "missing-barrier", "divergent-barrier"]


class Fault(NamedTuple):
    id: FaultId
    position: Position
    action: str
    """load, store, atomic, or the name of a barrier or group function."""
    buffer: Buffer | None = None
    cell: int = 0
    """In elements of the buffer. Of several cells, the highest."""
    values: tuple[Any, ...] = ()
    """The two that met in the cell; the size that was overrun; how many arrived, of how many."""
    across_groups: bool = False

    @property
    def place(self) -> tuple[str, Position, Buffer | None]:
        return self.id, self.position, self.buffer

    @property
    def is_survivable(self) -> bool:
        """Whether the launch may yet do what was meant: warps may run in step, and junk may go unused."""
        is_read = self.id == "overrun" and self.action == "load"
        return self.id == "missing-barrier" or (
            is_read and self.buffer is not None and not is_on_chip(self.buffer)
        )


def is_on_chip(buffer: Buffer) -> bool:
    return buffer.space in ("local", "private")


@dataclass
class JunkRead:
    first: Fault
    groups: dict[tuple[int, ...], None]
    """The ids of some groups that read junk."""


class Journal:
    def __init__(self, length: int) -> None:
        self.faults: list[dict[object, Fault]] = [{} for _ in range(length)]
        self.failed = np.zeros(length, bool)
        """Where a fault leaves no result worth comparing."""
        self.unfinished = np.zeros(length, bool)
        self.junk: dict[int, JunkRead] = {}
        self.reach: dict[int, Array] = defaultdict(lambda: np.zeros(length, np.int64))
        """By site: the end of the furthest access to global memory that no made-up index decided."""
        self.row_excess: dict[Position, Array] = defaultdict(lambda: np.zeros(length, np.int64))
        """How far an index went past the end of its row, in a local array of several dimensions."""
        self.reached: dict[int, Array] = defaultdict(lambda: np.zeros(length, bool))
        """By block: whether a marked group came there. What other groups store is not all compared."""
        self.weighed: dict[int, list[Array]] = defaultdict(list)
        """By site of `Program.weighed`: the offsets that were loaded, as keys with their launch."""
        self.filled: dict[int, dict[int, Array]] = defaultdict(dict)
        """By site and launch: the bytes of a local array that were written when data first indexed it."""
        self.unread: dict[Buffer, Array] = defaultdict(lambda: np.full(length, np.inf))
        """The fewest cells of a local array that any group which used it wrote and then never read."""
        self.most_unread: dict[Buffer, Array] = defaultdict(lambda: np.zeros(length))

    def add(self, launch: int, fault: Fault) -> None:
        known = self.faults[launch].setdefault(fault.place, fault)
        if fault.cell > known.cell:
            self.faults[launch][fault.place] = fault
        self.failed[launch] |= not fault.is_survivable


def worst_of(lanes: Lanes, places: Array, offsets: Array) -> list[tuple[int, int]]:
    """For each launch among these places, the place with the highest offset."""
    places = places[np.lexsort((-offsets[places], lanes.launch[places]))]
    chosen = places[run_starts(lanes.launch[places])]
    return list(zip(lanes.launch[chosen].tolist(), chosen.tolist(), strict=True))


def fault_at(id_: FaultId, access: Access, buffer: Buffer, offset: int, *values: Any) -> Fault:
    return Fault(id_, access.position, access.kind, buffer, int(offset) // buffer.element.bytes, values)
