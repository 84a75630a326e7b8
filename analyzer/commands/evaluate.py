"""`evaluate`: score the model and baselines against measured tables."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..errors import InputError, WgpruneError
from ..estimate.constants import Fit
from ..estimate.fitting import Sample, fit
from ..estimate.timing import SWITCHES
from ..files import make_folder
from ..harness.datasets import Measured, find_tables
from ..harness.methods import BASELINES, MODEL, Ranker
from ..harness.scoring import Evaluation, Plan, score_table
from ..problem.loading import load_problem
from ..problem.model import Problem
from ..reports.evaluation import SAVED_FILES, save_evaluation
from ..reports.outputs import check_output

Result = TypeVar("Result")
LeaveOut = Literal["family", "device"]

MAX_RUNS = 10_000
# The analysis changes interpreter-wide settings, so the threads of one process take turns.
_TURN = threading.Lock()


def evaluate(
    folder: str | Path,
    only: str | None = None,
    *,
    rankers: Mapping[str, Ranker] | None = None,
    without: str | Sequence[str] = (),
    leave_out: LeaveOut | None = None,
    fit_also: Sequence[str | Path] = (),
    runs: int = 10,
    executor: Executor | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
) -> Evaluation:
    """Scores the model, the baselines and `rankers` on the folder's tables whose names match `only`.

    `without` names terms of the model to switch off, one at a time, or is "all". With `leave_out`, each table
    meets a model refitted to the folder's other families or devices, and to those in the folders `fit_also`.
    `runs` is the length of the search. `out` is a folder for the scores and plots. Tables that cannot be used
    are listed in `failed`.
    """
    plan = _plan(rankers or {}, without, runs)
    if leave_out not in (None, "family", "device"):
        raise InputError(f"leave_out: expected family or device, found {leave_out!r}")
    if fit_also and not leave_out:
        raise InputError("fit_also: nothing is refitted without leave_out")
    tables, pool = find_tables(folder, only), _Pool(executor, progress)
    if out is not None:
        _prepare_folder(Path(out), find_tables(folder))
    fits: Mapping[str, Fit | None] = dict.fromkeys(table.name for table in tables)
    if leave_out:
        further = [
            replace(table, name=f"{other}/{table.name}") for other in fit_also for table in find_tables(other)
        ]
        fits = _left_out_fits(pool, tables, find_tables(folder) + further, leave_out)
    scored = pool.map(
        "scored", score_table, {t.name: (t, plan, fits[t.name]) for t in tables if t.name in fits}
    )
    if not scored:
        raise InputError("\n".join(f"{name}: {cause}" for name, cause in pool.failed.items()))
    evaluation = Evaluation(tuple(scored.values()), pool.failed, runs, leave_out)
    if out is not None:
        save_evaluation(evaluation, Path(out))
    return evaluation


def _prepare_folder(out: Path, tables: Sequence[Measured]) -> None:
    """Fails before the work, not after it."""

    @cache
    def problem_in(file: Path) -> Problem | None:
        with suppress(InputError):  # Scoring its tables says why.
            return load_problem(file)
        return None

    make_folder(out)
    files = [file for table in tables for file in (table.table_file, table.problem_file)]
    for name in SAVED_FILES:
        check_output(out / name, chain(files, map(problem_in, {table.problem_file for table in tables})))


def _plan(rankers: Mapping[str, Ranker], without: str | Sequence[str], runs: int) -> Plan:
    if not isinstance(runs, int) or not 0 <= runs <= MAX_RUNS:
        raise InputError(f"runs: expected a whole number from 0 to {MAX_RUNS:,}, found {runs}")
    known = {term.lower(): [term] for term in SWITCHES} | {"all": list(SWITCHES)}
    terms = []
    for word in [without] if isinstance(without, str) else without:
        if (spelling := word.lower().replace("-", " ").replace("_", " ").strip()) not in known:
            raise InputError(f"without: no term {word!r}; choose among {', '.join(SWITCHES)}, or all")
        terms += known[spelling]
    if taken := {MODEL, *BASELINES, *(f"without {term}" for term in terms)}.intersection(rankers):
        raise InputError(f"rankers: {min(taken)!r} names a built-in method; choose another name")
    return Plan(rankers, tuple(dict.fromkeys(terms)), runs)


class _Pool:
    """Runs named tasks, here or on an executor. One that meets bad input does not stop the others."""

    def __init__(self, executor: Executor | None, progress: Callable[[str], None] | None) -> None:
        self._executor, self._say = executor, progress or (lambda _: None)
        self.failed: dict[str, str] = {}

    def map(self, verb: str, task: Callable[..., Result], calls: Mapping[str, Any]) -> dict[str, Result]:
        """`calls` has each task's arguments."""
        futures, results = [], {}
        self._say(f"0/{len(calls)} {verb}")
        try:
            if self._executor:
                futures += [self._executor.submit(_attempt, name, task, *calls[name]) for name in calls]
                outcomes = (future.result() for future in as_completed(futures))
            else:
                outcomes = (_attempt(name, task, *calls[name]) for name in calls)
            for name, outcome in outcomes:
                results[name] = outcome
                self._say(f"{len(results)}/{len(calls)} {verb} {name}")
        finally:
            for future in futures:
                future.cancel()
        self.failed |= {name: str(results[name]) for name in calls if isinstance(results[name], WgpruneError)}
        return {name: results[name] for name in calls if not isinstance(results[name], WgpruneError)}


def _attempt(name: str, task: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    try:
        with _TURN:
            return name, task(*arguments)
    except WgpruneError as error:
        return name, error


def _left_out_fits(
    pool: _Pool, tables: Sequence[Measured], everything: Sequence[Measured], leave_out: LeaveOut
) -> dict[str, Fit]:
    """For each of `tables`, a fit that saw nothing of its family or device."""

    def group_of(sample: Sample) -> str:
        name = sample.family if leave_out == "family" else sample.device.name
        return f"{name} (CPU)" if sample.device.is_cpu else name

    def others(left_out: Sample) -> list[Sample]:
        """CPUs and GPUs have separate models."""
        alike = (s for s in samples.values() if s.device.is_cpu == left_out.device.is_cpu)
        return [s for s in alike if group_of(s) != group_of(left_out)]

    samples = pool.map("traced", Measured.sample, {table.name: (table,) for table in everything})
    groups = {table.name: group_of(samples[table.name]) for table in tables if table.name in samples}
    folds = {group: (others(samples[name]),) for name, group in groups.items()}
    fits = pool.map("refitted without", fit, folds)
    return {name: fits[group] for name, group in groups.items() if group in fits}
