"""Tunes each corpus kernel in 10 runs on a live device, then records a table of it for `wgprune evaluate`.

    python benchmarks/sweep_corpus.py FOLDER [--large] [--only REGEX]

A table has every legal candidate, or else those that people try by habit and a seeded sample of the rest.
The model has no say in which. The trials of `tune`, which had the whole space, go to CASE/DEVICE.tuning.csv.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import wgprune
from wgprune.commands.record import shuffled_rows
from wgprune.problem.loading import corpus
from wgprune.problem.names import key_columns
from wgprune.reports.tuning import write_tuning

RUNS = 10
HABITUAL_ITEMS = 32
LARGE = {
    "axpy_vector": {"N": 32_000_003, "ITEMS": 1 << 20},
    "bias_gelu": {"ROWS": 8192},
    "bitonic_step": {"N": 1 << 24},
    "black_scholes": {"N": 8_000_000},
    "convolution": {"WIDTH": 3840, "HEIGHT": 2160},
    "copy": {"WIDTH": 4096, "HEIGHT": 4096},
    "fermi_coalesced": {"N": 3072},
    "fermi_reuse": {"N": 1152},
    "fermi_scattered": {"N": 3072},
    "fft_local": {"BATCH": 16384},
    "fft_pass": {"N": 1 << 23},
    "floyd_warshall": {"N": 3840},
    "gemm_pipelined": {"M": 2048, "N": 2048, "K": 2048},
    "gemv": {"ROWS": 32768, "COLS": 1024},
    "gemv_blocked": {"ROWS": 8192, "COLS": 4096},
    "grayscale": {"PIXELS": 33_177_600},
    "histogram": {"N": 1 << 26},
    "kmeans": {"N": 1 << 21},
    "loop_nest": {"M": 1536, "N": 2048, "K": 256},
    "mandelbrot": {"WIDTH": 3072, "HEIGHT": 2048},
    "matmul_naive": {"M": 1024, "N": 1024, "K": 1024},
    "matmul_tiled": {"M": 2048, "N": 2048, "K": 1024},
    "max_pool": {"CHANNELS": 512},
    "nbody": {"N": 32768},
    "reduction": {"ROWS": 8192},
    "scan": {"ROWS": 8192},
    "sobel": {"WIDTH": 2560, "HEIGHT": 1440},
    "softmax": {"ROWS": 16384},
    "spmv_ell": {"BATCH": 1024},
    "stencil": {"WIDTH": 4096, "HEIGHT": 4096},
    "stencil_3d": {"NX": 256, "NY": 192, "NZ": 192},
    "symv": {"N": 6144},
    "transpose": {"WIDTH": 4096, "HEIGHT": 4096},
    "vector_add": {"N": 1 << 24},
}
"""Sizes that outlast a launch and outgrow the caches of a large GPU. Other kernels keep their own."""


def table_rows(ranking: wgprune.Ranking, sample: int) -> dict[str, list]:
    """Up to `sample` shapes of powers of two and as many others; with parameters, twice `sample` of any."""
    problem, legal = ranking.problem, shuffled_rows(ranking, 0)
    items = ranking.candidates.local_size[legal].prod(axis=1)
    habitual = (np.bitwise_count(items) == 1) & (items >= HABITUAL_ITEMS) & (not problem.parameters)
    rows = [*legal[habitual][:sample], *legal[~habitual][: sample * (2 if problem.parameters else 1)]]
    return key_columns(problem, ranking.candidates, rows)


def measure(name: str, options: argparse.Namespace, store: Path) -> str:
    problem = wgprune.load_problem(name, defines=LARGE.get(name, {}) if options.large else {})
    tuning = wgprune.tune(problem, on=options.on, budget=RUNS, store=store)
    rows = table_rows(tuning.ranking, options.sample)
    [recording] = wgprune.record({name: problem}, options.folder, on=options.on, candidates=rows, store=store)
    with Path(str(recording.table).replace(".csv.gz", ".tuning.csv")).open("w", newline="") as file:
        write_tuning(file, tuning, "csv")
    failed = [f"{t.status}: {t.detail}" for t in (*tuning.trials, *recording.trials) if t.status != "ok"]
    return f"{len(recording.trials)} rows, {len(failed)} failed {failed[0] if failed else ''}"


def sweep(options: argparse.Namespace, store: Path, name: str) -> None:
    started = time.perf_counter()
    try:
        outcome = measure(name, options, store)
    except wgprune.WgpruneError as error:
        outcome = f"FAILED: {error}"
    print(f"{name}: {time.perf_counter() - started:.1f} s, {outcome}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="larger problems, for a large GPU")
    parser.add_argument("--only", default="", help="a pattern for the names of kernels")
    parser.add_argument("--sample", type=int, default=60, help="rows of each kind in a table")
    parser.add_argument("--jobs", type=int, default=1, help="kernels at a time")
    parser.add_argument("--on", help="the live device, as for `wgprune tune`")
    options = parser.parse_args()
    names = filter(re.compile(options.only).search, corpus())
    # Processes that share a store take turns on the device.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(options.jobs) as pool:
        list(pool.map(partial(sweep, options, Path(scratch, "store")), names))


if __name__ == "__main__":
    main()
