"""What each operation computes, as OpenCL C has it, on numpy scalars and arrays.

Constant folding and the trace both come here. Callers silence numpy's overflow warnings.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .types import Scalar


def _divide(a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return a / b
    # C truncates where numpy floors; they agree unless an operand is negative.
    negative = a.min(initial=0) < 0 or b.min(initial=0) < 0
    return (a - np.fmod(a, b)) // b if negative else a // b


def _shift_count(a: Any, count: Any) -> Any:
    return count & count.dtype.type(8 * a.dtype.itemsize - 1)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "rem": np.fmod,
    "shl": lambda a, b: a << _shift_count(a, b),
    "shr": lambda a, b: a >> _shift_count(a, b),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.fmin,
    "max": np.fmax,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "not": np.logical_not,
    "select": np.where,
}


def convert(value: Any, to: Scalar) -> Any:
    if value.dtype.kind == "f" and to.is_integer:
        value = value.astype(np.int64)
    return value.astype(to.dtype)
