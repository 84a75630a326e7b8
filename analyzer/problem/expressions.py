"""The expression language of problem files: a subset of Python, interpreted over columns of candidates."""

import ast
import operator
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from ..arrays import Array, ceil_div
from ..errors import InputError
from .messages import suggestion
from .model import Formula

MAX_CHARACTERS = 100_000
MAX_DEPTH = 100
_INT_LIMIT = 2.0**63

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
}
_DIVISIONS = (np.true_divide, np.floor_divide, np.remainder, ceil_div)
_SHIFTS = (np.left_shift, np.right_shift)
_BITWISE = (*_SHIFTS, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}


class _FaultError(Exception):
    """A cause, still without its place."""


def evaluate(formula: Formula, names: Mapping[str, Any], where: str) -> Any:
    """The value: an array if the formula reads a column, else a Python scalar. `where` starts any error."""
    if not isinstance(formula, str):
        return formula
    value, undefined = _run(formula, names, where)
    if undefined.any():
        cause = f"divides by zero{values_at(formula, names, int(undefined.argmax()))}"
        raise InputError(f"{where}: {_quote(formula)} {cause}")
    return value if value.ndim else value.item()


def holds(restriction: str, names: Mapping[str, Any], where: str) -> Array:
    """Where a restriction is true. It does not hold in a row in which it divides by zero."""
    value, undefined = _run(restriction, names, where)
    return np.asarray(_truth(value) & ~undefined)


def names_in(formula: Formula, where: str = "expression") -> frozenset[str]:
    """The names that a formula reads."""
    if not isinstance(formula, str):
        return frozenset()
    nodes = list(ast.walk(parse(formula, where)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call)}
    return frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node not in functions)


def values_at(formula: Formula, names: Mapping[str, Any], row: int) -> str:
    """' at A=1, B=2': the values in one row of the columns that a formula reads."""
    columns = [name for name in sorted(names_in(formula)) if np.ndim(names.get(name, 0))]
    return " at " + ", ".join(f"{name}={names[name][row]}" for name in columns) if columns else ""


def parse(formula: str, where: str) -> ast.expr:
    try:
        return _parse(formula)
    except _FaultError as fault:
        raise InputError(f"{where}: {_quote(formula)}: {fault}") from None


@lru_cache(maxsize=512)
def _parse(formula: str) -> ast.expr:
    if len(formula) > MAX_CHARACTERS:
        raise _FaultError(f"longer than the limit of {MAX_CHARACTERS:,} characters")
    too_deep = _FaultError(f"nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(formula.splitlines()).strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        in_c = any(token in formula.replace("!=", "") for token in ("&&", "||", "!", "?"))
        advice = "; write `and`, `or`, `not` and `a if c else b`, as in Python" if in_c else ""
        raise _FaultError(f"not an expression ({getattr(error, 'msg', error)}){advice}") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 1):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return tree
    raise too_deep


def _run(formula: str, names: Mapping[str, Any], where: str) -> tuple[Array, Array]:
    tree, interpreter = parse(formula, where), _Interpreter(names)
    try:
        with np.errstate(all="ignore"):
            return interpreter.value(tree, np.True_), np.asarray(interpreter.undefined)
    except _FaultError as fault:
        raise InputError(f"{where}: {_quote(formula)}: {fault}") from None


def _quote(formula: str) -> str:
    return repr(formula if len(formula) <= 120 else formula[:117] + "...")


def _is_text(value: Array) -> bool:
    return value.dtype.kind == "U"


def _truth(value: Array) -> Array:
    return np.asarray(value != "") if _is_text(value) else value.astype(bool, copy=False)


