"""Built-in functions of one component, in plain operations where those suffice."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..ir.build import binary, cast, const, negate, select
from ..ir.built_ins import CALLS
from ..ir.types import Scalar
from ..ir.values import Op, Value, node
from .arithmetic import (
    UNSIGNED,
    bitcast,
    compare,
    top_bit,
)

add, sub, mul, div, least, most, less = (
    partial(binary, op) for op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MIN, Op.MAX, Op.LT)
)
both, either, xor, shl, shr = (partial(binary, op) for op in (Op.AND, Op.OR, Op.XOR, Op.SHL, Op.SHR))


def call(name: str, *operands: Value) -> Value:
    type_ = Scalar.INT if name == "ilogb" else operands[0].type
    evaluate = CALLS[name]
    if evaluate and all(operand.op is Op.CONST for operand in operands):
        with np.errstate(all="ignore"):
            result = evaluate(*(operand.type.dtype.type(operand.number) for operand in operands))
        return const(np.asarray(result).item(), type_)
    return node(Op.CALL, type_, operands, name)


def like(value: Value, number: float) -> Value:
    return const(number, value.type)


def _unsigned(value: Value) -> Value:
    return cast(value, UNSIGNED[value.type.bytes]) if value.type.is_integer else value


def _abs(a: Value) -> Value:
    if a.type.is_float:
        return call("fabs", a)
    return _unsigned(most(a, sub(like(a, 0), a))) if a.type.is_signed else a


def _mad(a: Value, b: Value, c: Value) -> Value:
    return add(mul(a, b), c)


def _clamp(x: Value, low: Value, high: Value) -> Value:
    return least(most(x, low), high)


def _halved(a: Value, b: Value, carry: Value) -> Value:
    one = like(a, 1)
    return add(add(shr(a, one), shr(b, one)), both(carry, one))


def _rotate(a: Value, by: Value) -> Value:
    bits, count = _unsigned(a), _unsigned(by)
    return cast(either(shl(bits, count), shr(bits, sub(like(count, 0), count))), a.type)


def _bitselect(a: Value, b: Value, c: Value) -> Value:
    x, y, z = (bitcast(value, UNSIGNED[a.type.bytes]) for value in (a, b, c))
    return bitcast(xor(x, both(xor(x, y), z)), a.type)


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = _clamp(div(sub(x, low), sub(high, low)), like(x, 0), like(x, 1))
    return mul(mul(t, t), sub(like(t, 3), mul(t, like(t, 2))))


def _by_magnitude(a: Value, b: Value, smaller: Value, larger: Value, tie: Value) -> Value:
    return select(less(_abs(a), _abs(b)), smaller, select(less(_abs(b), _abs(a)), larger, tie))


def _over_pi(name: str) -> Callable[..., Value]:
    return lambda *operands: mul(call(name, *operands), like(operands[0], 1 / math.pi))


def is_nan(a: Value) -> Value:
    return binary(Op.NE, a, a)


def _is_finite(a: Value) -> Value:
    return less(_abs(a), like(a, math.inf))


Formula = tuple[int, Callable[..., Value]]
"""How many operands, and the function of one component of each."""

ON_ANY: dict[str, Formula] = {
    "min": (2, least),
    "max": (2, most),
    "clamp": (3, _clamp),
    "abs": (1, _abs),
    "abs_diff": (2, lambda a, b: _unsigned(sub(most(a, b), least(a, b)))),
    "bitselect": (3, _bitselect),
}
ON_INTEGERS: dict[str, Formula] = {
    "mul24": (2, mul),
    "mad24": (3, _mad),
    "hadd": (2, lambda a, b: _halved(a, b, both(a, b))),
    "rhadd": (2, lambda a, b: _halved(a, b, either(a, b))),
    "rotate": (2, _rotate),
    "mad_hi": (3, lambda a, b, c: add(call("mul_hi", a, b), c)),
    "mad_sat": (3, partial(call, "mad_sat")),
    **{name: (1, partial(call, name)) for name in ("popcount", "clz", "ctz")},
    **{name: (2, partial(call, name)) for name in ("mul_hi", "add_sat", "sub_sat")},
}
TESTS: dict[str, Formula] = {
    "isequal": (2, partial(compare, "==")),
    "isnotequal": (2, partial(compare, "!=")),
    "isless": (2, less),
    "islessequal": (2, partial(compare, "<=")),
    "isgreater": (2, partial(compare, ">")),
    "isgreaterequal": (2, partial(compare, ">=")),
    "islessgreater": (2, lambda a, b: either(less(a, b), less(b, a))),
    "isordered": (2, lambda a, b: negate(either(is_nan(a), is_nan(b)))),
    "isunordered": (2, lambda a, b: either(is_nan(a), is_nan(b))),
    "isnan": (1, is_nan),
    "isfinite": (1, _is_finite),
    "isinf": (1, lambda a: binary(Op.EQ, _abs(a), like(a, math.inf))),
    "isnormal": (
        1,
        lambda a: both(_is_finite(a), binary(Op.LE, like(a, np.finfo(a.type.dtype).tiny), _abs(a))),
    ),
    "signbit": (1, top_bit),
}
_BINARY_CALLS = "copysign fmod remainder nextafter hypot pow powr rootn atan2 native_divide native_powr"
ON_FLOATS: dict[str, Formula] = {
    **{name: (1 + (name in _BINARY_CALLS.split()), partial(call, name)) for name in CALLS},
    **TESTS,
    "fmin": (2, least),
    "fmax": (2, most),
    "mad": (3, _mad),
    "fma": (3, _mad),
    "mix": (3, lambda a, b, t: _mad(sub(b, a), t, a)),
    "step": (2, lambda edge, x: select(less(x, edge), like(x, 0), like(x, 1))),
    "smoothstep": (3, _smoothstep),
    "fdim": (2, lambda a, b: most(sub(a, b), like(a, 0))),
    "maxmag": (2, lambda a, b: _by_magnitude(a, b, b, a, most(a, b))),
    "minmag": (2, lambda a, b: _by_magnitude(a, b, a, b, least(a, b))),
    "degrees": (1, lambda a: mul(a, like(a, 180 / math.pi))),
    "radians": (1, lambda a: mul(a, like(a, math.pi / 180))),
    "atan2pi": (2, _over_pi("atan2")),
    **{f"{name}pi": (1, _over_pi(name)) for name in ("asin", "acos", "atan")},
}
ON_FLOATS |= {name.replace("native", "half"): ON_FLOATS[name] for name in CALLS if "native_" in name}


def _fract(x: Value) -> tuple[Value, Value]:
    floor, one = call("floor", x), x.type.dtype.type(1)
    return least(sub(x, floor), like(x, np.nextafter(one, one - one))), floor


def _frexp(x: Value) -> tuple[Value, Value]:
    return call("frexp", x), add(call("ilogb", x), const(1))


def _lgamma_r(x: Value) -> tuple[Value, Value]:
    is_negative = both(less(x, like(x, 0)), less(call("sinpi", x), like(x, 0)))
    return call("lgamma", x), select(is_negative, const(-1), const(1))


WITH_OUTPUT: dict[str, tuple[int, Callable[..., tuple[Value, Value]]]] = {
    "fract": (1, _fract),
    "frexp": (1, _frexp),
    "lgamma_r": (1, _lgamma_r),
    "modf": (1, lambda x: (sub(x, call("trunc", x)), call("trunc", x))),
    "sincos": (1, lambda x: (call("sin", x), call("cos", x))),
    "remquo": (2, lambda a, b: (call("remainder", a, b), cast(call("rint", div(a, b)), Scalar.INT))),
}
"""Functions that give a second result through a pointer, which follows these operands."""
