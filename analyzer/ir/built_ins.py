"""The built-ins that stay `call` nodes, and their value on one component."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def _unsigned(a: Any) -> Any:
    return a.astype(f"u{a.itemsize}")


def _popcount(a: Any) -> Any:
    bits = _unsigned(a)
    return sum((bits >> shift) & 1 for shift in range(8 * a.itemsize))


def _leading_zeros(a: Any) -> Any:
    bits = _unsigned(a)
    return sum((bits >> shift) == 0 for shift in range(8 * a.itemsize))


def _trailing_zeros(a: Any) -> Any:
    return _popcount(~a & (a - a.dtype.type(1)))


def _exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    """Integer arithmetic without overflow; the function is also told the operands' limits."""

    def evaluate(*operands: Any) -> Any:
        dtype = operands[0].dtype
        return np.asarray(function(np.iinfo(dtype), *(np.asarray(x, object) for x in operands)), dtype)

    return lambda *operands: evaluate(*map(np.asarray, operands))


def _saturated(function: Callable[..., Any]) -> Callable[..., Any]:
    return _exactly(lambda limits, *x: np.asarray(function(*x), object).clip(limits.min, limits.max))


def _round(a: Any) -> Any:
    whole = np.trunc(a)
    return whole + np.copysign(np.abs(a - whole) >= 0.5, a)


def _rsqrt(a: Any) -> Any:
    return 1 / np.sqrt(a)


def _exp10(a: Any) -> Any:
    return 10.0**a


CALLS: Mapping[str, Callable[..., Any] | None] = {
    "fabs": np.abs,
    "copysign": np.copysign,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "round": _round,
    "sign": lambda a: np.sign(np.nan_to_num(a)),
    "fmod": np.fmod,
    "remainder": lambda a, b: a - b * np.rint(a / b),
    "nextafter": np.nextafter,
    "ldexp": np.ldexp,
    "frexp": lambda a: np.frexp(a)[0],
    "ilogb": lambda a: np.frexp(a)[1] - 1,
    "logb": lambda a: np.frexp(a)[1] - 1,
    "nan": None,
    "sqrt": np.sqrt,
    "rsqrt": _rsqrt,
    "cbrt": np.cbrt,
    "hypot": np.hypot,
    "exp": np.exp,
    "exp2": np.exp2,
    "exp10": _exp10,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "pow": np.power,
    "powr": np.power,
    "pown": np.power,
    "rootn": None,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "sinpi": lambda a: np.sin(np.pi * a),
    "cospi": lambda a: np.cos(np.pi * a),
    "tanpi": lambda a: np.tan(np.pi * a),
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": None,
    "erfc": None,
    "lgamma": None,
    "tgamma": None,
    # Only CUDA has these.
    **dict.fromkeys(("erfinv", "erfcinv", "normcdfinv")),
    **dict.fromkeys(("j0", "j1", "y0", "y1", "cyl_bessel_i0", "cyl_bessel_i1")),
    "popcount": _popcount,
    "clz": _leading_zeros,
    "ctz": _trailing_zeros,
    "mul_hi": _exactly(lambda limits, a, b: a * b >> limits.bits),
    "add_sat": _saturated(lambda a, b: a + b),
    "sub_sat": _saturated(lambda a, b: a - b),
    "mad_sat": _saturated(lambda a, b, c: a * b + c),
    "native_recip": lambda a: 1 / a,
    "native_divide": np.divide,
    "native_sqrt": np.sqrt,
    "native_rsqrt": _rsqrt,
    "native_exp": np.exp,
    "native_exp2": np.exp2,
    "native_exp10": _exp10,
    "native_log": np.log,
    "native_log2": np.log2,
    "native_log10": np.log10,
    "native_powr": np.power,
    "native_sin": np.sin,
    "native_cos": np.cos,
    "native_tan": np.tan,
}
"""Each on numpy operands, where numpy has it. The caller converts the result to the node's type."""
