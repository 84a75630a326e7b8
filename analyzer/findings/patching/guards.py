"""Lets the work-items past the end of the data return at once."""

from collections.abc import Sequence

import numpy as np

from ...ir.values import Op
from ...passes.uniformity import LOCAL_IDS
from ...problem.model import Problem
from ...safety.space import Space
from .text import Declined, Edit, Text


def bound_of(problem: Problem, space: Space, d: int) -> str:
    """The argument that holds the global size in this dimension."""
    facts, launches = space.batches[0].facts, space.launches
    end = space.wanted[0, d] + launches.offset[0, d]
    scalars = (a for a in facts.kernel.arguments if len(a.fields) == 1 and a.fields[0][0].type.is_integer)
    names = [a.name for a in scalars if a.is_passed and a.name in launches.arguments]
    names = [name for name in names if np.all(launches.arguments[name] == end)]
    if not names:
        raise Declined(
            f"no argument equals the global size in {'xyz'[d]}, so the host would have to pass one"
        )
    written = [n for n in names if problem.global_size[d] in (n, problem.args.get(n))]
    # Of a width and a height that are equal, the width is the one that gives the length of a row.
    strides = (
        stride for site in facts.sites for index, stride in site.address.terms if index is LOCAL_IDS[1]
    )
    pitches = {source.name for stride in strides for source in stride.gist if source.op is Op.ARG}
    for found in (names, written, [name for name in names if pitches and (name in pitches) == (d == 0)]):
        if len(found) == 1:
            return found[0]
    raise Declined(f"{' and '.join(names)} each equal the global size in {'xyz'[d]}")


def early_return(text: Text, space: Space, bounds: Sequence[tuple[int, str]]) -> list[Edit]:
    facts = space.batches[0].facts
    if facts.syncs:
        raise Declined("all work-items must reach the barriers, so each access needs a test of its own")
    brace = text.body_of(text.at(facts.kernel.position))[0]
    tests = (f"{_global_id(d, facts.kernel.language)} >= {name}" for d, name in bounds)
    guard = f"if ({' || '.join(tests)}) return;"
    if not text.starts_line(brace + 1):
        return [(text.end(brace), text.end(brace), f" {guard}")]
    start = text.line_start(text.tokens[brace].position.line + 1)
    return [(start, start, text.indent(brace + 1) + guard + text.newline)]


def _global_id(d: int, language: str) -> str:
    axis = "xyz"[d]
    return (
        f"get_global_id({d})"
        if language == "opencl"
        else f"blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis}"
    )
