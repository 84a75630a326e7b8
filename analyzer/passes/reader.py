"""The one entry to the front end: from a program's text to the facts about its kernels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..arrays import Array
from ..errors import InputError
from ..frontend.limits import MAX_VARIANTS, TOO_MANY_VARIANTS
from ..frontend.source import Program
from ..frontend.variants import Variant, parse_variants
from ..ir.kernel import Aim, Precision
from ..ir.values import TooManyValuesError, at_most
from ..lowering.program import Lowerer, Undecided
from ..runtime import deep_work
from .facts import Facts, find_facts

MAX_OPERATIONS = 400_000
MAX_BLOCKS_AND_ACCESSES = 300_000
_IN_ALL = (
    "in all kernels and variants, once calls are inlined; choose one kernel, or tune fewer macros at once"
)


class VariantFacts(NamedTuple):
    variant: Variant
    kernels: tuple[Facts, ...]
    """Empty if there is an error."""
    error: InputError | None
    """Why the variant does not compile."""


@deep_work()
def read_program(
    program: Program,
    settings: Mapping[str, Array],
    macros: Sequence[str],
    choose: Callable[[list[str]], Sequence[str]],
    aims: Mapping[str, Aim] | None = None,
) -> list[VariantFacts]:
    """`choose` picks from the names of a variant's kernels. If none compiles, the first error is raised.

    `settings` has a column for each tuning macro, and `macros` are the device's own.
    """
    variants, name = parse_variants(program, settings, macros), program.sources[-1].name
    try:
        with at_most(MAX_OPERATIONS):
            found = list(_read(_lowerer(program, settings, aims), variants, choose, program))
    except TooManyValuesError:
        raise InputError(f"{name}: more than {MAX_OPERATIONS:,} different operations {_IN_ALL}") from None
    errors = [each.error for each in found if each.error]
    if errors and len(errors) == len(found):
        raise errors[0]
    return found


def _read(
    lowerer: Lowerer,
    variants: Sequence[Variant],
    choose: Callable[[list[str]], Sequence[str]],
    program: Program,
) -> Iterator[VariantFacts]:
    waiting, count, size = list(reversed(variants)), len(variants), 0
    source, precision = program.sources[-1].name, _precision(program)
    while waiting:
        variant, kernels = waiting.pop(), []
        try:
            for name in choose(lowerer.kernel_names(variant)):
                kernel = replace(lowerer.lower(variant, name), precision=precision)
                size += sum(1 + len(block.effects) for block in kernel.blocks)
                if size <= MAX_BLOCKS_AND_ACCESSES:
                    kernels.append(find_facts(kernel))
            yield VariantFacts(variant, tuple(kernels), None)
        except Undecided as split:
            count += len(split.rows) - 1
            if count > MAX_VARIANTS:
                raise InputError(f"{source}: {TOO_MANY_VARIANTS}") from None
            waiting += [replace(variant, rows=rows) for rows in reversed(split.rows)]
        except InputError as error:
            yield VariantFacts(variant, (), error.with_traceback(None))
        if size > MAX_BLOCKS_AND_ACCESSES:
            raise InputError(f"{source}: more than {MAX_BLOCKS_AND_ACCESSES:,} blocks and accesses {_IN_ALL}")


def _precision(program: Program) -> Precision:
    options = {word.lstrip("-") for word in program.options}
    if options & {"cl-fast-relaxed-math", "cl-unsafe-math-optimizations", "use_fast_math", "ffast-math"}:
        return "relaxed"
    if options & {"prec-div=false", "fno-hip-fp32-correctly-rounded-divide-sqrt"}:
        return "default"
    is_exact = program.language != "opencl" or "cl-fp32-correctly-rounded-divide-sqrt" in options
    return "exact" if is_exact else "default"


def _lowerer(program: Program, settings: Mapping[str, Array], aims: Mapping[str, Aim] | None) -> Lowerer:
    if program.language == "opencl":
        return Lowerer(aims)
    from ..lowering.cuda.kernels import CudaLowerer

    return CudaLowerer(settings, aims)
