"""`analyze`: facts and findings about each kernel, for any launch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from os.path import isfile
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np

from ..errors import InputError, NoCandidateError
from ..files import read_saved
from ..findings.analysis import Analysis, KernelAnalysis, Pass, analyse_kernels, read_kernels
from ..findings.constraints import sizes_of
from ..findings.rewriting import HINT, REQUIRED, Rewriter
from ..findings.vetted import verdict_on
from ..frontend.source import Source
from ..hardware.catalogue import load_device
from ..hardware.device import Device
from ..problem.loading import PROBLEM_SUFFIXES, Target, is_source_text, load_problem, make_problem
from ..problem.model import Problem, Setting
from ..problem.names import spell_shape
from ..runtime import analysis
from ..words import all_worded


class Build(TypedDict, total=False):
    """How the source is compiled, as in a problem."""

    kernel: str | None
    language: str | None
    prepend: Sequence[Path | str] | None
    options: str | Sequence[str] | None
    defines: Mapping[str, int | float | str] | None
    parameters: Mapping[str, Iterable[Setting]] | None


def analyze(
    *sources: Target,
    device: Device | str | Path | None = None,
    passes: Sequence[Pass] = (),
    on_error: Callable[[InputError], None] | None = None,
    progress: Callable[[str], None] | None = None,
    allow_no_kernel: bool = False,
    **build: Unpack[Build],
) -> Analysis:
    """Each source is OpenCL text, a source file, a problem, a problem file or a corpus kernel's name.

    `device` gives macros, the warp size and the banks. `passes` are further analyses. `on_error` is told
    of a source that cannot be read, and the others are then still analysed; without it the error is raised.
    """
    model, failed = _model(device), False
    kernels: list[KernelAnalysis] = []
    whole_files: list[str] = []
    for number, source in enumerate(sources, 1):
        if progress:
            progress(f"reading source {number} of {len(sources)}")
        try:
            with analysis():
                problem = _problem(source, build)
                kernels += all_worded(
                    tuple(analyse_kernels(problem, model, passes)), problem.program.language
                )
            whole_files += [problem.program.sources[-1].name] * (problem.kernel is None)
        except InputError as error:
            if on_error is None:
                raise
            failed = True
            on_error(error)
    if not (kernels or failed or allow_no_kernel):
        raise InputError(_no_kernel(build))
    return Analysis(tuple(kernels), tuple(whole_files))


def with_size(
    source: Path | str,
    size: Sequence[int],
    required: bool = False,
    device: Device | str | Path | None = None,
    *,
    baseline: Sequence[int] | None = None,
    may_differ: Sequence[str] = (),
    **build: Unpack[Build],
) -> bytes:
    """The file's bytes with `work_group_size_hint`, or `reqd_work_group_size`, set on its kernel.

    Raises NoCandidateError for a size that `prune` would not keep on a made-up launch. `baseline` is the
    size that the program uses today, and `may_differ` is as in a problem.
    """
    if not 0 < len(size) <= 3 or not all(isinstance(side, int | np.integer) and side > 0 for side in size):
        raise InputError(f"size: expected one to three whole numbers above 0, found {size!r}")
    full, model = (*map(int, size), 1, 1)[:3], _model(device)
    if prod(full) > model.max_group_size:
        raise NoCandidateError(f"{prod(full)} work-items are over the limit of {model.max_group_size}")
    problem = make_problem(Path(source), global_size=1, may_differ=may_differ or None, **build)
    if problem.program.language != "opencl":
        raise InputError(f"{source}: only OpenCL can declare a size; a CUDA host passes it at the launch")
    *others, last = problem.program.sources
    saved = read_saved(source)
    problem = replace(
        problem, program=replace(problem.program, sources=(*others, Source(last.name, saved.text)))
    )
    with analysis():
        kernels = read_kernels(problem, model)
        if len(kernels) != 1:
            cause = f"choose a kernel with --kernel: {', '.join(kernels)}" if kernels else _no_kernel(build)
            raise InputError(f"{source}: {cause}")
        ((name, (reading, *_)),) = kernels.items()
        safety, objection = verdict_on(problem, reading, full, (*baseline, 1, 1)[:3] if baseline else None)
        if objection:
            place = objection.position or reading.facts.kernel.position
            advice = "; if the program uses this size today, name it with --baseline" * (safety == "unknown")
            if safety == "refused" and not reading.required_size:
                advice = f" ({sizes_of(reading).rule})"
            raise NoCandidateError(f"{place}: at {spell_shape(size)}, {objection}{advice}")
        if not required and reading.required_size not in (None, full):
            raise NoCandidateError(f"{source}: {name} has a {REQUIRED} of another size")
        rewriter = Rewriter(replace(problem, kernel=name), model, REQUIRED if required else HINT)
        return saved.bytes_of(rewriter.rewritten(reading, full))


def _no_kernel(build: Build) -> str:
    name = build.get("kernel")
    return f"there is no kernel {name!r}" if name else "there is no __kernel or __global__ function"


def _model(device: Device | str | Path | None) -> Device:
    if device is not None:
        return load_device(device)
    extensions = ("fp64", "3d_image_writes", "int64_base_atomics", "int64_extended_atomics")
    return replace(load_device("unknown-gpu"), macros=tuple(f"cl_khr_{e}" for e in extensions), doubles=True)


def _problem(source: Target, build: Build) -> Problem:
    """Plain source gets a launch that nothing reads."""
    if isinstance(source, Problem):
        return load_problem(source, **build)
    if is_source_text(source) or (isfile(source) and Path(source).suffix.lower() not in PROBLEM_SUFFIXES):
        return make_problem(source, global_size=1, **build)
    return load_problem(source, **build)
