"""The numpy function of each pure value.

Floats are held as doubles, so that a sum in another order agrees to twelve digits and one lost term shows.
"""

import operator
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..ir.built_ins import CALLS
from ..ir.semantics import OPERATIONS, convert
from ..ir.types import Scalar
from ..ir.values import Op, Value

Function = Callable[..., Any]
# On a value that all lanes share, these take a tenth of the time of their ufuncs.
_OPERATORS: dict[str, Function] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.invert,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
}


def held_as(type_: Scalar) -> Scalar:
    return Scalar.DOUBLE if type_.is_float else type_


def constant(value: Value) -> Any:
    return held_as(value.type).dtype.type(value.number)


def as_bits(numbers: Any, type_: Scalar) -> Any:
    return np.asarray(numbers).astype(type_.dtype, copy=False).view(f"u{type_.bytes}")


def from_bits(bits: Any, type_: Scalar) -> Any:
    return np.asarray(bits).view(type_.dtype).astype(held_as(type_).dtype, copy=False)


def function_of(value: Value, rounded: bool) -> Function:
    """`rounded` gives a float its own type's precision, as one must have that decides an index."""
    function = _unrounded(value)
    if rounded and value.type.is_float:
        return lambda *operands: np.asarray(function(*operands)).astype(value.type.dtype).astype(float)
    return function


def _unrounded(value: Value) -> Function:
    held = held_as(value.type)
    if value.op is Op.CAST:
        is_plain = held.is_float or not value.args[0].type.is_float
        return operator.methodcaller("astype", held.dtype) if is_plain else partial(convert, to=held)
    if value.op is Op.BITCAST:
        return lambda operand: from_bits(as_bits(operand, value.args[0].type), value.type)
    if value.op is Op.CALL:
        evaluate = CALLS[value.name] or partial(_stand_in, zlib.crc32(value.name.encode()) % 97)
        return lambda *operands: convert(np.asarray(evaluate(*operands)), held)
    return _OPERATORS.get(value.op, OPERATIONS[value.op])


def _stand_in(seed: int, *operands: Any) -> Any:
    """For a built-in that numpy lacks. Any smooth function of the operands serves to compare two runs."""
    return np.sin(seed + sum(operands))
