"""`tune`: prune, then confirm by real runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..confirm.bench import Bench, open_bench
from ..confirm.calibration.guesses import measure_guesses
from ..confirm.driver.discovery import started_device
from ..confirm.driver.executor import Executor
from ..confirm.results import Tuning
from ..confirm.tuning.confirmation import confirm
from ..confirm.tuning.replay import replay_table
from ..errors import InputError
from ..hardware.catalogue import load_device
from ..hardware.device import Device
from ..hardware.live import describe
from ..problem.arguments import given_data
from ..problem.checks import check_count
from ..problem.loading import Target, load_problem
from ..problem.model import Problem
from ..problem.tables import as_rows, read_table
from ..search.ranking import Ranking
from ..search.study import rank_candidates
from .devices import choose_model
from .rank import Rows, legal

MAX_TIMEOUT_S = 1_000_000


def tune(
    problem: Target,
    device: Device | str | Path | None = None,
    on: str | None = None,
    budget: int | None = None,
    replay: str | Path | None = None,
    candidates: Rows | None = None,
    store: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
    *,
    timeout_s: float | None = None,
    fresh: bool = False,
) -> Tuning:
    """Finds the fastest candidate whose output is right. If none is confirmed, `failure` says why.

    `device` is the model, by default that of the live device `on`. `budget` is the number of candidates
    to time; without it the search stops when further runs are unlikely to gain. `replay` is a table of
    times to use in place of runs. `timeout_s` is the deadline for one build or launch. `fresh` discards
    what the store holds for this problem. Raises NoCandidateError if no candidate is legal.
    """
    check_count("budget", budget)
    problem = load_problem(problem)
    if replay is None:
        with live_bench(problem, device, on, candidates, store, progress, timeout_s, fresh) as bench:
            return confirm(bench, budget, progress)
    if candidates is not None:
        raise InputError("--replay and --candidates both give the space; keep one of the two")
    table = read_table(replay, problem)
    if table.time_ms is None:
        raise InputError(f"{replay}: no column time_ms to replay")
    ranking = legal(
        rank_candidates(problem, choose_model(device), as_rows(table.columns, problem), None, progress, True)
    )
    if len(ranking) > len(table):
        raise InputError(f"{replay}: no column local_x to say which work-group size each time is of")
    return replay_table(ranking, table, budget, progress)


@contextmanager
def live_bench(
    problem: Problem,
    device: Device | str | Path | None,
    on: str | None,
    candidates: Rows | None,
    store: str | Path | None,
    progress: Callable[[str], None] | None,
    timeout_s: float | None,
    fresh: bool,
) -> Iterator[Bench]:
    """The live device, with the problem ranked for it."""
    if problem.program.language != "opencl":
        raise InputError(
            "only OpenCL is run here. Kernel Tuner runs CUDA and HIP, and takes this search in one line:\n"
            "  tune_kernel(..., strategy=wgprune.kernel_tuner.Strategy())\n"
            "`rank`, `prune` and `tune --replay` need no run"
        )
    if timeout_s is not None and not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise InputError(f"timeout: expected seconds above 0 and up to {MAX_TIMEOUT_S:,}, found {timeout_s}")
    with started_device(on) as (live, spare):
        if device is None:
            measure_guesses(live, progress, spare)
        own = describe(live)
        model = own if device is None else load_device(device)
        is_own = model.name == own.name
        notes = () if is_own else (f"the model is {model.name}, but the kernel runs on {live.name}",)

        rows = None if candidates is None else as_rows(candidates, problem)

        def ranked(registers: int | None) -> Ranking:
            ranking = legal(rank_candidates(problem, model, rows, registers, progress, will_run=True))
            return replace(ranking, notes=(*ranking.notes, *notes))

        executor = Executor(live, given_data(problem), timeout_s, spare)
        with open_bench(ranked(None), live, executor, store, fresh) as bench:
            # Without parameters, one build speaks for every candidate.
            if is_own and not problem.parameters and (registers := bench.driver_registers()):
                bench.adopt(ranked(registers))
            yield bench
