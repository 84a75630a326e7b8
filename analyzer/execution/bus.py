"""Takes each access to its memory, and checks its bounds on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array, run_starts
from ..ir.kernel import Access, Buffer
from .budget import Budget
from .contents import Contents, junk_at
from .faults import Fault, Journal, JunkRead, fault_at, is_on_chip, worst_of
from .lanes import NOWHERE, Crowd, Lanes
from .memory import CELL_BITS, Memory, Touch
from .operations import held_as
from .program import Program

_JUNK_GROUPS = 6
_CALLS = {"fetch": 14, "plain": 12, "watched": 45, "sparse": 120}
"""The numpy calls that one scalar of an access takes."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What the launches of an execution run in."""

    contents: Contents
    limits: Mapping[Buffer, Array]
    """The bytes of each buffer in each launch, where they are known."""
    fills: Array
    """Each launch's `Junk` value."""
    warp_size: int
    lockstep: bool


def _initial(around: Surroundings, buffer: Buffer, touch: Touch) -> Array:
    if is_on_chip(buffer) and buffer.data is None:
        return junk_at(around.fills.take(touch.lanes.launch), touch.offsets, touch.type)
    return around.contents.at(buffer, touch.offsets, touch.type)


class Bus:
    def __init__(self, program: Program, around: Surroundings, journal: Journal) -> None:
        self._program, self._around, self._journal = program, around, journal
        self.outputs = {buffer: self._memory(buffer) for buffer in program.outputs}
        self._memories: dict[Buffer, Memory] = {}
        self._group_ids = np.zeros((0, 3), int)
        self._has_read_junk = np.zeros(0, bool)
        self._least = {buffer: int(limit.min()) for buffer, limit in around.limits.items()}
        self._made_up = {
            id(access): any(
                not is_on_chip(b) and around.contents.known(b) is None
                for b in program.flow.feeders(access.offset)
            )
            for access in program.accesses
        }
        """Whether made-up data decide its address, so that going outside proves nothing."""

    def admit(self, crowd: Crowd, group_ids: Array) -> None:
        """Gives these groups their local and private memory."""
        self._memories, self._group_ids = dict(self.outputs), group_ids
        self._has_read_junk = np.zeros(len(group_ids), bool)
        for buffer in filter(is_on_chip, self._program.usage):
            owners = len(crowd.size if buffer.space == "local" else crowd.group)
            size = max(int(self._around.limits[buffer][crowd.launch].max()), 8)
            self._memories[buffer] = self._memory(buffer, owners, size)

    def dismiss(self, crowd: Crowd, finished: Array) -> None:
        """`finished` is a mask of the launches."""
        whole = finished[crowd.launch]
        for buffer, memory in self._memories.items():
            if memory.tracks_reads:
                counts = memory.unread_counts(len(crowd.size))
                np.minimum.at(self._journal.unread[buffer], crowd.launch[whole], counts[whole])
                used = whole & np.isfinite(counts)
                np.maximum.at(self._journal.most_unread[buffer], crowd.launch[used], counts[used])
        self._memories = {}

    def access(
        self, access: Access, lanes: Lanes, operands: list[Any], now: int, budget: Budget
    ) -> list[Any]:
        """`operands` are as `operands_of` lists them. Returns what `results_of` does."""
        operands = [lanes.spread(operand) for operand in operands]
        if not access.aliases:
            return self._access(access, access.buffer, lanes, operands, now, budget)
        choice = operands.pop(1 if access.kind == "load" else 1 + len(access.values))
        count = len(access.values) * (access.kind != "store")
        results = [np.zeros(len(lanes), held_as(value.type).dtype) for value in access.values[:count]]
        if not np.isin(choice, [buffer.key for buffer in access.targets]).all():
            self._journal.unfinished[lanes.launch] = True
        for buffer in access.targets:
            if (mask := choice == buffer.key).any():
                some = self._access(
                    access, buffer, lanes.where(mask), [x[mask] for x in operands], now, budget
                )
                for result, part in zip(results, some, strict=True):
                    result[mask] = part
        return results

    def note_junk(self, fault_of: Callable[[int], Fault], lanes: Lanes, places: Array) -> None:
        """`fault_of` describes the read at one of the places."""
        places = places[~self._has_read_junk[lanes.group[places]]]
        for place in places[run_starts(lanes.group[places])].tolist():
            launch, group = int(lanes.launch[place]), lanes.group[place]
            self._has_read_junk[group] = True
            if launch not in self._journal.junk:
                self._journal.junk[launch] = JunkRead(fault_of(place), {})
            if len(groups := self._journal.junk[launch].groups) < _JUNK_GROUPS:
                groups[tuple(self._group_ids[group].tolist())] = None

    def _memory(self, buffer: Buffer, owners: int = 0, size_bytes: int = 0) -> Memory:
        usage, initial = self._program.usage[buffer], partial(_initial, self._around, buffer)
        return Memory(
            buffer, usage, self._journal, initial, owners, size_bytes, buffer in self._program.combining
        )

    def _access(
        self, access: Access, buffer: Buffer, lanes: Lanes, operands: list[Array], now: int, budget: Budget
    ) -> list[Any]:
        site, memory = self._program.number_of[id(access)], self._memories.get(buffer)
        offsets, outside = self._bounded(access, site, buffer, lanes, operands[0])
        if site in self._program.weighed:
            self._journal.weighed[site].append(lanes.launch << CELL_BITS | offsets & (1 << CELL_BITS) - 1)
        checks, records = (buffer.space != "private",) * 2
        if buffer.space == "local" and access.kind == "load":
            checks, records = site in self._program.unfenced[0], site in self._program.unfenced[1]
            if memory is not None and site in self._program.indirect:
                self._note_filled(site, memory, lanes)
        kind = "sparse" if buffer in self.outputs else "watched" if checks or records else "plain"
        results: list[Any] = []
        for number, value in enumerate(access.values):
            touch = Touch(access, site, lanes, offsets, value.type, now)
            offsets = offsets + value.type.bytes if number + 1 < len(access.values) else offsets
            if access.kind == "load" and value not in self._program.flow.live:
                results.append(None)
                continue
            budget.spend(_CALLS[kind if memory is not None else "fetch"], len(lanes))
            if memory is not None and access.kind == "store":
                memory.store(touch, operands[1 + number])
                continue
            if memory is None:
                found, unwritten = _initial(self._around, buffer, touch), outside
            elif access.update:
                wanted = access.update.old in self._program.flow.live
                found, unwritten = memory.update(touch, operands[1:], wanted, budget)
            else:
                found, unwritten = memory.load(touch, checks, records)
            if len(places := unwritten if is_on_chip(buffer) else outside):
                self._put_junk(buffer, touch, found, places)
            results.append(found)
        return results

    def _put_junk(self, buffer: Buffer, touch: Touch, found: Array, places: Array) -> None:
        if not (is_on_chip(buffer) and buffer.data is not None):
            lanes = touch.lanes
            found[places] = junk_at(
                self._around.fills[lanes.launch[places]], touch.offsets[places], touch.type
            )
            self.note_junk(
                lambda at: fault_at("unwritten-read", touch.access, buffer, touch.offsets[at]), lanes, places
            )

    def _bounded(
        self, access: Access, site: int, buffer: Buffer, lanes: Lanes, offsets: Array
    ) -> tuple[Array, Array]:
        """The offsets to use, and the places that went outside."""
        limits = self._around.limits.get(buffer)
        if buffer.space == "image" or (self._made_up[id(access)] and not is_on_chip(buffer)):
            return offsets, NOWHERE
        if limits is None:
            launches, starts = lanes.launches
            reach = self._journal.reach[site]
            reach[launches] = np.maximum(reach[launches], np.maximum.reduceat(offsets, starts) + access.bytes)
        # Without their sign, negative offsets are the highest.
        unsigned = offsets.view(np.uint64)
        if unsigned.item(unsigned.argmax()) + access.bytes <= self._least.get(buffer, 1 << 63):
            return offsets, NOWHERE
        room = np.inf if limits is None else limits[lanes.launch]
        outside = np.flatnonzero((offsets < 0) | (offsets + access.bytes > room))
        if len(outside) and not self._made_up[id(access)]:
            for launch, place in worst_of(lanes, outside, offsets):
                size = () if limits is None else (int(limits[launch]) // buffer.element.bytes,)
                self._journal.add(launch, fault_at("overrun", access, buffer, offsets[place], *size))
        if len(outside) and is_on_chip(buffer):
            offsets = offsets.copy()
            whole = np.maximum(np.asarray(room)[outside].astype(np.int64) // access.bytes, 1)
            offsets[outside] = offsets[outside] // access.bytes % whole * access.bytes
        return offsets, outside

    def _note_filled(self, site: int, memory: Memory, lanes: Lanes) -> None:
        filled = self._journal.filled[site]
        for launch, start in zip(*(column.tolist() for column in lanes.launches), strict=True):
            if launch not in filled:
                filled[launch] = memory.filled_bytes(lanes.group[start])
