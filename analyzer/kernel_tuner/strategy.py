"""A search strategy for Kernel Tuner, and survivors as a restriction for its own strategies."""

import re
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from kernel_tuner import tune_kernel, util

from ..commands.rank import legal
from ..confirm.driver.discovery import find_devices
from ..confirm.results import Trial
from ..confirm.storage.identity import Choice
from ..confirm.tuning.loop import BASELINE, Search
from ..console import Progress
from ..errors import InputError, NoCandidateError
from ..hardware.catalogue import load_device
from ..hardware.device import Device
from ..hardware.live import describe
from ..harness.datasets import device_called, places_in
from ..problem.loading import load_problem
from ..problem.model import LOCAL_NAMES
from ..problem.names import columns_of
from ..problem.space import rows_where
from ..problem.tables import BLOCK_SIZE_NAMES
from ..reports.ranking import remarks
from ..search.ranking import Ranking
from ..search.study import rank_candidates
from .configurations import Configurations
from .script import LANGUAGES, problem_of

_MAX_OPENING_FAULTS = 10
"""So many faults before any success point at the script, not at single configurations."""
_DRIVERS = ("pyopencl", "pycuda", "cupy")
_OF_CUDA = re.compile("CUDA|NVRTC|HIP|hipError")
"""Kernel Tuner raises the errors of cuda-python and hip-python as RuntimeError."""
_TIMINGS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")


@dataclass(frozen=True, eq=False)  # Kernel Tuner hashes a strategy, and a baseline cannot be hashed.
class Strategy:
    """For `tune_kernel(..., strategy=Strategy())`: the search of `wgprune tune`, run by Kernel Tuner.

    `device` is the model, by default that of the device which Kernel Tuner runs on or simulates.
    `baseline` is the configuration that you trust today. `may_differ` is as in a problem file.
    """

    device: Device | str | Path | None = None
    baseline: Mapping[str, Any] | None = None
    may_differ: str | Sequence[str] = ()

    def tune(self, searchspace: Any, runner: Any, tuning_options: Any) -> list[dict[str, Any]]:
        """Called by Kernel Tuner."""
        if tuning_options.objective != ["time"] or tuning_options.objective_higher_is_better != [False]:
            message = "wgprune searches for the shortest time; the objective chooses among what it tries"
            warnings.warn(message, stacklevel=3)
        started = time.perf_counter()
        with Progress(runner.quiet) as progress:
            runs = _Runs(*_rank(searchspace, runner, self, progress), runner, tuning_options, started)
        for remark in () if runner.quiet else remarks(runs.ranking):
            print(remark)
        budget, baseline = tuning_options.strategy_options.get("max_fevals"), runs.ranking.problem.baseline
        first = rows_where(columns_of(runs.ranking.candidates), baseline) if baseline and budget != 1 else ()
        search = Search(runs, [(int(row), BASELINE) for row in first])
        # From here on, Kernel Tuner prints a line for each run.
        with suppress(util.StopCriterionReached):
            search.run(budget, None)
        runs.raise_if_all_faulty()
        trials = (search.explained(row, runs.trial(row)) for row in search.reasons)
        return [result | {"wgprune": trial.why} for result, trial in zip(runs.results, trials, strict=True)]

    def restriction(self, *arguments: Any, **keywords: Any) -> str:
        """Takes the arguments of `tune_kernel`, and gives a restriction that only the survivors satisfy."""
        progress = Progress(bool(keywords.get("quiet")))
        found = _Survivors(self, progress)
        keywords |= {"strategy": found, "strategy_options": None}
        # Kernel Tuner adds to the list of observers, and writes to a cache unless it simulates.
        keywords |= {"quiet": True, "parallel": False, "observers": list(keywords.get("observers") or ())}
        if not keywords.get("simulation_mode"):
            keywords["cache"] = None
        with progress:
            progress("listing the configurations")
            tune_kernel(*arguments, **keywords)
        return found.restriction


def restriction(ranking: Ranking, block_size_names: Sequence[str] = BLOCK_SIZE_NAMES) -> str:
    """The survivors of `wgprune.rank` or `prune`, as a restriction for Kernel Tuner.

    Where the problem leaves the work-group size free, that goes under `block_size_names`.
    """
    problem, columns = ranking.problem, columns_of(legal(ranking).candidates.take(ranking.kept))
    chosen = {name: columns[name] for name in problem.parameters}
    if problem.local_size is None:
        if len(block_size_names) < len(problem.global_size):
            raise InputError(f"block_size_names: the launch has {len(problem.global_size)} dimensions")
        sizes = zip(block_size_names, LOCAL_NAMES[: len(problem.global_size)], strict=False)
        chosen |= {name: columns[size] for name, size in sizes}
    return _membership(list(chosen), zip(*(column.tolist() for column in chosen.values()), strict=True))


class _Survivors:
    """A strategy that runs nothing."""

    def __init__(self, strategy: Strategy, progress: Progress) -> None:
        self._strategy, self._progress, self.restriction = strategy, progress, ""

    def tune(self, searchspace: Any, runner: Any, _: Any) -> None:
        ranking, configuration_of = _rank(searchspace, runner, self._strategy, self._progress)
        survivors = map(configuration_of, np.flatnonzero(ranking.kept).tolist())
        self.restriction = _membership(searchspace.param_names, survivors)


