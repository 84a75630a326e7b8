"""The shortest rule that tells the work-group sizes that passed a check from those that failed it."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from ..problem.model import LOCAL_NAMES

_EXAMPLES = 4


def rule_for(shapes: Array, passed: Array, failed: Array) -> str:
    """`shapes` has a column for each dimension. A shape in neither mask may fall on either side."""
    if not passed.any():
        return "no size"
    good = shapes[passed]
    if len(good) == 1:
        return f"only {spell(good[0])}"
    tests = dict(_tests(shapes, passed))
    chosen: list[str] = []
    left = failed.copy()
    while left.any():
        best = max(tests, key=lambda text: int((left & ~tests[text]).sum()))
        if not (left & ~tests[best]).any():
            if len(good) <= _EXAMPLES:
                return "only " + " or ".join(map(spell, good))
            examples = ", ".join(map(spell, shapes[left][:_EXAMPLES]))
            return " and ".join([*chosen, f"not at some sizes, such as {examples}"])
        chosen.append(best)
        left &= tests[best]
    return " and ".join(sorted(chosen, key=list(tests).index))


def spell(shape: Array | tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _tests(shapes: Array, passed: Array) -> Iterator[tuple[str, Array]]:
    """The tightest test of each form that every passing shape satisfies."""
    names = LOCAL_NAMES[: shapes.shape[1]]
    measures = dict(zip(names, shapes.T, strict=True))
    if len(names) > 1:
        measures[" * ".join(names)] = shapes.prod(axis=1)
        for text, holds in (("==", np.equal), ("<=", np.less_equal), (">=", np.greater_equal)):
            if (mask := holds(shapes[:, 0], shapes[:, 1]))[passed].all():
                yield f"local_x {text} local_y", mask
    for name, sizes in measures.items():
        good = sizes[passed]
        low, high, step = good.min(), good.max(), np.gcd.reduce(good)
        if low == high:
            yield f"{name} == {low}", sizes == low
            continue
        yield f"{name} >= {low}", sizes >= low
        yield f"{name} <= {high}", sizes <= high
        if (power := sizes & (sizes - 1) == 0)[passed].all():
            yield f"{name} is a power of two", power
        yield f"{name} is a multiple of {step}", sizes % step == 0
        if not (high % good).any():
            yield f"{name} divides {high}", high % sizes == 0
