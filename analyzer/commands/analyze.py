"""`analyze`: facts and findings about each kernel, for any launch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import TypedDict, Unpack

from ..errors import InputError
from ..findings.analysis import Analysis, KernelAnalysis, Pass, analyse_kernels
from ..hardware.catalogue import load_device
from ..hardware.device import Device
from ..problem.loading import Target, load_problem, make_problem
from ..problem.model import Problem, Setting
from ..search.study import analysis


class Build(TypedDict, total=False):
    """How the source is compiled, as in a problem."""

    kernel: str | None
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
    **build: Unpack[Build],
) -> Analysis:
    """Each source is OpenCL text, a source file, a problem, a problem file or a corpus kernel's name.

    `device` gives macros, the warp size and the banks. `passes` are further analyses. `on_error` is told
    of a source that cannot be read, and the others are then still analysed; without it the error is raised.
    """
    model, failed = _model(device), False
    kernels: list[KernelAnalysis] = []
    for number, source in enumerate(sources, 1):
        if progress:
            progress(f"reading source {number} of {len(sources)}")
        try:
            with analysis():
                kernels += analyse_kernels(_problem(source, build), model, passes)
        except InputError as error:
            if on_error is None:
                raise
            failed = True
            on_error(error)
    if not kernels and not failed:
        name = build.get("kernel")
        raise InputError(f"there is no kernel {name!r}" if name else "there is no __kernel function")
    return Analysis(tuple(kernels))


def _model(device: Device | str | Path | None) -> Device:
    return replace(load_device("unknown-gpu"), macros=()) if device is None else load_device(device)


def _problem(source: Target, build: Build) -> Problem:
    """Plain source gets a launch that nothing reads."""
    if isinstance(source, Problem):
        return load_problem(source, **build)
    is_text = isinstance(source, str) and ("\n" in source or "{" in source)
    if is_text or (isfile(source) and Path(source).suffix.lower() not in (".toml", ".json")):
        return make_problem(source, global_size=1, **build)
    return load_problem(source, **build)
