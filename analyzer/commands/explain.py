"""`explain`: why a candidate is as fast as it is, and what would make it faster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import InputError, NoCandidateError
from ..findings.account import Account, account_of, compare, told_apart
from ..findings.explained import Explained
from ..findings.patching.patch import Patch
from ..findings.subject import Subject
from ..hardware.device import Device
from ..problem.checks import check_count
from ..problem.loading import Target, load_problem
from ..problem.model import LOCAL_NAMES, Candidates, Problem, Setting
from ..problem.names import columns_of, label, parse_number
from ..problem.space import as_column, check_columns, rows_where
from ..runtime import analysis
from ..search.customary import doubt_of, expected_ms, is_usual
from ..search.ranking import Candidate, Ranking
from ..search.study import Study
from ..words import all_worded
from .devices import choose_model

_NOTABLE = 1.005

Choice = Mapping[str, Setting] | Sequence[int]
"""Values of parameters and `local_x`..., or a work-group size. What is left out is chosen for speed."""


class Explanation(Explained):
    """Can also show itself as a page, and make a patch."""

    def html(self) -> str:
        """One page that needs no other file."""
        from ..reports.page import page

        return page(self)

    def patch(self) -> Patch:
        """Mends the mechanical findings of `at`, where execution shows the same result. Writes no file."""
        from ..findings.patching.mending import Mender

        with analysis():
            return Mender(self).patch()

    def _repr_html_(self) -> str:
        from ..reports.page import fragment

        return fragment(self)


def explain(
    problem: Target,
    device: Device | str | Path | None = None,
    at: Choice | None = None,
    against: Choice | None = None,
    registers: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Explanation:
    """Explains `at`. Raises NoCandidateError for a candidate that is refused.

    By default that is the baseline, beside the best; or the best, if there is no baseline that can run.
    """
    check_count("registers", registers)
    study = Study(load_problem(problem), choose_model(device), None, progress)
    ranking = study.ranking(registers)
    with analysis():
        first = _baseline(study, ranking, registers) if at is None else None
        if first and against is None and ranking.best and not _is_same(ranking.best, first.candidate):
            against = {}
        first = first or _account(study, ranking, _values(study.problem, {} if at is None else at), registers)
        if against is None:
            return all_worded(Explanation(ranking, first, None, ()), ranking.language)
        second = _account(study, ranking, _values(study.problem, against), registers)
    first, second = told_apart(first, second)
    return all_worded(Explanation(ranking, first, second, tuple(compare(first, second))), ranking.language)


def _baseline(study: Study, ranking: Ranking, registers: int | None) -> Account | None:
    if not study.problem.baseline:
        return None
    try:
        return _account(study, ranking, _values(study.problem, study.problem.baseline), registers)
    except NoCandidateError:
        return None


def _is_same(a: Candidate, b: Candidate) -> bool:
    return (a.settings, a.local_size) == (b.settings, b.local_size)


def _values(problem: Problem, choice: Choice) -> dict[str, Setting]:
    if not isinstance(choice, Mapping):
        if isinstance(choice, str) or len(choice) > len(LOCAL_NAMES):
            raise InputError(f"expected a size such as (32, 8) or values by name, found {choice!r}")
        choice = dict(zip(LOCAL_NAMES, choice, strict=False))
    check_columns(problem, choice)
    numbers = {name: parse_number(str(value)) for name, value in choice.items()}
    return {name: n if isinstance(n, int) else str(choice[name]) for name, n in numbers.items()}


def _matching(candidates: Candidates, values: Mapping[str, Setting]) -> Array:
    return rows_where(columns_of(candidates), values)


def _account(study: Study, ranking: Ranking, values: Mapping[str, Setting], registers: int | None) -> Account:
    problem, listed = study.problem, len(_matching(ranking.candidates, values)) > 0
    whole = ranking
    if not listed:
        study = Study(problem, study.device, {name: as_column([value]) for name, value in values.items()})
        ranking = study.ranking(registers)
    rows = _matching(ranking.candidates, values)
    # What the user leaves open is filled from the survivors first.
    tried = (*rows[ranking.kept[rows]], *(rows if values else ()))
    row = next((int(row) for row in tried if not ranking.hazard(int(row))), None)
    if row is None:
        name = label(problem, ranking.candidates, rows[0])
        raise NoCandidateError(
            f"{name} is refused: {ranking.hazard(int(rows[0]))}" if values else ranking.failure
        )
    candidate, everything = ranking[row], study.everything
    if not listed and not ranking.is_baseline[row]:
        candidate = _as_ranked(candidate, whole)
    alike = _matching(everything.launches.candidates, candidate.settings)
    shapes = everything.take(alike)
    own = _matching(shapes.launches.candidates, dict(zip(LOCAL_NAMES, candidate.local_size, strict=True)))
    shown = ranking.origin[ranking.kept | np.isin(ranking.safety, ("proved", "checked"))]
    subject = Subject(
        problem,
        shapes.take(own[:1]),
        registers,
        shapes,
        np.isin(alike, study.launchable),
        np.isin(alike, shown),
    )
    account = account_of(subject, candidate, row + 1 if listed else None)
    is_best = listed and bool(ranking.kept[row]) and row == int(ranking.kept.argmax())
    own_ms = float(subject.estimate.time_ms[0])
    is_doubted = _expected_ms(own_ms, candidate, whole) > _NOTABLE * own_ms and not ranking.is_baseline[row]
    return replace(
        account,
        is_baseline=bool(ranking.is_baseline[row]),
        is_best=is_best,
        doubted_ms=own_ms if is_doubted else None,
    )


def _expected_ms(time_ms: float, candidate: Candidate, ranking: Ranking) -> float:
    """As `rank` would show that time among the sizes of `ranking`."""
    usual = is_usual(np.vstack([candidate.local_size, ranking.candidates.local_size]))
    legal = np.append(True, ranking.kept | np.isin(ranking.safety, ("proved", "checked")))
    usual[1:] |= ranking.is_baseline
    doubt = doubt_of(ranking.log_error, ranking.device)
    return float(expected_ms(np.append(time_ms, ranking.predicted_ms), usual, legal, doubt)[0])


def _as_ranked(candidate: Candidate, ranking: Ranking) -> Candidate:
    """One from outside the space meets the same doubt as an unusual size inside it."""
    assert candidate.predicted_ms and candidate.low_ms and candidate.high_ms
    scale = _expected_ms(candidate.predicted_ms, candidate, ranking) / candidate.predicted_ms
    return replace(
        candidate,
        predicted_ms=candidate.predicted_ms * scale,
        low_ms=candidate.low_ms * scale,
        high_ms=candidate.high_ms * scale,
        gain=candidate.gain and candidate.gain / scale,
    )