def _rank(
    searchspace: Any, runner: Any, strategy: Strategy, progress: Progress
) -> tuple[Ranking, Callable[[int], tuple[Any, ...]]]:
    """With a function that gives the configuration of a row."""
    if not hasattr(runner, "kernel_source"):
        raise InputError(
            "wgprune runs one configuration at a time; turn `parallel` off, or use a restriction"
        )
    if (language := runner.kernel_source.lang) not in LANGUAGES:
        raise InputError(
            f"wgprune reads OpenCL, CUDA and HIP, and Kernel Tuner takes this kernel for {language}"
        )
    if not searchspace.list:
        raise NoCandidateError("no configuration satisfies the restrictions")
    device = _device_of(runner) if strategy.device is None else load_device(strategy.device)
    progress(f"reading {len(searchspace.list):,} configurations")
    tune_params = dict(zip(searchspace.param_names, searchspace.params_values, strict=True))
    configurations = Configurations(tune_params, searchspace.list)
    trusted = None if strategy.baseline is None else configurations.row_of(strategy.baseline, "baseline")
    problem, rows = problem_of(runner, configurations, device)
    baseline = None if trusted is None else {name: column[trusted].item() for name, column in rows.items()}
    problem = load_problem(problem, baseline=baseline, may_differ=strategy.may_differ)
    ranking = legal(rank_candidates(problem, device, rows, progress=progress))
    places = places_in(rows, ranking.candidates)
    return ranking, lambda row: tuple(configurations[places[row]].values())


def _membership(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def listed(texts: Iterable[str]) -> str:
        return ("{}" if len(names) == 1 else "({})").format(", ".join(texts))

    # numpy's scalars name their type in `repr`.
    spelled = (listed(repr(str(v)) if isinstance(v, str) else str(v) for v in row) for row in rows)
    return f"{listed(names)} in [{', '.join(spelled)}]"


def _device_of(runner: Any) -> Device:
    environment = runner.get_device_info().get_environment()
    name = environment["device_name"].strip()
    if runner.simulation_mode or runner.kernel_source.lang != "OPENCL":
        with suppress(InputError):
            return device_called(name)
    if same := [live for live in find_devices() if live.name == name]:
        return describe(max(same, key=lambda live: live.platform == environment.get("platform_name")))
    raise InputError(f"no model of the device {name!r} is known; choose one with Strategy(device=...)")


class _Runs:
    """Kernel Tuner's runner, as the search's source of times."""

    def __init__(
        self,
        ranking: Ranking,
        configuration_of: Callable[[int], Any],
        runner: Any,
        options: Any,
        started_s: float,
    ) -> None:
        self.ranking, self._configuration_of = ranking, configuration_of
        self._runner, self._options, self._resumed_s = runner, options, started_s
        self._trials: dict[int, Trial] = {}
        self._faults: list[Exception] = []
        self.results: list[dict[str, Any]] = []

    def attempt(self, row: int) -> bool:
        self._runner.add_strategy_time(time.perf_counter() - self._resumed_s)
        if (result := self._run(self._configuration_of(row))) is None:
            raise util.StopCriterionReached
        self.results.append(result)
        if len(self._faults) == _MAX_OPENING_FAULTS:
            self.raise_if_all_faulty()
        time_ms = None if "__error__" in result or not result["time"] > 0 else float(result["time"])
        choice, predicted_ms = Choice.at(self.ranking.candidates, row), float(self.ranking.predicted_ms[row])
        self._trials[row] = Trial.of(
            self.ranking, choice, predicted_ms, "ok" if time_ms else "launch_failed", time_ms
        )
        self._resumed_s = time.perf_counter()
        return True

    def trial(self, row: int) -> Trial:
        return self._trials[row]

    def raise_if_all_faulty(self) -> None:
        if self._faults and all("__error__" in result for result in self.results):
            raise self._faults[0]

    def _run(self, configuration: Any) -> dict[str, Any] | None:
        """None once the budget is spent. Kernel Tuner itself would end at a build error or a wrong result."""
        try:
            result: dict[str, Any] | None = self._runner.run([configuration], self._options)[0]
        except Exception as error:
            is_of_driver = type(error).__module__.startswith(_DRIVERS) or _OF_CUDA.search(str(error))
            if not (is_of_driver or "verification failed" in str(error)):
                raise
            self._faults.append(error)
            named = dict(zip(self._options.tune_params, configuration, strict=True))
            warnings.warn(f"going on past {named}: {error}", stacklevel=2)
            is_of_build = re.search("BUILD_PROGRAM|NVRTC|HIPRTC|Compile", f"{type(error).__name__} {error}")
            kind = util.CompilationFailedConfig if is_of_build else util.RuntimeFailedConfig
            return named | dict.fromkeys(_TIMINGS, 0.0) | {"__error__": kind()}
        return result
