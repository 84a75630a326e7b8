"""CUDA's built-in variables, and the functions that follow a pattern. The others are in the library.

All come down to OpenCL's built-ins, which the library reaches as `__cl_NAME`.
"""

import re
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

from ...ir.build import cast, leaf
from ...ir.built_ins import CALLS
from ...ir.types import Scalar
from ...ir.values import Op, Value
from ..arithmetic import common, number, operate, promoted, reinterpreted, scalar_of
from ..calls import built_in
from ..context import Context, Node
from ..datatypes import NAMED, NUMBERS, Number, Operand, Pointer, Reference, single
from ..formulas import WITH_OUTPUT
from ..pointers import convert
from ..transfers import Transfer, texel


def _ids(op: Op) -> tuple[Value, ...]:
    return tuple(cast(leaf(op, dimension), Scalar.UINT) for dimension in range(3))


BUILT_IN_VARIABLES = {
    "threadIdx": ("uint3", _ids(Op.LOCAL_ID)),
    "blockIdx": ("uint3", _ids(Op.GROUP_ID)),
    "blockDim": ("dim3", _ids(Op.LOCAL_SIZE)),
    "gridDim": ("dim3", _ids(Op.NUM_GROUPS)),
    "warpSize": ("int", ()),
}
"""Each with its type and its cells."""


def _id_below(value: Value) -> tuple[Any, ...]:
    """The ids that a value is the product of, through conversions that lose nothing."""
    while value.op is Op.CAST and value.type.is_integer and value.type.bytes >= 4:
        value = value.args[0]
    if value.op is Op.MUL and not any(arg.op is Op.MUL for arg in value.args):
        return tuple(sorted(_id_below(value.args[0]) + _id_below(value.args[1]), key=str))
    return ((value.op, value.attr),)


_REBUILT = {
    ids: leaf(whole, d)
    for d in range(3)
    for whole, ids in (
        (Op.GLOBAL_ID, frozenset({((Op.GROUP_ID, d), (Op.LOCAL_SIZE, d)), ((Op.LOCAL_ID, d),)})),
        (Op.GLOBAL_SIZE, frozenset({((Op.NUM_GROUPS, d),), ((Op.LOCAL_SIZE, d),)})),
    )
}


def with_global_ids(operand: Operand) -> Operand:
    """`blockIdx.x * blockDim.x + threadIdx.x` is the global id; `gridDim.x * blockDim.x` is the size."""
    type_, parts = operand
    if type(type_) is Number and type_.width == 1 and type_.element.is_integer and 1 < len(parts[0].gist) < 4:
        value = parts[0]
        whole = _REBUILT.get(frozenset(map(_id_below, value.args)))
        if whole and value.op is (Op.ADD if whole.op is Op.GLOBAL_ID else Op.MUL):
            return single(cast(whole, value.type))
    return operand


_FLOAT, _DOUBLE, _HALF = NAMED["float"], NAMED["double"], NAMED["half"]
_RENAMED = {
    "nearbyint": "rint",
    "scalbn": "ldexp",
    "fdivide": "native_divide",
    "finite": "isfinite",
    "rcp": "native_recip",
}
_MATHEMATICAL = frozenset(CALLS) - {"sign", "pown", "rootn", "powr", "nan", "clz", "ctz"} | {
    *("fmin", "fmax", "fma", "fdim", "isnan", "isinf", "isfinite", "isnormal", "signbit"),
    *WITH_OUTPUT.keys() - {"fract", "sincos", "lgamma_r"},
}
_FAST = {
    name: f"native_{name}" for name in ("sin", "cos", "tan", "exp", "exp2", "exp10", "log", "log2", "log10")
}
_FAST |= {"pow": "native_powr", "fdivide": "native_divide"}
_TYPES = {
    **{
        name: NAMED[name]
        for name in ("float", "double", "half", "int", "uint", "short", "ushort", "char", "uchar")
    },
    **{"ll": NAMED["long"], "ull": NAMED["ulong"], "longlong": NAMED["long"]},
}
_ROUNDINGS = {"n": "e", "z": "z", "u": "p", "d": "n"}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def _of(name: str) -> Transfer:
    found = built_in(name)
    assert found
    return found


def _on_floats(name: str, type_: Number | None, context: Context, at: Node, *operands: Operand) -> Operand:
    """Without a type it is overloaded: on floats if no operand is a double, and an integer counts as one."""
    count = 1 if name == "ldexp" else len(operands) - (name in WITH_OUTPUT)
    if type_ is None:
        types = [each[0].element for each in operands[:count] if isinstance(each[0], Number)]
        is_narrow = Scalar.DOUBLE not in types and any(each.is_float for each in types)
        type_ = NUMBERS[Scalar.FLOAT if is_narrow else Scalar.DOUBLE, 1]
    floats = [convert(context, each, type_) for each in operands[:count]]
    return _of(name)[1](context, at, *floats, *operands[count:])