def _array(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind == "O" or (array.dtype == np.uint64 and (array >= _INT_LIMIT).any()):
        raise _FaultError("a number does not fit in 64 bits")
    return array.astype(np.int64, copy=False) if array.dtype.kind in "iu" else array


def _number(value: Array) -> Array:
    if _is_text(value):
        raise _FaultError("text can only be compared, with ==, != and in")
    return value.astype(np.int64) if value.dtype == bool else value


def _equal(left: Array, right: Array) -> Any:
    # A parameter that mixes numbers with text holds them all as text.
    mixed = _is_text(left) != _is_text(right)
    return left.astype(str) == right.astype(str) if mixed else left == right


def _choose(condition: Array, chosen: Array, other: Array) -> Array:
    if _is_text(chosen) != _is_text(other):
        raise _FaultError("it gives text in one case and a number in another")
    return np.where(condition, chosen, other)


class _Interpreter:
    """Computes all rows at once. `live` marks those that Python would reach: only they can be at fault."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = names
        self.undefined: Any = np.False_

    def value(self, node: ast.expr, live: Any) -> Array:
        match node:
            case ast.Constant(value=int() | float() | str()):
                return _array(node.value)
            case ast.Name(id=name):
                if name not in self.names:
                    raise _FaultError(f"unknown name {name!r}{suggestion(name, self.names)}")
                return _array(self.names[name])
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return self.arithmetic(_ARITHMETIC[type(op)], left, right, live)
            case ast.UnaryOp(ast.Not(), operand):
                return np.asarray(~_truth(self.value(operand, live)))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                return self.arithmetic(np.multiply, ast.Constant(_sign(op)), operand, live)
            case ast.UnaryOp(ast.Invert(), operand):
                return self.arithmetic(np.bitwise_xor, ast.Constant(-1), operand, live)
            case ast.BoolOp(op, [first, *rest]):
                result = self.value(first, live)
                for operand in rest:
                    goes_on = _truth(result) == isinstance(op, ast.And)
                    result = _choose(goes_on, self.value(operand, live & goes_on), result)
                return result
            case ast.IfExp(test, body, orelse):
                taken = _truth(self.value(test, live))
                return _choose(taken, self.value(body, live & taken), self.value(orelse, live & ~taken))
            case ast.Compare(left, ops, comparators):
                passed: Any = np.True_
                for before, test_op, after in zip([left, *comparators], ops, comparators, strict=False):
                    passed = passed & self.compare(before, test_op, after, live & passed)
                return np.asarray(passed)
            case ast.Call(ast.Name(id=function), arguments, []):
                return self.call(function, arguments, live)
        raise _FaultError(f"{_quote(ast.unparse(node))} is not allowed here")

    def call(self, function: str, arguments: list[ast.expr], live: Any) -> Array:
        match function, arguments:
            case "ceil_div", [dividend, divisor]:
                return self.arithmetic(ceil_div, dividend, divisor, live)
            case "abs", [argument]:
                value = _number(self.value(argument, live))
                return self.combine(np.multiply, value, np.sign(value), live)
            case "min" | "max", [_, _, *_]:
                values = (_number(self.value(argument, live)) for argument in arguments)
                return np.asarray(reduce(np.minimum if function == "min" else np.maximum, values))
        raise _FaultError("the functions are min(a, b, ...), max(a, b, ...), ceil_div(a, b) and abs(a)")

    def arithmetic(self, apply: Callable[..., Any], first: ast.expr, second: ast.expr, live: Any) -> Array:
        return self.combine(apply, _number(self.value(first, live)), _number(self.value(second, live)), live)

    def combine(self, apply: Callable[..., Any], left: Array, right: Array, live: Any) -> Array:
        live = live & ~self.undefined
        whole = left.dtype.kind == right.dtype.kind == "i"
        if apply in _BITWISE and not whole:
            raise _FaultError("bit operations need integers")
        if apply in _DIVISIONS:
            self.undefined = self.undefined | (live & (right == 0))
            right = np.where(right == 0, 1, right)
        elif apply in _SHIFTS or (apply is np.power and whole):
            if (live & (right < 0)).any():
                raise _FaultError("an integer's exponent or shift is negative")
            right = np.maximum(right, 0)
        result = np.asarray(apply(left, right))
        if result.dtype.kind == "f":
            if (live & ~np.isfinite(result)).any():
                raise _FaultError("the result is not a finite number")
        elif (live & _overflows(apply, left, right)).any():
            raise _FaultError("the result does not fit in 64 bits")
        return result

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr, live: Any) -> Any:
        match op, right:
            case ast.Eq() | ast.NotEq(), _:
                return self.among(left, [right], live) == isinstance(op, ast.Eq)
            case ast.In() | ast.NotIn(), ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self.among(left, items, live) == isinstance(op, ast.In)
            case ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), _:
                return _ORDERINGS[type(op)](_number(self.value(left, live)), _number(self.value(right, live)))
        raise _FaultError("compare with ==, !=, <, <=, >, >= or `in` a list such as [1, 2]")

    def among(self, needle: ast.expr, items: list[ast.expr], live: Any) -> Any:
        def parts(node: ast.expr) -> list[Array]:
            return [self.value(part, live) for part in (node.elts if isinstance(node, ast.Tuple) else [node])]

        wanted = parts(needle)
        found: Any = np.False_
        for item in map(parts, items):
            if len(item) != len(wanted):
                raise _FaultError("it compares tuples of different lengths")
            found = found | reduce(operator.and_, map(_equal, wanted, item), np.True_)
        return found


def _sign(op: ast.unaryop) -> int:
    return -1 if isinstance(op, ast.USub) else 1


def _overflows(apply: Callable[..., Any], left: Array, right: Array) -> Any:
    if apply is np.left_shift:
        return abs(left * 2.0**right) >= _INT_LIMIT
    if apply in (np.add, np.subtract, np.multiply, np.power):
        return abs(apply(left.astype(float), right)) >= _INT_LIMIT
    return np.False_
