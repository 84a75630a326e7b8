"""Executes candidates beside a reference, and says what was seen. What follows from that is for `Vetting`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import numpy as np

from ..arrays import Array, distinct
from ..execution.budget import Budget
from ..execution.contents import LONE, RAMPS, SPARSE, Pattern
from ..execution.faults import Fault
from ..execution.machine import Execution, is_lopsided
from ..execution.memory import CELL_BITS
from ..ir.kernel import Buffer
from ..ir.values import Op
from ..passes.domains import loops_of
from .blindness import Blindness, sees_groups
from .comparison import Difference, Outcome, Tolerance, as_launch
from .reasons import Reason
from .regions import SMALL_LAUNCH, ends, shared_regions, whole
from .signs import Sign, rounded_by_group, signs_of, unreached
from .trials import Trial, World
from .writers import writers_of

_MAX_ITEMS = 1 << 17
"""The most work-items of one launch that are executed."""
_DRAWS = 8
_FEW_VALUES = 4
_SPARED_PASSES = 16
"""An optional pass is made only while the budget would pay for so many like the first."""
_COVER = 8
"""How many times the reference's work-items a candidate may run in its first pass."""


@dataclass
class Report:
    """On one candidate."""

    faults: dict[object, Fault] = field(default_factory=dict)
    difference: Difference | None = None
    open: Reason | None = None
    """Why, with neither a fault nor a difference, it is still not shown to be right."""
    signs: dict[tuple[str, str], Sign] = field(default_factory=dict)
    totals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Of each buffer that may differ: the sum of what it and the reference stored for the same work."""

    @property
    def is_clean(self) -> bool:
        return not (self.faults or self.difference or self.open)

    def note(self, sign: Sign) -> None:
        if sign.amount >= self.signs.get(key := (sign.id, sign.buffer), sign).amount:
            self.signs[key] = sign


def screen(trial: Trial, budget: Budget, halts: bool = True) -> list[Report]:
    """Looks for faults in the first and the last group alone."""
    if obstacle := trial.program.obstacle:
        return [Report(open=Reason("obstacle", obstacle[:1], obstacle[1])) for _ in range(len(trial.space))]
    reports, world = [Report() for _ in range(len(trial.space))], World(Pattern.PLAIN, trial.warp_sizes[0])
    execution = trial.execution(world, halts)
    execution.run(ends(trial.space.launches), budget)
    _conclude(trial, execution, world, reports, budget)
    return reports


def _conclude(
    trial: Trial, execution: Execution, world: World, reports: list[Report], budget: Budget
) -> None:
    trial.weigh_junk(execution, world, budget)
    for report, faults, unfinished in zip(
        reports, execution.journal.faults, execution.journal.unfinished, strict=True
    ):
        report.faults |= faults
        report.open = report.open or (Reason("budget") if unfinished else None)
    for launch, sign in signs_of(execution):
        reports[launch].note(sign)


class Reference:
    """One launch that others are compared with. Its groups are executed as they are needed, and only once."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.label = trial, trial.space.label(0)
        self._runs: dict[World, tuple[Execution, dict[str, Array]]] = {}
        self.weighed: dict[int, Array] = {}
        """What its seeds loaded at the sites of `Program.weighed`, on plain data."""

    def run(self, world: World, budget: Budget) -> tuple[Execution, dict[str, Array]]:
        """The execution, and by buffer the cells that its seeds wrote."""
        if world not in self._runs or self._runs[world][0].journal.unfinished.any():
            execution = self.trial.execution(world, halts=False)
            execution.run(self.trial.seeds(world), budget)
            written = {b.name: memory.written().keys for b, memory in execution.bus.outputs.items()}
            self._runs[world] = execution, written
            if world.is_first:
                self.weighed = {n: distinct(*k) for n, k in execution.journal.weighed.items()}
        return self._runs[world]


