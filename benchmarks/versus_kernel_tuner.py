"""Kernel Tuner's strategies, in simulation mode, beside wgprune's search on the same measured tables.

Every search sees the rows that ran and no others. A strategy gets one budget, of --runs, and its figure for
fewer runs is what it had found by then. Kernel Tuner's curves are kept in --cache and never computed twice.
"""

import argparse
import io
import json
import random
import sys
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import kernel_tuner
import numpy as np
from constraint import FunctionConstraint

import wgprune
from wgprune.harness.datasets import Measured, find_tables

TEN_TABLES = "gemm-4096/(a100|rtx|gtx|titan|mi50)|^convolution/(a100|rtx|gtx|titan|radeon)"
STRATEGIES = (
    "genetic_algorithm",
    "bayes_opt",
    "dual_annealing",
    "pso",
    "greedy_ils",
    "hybrid_vndx",
    "adaptive_tabu_greywolf",
)
SHOWN_RUNS = (1, 5, 10, 20, 50, 100, 200)


class Simulation:
    """A measured table as a Kernel Tuner cache."""

    def __init__(self, table: Measured, folder: Path) -> None:
        timings = table.load()
        ran = np.isfinite(timings.time_ms)
        columns = {name: column[ran].tolist() for name, column in timings.rows.items()}
        self.times = dict(
            zip(zip(*columns.values(), strict=True), timings.time_ms[ran].tolist(), strict=True)
        )
        self.parameters = {name: sorted(set(column)) for name, column in columns.items()}
        entries = {
            ",".join(map(str, row)): dict(zip(columns, row, strict=True), time=time_ms)
            for row, time_ms in self.times.items()
        }
        header = {"device_name": table.device, "kernel_name": "k", "tune_params_keys": [*columns]}
        self.cache = folder / "cache.json"
        self.cache.write_text(json.dumps({**header, "tune_params": self.parameters, "cache": entries}))

    def curve(self, strategy: str, seed: int, runs: int) -> list[float]:
        """The fraction of the optimum after each distinct candidate."""
        random.seed(seed)
        np.random.seed(seed)
        times = self.times
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            results, _ = kernel_tuner.tune_kernel(
                "k",
                "__kernel void k(int n) {}",
                1,
                [np.int32(1)],
                self.parameters,
                restrictions=[FunctionConstraint(lambda *row: row in times)],
                strategy=strategy,
                strategy_options={"max_fevals": runs},
                cache=self.cache,
                simulation_mode=True,
                quiet=True,
                seed=seed,
            )
        rows = dict.fromkeys(tuple(result[name] for name in self.parameters) for result in results)
        found = np.minimum.accumulate([times[row] for row in rows if row in times][:runs])
        return (min(times.values()) / np.pad(found, (0, runs - len(found)), "edge")).tolist()


def their_curves(tables: list[Measured], options: argparse.Namespace) -> dict[str, np.ndarray]:
    """For each strategy, the mean over tables and seeds."""
    known = json.loads(options.cache.read_text()) if options.cache.exists() else {}
    curves: dict[str, list[list[float]]] = {strategy: [] for strategy in options.strategies}
    for table in tables:
        with tempfile.TemporaryDirectory() as folder:
            simulation = None
            for strategy in options.strategies:
                for seed in range(options.seeds):
                    if (key := f"{table.name} {strategy} {seed} {options.runs}") not in known:
                        simulation, started = (
                            simulation or Simulation(table, Path(folder)),
                            time.process_time(),
                        )
                        known[key] = simulation.curve(strategy, seed, options.runs)
                        options.cache.write_text(json.dumps(known))
                        print(f"{key}: {time.process_time() - started:.1f} s", file=sys.stderr)
                    curves[strategy].append(known[key])
    return {strategy: np.mean(found, axis=0) for strategy, found in curves.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="measured tables, as `wgprune evaluate` reads them")
    add("--only", default=TEN_TABLES, metavar="REGEX")
    add("--strategies", nargs="+", default=STRATEGIES)
    add("--seeds", type=int, default=5)
    add("--runs", type=int, default=200)
    add("--cache", type=Path, default=Path(tempfile.gettempdir()) / "kt-curves.json")
    add("--plot", type=Path, metavar="FILE.png")
    options = parser.parse_args()

    tables = find_tables(options.folder, options.only)
    theirs = their_curves(tables, options)
    evaluation = wgprune.evaluate(options.folder, options.only, runs=options.runs)
    ours = {
        label: np.mean([table.scores[method].curve for table in evaluation.tables], axis=0)
        for label, method in {"wgprune": "model", "random": "random"}.items()
    }
    best = {"best of Kernel Tuner": np.max(list(theirs.values()), axis=0)}
    shown = [runs for runs in SHOWN_RUNS if runs <= options.runs]
    print(f"Fraction of the optimum: mean of {len(evaluation.tables)} tables, {options.seeds} seeds")
    print(f"{'runs':24}" + "".join(f"{runs:7}" for runs in shown))
    for label, curve in (ours | best | theirs).items():
        print(f"{label:24}" + "".join(f"{curve[runs - 1]:7.3f}" for runs in shown))
    if options.plot:
        from wgprune.reports.evaluation_plots import plot_curves

        plot_curves(ours | theirs, f"Mean of {len(tables)} tables").savefig(options.plot)


if __name__ == "__main__":
    main()
