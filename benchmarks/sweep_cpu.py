"""Records a table of each corpus kernel on a live CPU, for `wgprune evaluate`.

    python benchmarks/sweep_cpu.py FOLDER [--only REGEX]

`record` checks the outputs and saves the predictions. Other programs disturb a CPU's times, so the rows are
then timed again in shuffled passes, and in this process, whose priority can be raised. The table has each
row's least time, and DEVICE.passes.csv.gz that of each pass. The model has no say in which rows are timed.
"""

import argparse
import csv
import gzip
import random
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from sweep_corpus import table_rows

import wgprune
from wgprune.arrays import Array
from wgprune.confirm.driver.launch import Launch
from wgprune.confirm.driver.service import Service
from wgprune.confirm.planning.jobs import plan_job
from wgprune.hardware.live import LiveDevice
from wgprune.harness.methods import BASELINES
from wgprune.problem.arguments import given_data
from wgprune.problem.loading import corpus
from wgprune.problem.names import key_columns

PASSES = 6
LAUNCHES = 2
"""Of a row in each pass."""
SAMPLE = 13
SMALL = {
    "bias_gelu": {"ROWS": 256},
    "black_scholes": {"N": 250_000},
    "convolution": {"WIDTH": 960, "HEIGHT": 540},
    "downsample": {"WIDTH": 480, "HEIGHT": 270},
    "fermi_reuse": {"N": 288},
    "fft_local": {"BATCH": 512},
    "fft_pass": {"N": 1 << 20},
    "gemm_pipelined": {"M": 384, "N": 384},
    "histogram": {"N": 1 << 21, "ITEMS": 65536},
    "kmeans": {"N": 65536},
    "loop_nest": {"M": 384, "N": 512},
    "mandelbrot": {"WIDTH": 768, "HEIGHT": 512},
    "matmul_naive": {"M": 256, "N": 384},
    "matmul_tiled": {"M": 256, "N": 384},
    "nbody": {"N": 2048},
    "scan": {"ROWS": 512},
    "sobel": {"WIDTH": 640, "HEIGHT": 360},
    "softmax": {"ROWS": 1024},
}
"""Sizes that take milliseconds on two cores. Other kernels keep their own."""


def rows_of(problem: wgprune.Problem, device: Path | str) -> dict[str, list]:
    """A sample, and the habitual group of 256 work-items."""
    ranking = wgprune.rank(problem, device)
    rows, legal = table_rows(ranking, SAMPLE), ranking.take(~ranking.refused)
    if problem.parameters:
        return rows
    habit = key_columns(problem, legal.candidates, [BASELINES["256 work-items"](legal).argmin()])
    distinct = dict.fromkeys(zip(*([*rows[name], *habit[name]] for name in rows), strict=True))
    return dict(zip(rows, map(list, zip(*distinct, strict=True)), strict=True))


def launches_of(ranking: wgprune.Ranking) -> dict[tuple, Launch]:
    rows = (~ranking.refused).nonzero()[0]
    keys = zip(*key_columns(ranking.problem, ranking.candidates, rows).values(), strict=True)
    return {key: plan_job(ranking, row, {}).launch for key, row in zip(keys, rows, strict=True)}


def retime(table: Path, live: LiveDevice, given: Mapping[str, Array], launches: dict[tuple, Launch]) -> None:
    service, shuffler = Service(), random.Random(0)
    service.open(live, given)
    times_ms: dict[tuple, list[float]] = {key: [] for key in sorted(launches)}
    for _ in range(PASSES):
        for key in shuffler.sample(list(times_ms), len(times_ms)):
            service.load(launches[key])
            times_ms[key].append(float(f"{min(service.run() for _ in range(LAUNCHES)):.4g}"))
    header = gzip.decompress(table.read_bytes()).decode().splitlines()[0].split(",")
    write_rows(table, [header, *([*key, min(times), "ok"] for key, times in times_ms.items())])
    header[-2:] = (f"pass_{number + 1}_ms" for number in range(PASSES))
    passes = table.with_name(table.name.replace(".csv", ".passes.csv"))
    write_rows(passes, [header, *([*key, *times] for key, times in times_ms.items())])


def write_rows(path: Path, rows: list[list]) -> None:
    with gzip.open(path, "wt", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def sweep(name: str, folder: Path, on: str | None) -> None:
    problem = wgprune.load_problem(name, defines=SMALL.get(name, {}))
    with tempfile.TemporaryDirectory() as scratch:
        rows, store = rows_of(problem, "generic-cpu"), Path(scratch, "store")
        [recording] = wgprune.record({name: problem}, folder, on=on, candidates=rows, store=store)
    if failed := [trial for trial in recording.trials if trial.status != "ok"]:
        raise SystemExit(f"{name}: {failed[0].status}: {failed[0].detail}")
    retime(recording.table, recording.live, given_data(problem), launches_of(recording.ranking))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the names of kernels")
    parser.add_argument("--on", help="the live device, as for `wgprune tune`")
    options = parser.parse_args()
    for name in filter(re.compile(options.only).search, corpus()):
        sweep(name, options.folder, options.on)
        print(name, flush=True)


if __name__ == "__main__":
    main()
