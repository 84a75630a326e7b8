"""Checks that the parts of a problem agree with each other."""

from collections.abc import Collection

from ..errors import InputError
from .expressions import names_in
from .messages import suggestion
from .model import GLOBAL_NAMES, LOCAL_NAMES, RESULT_NAMES, Formula, Memory, Problem
from .names import constants_of
from .space import baseline_rows, enumerate_settings, local_sizes_in


def check_problem(problem: Problem, origin: str) -> None:
    """Raises InputError for the first fault. `origin` starts the message."""
    is_opencl = problem.program.language == "opencl"
    if not problem.global_size:
        advice = (
            "work-items per dimension, as in --global 1024,768"
            if is_opencl
            else "all threads, as in --global 1024,768, or the blocks, as in --grid 'ceil_div(n, local_x)'"
        )
        raise InputError(f"{origin}global: missing; give {advice}")
    for key, sizes in {"local": problem.local_size, "offset": problem.offset}.items():
        if sizes and len(sizes) != len(problem.global_size):
            counts = f"{len(sizes)} where global has {len(problem.global_size)}"
            raise InputError(f"{origin}{key}: the number of dimensions is {counts}")
    if problem.offset and not is_opencl:
        raise InputError(f"{origin}offset: only an OpenCL launch has one")
    if problem.shared_bytes is not None and is_opencl:
        raise InputError(f"{origin}shared_bytes: this is for CUDA and HIP; give a __local argument a size")
    if problem.check is not None and not callable(problem.check):
        raise InputError("check: expected a function of the buffers")
    if taken := RESULT_NAMES.intersection(problem.parameters):
        raise InputError(
            f"{origin}parameters.{min(taken)}: this names a column of the results; choose another"
        )
    _check_formulas(problem, origin)
    if (rows := baseline_rows(problem)) is not None:
        try:
            enumerate_settings(problem, rows)
            if not rows.keys().isdisjoint(LOCAL_NAMES):
                local_sizes_in(problem, rows)
        except InputError as error:
            raise InputError(f"{origin}baseline: {error}") from None


def _check_formulas(problem: Problem, origin: str) -> None:
    known = [*problem.parameters, *constants_of(problem)]
    for formula in problem.local_size or ():
        _check_names(formula, known, f"{origin}local")
    known += LOCAL_NAMES
    for formula in problem.global_size:
        _check_names(formula, known, f"{origin}global")
    for formula in problem.offset or ():
        _check_names(formula, known, f"{origin}offset")
    known += GLOBAL_NAMES
    for formula in problem.restrictions:
        _check_names(formula, known, f"{origin}restrictions")
    if problem.shared_bytes is not None:
        _check_names(problem.shared_bytes, known, f"{origin}shared_bytes")
    for name, value in problem.args.items():
        if isinstance(text := value.size if isinstance(value, Memory) else value, str):
            _check_names(text, known, f"{origin}args.{name}")


def _check_names(formula: Formula, known: Collection[str], where: str) -> None:
    if unknown := names_in(formula, where).difference(known):
        name = min(unknown)
        if name in LOCAL_NAMES + GLOBAL_NAMES:
            raise InputError(f"{where}: {formula!r} cannot depend on {name}")
        raise InputError(f"{where}: {formula!r}: unknown name {name!r}{suggestion(name, known)}")


def check_count(name: str, count: int | None) -> None:
    if count is not None and (count < 1 or count % 1):
        raise InputError(f"{name}: expected a whole number above 0, found {count}")
