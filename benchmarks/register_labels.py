"""Register counts from ptxas and LLVM's AMD back end, each with the workload of the same launch."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np

from wgprune.arrays import Array, distinct_rows
from wgprune.confirm.driver.launch import Build
from wgprune.confirm.planning.builds import make_build
from wgprune.errors import InputError
from wgprune.hardware.catalogue import load_device
from wgprune.problem.loading import corpus, load_problem, make_problem
from wgprune.problem.model import Memory, Problem
from wgprune.problem.space import count_rows, enumerate_settings
from wgprune.runtime import analysis
from wgprune.safety.space import Rows, Space, open_space, read_kernel
from wgprune.trace.workload import FIELDS, Workload

DEVICES = {"nvidia": "a100-pcie-40gb", "amd": "mi50"}
_TARGETS = {
    "nvidia": ("-target nvptx64--nvidiacl -march=sm_80", "nvptx64--nvidiacl"),
    # Drivers inline every function.
    "amd": (
        "-target amdgcn-mesa-mesa3d -mcpu=gfx906 -nogpulib -mllvm -amdgpu-function-calls=false",
        "gfx906-amdgcn-mesa-mesa3d",
    ),
}
_CLANG = "clang-16 -x cl -cl-std=CL1.2 -O3 -S -w -Xclang -finclude-default-header -o - -"
_POOL = 200
"""How many random candidates of a problem are traced, to choose from."""
_SLOW_CODE_INSTRUCTIONS = 7500
"""Longer code takes many seconds to compile, so fewer of its settings are taken."""
_POINTS = 1 << 16
_SETTINGS = 28
"""Compiled for a kernel whose settings change its private arrays; a quarter as many for others."""
_SIZE_NAME = re.compile(r"width|height|depth|size|^n|^[wh]$", re.IGNORECASE)
_OFFSET_NAME = re.compile(r"off|start|origin", re.IGNORECASE)


class Sample(NamedTuple):
    kernel: str
    registers: int
    """With the spilled words."""
    workload: dict[str, float]


def problems(data: Path | None, images: bool = False) -> Iterator[Problem]:
    """The data's timed kernels, the corpus, and the data's real-world kernels."""
    if data:
        yield from map(load_problem, sorted(data.glob("measured/*/problem.toml")))
    yield from map(load_problem, corpus().values())
    if data:
        yield from _real_world(data / "realworld", images)


def _real_world(folder: Path, images: bool) -> Iterator[Problem]:
    for entry in json.loads((folder / "manifest.json").read_text()):
        sources = [folder / name for name in entry["sources"]]
        whole = make_problem(sources, options=entry["options"], global_size=(1024, 1024), pad=True)
        whole = replace(whole, program=replace(whole.program, folder=folder), local_size=(16, 8))
        if not images and any("image2d_t" in source.text for source in whole.program.sources):
            continue
        # A few from each file, whose kernels resemble each other.
        yield from (replace(whole, kernel=name) for name in entry["kernels"][:2])


def with_arguments(problem: Problem, device: str) -> Problem:
    """Sizes are 1024, offsets 0 and other numbers 4."""
    facts, _ = read_kernel(problem, load_device(device), {})[0]
    args: dict[str, int | Memory] = {}
    for argument in facts.kernel.arguments:
        if argument.buffer and argument.buffer.space == "local":
            args[argument.name] = Memory(1024)
        for name in (leaf.name for leaf, _ in argument.fields):
            args[name] = 0 if _OFFSET_NAME.search(name) else 1024 if _SIZE_NAME.search(name) else 4
    return replace(problem, args=args)


def collect(data: Path | None, vendor: str, cache: Path) -> Iterator[Sample]:
    done = set()
    for problem in problems(data):
        key = (problem.program.sources[-1].name, problem.kernel, str(problem.parameters))
        if key in done:
            continue
        done.add(key)
        try:
            yield from samples(problem, vendor, cache)
        except InputError as error:
            print(f"skipped: {str(error).splitlines()[0]}", file=sys.stderr)


def samples(problem: Problem, vendor: str, cache: Path) -> Iterator[Sample]:
    """Settings spread from the one with the smallest private arrays to the one with the largest."""
    problem = problem if problem.args else with_arguments(problem, DEVICES[vendor])
    settings = enumerate_settings(problem)
    pool = np.random.default_rng(0).permutation(count_rows(settings))[:_POOL]
    rows = {name: column[pool] for name, column in settings.items()}
    space, _, workload = traced(problem, vendor, rows if rows and problem.local_size else None, _POOL)
    candidates, kernel = space.launches.candidates, space.batches[0].facts.kernel
    distinct, _ = distinct_rows(candidates.settings.values(), len(candidates))
    order = np.sort(distinct)
    order = order[np.argsort(workload.array_words[order], kind="stable")]
    count = min(len(order), _SETTINGS if np.ptp(workload.array_words) else _SETTINGS // 4)
    for number, row in enumerate(order[np.linspace(0, len(order) - 1, count).round().astype(int)]):
        slowness = 1 + int(workload.code_instructions[row] // _SLOW_CODE_INSTRUCTIONS)
        if slowness > 4 or number % slowness:
            continue
        setting = {name: column[row].item() for name, column in candidates.settings.items()}
        build = make_build(problem.program, kernel.name, setting, "")
        size = candidates.local_size[row].tolist() if kernel.required_size else []
        if registers := count_registers(build, vendor, size, cache):
            yield Sample(kernel.name, registers, _row(workload, row))


def recorded(table: Path) -> Iterator[Sample]:
    """The counts of NVIDIA's own compiler in a `*.registers.csv.gz` beside its problem file."""
    problem = load_problem(table.parent)
    columns = np.genfromtxt(table, delimiter=",", names=True, dtype=int)
    _, rows, workload = traced(problem, "nvidia", {name: columns[name] for name in problem.parameters})
    for row, words in enumerate((columns["registers"] + columns["private_bytes"] // 4)[rows]):
        yield Sample(problem.kernel, int(words), _row(workload, row))


@analysis()
def traced(
    problem: Problem, vendor: str, rows: Rows | None, most: int | None = None
) -> tuple[Space, Array, Workload]:
    """Up to `most` of the candidates that can launch, at random, and their places among all."""
    space, refusals = open_space(problem, load_device(DEVICES[vendor]), rows)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~refusals.refused))[:most]
    if not len(chosen):
        raise InputError(f"{problem.kernel}: {refusals.reasons[0]}")
    space = space.take(chosen)
    return space, chosen, space.workload(_POINTS)


