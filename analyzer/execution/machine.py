"""Runs work-groups block by block. The earliest block that any lane waits at goes next, so lanes rejoin."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, ceil_div, first_of_each
from ..ir.kernel import Access, Block, Sync
from ..ir.values import Op, Value
from ..trace.evaluation.launches import Launches
from .budget import Budget
from .bus import Bus, Surroundings
from .cells import TooManyCellsError
from .collectives import Teams, collective_of
from .contents import junk_at
from .faults import Fault, Journal
from .lanes import Crowd, Lanes, Register
from .operations import held_as
from .program import Program
from .tapes import Exit, Tape

_LEAST_OUTCOMES, _LEAST_SHARE = 16, 0.05
_LANES_AT_ONCE = 1 << 16
_KEPT = 16
_REGISTER_CELLS = 1 << 24
"""Bounds the lanes of a kernel that holds very many values."""


def is_lopsided(counts: Sequence[int]) -> bool:
    return min(counts) < max(_LEAST_OUTCOMES, _LEAST_SHARE * max(counts))


class Jump(NamedTuple):
    """For each launch: after how many iterations a loop leaps, and over how many."""

    after: Array
    over: Array


class _Fork(NamedTuple):
    lanes: Lanes
    outcome: bytes
    arms: list[tuple[Lanes, Array]]
    """Each with its places among `lanes`."""


def _keep(latest: dict[int, Any], block: int, event: object) -> None:
    latest[block] = event
    if len(latest) > _KEPT:
        del latest[next(iter(latest))]


class Execution:
    """Some launches of one kernel. Each has its own global memory, which lasts from one `run` to the next."""

    def __init__(
        self,
        program: Program,
        launches: Launches,
        around: Surroundings,
        jumps: Mapping[Block, Jump],
        halts: bool = True,
    ) -> None:
        """A launch that `halts` ends at the first fault which spoils its result."""
        self.program, self.launches, self.around, self.jumps, self.halts = (
            program,
            launches,
            around,
            jumps,
            halts,
        )
        self.journal = Journal(len(launches))
        self.bus = Bus(program, around, self.journal)
        self.counts = ceil_div(launches.candidates.global_size, launches.candidates.local_size)
        """Of each launch's groups, in each dimension."""
        self.outcomes = {test: [0, 0] for test in program.data_tests}
        """How often each test on data has failed and held, until it has done both often enough."""
        self.done = np.zeros((0, 4), np.int64)
        """The groups that have run: a launch and three ids."""
        self.items = self.now = 0

    def run(self, groups: Array, budget: Budget, marked: int = 0) -> None:
        """Those of `groups`, given as in `done`, that have not run yet. The first so many are `marked`."""
        every = np.concatenate([self.done, groups])
        first = first_of_each(every)
        every, places = every[first], first - len(self.done)
        groups, is_marked, self.done = every[places >= 0], places[places >= 0] < marked, every
        candidates = self.launches.candidates
        local = candidates.local_size[groups[:, 0]]
        sides = np.minimum(local, candidates.global_size[groups[:, 0]] - groups[:, 1:] * local)
        most = min(_LANES_AT_ONCE, _REGISTER_CELLS // (1 + len(self.program.flow.inputs)))
        breaks = np.flatnonzero(np.diff(np.cumsum(sides.prod(axis=1)) // max(most, 1))) + 1
        for part in np.split(np.arange(len(groups)), breaks):
            part = part[~self.stopped[groups[part, 0]]]
            if len(part):
                _Run(self, groups[part], sides[part], is_marked[part], budget).finish()
        cells = [len(memory) for memory in self.bus.outputs.values()] if len(groups) else []
        budget.hold(cells)

    @property
    def stopped(self) -> Array:
        return np.asarray(self.journal.unfinished | (self.journal.failed & self.halts))


class _Run:
    def __init__(
        self, execution: Execution, groups: Array, sides: Array, is_marked: Array, budget: Budget
    ) -> None:
        self._execution, self._ids, self._budget = execution, groups[:, 1:], budget
        self._tapes, self._journal, around = execution.program.tapes, execution.journal, execution.around
        self._crowd = Crowd(groups[:, 0], sides, execution.items + 1, around.warp_size, around.lockstep)
        self._crowd.is_marked = is_marked
        execution.items += len(self._crowd.everyone)
        self._scope = execution.launches.scope(np.arange(len(execution.launches)))
        self._registers: dict[Value, Register] = {}
        self._waiting: dict[int, list[Lanes]] = defaultdict(list)
        self._iterations: dict[Block, int] = {}
        self._forks: dict[int, _Fork] = {}
        self._joins: dict[int, tuple[list[Lanes], Lanes]] = {}
        self._arrivals: dict[int, Lanes] = {}
        """These three hold what last happened at some blocks, since a loop mostly does the same again."""
        self._parted: dict[int, Lanes] = {}
        """Lanes that have parted, by their count, to be known again when they rejoin."""
        self._undecided = {test for test, seen in execution.outcomes.items() if is_lopsided(seen)}

    def finish(self) -> None:
        execution, everyone = self._execution, self._crowd.everyone
        execution.bus.admit(self._crowd, self._ids)
        self._budget.spend(40, len(everyone))
        known = self._play(self._tapes.prologue, everyone)
        everyone.invariants |= {value: known[value] for value in self._tapes.hoisted}
        self._waiting[0].append(everyone)
        journal, stops = self._journal, b""
        try:
            while self._waiting and self._budget.left > 0:
                index = min(self._waiting)
                lanes = self._rejoined(index, self._waiting.pop(index))
                if self._arrivals.get(index) is not lanes:
                    _keep(self._arrivals, index, lanes)
                    journal.reached[index][lanes.marked_launches] = True
                tape = self._tapes.of_block[index]
                self._leave(tape, index, lanes, self._play(tape, lanes))
                if stops != (stops := journal.unfinished.tobytes() + journal.failed.tobytes()):
                    self._drop(execution.stopped)
        except TooManyCellsError:
            self._waiting[0].append(everyone)
        for lanes in (lanes for waiting in self._waiting.values() for lanes in waiting):
            self._journal.unfinished[lanes.launch] = True
        execution.bus.dismiss(self._crowd, ~execution.stopped)
        del self._crowd.everyone  # The collector is paused, and would not free their cycle.

    def _drop(self, stopped: Array) -> None:
        waiting, self._waiting = self._waiting, defaultdict(list)
        for index, parts in waiting.items():
            for lanes in parts:
                if (going := ~stopped[lanes.launch]).any():
                    self._waiting[index].append(lanes if going.all() else lanes.where(going))

    def _rejoined(self, block: int, parts: list[Lanes]) -> Lanes:
        if len(parts) == 1:
            return parts[0]
        self._budget.spend(6, count := sum(map(len, parts)))
        if count == len(self._crowd.everyone):
            return self._crowd.everyone
        if block in self._joins and self._joins[block][0] == parts:
            return self._joins[block][1]
        index = np.sort(np.concatenate([lanes.index for lanes in parts]), kind="stable")
        earlier = self._parted.get(count)
        joined = earlier if earlier and np.array_equal(earlier.index, index) else Lanes(self._crowd, index)
        _keep(self._joins, block, (parts, joined))
        return joined

    def _play(self, tape: Tape, lanes: Lanes) -> dict[Value, Any]:
        known = dict(tape.constants)
        self._budget.spend(len(tape.steps) + 4, len(lanes))
        for action, operands, results, spent in tape.steps:
            if action is None:
                known[results[0]] = self._read(results[0], lanes)
            elif callable(action):
                if len(operands) == 2:
                    found = action(known[operands[0]], known[operands[1]])
                else:
                    found = action(*map(known.__getitem__, operands))
                known[results[0]] = found
                if self._undecided and results[0] in self._undecided:
                    self._note_outcome(results[0], found)
            else:
                values = self._perform(action, lanes, [known[operand] for operand in operands])
                for result, value in zip(results, values, strict=True):
                    known[result] = value
                    if result in self._tapes.fetched:
                        self._write(result, lanes, value)
            for value in spent:
                del known[value]
        return known

    def _note_outcome(self, test: Value, holds: Any) -> None:
        seen = self._execution.outcomes[test]
        held = np.count_nonzero(holds)
        seen[:] = seen[0] + np.size(holds) - int(held), seen[1] + int(held)
        if not is_lopsided(seen):
            self._undecided.remove(test)

    def _leave(self, tape: Tape, index: int, lanes: Lanes, known: dict[Value, Any]) -> None:
        for column, length, position in tape.subscripts:
            past, excess = known[column] - known[length] + 1, self._journal.row_excess[position]
            if past.max() > 0:
                np.maximum.at(excess, lanes.launch, past)
        if not tape.exits:
            return
        holds = known[tape.exits[0].condition]
        if not holds.ndim or (count := np.count_nonzero(holds)) in (0, len(holds)):
            self._take(tape.exits[not (count if holds.ndim else holds)], index, lanes, known, None)
            return
        fork, outcome = self._forks.get(index), holds.tobytes()
        if not fork or fork.lanes is not lanes or fork.outcome != outcome:
            arms = [(lanes.where(places), places) for places in (holds.nonzero()[0], (~holds).nonzero()[0])]
            _keep(self._forks, index, fork := _Fork(lanes, outcome, arms))
            self._parted[len(lanes)] = lanes
            if len(self._parted) > _KEPT:
                del self._parted[min(self._parted)]
        self._budget.spend(16, len(lanes))
        for exit_, (arm, places) in zip(tape.exits, fork.arms, strict=True):
            self._take(exit_, index, arm, known, places)

    def _take(
        self, exit_: Exit, index: int, lanes: Lanes, known: dict[Value, Any], places: Array | None
    ) -> None:
        target, over = exit_.target, None
        if jump := self._execution.jumps.get(target):
            done = self._iterations[target] = self._iterations[target] + 1 if target.index <= index else 0
            if done and (leaps := jump.after == done).any():
                over = (jump.over * leaps)[lanes.launch]
        for phi, source in exit_.moves:
            value = known[source] if places is None or not known[source].ndim else known[source].take(places)
            if over is not None and phi in self._execution.program.steps[target]:
                value = value + (value - self._registers[phi].read(lanes)) * over.astype(value.dtype)
            self._write(phi, lanes, value)
        self._waiting[target.index].append(lanes)

    def _write(self, register: Value, lanes: Lanes, values: Any) -> None:
        if register in self._registers:
            self._registers[register].write(lanes, values)
        else:
            self._registers[register] = Register(lanes, values)

    def _read(self, value: Value, lanes: Lanes) -> Any:
        if register := self._registers.get(value):
            return register.read(lanes)
        if (found := lanes.invariants.get(value)) is None:
            if lanes is self._crowd.everyone:
                found = self._leaf(value)
            elif (found := self._read(value, self._crowd.everyone)).ndim:
                found = found.take(lanes.index)
            lanes.invariants[value] = found
        return found

    def _leaf(self, leaf: Value) -> Any:
        crowd, launches = self._crowd, self._execution.launches
        local = launches.candidates.local_size[crowd.launch]
        match leaf.op:
            case Op.LOCAL_ID:
                return crowd.local_id(leaf.dimension)
            case Op.GLOBAL_ID:
                corner = (self._ids * local + launches.offset[crowd.launch])[:, leaf.dimension]
                return corner.astype(np.int32)[crowd.group] + crowd.local_id(leaf.dimension)
            case Op.GROUP_ID | Op.LOCAL_SIZE | Op.ENQUEUED_SIZE:
                table = {Op.GROUP_ID: self._ids, Op.LOCAL_SIZE: crowd.sides}.get(leaf.op, local)
                by_group = table[:, leaf.dimension]
            case Op.WARP_SIZE:
                return np.int32(crowd.warp_size)
            case _:
                by_group = self._scope.column(leaf)[crowd.launch]
        by_group = by_group.astype(held_as(leaf.type).dtype)
        return by_group[0] if (by_group == by_group[0]).all() else by_group[crowd.group]

    def _perform(self, effect: Access | Sync, lanes: Lanes, operands: list[Any]) -> list[Any]:
        execution = self._execution
        execution.now += 1
        if isinstance(effect, Access):
            return execution.bus.access(effect, lanes, operands, execution.now, self._budget)
        if effect.scope == "group" and not effect.results:
            self._wait(effect, lanes)
            return []
        self._budget.spend(30, len(lanes))
        teams = Teams(effect, lanes)
        if not any(word in effect.name for word in ("non_uniform", "shuffle", "ballot", "first", "elect")):
            self._check_arrivals(effect, lanes.launch[teams.starts], teams.counts, teams.size[teams.starts])
        for space in effect.fences:
            times = self._crowd.warp_fenced.setdefault(space, np.zeros(len(self._crowd.group), np.int32))
            times[lanes.index] = execution.now
        if not effect.results or not (collective := collective_of(effect.name)):
            return []
        results = collective(teams, [lanes.spread(operand) for operand in operands], len(effect.results))
        if len(strayed := np.flatnonzero(teams.strayed)):
            execution.bus.note_junk(
                lambda _: Fault("unwritten-read", effect.position, effect.name), lanes, strayed
            )
            for result, values in zip(effect.results, results, strict=True):
                values[strayed] = junk_at(execution.around.fills[lanes.launch[strayed]], strayed, result.type)
        return results

    def _wait(self, barrier: Sync, lanes: Lanes) -> None:
        crowd, arrived = self._crowd, self._crowd.size
        if lanes is not crowd.everyone:
            self._budget.spend(6, len(lanes))
            arrived = np.bincount(lanes.group, minlength=len(crowd.size))
            self._check_arrivals(barrier, crowd.launch, arrived, crowd.size)
        for space in barrier.fences:
            crowd.fenced.setdefault(space, np.zeros(len(crowd.size), np.int32))[arrived > 0] = (
                self._execution.now
            )

    def _check_arrivals(self, sync: Sync, launch: Array, arrived: Array, size: Array) -> None:
        for team in np.flatnonzero((arrived > 0) & (arrived < size)).tolist():
            counts = int(arrived[team]), int(size[team])
            self._journal.add(
                launch[team], Fault("divergent-barrier", sync.position, sync.name, values=counts)
            )
