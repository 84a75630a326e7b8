"""Sets up executions of some candidates of one variant: their data, their bounds and their leaps."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, distinct
from ..execution.budget import Budget
from ..execution.bus import Surroundings
from ..execution.contents import SHARED_BOUND, SPARSE, Contents, Junk, Pattern
from ..execution.faults import Fault, is_on_chip
from ..execution.machine import Execution
from ..execution.memory import CELL_BITS
from ..execution.program import Program
from ..ir.kernel import Buffer
from ..ir.values import Op, Value
from ..passes.uniformity import varies_in_launch
from ..trace.evaluation.arguments import bytes_of, reached_bytes
from .blindness import Blindness
from .comparison import Outcome, Tolerance, as_launch
from .regions import landmarks, seeds
from .shortening import Shortening, first_and_last
from .signs import is_steered_by_data
from .space import Space

_JUNK_ROUNDS = (((Junk.SMALL,), 1), ((Junk.SMALL, Junk.HUGE, Junk.NEGATIVE, Junk.NAN), None))
"""The kinds of junk, and in how many groups. Most harmful junk shows in the first, cheap round."""
_LOCAL_BYTES = 1 << 16
"""Of a `__local` argument for which neither the user nor the analysis has a size."""
_LEAST_ITEMS, _LEAST_FOR_RARE_DATA = 48, 384
"""Smaller groups are taken several at a time."""
_USUAL_NUMBERS = 0.0, 1.0, -1.0


class World(NamedTuple):
    """One of the conditions under which a candidate must be right."""

    pattern: Pattern
    warp_size: int
    draw: int = 0

    @property
    def is_first(self) -> bool:
        return self.pattern is Pattern.PLAIN and not self.draw


class Stage:
    """What all executions of one problem share, so that their results can be compared."""

    def __init__(self, program: Program, space: Space, others: Space, most_calls: float) -> None:
        """`space` has one candidate of that program."""
        self.shortening = Shortening(program, space, others, most_calls)
        flow, sites = program.flow, [site.access for site in program.facts.sites]

        def feeding(values: list[Value]) -> frozenset[str]:
            return frozenset(buffer.name for value in values for buffer in flow.feeders(value))

        bounding, indexing = feeding(program.data_exits), feeding([a.offset for a in sites])
        scattering = feeding([a.offset for a in sites if a.kind == "store" and not is_on_chip(a.buffer)])
        compared = [arg for test in program.data_tests for arg in test.args]
        scope = space.launches.scope(np.arange(1))

        def numbers_in(tests: Iterable[Value]) -> Array:
            sides = {arg for test in tests for arg in test.args}
            found = [scope.column(value)[0] for value in flow.below(sides) if _is_telling(value, sides)]
            return np.asarray(np.nan_to_num(np.array(found, float), posinf=0, neginf=0))

        numbers = distinct(np.append(_USUAL_NUMBERS, numbers_in([*program.data_tests, *program.cut_sums])))
        on_inputs = (t for t in program.data_tests if not all(map(is_on_chip, flow.feeders(t))))
        least = min(numbers_in(on_inputs).tolist(), default=0.0)
        given, steering = space.launches.data.contents, bounding | indexing
        self._contents = Contents(
            {n: given[n] for n in given.keys() & steering}, bounding, indexing, scattering, numbers, least
        )
        if any(value.op in (Op.LOCAL_ID, Op.LOCAL_SIZE) for value in flow.below(program.data_exits)):
            self._contents = replace(self._contents, bound=SHARED_BOUND)
        self._tested = {name: given[name] for name in given.keys() & feeding(compared)}

    def contents(self, world: World) -> Contents:
        """The user's data serve where they steer the kernel. Elsewhere made-up data tell more."""
        given = {**self._contents.given, **(self._tested if world.is_first else {})}
        return replace(self._contents, pattern=world.pattern, draw=world.draw, given=given)


def _is_telling(value: Value, compared: set[Value]) -> bool:
    return value.op is Op.ARG or (value in compared and not varies_in_launch(value))


