"""Constructors of values that fold constants and apply the identities that every compiler does."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from .semantics import OPERATIONS, convert
from .types import Scalar
from .values import Value, node

TESTS = frozenset({"lt", "le", "eq", "ne"})
_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "min", "max", "eq", "ne"})
_ZERO_IS_NEUTRAL = frozenset({"add", "sub", "or", "xor", "shl", "shr"})


@lru_cache(maxsize=4096)
def const(number: float, type_: Scalar = Scalar.INT) -> Value:
    """A constant; integers wrap to their type."""
    if type_.is_float:
        with np.errstate(all="ignore"):
            # Adding 0.0 drops the sign of a zero, which interning could not tell apart.
            return node("const", type_, (), float(type_.dtype.type(number)) + 0.0)
    if type_ is Scalar.BOOL:
        return node("const", type_, (), bool(number))
    span = 1 << 8 * type_.bytes
    lowest = -span // 2 if type_.is_signed else 0
    return node("const", type_, (), (int(number) - lowest) % span + lowest)


TRUE, FALSE = const(True, Scalar.BOOL), const(False, Scalar.BOOL)


def leaf(op: str, attr: str | int | None = None, type_: Scalar = Scalar.INT) -> Value:
    return node(op, type_, (), attr)


LOCAL_IDS = tuple(leaf("local_id", d) for d in range(3))


@lru_cache(maxsize=4096)
def _fold(op: str, a: Value, b: Value) -> Value:
    number = a.type.dtype.type
    with np.errstate(all="ignore"):
        result = OPERATIONS[op](number(a.attr), number(b.attr))
    return const(result.item(), Scalar.BOOL if op in TESTS else a.type)


def binary(op: str, a: Value, b: Value) -> Value:
    """A binary operation or test on two values of one type."""
    if a.op == "const":
        if b.op == "const":
            return _fold(op, a, b)
        if op in _COMMUTATIVE:
            a, b = b, a
    if b.op == "const":
        if b.attr == 1 and op in ("mul", "div"):
            return a
        if b.attr == 0 and not a.type.is_float:
            if op in _ZERO_IS_NEUTRAL:
                return a
            if op in ("mul", "and"):
                return b
            if op in ("ne", "eq") and a.op == "cast" and a.args[0].type is Scalar.BOOL:
                return a.args[0] if op == "ne" else negate(a.args[0])
        if b is TRUE and op in ("and", "or"):
            return a if op == "and" else b
    elif a is b and op in ("and", "or", "min", "max"):
        return a
    elif op in ("and", "or") and a.op == b.op == "cast" and a.args[0].type is b.args[0].type is Scalar.BOOL:
        return cast(binary(op, a.args[0], b.args[0]), a.type)
    return node(op, Scalar.BOOL if op in TESTS else a.type, (a, b))


def negate(test: Value) -> Value:
    if test.op == "const":
        return const(not test.attr, Scalar.BOOL)
    return test.args[0] if test.op == "not" else node("not", Scalar.BOOL, (test,))


def select(test: Value, a: Value, b: Value) -> Value:
    if test.op == "const" or a is b:
        return b if test is FALSE else a
    if test.op == "not":
        return select(test.args[0], b, a)
    if a.type is Scalar.BOOL:
        if a.op == "const":
            return binary("or", test, b) if a.attr else binary("and", negate(test), b)
        if b.op == "const":
            return binary("or", negate(test), a) if b.attr else binary("and", test, a)
    return node("select", a.type, (test, a, b))


def cast(value: Value, to: Scalar) -> Value:
    if value.type is to:
        return value
    if to is Scalar.BOOL:
        return binary("ne", value, const(0, value.type))
    if value.op == "const":
        if to.is_float or not value.type.is_float:
            return const(value.attr, to)
        with np.errstate(all="ignore"):
            return const(convert(np.float64(value.attr), to).item(), to)
    if value.op == "cast" and value.type.is_integer and to.is_integer:
        inner = value.args[0]
        if inner.type is Scalar.BOOL or (inner.type.is_integer and to.bytes <= value.type.bytes):
            return cast(inner, to)
    return node("cast", to, (value,))


def rebuild(value: Value, args: tuple[Value, ...]) -> Value:
    """The same operation on other operands."""
    if args == value.args:
        return value
    match value.op:
        case "cast":
            return cast(args[0], value.type)
        case "not":
            return negate(args[0])
        case "select":
            return select(*args)
        case op if op in OPERATIONS:
            return binary(op, *args)
    return node(value.op, value.type, args, value.attr)


def substitution(replacements: Mapping[Value, Value]) -> Callable[[Value], Value]:
    """A function that replaces leaves, loads or unknowns throughout a value."""
    done = dict(replacements)
    targets = frozenset(replacements)

    def substitute(value: Value) -> Value:
        if value.reads.isdisjoint(targets):
            return value
        if value not in done:
            done[value] = rebuild(value, tuple([substitute(arg) for arg in value.args]))
        return done[value]

    return substitute
