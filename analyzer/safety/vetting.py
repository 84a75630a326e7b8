"""The verdict on each candidate, and the one rule for what may be recommended."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import NoCandidateError
from ..execution.budget import Budget
from ..execution.faults import Fault, is_on_chip
from ..problem.model import LOCAL_NAMES, Problem
from ..problem.names import columns_of
from ..problem.space import baseline_rows, rows_where
from .examination import Report
from .proof import prove
from .reasons import Reason, reason_for
from .space import Space, is_idle, open_space
from .standard import Case, Standard, differs, harm_of, same_settings, unguarded

Safety = Literal["proved", "checked", "unknown", "refused"]

BUDGET = 6e9
VARIANTS_BUDGET = 1.5e9
"""Where the problem sets `local`, and so keeps what could not be checked."""
_FEW_ROWS = 8
"""A list of no more candidates than this is examined in full, whatever the model prefers."""
_LEAST_AGREEING = 3
_GRAVEST_FIRST = ("overrun", "divergent-barrier", "unwritten-read", "race", "missing-barrier")


class Verdict(NamedTuple):
    safety: Safety
    reason: Reason | None = None
    is_doubted: bool = False
    """Of an unknown one: whether there is a sign of a wrong result that a real run might not show."""


class Disagreement(NamedTuple):
    label: str
    reason: Reason
    buffer: str


class Vetting:
    """Proves what it can at once, surveys the usual sizes, and executes the others when asked."""

    def __init__(
        self, problem: Problem, space: Space, is_complete: bool, will_run: bool = False, budget: float = 0
    ) -> None:
        """`space` `is_complete` if it has all sizes. What `will_run` has its outputs compared then."""
        self._problem, self._space, self._is_complete, self._will_run = problem, space, is_complete, will_run
        self._units = budget or (BUDGET if problem.local_size is None else VARIANTS_BUDGET)
        self._budget = Budget(self._units)
        self._proved, inside = prove(problem, space)
        self.is_baseline = self._like_baseline(with_size=True)
        self._is_clear = inside & (self._like_baseline(with_size=False) | will_run | (not problem.baseline))
        """Needs no execution."""
        self.safety = np.array(["unknown", "proved"], object)[self._proved.astype(int)]
        self.reasons = np.full(len(space), None, object)
        self._is_doubted = np.zeros(len(space), bool)
        self.is_examined = self._is_clear.copy()
        self._is_unpromising = np.zeros(len(space), bool)
        """Like others that could not be settled, and so not worth the budget."""
        self.is_screened = self._is_clear.copy()
        self.disagreement: Disagreement | None = None
        self.own_faults: dict[object, Fault] = {}
        self._cases: dict[int, Case] = {}
        self._witnesses: list[Case] = []
        """Those from outside the space."""
        self._standard: Standard | None = None
        if not self._is_clear.all():
            self._survey()

    @property
    def spent(self) -> float:
        """The work of execution so far, in the units of `Budget`."""
        return self._budget.spent

    @property
    def is_open(self) -> Array:
        """The candidates that may yet turn out to be recommendable."""
        is_hopeless = self.common_reason is not None
        untried = ~self.is_examined & (self.safety != "refused") & ~self._is_unpromising
        return np.asarray(self.may_recommend | (untried & (not is_hopeless)))

    @property
    def may_recommend(self) -> Array:
        """Proved or checked; or unknown, and the user's own: the baseline, or a variant with its `local`."""
        is_trusted = self._problem.local_size is not None or self._will_run
        unknown = (self.safety == "unknown") & (self.is_baseline | (is_trusted & ~self._is_doubted))
        return np.asarray(unknown | (self.safety == "proved") | (self.safety == "checked"))

    @property
    def common_reason(self) -> Reason | None:
        """What keeps even the candidates that were not executed from being shown to be right."""
        if self._standard and (faults := self._standard.spoiling(Report(self.own_faults))):
            return Reason("own-fault", (reason_for(_gravest(faults)),))
        if self._standard and self._standard.model and self._standard.model.report.open:
            return self._standard.model.report.open
        return self.disagreement and Reason("disagreement", self.disagreement[:2])

    @property
    def ignores_baseline(self) -> bool:
        """Whether there is one, but it needs padding that is not harmless."""
        return bool(
            self.baseline and self._standard and self._standard.model and not self._standard.is_baseline
        )

    @property
    def allows_larger(self) -> bool:
        """Whether a larger group than the baseline's is shown to be right."""
        sizes = self._space.launches.candidates.local_size.prod(axis=1)[self.safety == "checked"]
        return self.baseline is not None and bool(
            (sizes > self.baseline.launches.candidates.local_size.prod()).any()
        )

    def objection(self, row: int) -> Reason | None:
        """Why it should not even be run."""
        is_barred = self.safety[row] == "refused" or (self._is_doubted[row] and not self.is_baseline[row])
        return (self.reasons[row] or Reason("unexamined")) if is_barred else None

    def examine(self, rows: Array, afresh: bool = False) -> bool:
        """Whether that changed anything. `afresh` gives them a budget of their own."""
        rows = rows[~self.is_examined[rows] & (self.safety[rows] != "refused")]
        if not len(rows) or not self._standard:
            return False
        budget = Budget(self._units / 2) if afresh else self._budget
        reports = {} if self._is_spoilt() else self._standard.examine(self._space, rows, budget)
        self._take({row: reports.get(row) or Report(open=Reason("budget")) for row in rows.tolist()}, True)
        self._settle()
        return True

    @cached_property
    def baseline(self) -> Space | None:
        """Even if it cannot launch on this device, it says what the result should be."""
        if self.is_baseline.sum() == 1:
            return self._space.take(np.flatnonzero(self.is_baseline))
        if (rows := baseline_rows(self._problem)) is None:
            return None
        try:
            space, _ = open_space(self._problem, self._space.device, rows)
        except NoCandidateError:
            return None
        return space if len(space) == 1 and space.batches else None

    def _like_baseline(self, with_size: bool) -> Array:
        baseline, mask = dict(self._problem.baseline or {}), np.zeros(len(self._space), bool)
        wanted = {name: value for name, value in baseline.items() if with_size or name not in LOCAL_NAMES}
        if baseline:
            mask[rows_where(columns_of(self._space.launches.candidates), wanted)] = True
        return mask & (not with_size or mask.sum() == 1)

    def _survey(self) -> None:
        problem, space = self._problem, self._space
        pool, proved, clear = space, self._proved, self._is_clear
        if not self._is_complete and not self.baseline and problem.local_size is None:
            first = {name: column[:1] for name, column in space.launches.candidates.settings.items()}
            everything, refusals = open_space(problem, space.device, first or None)
            if not refusals.refused.all():
                pool = everything.take(np.flatnonzero(~refusals.refused))
                proved, clear = prove(problem, pool)
        standard = self._standard = Standard(problem, pool, self.baseline, self._budget)
        standard.survey(
            clear, proved & (self._like_baseline(False) if pool is space and problem.baseline else True)
        )
        if pool is space:
            self._take(standard.screened, False)
            self._take(standard.examined, True)
        else:
            self._witnesses = [Case(pool.take(np.array([row])), r) for row, r in standard.examined.items()]
        if standard.model and standard.is_baseline:
            self._take(dict.fromkeys(np.flatnonzero(self.is_baseline).tolist(), standard.model.report), True)
        self._settle()
        if pool is space:
            self._give_up_padding()
        if pool is not space:
            self._take(
                standard.examiner.screen(space, np.flatnonzero(~self._is_clear), self._budget.share(0.1)),
                False,
            )
            self._settle()
        if not self._is_complete and len(space) <= _FEW_ROWS:
            self.examine(np.arange(len(space)))
        if problem.local_size is None:
            self._is_unpromising |= standard.examiner.cannot_leap(space)

    def _take(self, reports: dict[int, Report], is_final: bool) -> None:
        for row, report in reports.items():
            self.is_screened[row] = True
            if is_final or report.faults or any(id_ == "lost-value" for id_, _ in report.signs):
                self._cases[row] = Case(self._space.take(np.array([row])), report)
            self.is_examined[row] |= is_final

    def _give_up_padding(self) -> None:
        """Where all probes that are padded in a dimension fail, the others there are not tried."""
        padded, refused = self._space.padded, self.safety == "refused"
        untried = ~self.is_examined & ~self._proved & ~refused & padded.any(axis=1)
        if untried.any():
            untried[untried] = ~is_idle(self._space.take(np.flatnonzero(untried)))
        for d, axis in enumerate("xyz"):
            tried = np.flatnonzero(padded[:, d] & (refused | (self.is_examined & ~self._is_clear)))
            if len(tried) and not np.isin(self.safety[tried], ("proved", "checked")).any():
                self._is_unpromising |= untried & padded[:, d]
            if len(tried) and refused[tried].all() and self._problem.pad is None:
                reason = min(self.reasons[tried], key=lambda each: not each.is_launch_rule)
                rest = reason.evidence[1:] if reason.is_launch_rule else (f"at another such size, {reason}",)
                rows = untried & padded[:, d]
                self.safety[rows] = "refused"
                self.reasons[rows] = Reason(reason.id if reason.is_launch_rule else "padding", (axis, *rest))

    def _is_spoilt(self) -> bool:
        """Whether a fault of the kernel's own leaves it without a result to compare with."""
        return bool(self._standard and self._standard.spoiling(Report(self.own_faults)))

    def _settle(self) -> None:
        """Draws all verdicts anew, since one more witness can overturn them."""
        standard = self._standard
        assert standard
        cases = [*self._cases.values(), *self._witnesses, *filter(None, [standard.model])]
        for case in cases:
            own = (fault for fault in case.report.faults.values() if standard.is_own(fault, case.space))
            self.own_faults |= {fault.place: fault for fault in own if fault.place not in self.own_faults}
        if not standard.is_baseline and not self.disagreement:
            self.disagreement = next(self._disagreements(standard, cases), None)
        examined = [case for row, case in self._cases.items() if self.is_examined[row]]
        agreeing = [case for case in (*examined, *cases[len(self._cases) :]) if case.report.is_clean]
        for row, case in self._cases.items():
            if self.safety[row] != "refused":
                verdict = self._verdict(standard, row, case, agreeing)
                if verdict.safety in ("checked", "unknown") and self._proved[row] and not self._is_spoilt():
                    verdict = Verdict("proved")
                self.safety[row], self.reasons[row], self._is_doubted[row] = verdict
        if self._is_spoilt():
            rest = self.safety != "refused"
            self.safety[rest], self.reasons[rest] = "unknown", self.common_reason

    def _disagreements(self, standard: Standard, cases: list[Case]) -> Iterator[Disagreement]:
        for case in cases:
            faults = [fault for fault in standard.spoiling(case.report) if fault.id != "missing-barrier"]
            if not case.report.difference or faults or not standard.reference or not standard.model:
                continue
            is_proved_variant = self._proved.any() and not same_settings(case.space, standard.model.space)
            if not is_proved_variant and not (case.is_padded and standard.padding_objection(case, False)):
                difference = case.report.difference
                yield Disagreement(
                    case.space.label(0),
                    differs(difference, f"size {standard.reference.label}"),
                    difference.buffer,
                )

    def _verdict(self, standard: Standard, row: int, case: Case, agreeing: list[Case]) -> Verdict:
        report, space = case.report, case.space
        if foreign := [fault for fault in report.faults.values() if not standard.is_own(fault, space)]:
            if sure := [fault for fault in foreign if not _rests_on_made_up_indices(fault, space)]:
                return Verdict("refused", self._fault_reason(standard, _gravest(sure), case))
            return Verdict("unknown", Reason("made-up", (reason_for(_gravest(foreign)),)), True)
        if loss := self._loss(standard, case):
            return loss
        if not self.is_examined[row]:
            return Verdict("unknown")
        is_compared = standard.model is not None and not (report.open or standard.model.report.open)
        is_same = is_compared and not report.difference and not self._is_spoilt()
        must_show = case.is_padded and not self._proved[row] and (not self._problem.pad or report.difference)
        if must_show and (objection := standard.padding_objection(case, is_same)):
            if not objection.is_launch_rule:
                return Verdict("unknown", objection, True)
            if not self._problem.pad:
                return Verdict("refused", objection)
            if (
                report.difference
                and standard.model
                and not standard.model.is_padded
                and self._is_alike(standard, case)
            ):
                return Verdict(
                    "refused", harm_of(space, report.difference, f"size {standard.model.space.label(0)}")
                )
        if not standard.model or not standard.reference or not is_compared:
            return Verdict(
                "unknown", report.open or (standard.model and standard.model.report.open) or Reason("alone")
            )
        program = standard.examiner.program(space.batches[0].facts)
        if report.difference and program.takes_turns:
            return Verdict(
                "unknown", Reason("order", (report.difference.buffer,) * 2, report.difference.position)
            )
        if report.difference and standard.is_baseline:
            # Real outputs, or the user's own check, are better judges of the user's own variants.
            is_left = not self._is_alike(standard, case) and (self._will_run or self._problem.check)
            is_sure = not (is_left or standard.examiner.shortens)
            return Verdict("refused" if is_sure else "unknown", differs(report.difference, "the baseline"))
        if broken := standard.broken_total(case, agreeing):
            return Verdict("refused", broken)
        if excess := standard.excess(case, agreeing):
            sign, least = excess
            if sign.id == "reach" and case.is_padded:
                return Verdict("refused", unguarded(space, sign.action, sign.buffer, sign.position.line))
            is_certain = sign.id == "long-row" and not least.amount
            return Verdict("refused" if is_certain else "unknown", sign.against(least, ""), not is_certain)
        if self.disagreement:
            return Verdict("unknown", self.common_reason)
        labels = {each.space.label(0) for each in agreeing}
        if report.difference or (
            not standard.is_baseline and standard.has_unheard and len(labels) < _LEAST_AGREEING
        ):
            return Verdict("unknown", Reason("alone"))
        return Verdict("checked")

    def _loss(self, standard: Standard, case: Case) -> Verdict | None:
        """Where no comparison would tell: part of an array that the reference combines goes unread."""
        program = standard.examiner.program(case.space.batches[0].facts)
        can_hide = self._problem.may_differ or program.chooses or program.loses_bits
        is_uncompared = case.report.open or (case.report.difference and standard.examiner.shortens)
        for key, sign in case.report.signs.items() if standard.model else ():
            assert standard.model
            usual = standard.model.report.signs.get(key, sign)
            if sign.id != "lost-value" or sign.amount <= usual.amount:
                continue
            reason = sign.against(usual, f"size {standard.model.space.label(0)}")
            # The reference may pass its last value on in a register.
            if usual.amount <= 1 and (can_hide or is_uncompared or self.disagreement):
                return Verdict("refused", reason)
            if can_hide:
                return Verdict("unknown", reason, True)
        return None

    def _is_alike(self, standard: Standard, case: Case) -> bool:
        return standard.model is not None and same_settings(case.space, standard.model.space)

    def _fault_reason(self, standard: Standard, fault: Fault, case: Case) -> Reason:
        buffer, space = fault.buffer, case.space
        is_past_the_end = case.is_padded and fault.id == "overrun" and buffer and not is_on_chip(buffer)
        if is_past_the_end and buffer and standard.is_blind(fault, space):
            return unguarded(space, fault.action, buffer.name, fault.position.line)
        return reason_for(fault)


def _rests_on_made_up_indices(fault: Fault, space: Space) -> bool:
    """Whether work-items met in global memory, at cells that the user's real indices may keep apart."""
    if fault.id not in ("race", "missing-barrier") or not fault.buffer or is_on_chip(fault.buffer):
        return False
    sites = (site for site in space.batches[0].facts.sites if fault.buffer in site.access.targets)
    return any(space.launches.data.is_guess(site.offset) for site in sites)


def _gravest(faults: list[Fault]) -> Fault:
    return min(faults, key=lambda fault: _GRAVEST_FIRST.index(fault.id))
