"""The shortest rule that tells the work-group sizes that passed a check from those that failed it."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..arrays import Array
from ..problem.model import LOCAL_NAMES
from ..problem.names import spell_shape

ANY, NONE = "any", "no size"

_EXAMPLES = 4
_MAX_TESTS = 4
_LEAST_BOX = 16
_OTHERS = ", and some other sizes"


def rule_for(shapes: Array, passed: Array, failed: Array) -> str:
    """`shapes` has a column for each dimension. A shape in neither mask may fall on either side."""
    if not failed.any():
        return ANY
    if not passed.any():
        return NONE
    good = shapes[passed]
    if len(good) == 1:
        return f"only {spell_shape(good[0])}"
    tests = {text: holds for text, holds in _tests(shapes, passed) if (failed & ~holds).any()}
    for count in range(1, _MAX_TESTS + 1):
        for chosen in combinations(tests, count):
            if not np.all([failed, *(tests[text] for text in chosen)], axis=0).any():
                return " and ".join(chosen)
    if len(good) <= _EXAMPLES:
        return "only " + " or ".join(map(spell_shape, good))
    boxes = [shape for shape in good if not (shapes[failed] <= shape).all(axis=1).any()]
    if boxes and (box := max(boxes, key=lambda shape: (shape.prod(), shape.min()))).prod() >= _LEAST_BOX:
        return " and ".join(f"{n} <= {side}" for n, side in zip(LOCAL_NAMES, box, strict=False)) + _OTHERS
    largest = good[np.argsort(-good.prod(axis=1), kind="stable")[:_EXAMPLES]]
    return ", ".join(map(spell_shape, largest)) + _OTHERS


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
