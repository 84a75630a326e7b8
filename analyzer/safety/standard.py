"""What candidates are held to: the baseline's result or, without one, that on which all sizes agree."""

from collections.abc import Iterable
from math import isclose
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..execution.budget import Budget
from ..execution.faults import Fault, is_on_chip
from ..ir.values import Op
from ..passes.domains import values_of
from ..problem.expressions import names_in
from ..problem.model import LOCAL_NAMES, Problem
from .blindness import Blindness
from .comparison import Difference, Tolerance
from .examination import Reference, Report
from .examiner import Examiner
from .reasons import Reason
from .signs import Sign
from .space import Space, is_idle
from .witnesses import in_order, is_power_of_two, varied

_TYPICAL = 256
_WITNESSES = 10
_RESERVES = 4
"""With a baseline: the sizes that are executed in case all that the model prefers fail."""
_RACY_WITNESSES = 3
_LEAST_IN_LONG_LOOPS = 8
_PADDED_PROBES = 3
_PADDED_SCREENED = 64
_MANY_VARIANTS = 2048
"""More than a budget for variants can screen."""
_TOTAL_RTOL = 1e-8
_TRIES = 24
"""At finding a reference among the sizes whose first and last groups show no fault."""


class Case(NamedTuple):
    """One candidate, and what its execution showed."""

    space: Space
    report: Report

    @property
    def is_padded(self) -> bool:
        return bool(self.space.padded.any())