class Trial:
    """Some candidates that share a variant."""

    def __init__(self, program: Program, space: Space, stage: Stage, is_brief: bool = False) -> None:
        """One that `is_brief` cuts its long loops too short for comparing."""
        self.program, self.space, self._stage, self._is_brief = program, space, stage, is_brief
        if is_brief:
            self.jumps, self.unfit = first_and_last(program.facts, space.launches), np.ones(len(space), bool)
        else:
            self.jumps, self.unfit = stage.shortening.jumps(program.facts, space.launches)

    def take(self, rows: Array) -> "Trial":
        return Trial(self.program, self.space.take(rows), self._stage, self._is_brief)

    @cached_property
    def marks(self) -> Array:
        return landmarks(self.program.facts, self.space.launches)

    def least_items(self, world: World) -> int:
        """Around each landmark. A store that few data lead to needs more."""
        is_rare = world.pattern is Pattern.TELLING and self._stores_by_data_and_group
        return _LEAST_FOR_RARE_DATA if is_rare or world.pattern in SPARSE else _LEAST_ITEMS

    def seeds(self, world: World) -> Array:
        """The groups whose stores are compared."""
        return seeds(self.space.launches, self.marks, self.least_items(world))

    @cached_property
    def _stores_by_data_and_group(self) -> bool:
        stores = (
            s
            for s in self.program.facts.sites
            if s.access.kind != "load" and s.access.buffer.space != "private"
        )
        return not Blindness(self.program.facts).is_blind and any(
            is_steered_by_data(s.domain) for s in stores
        )

    @cached_property
    def votes(self) -> bool:
        """Whether one work-item's data can raise a flag for its whole group."""
        program, facts = self.program, self.program.facts
        flags = [s for s in facts.sites if s.access.buffer.space == "local" and s.access.kind != "load"]
        stored = program.flow.below(value for site in flags for value in site.access.values)
        return (
            any(sync.results for sync, _ in facts.syncs)
            or any(site.access.update or is_steered_by_data(site.domain) for site in flags)
            or not program.data_tests.isdisjoint(stored)
        )

    @cached_property
    def always_stores(self) -> bool:
        """Whether no data decide if a result is stored."""
        sites = self.program.facts.sites
        stores = (s for s in sites if s.access.kind != "load" and not is_on_chip(s.access.buffer))
        return not any(is_steered_by_data(site.domain) for site in stores)

    @cached_property
    def warp_sizes(self) -> tuple[int, ...]:
        """Those that the compiler may choose, if the kernel can notice."""
        device, facts = self.space.device, self.program.facts
        if facts.kernel.sub_group_size:
            return (int(self.space.launches.scope(np.arange(1)).column(facts.kernel.sub_group_size)[0]),)
        notices = any(s.op is Op.WARP_SIZE for s in facts.sources) or any(
            s.scope == "warp" for s, _ in facts.syncs
        )
        widths = (min(device.sub_group_sizes), max(device.sub_group_sizes)) if notices else ()
        return tuple(dict.fromkeys([device.warp_size, *widths]))

    @cached_property
    def limits(self) -> dict[Buffer, Array]:
        rows, limits = np.arange(len(self.space)), {}
        scope = self.space.launches.scope(rows)
        for buffer in self.program.usage:
            size = bytes_of(buffer, scope, rows, self.space.sizes)
            if size is None and buffer.space == "local":
                size = reached_bytes(self.program.facts, buffer, scope)
            if size is not None:
                limits[buffer] = np.minimum(
                    size, 2.0**62 if np.isfinite(size).all() else _LOCAL_BYTES
                ).astype(np.int64)
        return limits

    def execution(self, world: World, halts: bool = True, fills: Array | None = None) -> Execution:
        fills = np.zeros(len(self.space), int) if fills is None else fills
        contents, lockstep = self._stage.contents(world), self.space.device.lockstep
        around = Surroundings(contents, self.limits, fills, world.warp_size, lockstep)
        execution = Execution(self.program, self.space.launches, around, self.jumps, halts)
        execution.journal.unfinished |= self.space.has_wide_ids
        return execution

    def weigh_junk(self, execution: Execution, world: World, budget: Budget) -> None:
        """Runs the groups that read junk again with other junk. Where a result changes, that is a fault."""
        journal = execution.journal
        for fills, most in _JUNK_ROUNDS:
            rows = np.array([row for row in journal.junk if not execution.stopped[row]], int)
            if not len(rows):
                return
            kinds = 1 + len(fills)
            choices = np.tile([fill.value for fill in (Junk.ZERO, *fills)], len(rows))
            again = self.take(np.repeat(rows, kinds)).execution(world, False, choices)
            groups = [
                (place, *ids)
                for place, row in enumerate(np.repeat(rows, kinds))
                for ids in list(journal.junk[row].groups)[:most]
            ]
            again.run(np.array(groups), budget)
            journal.unfinished[rows] |= again.journal.unfinished.reshape(-1, kinds).any(axis=1)
            for place, values in _effects_of_junk(again, kinds).items():
                if (read := journal.junk.pop(row := int(rows[place]), None)) and not journal.unfinished[row]:
                    journal.add(row, read.first._replace(values=values))
        journal.junk.clear()


def _effects_of_junk(again: Execution, kinds: int) -> dict[int, tuple[str, ...]]:
    """Of each `kinds` launches the first read zeros. By that set: what changed, from what, and to what."""
    effects: dict[int, tuple[str, ...]] = {}
    for buffer in again.program.outputs:
        outcome = Outcome(again, buffer)
        first = (outcome.written.keys >> CELL_BITS) // kinds * kinds
        keys = distinct(*(as_launch(outcome.written.keys, first + kind) for kind in range(1, kinds)))
        usual = as_launch(keys, (keys >> CELL_BITS) // kinds * kinds)
        for launch, found in outcome.differences(keys, outcome, usual, Tolerance()).items():
            effects.setdefault(
                launch // kinds, (found.cell, found.theirs or "unchanged", found.ours or "unchanged")
            )
    for launch, faults in enumerate(again.journal.faults):
        further: list[Fault] = [
            faults[p] for p in faults.keys() - again.journal.faults[launch // kinds * kinds].keys()
        ]
        if further:
            effects.setdefault(
                launch // kinds, (f"line {further[0].position.line}", "sound", f"at fault ({further[0].id})")
            )
    return effects