class Examination:
    def __init__(
        self,
        trial: Trial,
        reference: Reference | None,
        exempt: frozenset[str],
        tolerance: Tolerance,
        budget: Budget,
        halts: bool = True,
    ) -> None:
        """Without a reference it looks only for faults. `exempt` names the buffers that may differ."""
        self._trial, self._reference, self._exempt, self._tolerance = trial, reference, exempt, tolerance
        self._budget, self._halts, self._launches = budget, halts, trial.space.launches
        self._program = trial.program
        self._reports = [Report() for _ in range(len(trial.space))]
        self._executions: list[Execution] = []
        self._items = self._launches.candidates.global_size.prod(axis=1, dtype=float)
        self._is_whole = self._items <= SMALL_LAUNCH
        self._is_unlike = np.zeros(len(self._reports), bool)
        """Where it leaps or stores otherwise than the reference, so that only its faults can be sought."""
        self._most_items = 0.0
        self._skipping: dict[int, Reason] = {}

    def reports(self) -> list[Report]:
        if self._program.obstacle:
            return screen(self._trial, self._budget)
        if self._reference:
            theirs, names = self._reference.trial, {b.name for b in self._program.outputs} | self._exempt
            unlike = theirs.unfit.any() or not names.issuperset(b.name for b in theirs.program.outputs)
            self._is_unlike = self._trial.unfit | unlike
        for world in self._worlds():
            if self._going().any():
                self._examine(world)
        for launch, reason in unreached(self._executions, self._trial.space, self._is_whole):
            self._leave_open(np.array([launch]), reason)
        if self._reference and (site := rounded_by_group(self._program)):
            rounded = Reason("rounded", (site.access.buffer.name,), site.access.position)
            self._leave_open(np.flatnonzero(~self._is_whole & self._going()), rounded)
        for launch, reason in self._skipping.items():
            if not self._reports[launch].difference:
                self._leave_open(np.array([launch]), reason)
        if self._reference:
            self._leave_open(
                np.flatnonzero(self._is_unlike), Reason("incomparable", (self._reference.label,))
            )
        if self._reference and self._is_vacuous():
            self._leave_open(np.arange(len(self._reports)), Reason("vacuous"))
        return self._reports

    def _worlds(self) -> Iterator[World]:
        usual, *others = self._trial.warp_sizes
        before = self._budget.left
        yield World(Pattern.PLAIN, usual)
        price = before - self._budget.left
        yield from (World(Pattern.PLAIN, width) for width in others)
        program = self._program
        is_seldom = any(is_lopsided(counts) and any(counts) for counts in self._outcomes())
        if is_seldom or self._is_vacuous():
            yield World(Pattern.TELLING, usual)
        if not self._cooperates:
            return
        if program.chooses:
            yield from (World(pattern, usual) for pattern in RAMPS)

        def spared(worlds: Iterable[World]) -> Iterator[World]:
            return takewhile(lambda _: self._budget.left > _SPARED_PASSES * price, worlds)

        votes = bool(program.data_tests) and self._trial.votes
        may_tie = any(all(map(program.flow.feeders, test.args)) for test in program.data_tests)
        hides = is_seldom or votes or may_tie or bool(program.cut_sums or program.data_exits)
        sparse = [World(pattern, usual) for pattern in SPARSE * hides + LONE * votes]
        # A reference meets them only to know its own faults, which must not cost it its part.
        yield from sparse if self._reference else spared(sparse)
        if self._reference and self._executions and program.loses_bits and self._shows_little():
            # Two wrong bits are equal half of the time.
            yield from spared(World(Pattern.PLAIN, usual, draw) for draw in range(1, 1 + _DRAWS))

    def _shows_little(self) -> bool:
        """Whether each launch's first results are a few values, as flags and totals are."""
        written = [Outcome(self._executions[0], buffer).written for buffer in self._program.outputs]
        pairs = (np.column_stack([w.keys >> CELL_BITS, w.values]) for w in written)
        return sum(len(np.unique(each, axis=0)) for each in pairs) <= _FEW_VALUES * len(self._reports)

    @cached_property
    def _cooperates(self) -> bool:
        """Whether the size can decide which inputs go into a result."""
        facts = self._program.facts
        limits = (limit for loop in facts.loops for limit in loop.repeat.limits)
        return (
            bool(facts.syncs)
            or any(map(sees_groups, limits))
            or any(a.update for a in self._program.accesses)
        )

    def _outcomes(self) -> list[list[int]]:
        """How often each test on data has failed and held."""
        tests = self._program.data_tests if self._executions else ()
        return [np.sum([each.outcomes[test] for each in self._executions], axis=0).tolist() for test in tests]

    def _is_vacuous(self) -> bool:
        """Whether the data may have hidden all that the kernel computes."""
        buffers = [buffer for buffer in self._program.outputs if buffer.name not in self._exempt]
        outcomes = [Outcome(execution, buffer) for execution in self._executions for buffer in buffers]
        if outcomes and all(outcome.is_all_nan() for outcome in outcomes):
            return True
        is_one_sided = any(any(counts) and not all(counts) for counts in self._outcomes())
        return bool(outcomes) and is_one_sided and all(outcome.shows_nothing() for outcome in outcomes)

    def _going(self) -> Array:
        """The candidates of which more could be learnt."""
        spoilt = [any(not fault.is_survivable for fault in r.faults.values()) for r in self._reports]
        settled = [bool(report.difference or report.open) for report in self._reports]
        return np.asarray(~np.array(settled) & ~(np.array(spoilt) & self._halts))

    def _leave_open(self, rows: Array, reason: Reason) -> None:
        for row in rows.tolist():
            self._reports[row].open = self._reports[row].open or reason

    def _start(self, world: World, groups: Array, *unmarked: Array) -> Execution:
        execution = self._trial.execution(world, self._halts)
        parts = [part[self._going()[part[:, 0]]] for part in (groups, *unmarked)]
        execution.run(np.concatenate(parts), self._budget, len(parts[0]))
        self._executions.append(execution)
        return execution

    def _finish(self, execution: Execution, world: World) -> None:
        _conclude(self._trial, execution, world, self._reports, self._budget)

    def _examine(self, world: World) -> None:
        outputs = self._program.outputs
        pooled = [buffer for buffer in outputs if self._is_pooled(buffer)]
        groups = [self._trial.seeds(world)]
        if self._reference and self._going().any():
            # Each pass has its price, so the groups that write what the reference did go along at once.
            groups += self._covering(self._reference, world, [b for b in outputs if b not in pooled])
        before = self._budget.on_elements
        execution = self._start(world, *groups)
        self._afford(self._budget.on_elements - before, execution.items)
        self._trial.weigh_junk(execution, world, self._budget)
        by_region = np.zeros(len(self._reports), bool)
        for buffer in (buffer for buffer in outputs if buffer not in pooled):
            by_region |= self._compare_cells(execution, buffer, world)
        self._finish(execution, world)
        for reached in execution.journal.reached.values():
            reached &= ~by_region  # What their seeds stored was not compared.
        if self._reference and world.is_first:
            is_covered = not (pooled or self._exempt) and self._trial.always_stores
            self._compare_inputs(self._reference, execution, world, ~by_region & is_covered)
        if self._reference:
            by_region |= any(buffer.name not in self._exempt for buffer in pooled)
            if self._exempt and world.is_first and not self._strides(self._trial):
                self._add_up(self._reference, world)
            if (by_region := by_region & self._going() & ~self._is_unlike).any():
                self._compare_regions(self._reference, np.flatnonzero(by_region), world)

    def _compare_inputs(
        self, reference: Reference, execution: Execution, world: World, covered: Array
    ) -> None:
        """Skipping a few inputs of a maximum, or of a test that seldom holds, changes no sampled result.

        `covered` marks those that ran all the groups which do the work of the reference's seeds.
        """
        program, theirs = self._program, reference.trial
        if not program.weighed or program is not theirs.program:
            return
        reference.run(world, self._budget)
        rows = np.flatnonzero((covered | self._is_whole) & ~self._is_unlike & self._going())
        for site, wanted in reference.weighed.items():
            access = program.facts.sites[site].access
            if (self._trial.jumps or theirs.jumps) and loops_of(program.facts.sites[site].domain):
                continue
            alike = (n for n in program.weighed if program.facts.sites[n].access.buffer is access.buffer)
            loaded = np.concatenate(
                [rows[:0], *(keys for n in alike for keys in execution.journal.weighed[n])]
            )
            is_read = np.isin(as_launch(wanted, rows[:, None]), loaded)
            for place in np.flatnonzero(~is_read.all(axis=1)).tolist():
                cell = (
                    f"{access.buffer.name}[{wanted[is_read[place].argmin()] // access.buffer.element.bytes}]"
                )
                self._skipping[int(rows[place])] = Reason("skips", (cell, reference.label), access.position)

    def _afford(self, units: float, items: int) -> None:
        """Sets how many work-items one launch may have, from what these cost."""
        self._most_items = min(_MAX_ITEMS, max(self._budget.left, 0) * max(items, 1) / max(units, 1) / 3)

    def _covering(self, reference: Reference, world: World, buffers: list[Buffer]) -> Iterator[Array]:
        theirs, seeded = reference.run(world, self._budget)
        going = np.flatnonzero(self._going() & (self._items > SMALL_LAUNCH))
        grains = {buffer.name: memory.grain for buffer, memory in theirs.bus.outputs.items()}
        for buffer in buffers:
            if (
                buffer.name not in self._exempt
                and len(keys := seeded.get(buffer.name, going[:0]))
                and len(going)
            ):
                keys, most = as_launch(keys, going[:, None]).ravel(), _COVER * theirs.items
                found = writers_of(
                    self._program, self._launches, buffer, keys, grains[buffer.name], most, self._budget
                )
                yield found[0]

    def _is_pooled(self, buffer: Buffer) -> bool:
        """Whether any group may store to any of its cells."""
        sites = enumerate(self._program.facts.sites)
        stores = [
            (n, site) for n, site in sites if site.access.kind != "load" and buffer in site.access.targets
        ]
        return any(site.access.update or number in self._program.indirect for number, site in stores)

    def _compare_cells(self, execution: Execution, buffer: Buffer, world: World) -> Array:
        """Follows the cells that the seeds of either launch touch to all their writers in both.

        Returns the candidates for which not all writers could be found.
        """
        memory, going = execution.bus.outputs[buffer], np.flatnonzero(~execution.stopped & self._going())
        keys = memory.written().keys[memory.written().is_marked]
        keys = keys[np.isin(keys >> CELL_BITS, going)]
        reference = None if buffer.name in self._exempt else self._reference
        if reference:
            theirs, seeded = reference.run(world, self._budget)
            its_keys = seeded.get(buffer.name, keys[:0])
            keys = distinct(keys, as_launch(its_keys, going[:, None]))
        touched = distinct(keys, memory.read_keys())
        sampled = self._run_writers(execution, buffer, touched[np.isin(touched >> CELL_BITS, going)])
        if not reference:
            return np.zeros(len(sampled), bool)
        other = next((b for b in theirs.bus.outputs if b.name == buffer.name), None)
        if other is None or not Outcome(execution, buffer).is_like(Outcome(theirs, other)):
            self._leave_open(going, Reason("incomparable", (reference.label,)))
            return np.zeros(len(sampled), bool)
        keys = keys[~(execution.stopped | sampled)[keys >> CELL_BITS]]
        sampled |= self._run_writers(theirs, other, distinct(as_launch(keys, 0)), len(going)).any()
        if theirs.journal.unfinished.any():
            self._leave_open(going, Reason("budget"))
        found = Outcome(execution, buffer).differences(
            keys, Outcome(theirs, other), as_launch(keys, 0), self._tolerance
        )
        for row, difference in found.items():
            if not sampled[row] and not self._is_unlike[row] and not self._reports[row].open:
                self._reports[row].difference = self._reports[row].difference or difference
        return sampled

    def _run_writers(self, execution: Execution, buffer: Buffer, keys: Array, shares: int = 1) -> Array:
        launches = execution.launches
        is_small = launches.candidates.global_size.prod(axis=1, dtype=float) <= SMALL_LAUNCH
        keys, grain = keys[~is_small[keys >> CELL_BITS]], execution.bus.outputs[buffer].grain
        if not len(keys):
            return np.zeros(len(launches), bool)
        most = min(self._most_items, _MAX_ITEMS / 8 * shares)
        groups, sampled = writers_of(execution.program, launches, buffer, keys, grain, most, self._budget)
        execution.run(groups, self._budget)
        return sampled

    def _regions(self, reference: Reference, world: World) -> tuple[Array, Array, Array]:
        ours, theirs, most = self._trial, reference.trial, min(self._most_items, _MAX_ITEMS / 4)
        return shared_regions(
            ours.space, ours.marks, theirs.space, theirs.marks, ours.least_items(world), most
        )

    def _compare_regions(self, reference: Reference, rows: Array, world: World) -> None:
        """Runs both on the same parts of the launch, and compares all that those store or add."""
        trial, theirs = self._trial, reference.trial
        ours, its, too_large = self._regions(reference, world)
        self._leave_open(rows[too_large[rows]], Reason("incomparable", (reference.label,)))
        found = self._run_both(
            reference, ours[np.isin(ours[:, 0], rows)], its[np.isin(its[:, 0], rows)], world
        )
        if found and (self._strides(trial) or self._strides(theirs)):
            # Such a region need not get the same work in both, so only the whole launch can tell.
            doubted = np.array(list(found))
            items = np.maximum(self._items[doubted], theirs.space.wanted.prod(dtype=float))
            fitting = np.cumsum(items) <= self._most_items
            self._leave_open(doubted[~fitting], Reason("incomparable", (reference.label,)))
            its = whole(theirs.take(np.zeros(len(trial.space), int)).space.launches, doubted[fitting])
            found = self._run_both(reference, whole(self._launches, doubted[fitting]), its, world)
        for row, difference in found.items():
            self._reports[row].difference = difference

    def _add_up(self, reference: Reference, world: World) -> None:
        trial, theirs = self._trial, reference.trial.take(np.zeros(len(self._reports), int))
        *groups, too_large = self._regions(reference, world)
        going, sums = self._going() & ~too_large & ~self._is_unlike, []
        for each, chosen in zip((trial, theirs), groups, strict=True):
            execution = each.execution(world)
            execution.run(chosen[going[chosen[:, 0]]], self._budget)
            going &= ~execution.stopped
            sums.append({b.name: Outcome(execution, b).totals(len(going)) for b in each.program.outputs})
        for name in self._exempt & sums[0].keys() & sums[1].keys():
            for row in np.flatnonzero(going).tolist():
                self._reports[row].totals[name] = float(sums[0][name][row]), float(sums[1][name][row])

    def _run_both(self, reference: Reference, ours: Array, its: Array, world: World) -> dict[int, Difference]:
        if not len(ours):
            return {}
        execution = self._start(world, ours)
        self._finish(execution, world)
        theirs = reference.trial.take(np.zeros(len(self._reports), int)).execution(world, halts=False)
        theirs.run(its[self._going()[its[:, 0]]], self._budget)
        self._leave_open(np.flatnonzero(theirs.journal.unfinished), Reason("budget"))
        others, found = {buffer.name: buffer for buffer in theirs.bus.outputs}, dict[int, Difference]()
        for buffer in (buffer for buffer in self._program.outputs if buffer.name not in self._exempt):
            outcome = Outcome(execution, buffer)
            if buffer.name not in others or not outcome.is_like(
                other := Outcome(theirs, others[buffer.name])
            ):
                self._leave_open(distinct(ours[:, 0]), Reason("incomparable", (reference.label,)))
                continue
            keys = distinct(outcome.written.keys, other.written.keys)
            found = outcome.differences(keys, other, keys, self._tolerance) | found
        going = self._going()
        return {row: difference for row, difference in found.items() if going[row]}

    def _strides(self, trial: Trial) -> bool:
        """Whether a loop hands out work by a size of the launch that differs from the reference's."""
        assert self._reference
        ours, theirs = (each.space.launches.candidates for each in (self._trial, self._reference.trial))
        differing = {Op.NUM_GROUPS} | (
            {Op.GLOBAL_SIZE} if (ours.global_size != theirs.global_size).any() else set()
        )
        blind = Blindness(trial.program.facts)
        offsets = [site.offset for site in trial.program.facts.sites if loops_of(site.domain)]
        limits = [limit for loop in trial.program.facts.loops for limit in loop.repeat.limits]
        is_other_variant = any(
            (ours.settings[name] != column[0]).any() for name, column in theirs.settings.items()
        )
        return is_other_variant or any(
            s.op in differing for value in (*offsets, *limits) for s in blind(value).gist
        )