class Standard:
    def __init__(self, problem: Problem, pool: Space, baseline: Space | None, budget: Budget) -> None:
        """`pool` has the sizes that may bear witness."""
        self._problem, self._pool, self._budget = problem, pool, budget
        self._order = in_order(pool, np.arange(len(pool)))
        first, others = baseline or pool.take(self._order[:1]), pool.take(self._order[:_TYPICAL])
        tolerance = Tolerance(problem.rtol or 0.0, problem.atol or 0.0, problem.rtol != 0)
        self.examiner = Examiner(first, others, frozenset(problem.may_differ), tolerance, budget.left)
        self.reference: Reference | None = None
        self.model: Case | None = None
        """The reference's own examination."""
        self.is_baseline = False
        self.screened: dict[int, Report] = {}
        self.examined: dict[int, Report] = {}
        """Both by row of the pool."""
        self.has_unheard = False
        """Whether a size that was called as a witness could not be followed."""
        self._blind: dict[object, bool] = {}
        self._paddings: dict[str, Reason | None] = {}
        if baseline:
            self._take_as_reference(baseline, True)

    def survey(self, skipped: Array, proved: Array) -> None:
        """Screens the usual sizes, takes a reference if there is none, and hears witnesses."""
        pool, order = self._pool, self._order
        if not self.model and proved.any():
            self._take_as_reference(pool.take(order[proved[order]][:1]), False)
        order = order[~skipped[order]]
        padded = pool.padded[order].any(axis=1)
        self._screen_usual(order[~padded])
        probes = self._padded_probes(order[padded])
        is_lacking = not self.model and not len(self._passing(order))
        self._screen(order[padded][:_PADDED_SCREENED] if is_lacking else probes, 0.2)
        if not self.model:
            self._seek_reference(self._passing(order))
        if self.reference:
            self._hear(order)

    def examine(self, space: Space, rows: Array, budget: Budget) -> dict[int, Report]:
        return self.examiner.examine(space, rows, self.reference, budget)

    def is_own(self, fault: Fault, space: Space) -> bool:
        """Whether the baseline shows it too, or it has nothing to do with the group."""
        if self.model and (same := self.model.report.faults.get(fault.place)):
            is_anywhere = fault.id == "race" and fault.buffer is not None and not is_on_chip(fault.buffer)
            if (self.is_baseline or self.is_blind(same, self.model.space)) and (
                is_anywhere or fault.cell <= same.cell
            ):
                return True
        return not space.padded.any() and self.is_blind(fault, space)

    def is_blind(self, fault: Fault, space: Space) -> bool:
        """Whether every size, and every setting, would show it."""
        if fault.place not in self._blind:
            self._blind[fault.place] = self._find_blind(fault, space)
        return self._blind[fault.place]

    def _find_blind(self, fault: Fault, space: Space) -> bool:
        problem, facts, buffer = self._problem, space.batches[0].facts, fault.buffer
        varying = {*LOCAL_NAMES, *(name for name, values in problem.parameters.items() if len(values) > 1)}
        formulas = [
            *problem.global_size,
            *(value for value in problem.args.values() if isinstance(value, str)),
        ]
        size = getattr(problem.args.get(buffer.name if buffer else ""), "size", None)
        if not buffer or any(varying & names_in(formula) for formula in [*formulas, size or 0]):
            return False
        if buffer.space == "local" and (fault.id != "overrun" or buffer.bytes is None):
            return False
        if fault.id != "overrun" and any(buffer.space in sync.fences for sync, _ in facts.syncs):
            return False
        sites = [s for s in facts.sites if buffer in s.access.targets]
        sites = [s for s in sites if fault.id != "overrun" or s.access.position == fault.position]
        values = [value for s in sites for value in (s.offset, *values_of(s.domain), buffer.bytes) if value]
        is_tuned = any(s.op is Op.PARAM and s.name in varying for value in values for s in value.gist)
        return len(self._pool.batches) == 1 and not is_tuned and all(map(Blindness(facts).is_blind_at, sites))

    def spoiling(self, report: Report) -> list[Fault]:
        """All its faults but loads past a buffer whose value changes no store."""
        faults = list(report.faults.values())
        if any(fault.id == "unwritten-read" for fault in faults):
            return faults
        return [fault for fault in faults if not (fault.id == "overrun" and fault.is_survivable)]

    def padding_objection(self, case: Case, is_vouched_for: bool) -> Reason | None:
        """Against a padded candidate without a fault. One that agrees with the reference `is_vouched_for`."""
        space, label = case.space, case.space.label(0)
        if is_vouched_for and not self._problem.may_differ:
            return None
        if case.report.open and self._problem.local_size is None:
            return case.report.open
        if label not in self._paddings:
            self._paddings[label] = None if is_idle(space)[0] else self._against_further_group(case)
        return self._paddings[label]

    def _against_further_group(self, case: Case) -> Reason | None:
        """A kernel that is meant to be padded does nothing in a group of added work-items."""
        if self._problem.may_differ:
            return padding_reason(case.space, "the added work-items are not idle")
        report = self.examiner.pad_further(case.space, self._budget.share(0.5))
        if report is None or report.open:
            return report.open if report else Reason("budget")
        if report.difference:
            return harm_of(case.space, report.difference, "a further group")
        for sign in (sign for sign in report.signs.values() if sign.id == "reach"):
            if sign.amount > case.report.signs.get((sign.id, sign.buffer), sign).amount:
                return unguarded(case.space, sign.action, sign.buffer, sign.position.line)
        return next(
            (padding_reason(case.space, f"a further group shows {f.id}") for f in report.faults.values()),
            None,
        )

    def excess(self, case: Case, peers: Iterable[Case]) -> tuple[Sign, Sign] | None:
        """A sign that is worse than the baseline's or, without one, than that of a size which agrees."""
        assert self.model
        if not (same_settings(case.space, self.model.space) or case.is_padded):
            return None
        others = [self.model] if self.is_baseline else [self.model, *peers]
        others = [other for other in others if same_settings(other.space, self.model.space)]
        # A size that leaves a table unfilled has read less, but is no yardstick.
        fewest = min(map(_unfilled, others))
        yardsticks = [other.report.signs for other in others if _unfilled(other) == fewest]
        for key, sign in case.report.signs.items():
            is_followed = sign.buffer in self._problem.may_differ or (case.is_padded and self._problem.pad)
            is_allowed = sign.id == "reach" and is_followed
            least = min((signs.get(key, sign) for signs in yardsticks), key=lambda each: each.amount)
            if sign.id != "lost-value" and not is_allowed and sign.amount > least.amount:
                return sign, least
        return None

    def broken_total(self, case: Case, peers: Iterable[Case]) -> Reason | None:
        """Parts that add up to the same at the other powers of two must do so here."""
        assert self.model
        own = self.model.space.label(0)
        round_ = [
            p
            for p in peers
            if p.space.label(0) != own and is_power_of_two(p.space.launches.candidates.local_size).all()
        ]
        for name, (ours, theirs) in case.report.totals.items():
            is_kept = any(
                isclose(*peer.report.totals.get(name, (0, 1)), rel_tol=_TOTAL_RTOL) for peer in round_
            )
            if is_kept and not isclose(ours, theirs, rel_tol=_TOTAL_RTOL):
                return Reason("total", (name, ours, own, theirs))
        return None

    def _seek_reference(self, rows: Array) -> None:
        """The handiest size mostly serves. Failing that, several more are tried together."""
        for tried in (rows[:1], rows[1:_TRIES]):
            reports = self.examiner.examine(self._pool, tried, None, self._budget.share(0.5), halts=False)
            for row, report in reports.items():
                if self._foreign(report, row) or self._adopt(
                    Case(self._pool.take(np.array([row])), report), False
                ):
                    self.examined[row] = report
                if self.model:
                    return

    def _take_as_reference(self, space: Space, is_baseline: bool) -> None:
        report = self.examiner.examine(space, np.arange(1), None, self._budget.share(0.5), halts=False).get(0)
        self._adopt(Case(space, report or Report(open=Reason("budget"))), is_baseline)

    def _adopt(self, case: Case, is_baseline: bool) -> bool:
        """Unless its padding is harmful. One that could not be followed is no use for comparing."""
        objection = case.is_padded and not self._problem.pad and self.padding_objection(case, False)
        if objection and (objection.is_launch_rule or not is_baseline):
            return False
        self.model, self.is_baseline = case, is_baseline
        self.reference = None if case.report.open else self.examiner.reference(case.space)
        return True

    def _screen_usual(self, rows: Array) -> None:
        """Of very many variants, a few must show a fault for more to be worth the survivors' budget."""
        budget = self._budget.share(0.15 if self.model else 0.35)
        if self._problem.local_size is not None and len(rows) > _MANY_VARIANTS:
            alike = next(batch.rows for batch in self._pool.batches if rows[0] in batch.rows)
            self.screened |= self.examiner.screen(self._pool, rows[np.isin(rows, alike)][:_TRIES], budget)
            if not any(report.faults for report in self.screened.values()):
                return
            rows = rows[~np.isin(rows, list(self.screened))]
        self.screened |= self.examiner.screen(self._pool, rows, budget)

    def _screen(self, rows: Array, share: float) -> None:
        self.screened |= self.examiner.screen(self._pool, rows, self._budget.share(share))

    def _passing(self, rows: Array) -> Array:
        """Those that were screened and showed no fault that follows from their size."""
        reports = ((row, self.screened[row]) for row in rows[np.isin(rows, list(self.screened))].tolist())
        return np.array([row for row, report in reports if not self._foreign(report, row)], int)

    def _foreign(self, report: Report, row: int) -> list[Fault]:
        space = self._pool.take(np.array([row])) if report.faults else self._pool
        return [fault for fault in report.faults.values() if not self.is_own(fault, space)]

    def _padded_probes(self, rows: Array) -> Array:
        """For each dimension, a few that are padded in as few others as can be."""
        padded = self._pool.padded[rows]
        rows, padded = (each[np.argsort(padded.sum(axis=1), kind="stable")] for each in (rows, padded))
        return np.array(
            list(dict.fromkeys(r for d in range(3) for r in rows[padded[:, d]][:_PADDED_PROBES])), int
        )

    def _hear(self, order: Array) -> None:
        pool, passing = self._pool, self._passing(order)
        passing = passing[~np.isin(passing, list(self.examined))]
        passing = passing[~self.examiner.cannot_leap(pool.take(passing))] if len(passing) else passing
        if self.examiner.shortens:
            # In tiny groups, a long loop that the group shares out would take the whole budget.
            passing = passing[
                pool.launches.candidates.local_size[passing].prod(axis=1) >= _LEAST_IN_LONG_LOOPS
            ]
        is_padded = pool.padded[passing].any(axis=1)
        # A program whose warps do run in step may use a size that lacks a barrier.
        racy = [
            row
            for row, report in self.screened.items()
            if {fault.id for fault in report.faults.values()} == {"missing-barrier"}
            and is_power_of_two(pool.launches.candidates.local_size[row]).all()
        ]
        called = [
            passing[~is_padded][:_RESERVES]
            if self.is_baseline
            else varied(pool, passing[~is_padded], _WITNESSES),
            varied(pool, np.array(racy, int), _RACY_WITNESSES * (not self.is_baseline)),
            self._padded_probes(passing[is_padded]),
        ]
        rows = np.concatenate(called)
        self.examined |= self.examine(pool, rows, self._budget.share(0.5))
        heard = (self.examined.get(row) for row in rows.tolist())
        unscreened = ~pool.padded[order].any(axis=1) & ~np.isin(order, list(self.screened))
        self.has_unheard = bool(unscreened.any()) or any(not report or report.open for report in heard)


def _unfilled(case: Case) -> int:
    return sum(sign.amount for sign in case.report.signs.values() if sign.id == "unfilled")


def same_settings(one: Space, other: Space) -> bool:
    theirs = other.launches.candidates.settings
    return all(column[0] == theirs[name][0] for name, column in one.launches.candidates.settings.items())


def _axis(space: Space) -> str:
    return "xyz"[space.padded[0].argmax()]


def padding_reason(space: Space, cause: Reason | str) -> Reason:
    return Reason("padding", (_axis(space), cause))


def unguarded(space: Space, action: str, buffer: str, line: int) -> Reason:
    return Reason("unguarded", (_axis(space), action, buffer, line))


def harm_of(space: Space, difference: Difference, other: str) -> Reason:
    if difference.theirs is None:
        return unguarded(space, "store", difference.buffer, difference.position.line)
    return padding_reason(space, differs(difference, other))


def differs(difference: Difference, other: str) -> Reason:
    theirs = f"stores {difference.theirs}" if difference.theirs else "leaves it unchanged"
    return Reason(
        "differs", (difference.cell, difference.ours or "left unchanged", other, theirs), difference.position
    )
