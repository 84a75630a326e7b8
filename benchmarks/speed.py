"""Times ranking and the search against one uncached PoCL build of the same kernel.

python benchmarks/speed.py DATA/measured
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from pocl_build import build_seconds

import wgprune
from wgprune.search.learner import Learner

REPEATS = 5
LARGER = ["--global", "20480,20480", "--arg", "cols=20480", "--arg", f"elements={20480**2}"]
LARGER += ["--size", f"in={20480**2}", "--size", f"out={20480**2}"]
COMMANDS = [
    ("box-stencil-r5-2048", "gtx-titan", [], "8 builds"),
    ("box-stencil-r5-2048", "gtx-titan", LARGER, "8 builds"),
    ("clblast-gemm-4096", "rtx-3090", [], "15 builds"),
    ("cltune-gemm-2048", "gtx-680", [], "24 builds, 500 MB"),
]
# Linux counts a parent's memory in its child's peak, so a small process stands between them.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
rows = subprocess.run(sys.argv[1:], check=True, capture_output=True).stdout.count(b"\\n") - 1
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, rows)
"""


def one_build(problem, ranking):
    """Of the best candidate."""
    program = problem.program
    macros = [f"-D{name}={value}" for name, value in {**program.defines, **ranking.best.settings}.items()]
    source = "\n".join(part.text for part in program.sources)
    return build_seconds(source, [*program.options, *macros])


def whole_command(*arguments):
    """Wall seconds, processor seconds, megabytes and rows."""
    command = [sys.executable, "-m", "wgprune", "rank", *map(str, arguments), "--format", "csv"]
    return list(map(float, subprocess.check_output([sys.executable, "-c", MEASURE, *command]).split()))


def seconds_of(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def next_candidate_seconds(ranking):
    """The mean over 20 choices, after the first two. The times are made up."""
    learner, spent = Learner(ranking), []
    for run in range(22):
        start = time.perf_counter()
        row = learner.propose()
        spent.append(time.perf_counter() - start)
        learner.observe(row, ranking.predicted_ms[row] * (1 + run % 5 / 10))
    return sum(spent[2:]) / 20


def long_kernel(taps, values):
    """A filter written out tap by tap, with a parameter of so many values."""
    body = "".join(f"  s = s * 0.5f + a[i + {tap} * STEP] * w[{tap}];\n" for tap in range(taps))
    source = f"""__kernel void k(__global const float *a, __constant float *w, __global float *b, int n) {{
      int i = get_global_id(0); if (i >= n) return; float s = 0;\n{body} b[i] = s; }}"""
    parameters = {"STEP": range(1, values + 1)}
    return wgprune.make_problem(source, global_size=[1 << 20], args={"n": 1 << 20}, parameters=parameters)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the measured tables with their problem files")
    folder = parser.parse_args().folder
    print(f"load average {os.getloadavg()[0]:.1f}")
    print("| `rank` | candidates | wall s | processor s | build s | builds: wall | processor | MB | target |")
    print("|---" * 9 + "|")
    for case, device, flags, target in COMMANDS:
        problem = wgprune.load_problem(folder / case / "problem.toml")
        ranking = wgprune.rank(problem, device)
        # In turns, so that other work on the machine slows both alike.
        arguments = folder / case / "problem.toml", "--device", device, *flags
        runs = [(one_build(problem, ranking), *whole_command(*arguments)) for _ in range(REPEATS)]
        build, wall, used, megabytes, rows = map(median, zip(*runs, strict=True))
        name = case + ", 100 times larger" * bool(flags)
        times = f"{wall:.2f} | {used:.2f} | {build:.3f} | {wall / build:.1f} | {used / build:.1f}"
        print(f"| {name} | {rows:,.0f} | {times} | {megabytes:.0f} | {target} |", flush=True)
    choice = next_candidate_seconds(ranking)
    print(f"choosing the next among {len(ranking):,}: {choice:.3f} s, {choice / build:.2f} builds (target 2)")
    small, longer, wider = (
        median(seconds_of(wgprune.rank, long_kernel(*size), "rtx-3090") for _ in range(3))
        for size in ((100, 4), (1000, 4), (100, 40))
    )
    print(f"ten times the source: {longer / small:.1f} times the time ({small:.2f} s; target 12)")
    print(f"ten times the candidates: {wider / small:.1f} times the time (target 12)")


if __name__ == "__main__":
    main()
