"""Ranks a problem's candidates: refuse, trace, estimate, check and prune."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..estimate.constants import INTERVAL_DEVIATIONS, Fit, constants_for, fitted
from ..estimate.residency import residency_of
from ..estimate.timing import Estimate, estimate
from ..hardware.device import Device
from ..ir.kernel import Assumption
from ..problem.model import Problem
from ..runtime import analysis
from ..safety.reasons import Reason, reason_for
from ..safety.rules import Refusals, check_registers
from ..safety.space import Rows
from ..trace.workload import FIELDS, Workload
from ..words import all_worded, worded
from .customary import doubt_of, expected_ms, is_usual
from .inquiry import Inquiry
from .pruning import Pruning, prune
from .ranking import Ranking
from .remarks import assumptions_of, group_count_advice, oversights, shortfall_of, unread_parameters

Model = Callable[[Workload], Estimate]

COARSE_POINTS = 1 << 19
FINE_POINTS = 1 << 19
_REFINED = 96
"""How many of the leaders are traced again, with more samples each."""
_LOG_ERROR_PER_ASSUMPTION = 0.2
_ROUNDS = 4
"""Of choosing survivors and executing them."""


@analysis()
def rank_candidates(
    problem: Problem,
    device: Device,
    rows: Rows | None = None,
    registers: int | None = None,
    progress: Callable[[str], None] | None = None,
    will_run: bool = False,
) -> Ranking:
    return Study(problem, device, rows, progress, will_run=will_run).ranking(registers, is_last=True)


class Study:
    """A problem's candidates on one device, traced once and then ranked as often as wanted."""

    @analysis()
    def __init__(
        self,
        problem: Problem,
        device: Device,
        rows: Rows | None = None,
        progress: Callable[[str], None] | None = None,
        fit: Fit | None = None,
        will_run: bool = False,
    ) -> None:
        """`fit` replaces the shipped constants. What `will_run` may survive unknown: real outputs decide."""
        self.problem, self.device, self._fit = problem, device, fit or fitted(device.is_cpu)
        say = self._say = progress or (lambda _: None)
        say("reading the kernel")
        self._inquiry = Inquiry(problem, device, rows, will_run)
        self.everything, self._refusals = self._inquiry.opened
        say("checking the usual sizes")
        self._vetting = self._inquiry.vetting
        self._places = np.flatnonzero(self._vetting.safety != "refused")
        """Of `space` in `_vetting`."""
        self.launchable = self._inquiry.launchable[self._places]
        """The rows of `everything` that make up `space`, and `workload`."""
        self.space = self.everything.take(self.launchable)
        say(f"tracing {len(self.space):,} candidates")
        self.workload, shortfalls = self.space.survey(COARSE_POINTS)
        self._refined = np.full(len(self.space), len(self.space) <= _REFINED)
        data = self.space.launches.data
        self.assumptions: tuple[Assumption, ...] = tuple(
            sorted(
                {a for facts, _ in self.space.batches for a in assumptions_of(facts, data, shortfalls)},
                key=lambda a: a.position,
            )
        )

    @analysis()
    def ranking(self, registers: int | None = None, without: str = "", is_last: bool = False) -> Ranking:
        """`registers` replaces the estimated count; `without` switches a part of the model off.

        The last ranking gives up the trace, to make room for itself.
        """
        device, constants = self.device, constants_for(self.device, self._fit.factors)

        def model(workload: Workload) -> Estimate:
            residency = None if registers is None else residency_of(workload, device, registers)
            return estimate(workload, device, residency, constants, without)

        unfit = Refusals(len(self.space))
        if registers is not None:
            check_registers(self.space.launches, registers, device, unfit)
        found, pruning = self._survivors(model, ~unfit.refused)
        if is_last:
            del self.workload
        return self._assemble(found, pruning, unfit, model)

    def _survivors(self, model: Model, fitting: Array) -> tuple[Estimate, Pruning]:
        """Prunes and executes the survivors, until all of them pass or only those that did are left."""
        vetting, places, found = self._vetting, self._places, model(self.workload)
        pool, log_error = vetting.is_open[places], self._log_error("relative")
        candidates = self.space.launches.candidates
        candidates = candidates.without(
            unread_parameters(self.problem, self.everything.launches.candidates, self.device)
        )
        usual = is_usual(candidates.local_size) | vetting.is_baseline[places]
        doubt = doubt_of(log_error, self.device)
        for rounds_left in reversed(range(_ROUNDS)):
            if not (legal := pool & fitting).any():
                break
            found = self._refine(found, legal, model)
            expected = replace(found, time_ms=expected_ms(found.time_ms, usual, legal, doubt))
            pruning = prune(candidates, expected, legal, log_error)
            self._say(f"checking {len(pruning.survivors)} survivors")
            vetting.examine(places[pruning.survivors])
            if (passed := vetting.may_recommend[places[pruning.survivors]]).all():
                return expected, pruning._replace(reasons=np.where(legal, pruning.reasons, np.array(None)))
            pool = vetting.is_open[places]
            if rounds_left == 1:
                pool &= vetting.is_examined[places]
            elif passed.mean() < 0.5 and (screened := pool & vetting.is_screened[places]).any():
                pool = screened
        return found, Pruning(np.zeros(0, int), np.full(len(places), None, object))

    def _refine(self, found: Estimate, legal: Array, model: Model) -> Estimate:
        """Until the best few have all been traced finely."""
        for _ in range(3):
            order = np.argsort(np.where(legal, found.time_ms, np.inf), kind="stable")[: legal.sum()]
            if self._refined[order[: _REFINED // 8]].all():
                break
            rows = order[~self._refined[order]][:_REFINED]
            self._refined[rows] = True
            finer = self.space.take(rows).workload(FINE_POINTS)
            for name in FIELDS:
                getattr(self.workload, name)[rows] = getattr(finer, name)
            found.put(rows, model(finer))
        return found

    def _log_error(self, kind: str) -> float:
        measured = self._fit.log_error[kind]["checked" if self.device.checked else "unchecked"]
        kinds = len({assumption.id for assumption in self.assumptions})
        return float(np.sqrt(measured**2 + kinds * _LOG_ERROR_PER_ASSUMPTION**2))

    def _assemble(self, found: Estimate, pruning: Pruning, unfit: Refusals, model: Model) -> Ranking:
        length, launchable, vetting = len(self.everything), self.launchable, self._vetting
        safety, causes = np.array(["refused"], object).repeat(length), self._refusals.reasons.copy()
        safety[self._inquiry.launchable], causes[self._inquiry.launchable] = vetting.safety, vetting.reasons
        safety[launchable[unfit.refused]] = "refused"
        causes[launchable[unfit.refused]] = unfit.reasons[unfit.refused]
        legal = safety[launchable] != "refused"
        drops = self._drops(found, pruning)
        causes[launchable[legal]] = drops[legal]
        kept, is_baseline = np.zeros((2, length), bool)
        kept[launchable[pruning.survivors]] = True
        is_baseline[self._inquiry.launchable] = vetting.is_baseline
        advice = list(group_count_advice(self.problem, vetting, self.everything))
        shortfall = "" if kept.any() else "\n  ".join([shortfall_of(vetting, self.device), *advice])

        def spread(column: Array) -> Array:
            blank = "" if column.dtype.kind in "OU" else np.nan if column.dtype.kind == "f" else 0
            full = np.full(length, blank, object if isinstance(blank, str) else column.dtype)
            full[launchable[legal]] = column[legal]
            return full[order]

        time = np.full(length, np.inf)
        time[launchable[legal]] = found.time_ms[legal]
        order = np.argsort(time, kind="stable")
        predicted = spread(found.time_ms.astype(float))
        margin = np.exp(INTERVAL_DEVIATIONS * self._log_error("absolute"))
        notes = self._notes(found, legal, model, advice if kept.any() else [])
        language = self.problem.program.language
        return Ranking(
            problem=self.problem,
            device=self.device,
            candidates=self.everything.launches.candidates.take(order),
            predicted_ms=predicted,
            low_ms=predicted / margin,
            high_ms=predicted * margin,
            bottleneck=spread(found.bottleneck),
            kept=kept[order],
            cause=causes[order],
            is_baseline=is_baseline[order],
            safety=safety[order],
            terms={name: spread(term) for name, term in found.terms.items()},
            figures={name: spread(figure) for name, figure in found.figures.items()},
            assumptions=all_worded(self.assumptions, language),
            notes=tuple(worded(note, language) for note in notes),
            log_error=self._log_error("relative"),
            origin=order,
            inquiry=self._inquiry,
            baseline_ms=self._baseline_ms(time[is_baseline], model),
            shortfall=worded(shortfall, language),
        )

    def _drops(self, found: Estimate, pruning: Pruning) -> Array:
        """Why each candidate of `space` is no survivor."""
        vetting, places, drops = self._vetting, self._places, pruning.reasons.copy()
        passed_over = ~drops.astype(bool)
        passed_over[pruning.survivors] = False
        drops[passed_over] = vetting.common_reason or Reason("unexamined")
        own = passed_over & vetting.reasons[places].astype(bool)
        drops[own] = vetting.reasons[places][own]
        return drops

    def _baseline_ms(self, listed_ms: Array, model: Model) -> float | None:
        if len(listed_ms) or not (baseline := self._vetting.baseline):
            return next((float(time) for time in listed_ms if np.isfinite(time)), None)
        return float(model(baseline.workload(FINE_POINTS // _REFINED)).time_ms[0])

    def _notes(self, found: Estimate, legal: Array, model: Model, advice: list[str]) -> Iterator[str]:
        for fault in self._vetting.own_faults.values():
            yield f"a fault of the kernel's own, for which no size is refused: {reason_for(fault)}"
        if self._vetting.ignores_baseline:
            yield "the baseline is not used, since it needs padding; give the global size as launched"
        yield from advice
        yield from oversights(self.problem, self.everything)
        if not legal.any():
            return
        best = np.flatnonzero(legal)[found.time_ms[legal].argmin()]
        warp_size, size = self.device.warp_size, self.everything.launches.candidates.local_size
        if size[self.launchable[best]].prod() % warp_size == 0:
            return
        round_sizes = np.flatnonzero(
            (size.prod(axis=1) % warp_size == 0) & (size & (size - 1) == 0).all(axis=1)
        )
        causes = dict(zip(self._inquiry.launchable.tolist(), self._vetting.reasons, strict=True))
        blocked = [row for row in round_sizes[:_REFINED] if (r := causes.get(row)) and r.id == "unguarded"]
        if blocked:
            padded = model(self.everything.take(np.array(blocked)).workload(COARSE_POINTS // 8))
            if (gain := found.time_ms[best] / padded.time_ms.min()) > 1.05:
                cause = Reason("no-guard", causes[blocked[0]].evidence[1:])
                cure = "with a guard the global size could be padded"
                yield f"{cause}; {cure}, for a predicted gain of {gain:.1f} times"
