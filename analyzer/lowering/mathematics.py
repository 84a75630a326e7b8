"""The built-in functions that only compute: arithmetic, geometric, relational and conversions."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ..ir.build import binary, cast, const, negate, select
from ..ir.costs import CALLS
from ..ir.types import Scalar
from ..ir.values import Value, node
from .arithmetic import (
    SIGNED,
    UNSIGNED,
    bitcast,
    common,
    compare,
    converted,
    mask,
    nonzero,
    number,
    reinterpreted,
    top_bit,
)
from .datatypes import NAMED, NUMBERS, Fault, Number, Operand, Parts, single, vector

add, sub, mul, div, least, most, less = (
    partial(binary, op) for op in ("add", "sub", "mul", "div", "min", "max", "lt")
)
both, either, xor, shl, shr = (partial(binary, op) for op in ("and", "or", "xor", "shl", "shr"))


def call(name: str, *operands: Value) -> Value:
    type_ = Scalar.INT if name == "ilogb" else operands[0].type
    evaluate = CALLS[name].evaluate
    if evaluate and all(operand.op == "const" for operand in operands):
        with np.errstate(all="ignore"):
            result = evaluate(*(operand.type.dtype.type(operand.attr) for operand in operands))
        return const(np.asarray(result).item(), type_)
    return node("call", type_, operands, name)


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


def _is_nan(a: Value) -> Value:
    return binary("ne", a, a)


def _is_finite(a: Value) -> Value:
    return less(_abs(a), like(a, math.inf))


Formula = tuple[int, Callable[..., Value]]
"""How many operands, and the function of one component of each."""

_ON_ANY: dict[str, Formula] = {
    "min": (2, least),
    "max": (2, most),
    "clamp": (3, _clamp),
    "abs": (1, _abs),
    "abs_diff": (2, lambda a, b: _unsigned(sub(most(a, b), least(a, b)))),
    "bitselect": (3, _bitselect),
}
_ON_INTEGERS: dict[str, Formula] = {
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
_TESTS: dict[str, Formula] = {
    "isequal": (2, partial(compare, "==")),
    "isnotequal": (2, partial(compare, "!=")),
    "isless": (2, less),
    "islessequal": (2, partial(compare, "<=")),
    "isgreater": (2, partial(compare, ">")),
    "isgreaterequal": (2, partial(compare, ">=")),
    "islessgreater": (2, lambda a, b: either(less(a, b), less(b, a))),
    "isordered": (2, lambda a, b: negate(either(_is_nan(a), _is_nan(b)))),
    "isunordered": (2, lambda a, b: either(_is_nan(a), _is_nan(b))),
    "isnan": (1, _is_nan),
    "isfinite": (1, _is_finite),
    "isinf": (1, lambda a: binary("eq", _abs(a), like(a, math.inf))),
    "isnormal": (
        1,
        lambda a: both(_is_finite(a), binary("le", like(a, np.finfo(a.type.dtype).tiny), _abs(a))),
    ),
    "signbit": (1, top_bit),
}
_BINARY_CALLS = "copysign fmod remainder nextafter hypot pow powr rootn atan2 native_divide native_powr"
_ON_FLOATS: dict[str, Formula] = {
    **{name: (1 + (name in _BINARY_CALLS.split()), partial(call, name)) for name in CALLS},
    **_TESTS,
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
_ON_FLOATS |= {name.replace("native", "half"): _ON_FLOATS[name] for name in CALLS if "native_" in name}


def unified(operands: Sequence[Operand], floats: bool) -> tuple[Number, list[Parts]]:
    """The operands in the type of the overload that they choose."""
    types = [number(type_) for type_, _ in operands]
    type_ = max(types, key=lambda each: each.width)
    if type_.width == 1 and len(set(types)) > 1:
        # Compilers that accept `fmax(x, 0.0)` take the constant as a float.
        varying = [
            t for t, (_, parts) in zip(types, operands, strict=True) if t.element.is_float and parts[0].reads
        ]
        type_ = varying[0] if varying else reduce(common, types)
    if floats and not type_.element.is_float:
        type_ = NUMBERS[Scalar.FLOAT, type_.width]
    elif type_.element is Scalar.BOOL:
        type_ = common(type_, type_)
    return type_, [converted(operand, type_) for operand in operands]


def _by_component(name: str, formula: Callable[..., Value], floats: bool, *operands: Operand) -> Operand:
    type_, parts = unified(operands, floats)
    if name in _ON_INTEGERS and type_.element.is_float:
        raise Fault(f"'{name}' does not apply to {type_}")
    results = map(formula, *parts)
    return mask(results, type_) if name in _TESTS else vector(results)


def _with_exponent(name: str, base: Operand, exponent: Operand) -> Operand:
    type_, (parts,) = unified([base], True)
    return vector(map(partial(call, name), parts, converted(exponent, NUMBERS[Scalar.INT, type_.width])))


def _select(a: Operand, b: Operand, test: Operand) -> Operand:
    type_, (x, y) = unified([a, b], False)
    width = max(type_.width, number(test[0]).width)
    tests = converted(test, NUMBERS[test[0].element, width])
    x, y = (converted((type_, parts), NUMBERS[type_.element, width]) for parts in (x, y))
    return vector(map(select, map(top_bit if width > 1 else nonzero, tests), y, x))


def _across(join: Callable[[Value, Value], Value], operand: Operand) -> Operand:
    return single(reduce(join, map(top_bit, converted(operand, common(*[number(operand[0])] * 2)))))


def _upsample(high: Operand, low: Operand) -> Operand:
    type_ = number(high[0])
    if not type_.element.is_integer or type_.element.bytes == 8:
        raise Fault(f"'upsample' does not apply to {type_}")
    wide = NUMBERS[(SIGNED if type_.element.is_signed else UNSIGNED)[2 * type_.element.bytes], type_.width]
    shift = const(8 * type_.element.bytes, wide.element)
    return vector(
        either(shl(a, shift), b) for a, b in zip(converted(high, wide), converted(low, wide), strict=True)
    )


def _shuffle(*operands: Operand) -> Operand:
    parts = [part for each in unified(operands[:-1], False)[1] for part in each]

    def pick(index: Value) -> Value:
        lane = both(cast(index, Scalar.UINT), const(len(parts) - 1, Scalar.UINT))
        return reduce(
            lambda rest, k: select(binary("eq", lane, like(lane, k)), parts[k], rest),
            range(len(parts)),
            parts[0],
        )

    return vector(map(pick, converted(operands[-1], number(operands[-1][0]))))


def _nan(code: Operand) -> Operand:
    scalar = {2: Scalar.HALF, 8: Scalar.DOUBLE}.get(code[0].element.bytes, Scalar.FLOAT)
    return vector([const(math.nan, scalar)] * number(code[0]).width)


def _dot(a: Parts, b: Parts) -> Value:
    products: list[Value] = list(map(mul, a, b))
    return reduce(add, products)


def _cross(a: Parts, b: Parts) -> Parts:
    if len(a) not in (3, 4):
        raise Fault("'cross' takes vectors of 3 or 4")
    products = (sub(mul(a[i], b[j]), mul(a[j], b[i])) for i, j in ((1, 2), (2, 0), (0, 1)))
    return (*products, like(a[0], 0))[: len(a)]


def _length(root: str, a: Parts, b: Parts = ()) -> Parts:
    a = tuple(map(sub, a, b)) if b else a
    return (call(root, _dot(a, a)),)


def _normalize(root: str, a: Parts) -> Parts:
    scale = call(root, _dot(a, a))
    return tuple(mul(part, scale) for part in a)


def _geometric(formula: Callable[..., Parts], *operands: Operand) -> Operand:
    return vector(formula(*unified(operands, True)[1]))


def _saturated(value: Value, to: Scalar) -> Value:
    limits = np.iinfo(to.dtype)
    if value.type.is_float:
        # The upper limit may not be a float, and NaN gives 0.
        inside = cast(most(value, like(value, limits.min)), to)
        result = select(binary("le", like(value, limits.max), value), const(limits.max, to), inside)
        return select(_is_nan(value), const(0, to), result) if to.is_signed else result
    if value.type is not Scalar.BOOL:
        own = np.iinfo(value.type.dtype)
        value = most(value, like(value, limits.min)) if own.min < limits.min else value
        value = least(value, like(value, limits.max)) if own.max > limits.max else value
    return cast(value, to)


def _convert(to: Number, saturates: bool, rounding: str | None, operand: Operand) -> Operand:
    parts = converted(operand, NUMBERS[number(operand[0]).element, to.width])
    if not to.element.is_integer:
        return to, converted(operand, to)
    if rounding and operand[0].element.is_float:
        parts = tuple(call(rounding, part) for part in parts)
    return vector((_saturated if saturates else cast)(part, to.element) for part in parts)


Function = tuple[int, Callable[..., Operand]]

_FUNCTIONS: dict[str, Function] = {
    **{
        name: (arity, partial(_by_component, name, formula, table is _ON_FLOATS))
        for table in (_ON_FLOATS, _ON_INTEGERS, _ON_ANY)
        for name, (arity, formula) in table.items()
    },
    **{name: (2, partial(_with_exponent, name)) for name in ("ldexp", "pown", "rootn")},
    **{
        prefix + name: (arity, partial(_geometric, partial(formula, native + root)))
        for prefix, native in (("", ""), ("fast_", "native_"))
        for name, arity, formula, root in (
            ("length", 1, _length, "sqrt"),
            ("distance", 2, _length, "sqrt"),
            ("normalize", 1, _normalize, "rsqrt"),
        )
    },
    "dot": (2, partial(_geometric, lambda a, b: (_dot(a, b),))),
    "cross": (2, partial(_geometric, _cross)),
    "select": (3, _select),
    "any": (1, partial(_across, either)),
    "all": (1, partial(_across, both)),
    "upsample": (2, _upsample),
    "shuffle": (2, _shuffle),
    "shuffle2": (3, _shuffle),
    "nan": (1, _nan),
}
_CONVERSION = re.compile(r"(as|convert)_(size_t|u?intptr_t|ptrdiff_t|[a-z]+\d*)(_sat)?(?:_rt([ezpn]))?")
_ROUNDINGS = {"e": "rint", "p": "ceil", "n": "floor"}


def pure_function(name: str) -> Function | None:
    match = _CONVERSION.fullmatch(name)
    if match and isinstance(to := NAMED.get(match[2]), Number):
        if match[1] == "as":
            return 1, partial(reinterpreted, to=to)
        return 1, partial(_convert, to, bool(match[3]), _ROUNDINGS.get(match[4]))
    return _FUNCTIONS.get(name)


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