def _extreme(name: str, type_: Number | None, context: Context, at: Node, *operands: Operand) -> Operand:
    """`min`, `max` and `abs`, whose result has the operands' common type."""
    type_ = type_ or promoted(reduce(common, [number(each[0]) for each in operands]))
    return convert(
        context, _of(name)[1](context, at, *(convert(context, each, type_) for each in operands)), type_
    )


def _conversion(
    source: Number, to: Number, rounding: str, context: Context, at: Node, operand: Operand
) -> Operand:
    operand = convert(context, operand, source)
    return _of(f"convert_{to}_rt{_ROUNDINGS[rounding]}")[1](context, at, operand)


def _bits(source: Number, to: Number, context: Context, at: Node, operand: Operand) -> Operand:
    return reinterpreted(convert(context, operand, source), to)


def _arithmetic(op: str, type_: Number, context: Context, at: Node, *operands: Operand) -> Operand:
    return operate(op, *(convert(context, each, type_) for each in operands))


def _shuffle(context: Context, at: Node, operand: Operand, lane: Operand) -> Operand:
    """Each cell of any object, from another lane of the warp."""

    def fetched(value: Value) -> Value:
        given = single(cast(value, Scalar.INT) if value.type is Scalar.BOOL else value)
        return scalar_of(_of("sub_group_non_uniform_shuffle")[1](context, at, given, lane), value.type)

    type_, parts = operand
    return type_, tuple(
        each.at(fetched(each.offset)) if isinstance(each, Reference) else fetched(each) for each in parts
    )


def _texel(context: Context, at: Node, texture: Operand, *coordinates: Operand) -> Operand:
    indices = [scalar_of(each, Scalar.INT) for each in coordinates]
    return Pointer(NAMED["void"], frozenset()), (texel(texture, indices),)


def _taking(count: int, function: Callable[..., Operand], *given: object) -> Transfer:
    return range(count, count + 1), partial(function, *given)


def _mathematical(name: str, type_: Number | None, is_fast: bool) -> Transfer | None:
    name = _RENAMED.get(name, name)
    if name not in _MATHEMATICAL:
        return None
    name = _FAST.get(name, name) if is_fast and type_ is _FLOAT else name
    return _of(name)[0], partial(_on_floats, name, type_)


@cache
def intrinsic(name: str, has_fast_math: bool) -> Transfer | None:
    name = re.sub(r"^__(?:builtin_|(?=is(?:nan|inf)|finite|signbit))", "", name)
    if name.startswith("__cl_") or name == "printf":
        return built_in(name.removeprefix("__cl_"))
    if name in ("__shuffle", "__texel"):
        return _taking(2, _shuffle) if name == "__shuffle" else (range(2, 5), _texel)
    if match := re.fullmatch(r"(u|l|ll|ull|)(min|max|abs)", name):
        type_ = {"": None, "u": NAMED["uint"], "ull": NAMED["ulong"]}.get(match[1], NAMED["long"])
        return _taking(1 + (match[2] != "abs"), _extreme, match[2], type_)
    if (match := re.fullmatch(r"__([a-z]+)(2|_as_)([a-z]+)(?:_r([nzud]))?", name)) and match[1] in _TYPES:
        if match[3] not in _TYPES:
            return None
        ends = _TYPES[match[1]], _TYPES[match[3]]
        return (
            _taking(1, _conversion, *ends, match[4] or "n") if match[2] == "2" else _taking(1, _bits, *ends)
        )
    if match := re.fullmatch(r"__([fd]?)(add|sub|mul|div|sqrt|rsqrt|fmaf?)(?:_ieee)?_r[nzud]", name):
        type_ = _FLOAT if match[1] == "f" or match[2] == "fmaf" else _DOUBLE
        if match[2] in _ARITHMETIC:
            return _taking(2, _arithmetic, _ARITHMETIC[match[2]], type_)
        return _mathematical(match[2].removesuffix("f"), number(type_), False)
    if match := re.fullmatch(r"__(\w+)f", name):
        return _mathematical(match[1], number(_FLOAT), True)
    if found := _mathematical(name, None, False):
        return found
    if name.endswith("f"):
        return _mathematical(name[:-1], number(_FLOAT), has_fast_math)
    return _mathematical(name[1:], number(_HALF), False) if name.startswith("h") else None