def _row(workload: Workload, row: int) -> dict[str, float]:
    return {name: float(getattr(workload, name)[row]) for name in FIELDS}


def count_registers(build: Build, vendor: str, required_size: Sequence[int], cache: Path) -> int:
    """0 if the kernel does not compile, or calls a function that libclc lacks."""
    key = json.dumps([build.source, build.options, build.kernel, _TARGETS[vendor], required_size])
    path = cache / hashlib.sha256(key.encode()).hexdigest()
    if not path.exists():
        try:
            assembly = _assembly(build, vendor)
            if vendor == "amd":
                count = _amd_count(assembly, build.kernel)
            else:
                count = _nvidia_count(assembly, build.kernel, required_size)
        except subprocess.CalledProcessError as error:
            print(f"skipped: {build.kernel}: {error.stderr[:200]!r}", file=sys.stderr)
            count = 0
        path.write_text(str(count))
    return int(path.read_text())


def _run(command: Sequence[str], text: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True)


def _assembly(build: Build, vendor: str) -> str:
    target, library = _TARGETS[vendor]
    link = f"-Xclang -mlink-builtin-bitcode -Xclang /usr/lib/clc/{library}.bc"
    includes = [f"-I{folder}" for folder in build.include_folders]
    return _run([*f"{_CLANG} {target} {link}".split(), *includes, *build.options], build.source).stdout


def _nvidia_count(ptx: str, kernel: str, required_size: Sequence[int]) -> int:
    if required_size:
        # LLVM drops reqd_work_group_size, which NVIDIA's front end hands on to ptxas.
        directive = f"\n.reqntid {', '.join(map(str, required_size))}"
        ptx = re.sub(rf"\.entry {kernel}\([^)]*\)", lambda entry: entry[0] + directive, ptx)
    with NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(ptx)
        file.flush()
        log = _run(["ptxas", "-v", "-arch=sm_80", "-e", kernel, "-o", os.devnull, file.name], "").stderr
    frame, spills = map(int, re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", log)[0])
    # The frame also holds private arrays, and a word may be spilled many times.
    return int(re.findall(r"Used (\d+) registers", log)[0]) + min(frame, spills) // 4


def _amd_count(assembly: str, kernel: str) -> int:
    code = assembly.partition(f"\n{kernel}:")[2]
    body, _, rest = code.partition("; NumVgprs: ")
    if "s_swappc" in body:
        return 0
    spilled = set(re.findall(r"buffer_store_dword \w+, (.*) ; 4-byte Folded Spill", body))
    return int(rest.split()[0]) + len(spilled)
