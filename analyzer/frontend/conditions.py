"""The value of an `#if` test for every candidate at once, in C's 64-bit arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .limits import MAX_NESTING, LimitError
from .literals import INTEGER, QUOTED, character_value, integer_value
from .tokens import Mark, Token, is_identifier

FALSE, TRUE, DIVIDES_BY_ZERO = range(3)

_LEVELS = (",", "?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_UNARY: dict[str, Callable[[Array], Array]] = {
    "+": np.positive,
    "-": np.negative,
    "~": np.invert,
    "!": np.logical_not,
}
_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "&": np.bitwise_and,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda a, b: (a - np.fmod(a, b)) // b,
    "%": np.fmod,
}
_NO_FAULT = np.zeros(1, bool)


class _Value(NamedTuple):
    number: Array
    """int64 or uint64, as C types it."""
    fault: Array = _NO_FAULT
    """Where computing it divides by zero."""


def evaluate(tokens: Sequence[Token], head: Token, settings: Mapping[str, Array]) -> Array:
    """FALSE, TRUE or DIVIDES_BY_ZERO for each row, or just once if the test reads no tuning macro."""
    reader = _Reader(tokens, head, settings)
    with np.errstate(all="ignore"):
        value = reader.expression(0, 0)
    reader.expect("")
    return np.where(value.fault, np.int8(DIVIDES_BY_ZERO), (value.number != 0).view(np.int8))


class _Reader:
    def __init__(self, tokens: Sequence[Token], head: Token, settings: Mapping[str, Array]) -> None:
        self._pending = [(tokens[-1] if tokens else head).respelled(""), *reversed(tokens)]
        self._settings = settings

    def expect(self, text: str) -> None:
        token = self._pending.pop()
        if token.text != text:
            raise token.error(f"expected '{text}' in #if" if text else f"unexpected '{token.text}' in #if")

    def expression(self, lowest: int, depth: int) -> _Value:
        left = self._operand(depth)
        while (level := _PRECEDENCE.get(self._pending[-1].text, -1)) >= lowest:
            operator = self._pending.pop().text
            if operator == "?":
                chosen = self.expression(0, depth + 1)
                self.expect(":")
                left = _select(left, chosen, self.expression(level, depth + 1))
            else:
                left = _binary(operator, left, self.expression(level + 1, depth + 1))
        return left

    def _operand(self, depth: int) -> _Value:
        token = self._pending.pop()
        if depth > MAX_NESTING:
            raise token.error(f"the test is nested more than {MAX_NESTING} deep", LimitError)
        if token.text in _UNARY:
            value = self._operand(depth + 1)
            return _Value(_promote(_UNARY[token.text](value.number)), value.fault)
        if token.text == "(":
            value = self.expression(0, depth + 1)
            self.expect(")")
            return value
        if token.mark is Mark.SYMBOL:
            return _Value(self._settings[token.text].astype(np.int64, copy=False))
        if is_identifier(token.text):
            if self._pending[-1].text == "(":
                raise token.error(f"'{token.text}' is not a macro, so #if cannot call it")
            return _Value(np.zeros(1, np.int64))
        return _Value(_literal(token))


def _literal(token: Token) -> Array:
    if match := INTEGER.fullmatch(token.text):
        number = integer_value(match[1])
        if number is None:
            raise token.error("the integer does not fit in 64 bits")
        return np.array([number], np.uint64 if "u" in match[2].lower() or number >> 63 else np.int64)
    if (match := QUOTED.fullmatch(token.text)) and not match[1]:
        return np.array([character_value(token.text)], np.int64)
    raise token.error("expected an integer in #if" + (f", not '{token.text}'" if token.text else ""))


def _promote(number: Array) -> Array:
    return number.astype(np.int64) if number.dtype == bool else number


def _common(a: Array, b: Array) -> tuple[Array, Array]:
    return (a, b) if a.dtype == b.dtype else (a.view(np.uint64), b.view(np.uint64))


def _select(test: _Value, chosen: _Value, other: _Value) -> _Value:
    holds = test.number != 0
    number = np.where(holds, *_common(chosen.number, other.number))
    return _Value(number, test.fault | np.where(holds, chosen.fault, other.fault))


def _binary(operator: str, left: _Value, right: _Value) -> _Value:
    a, b = left.number, right.number
    fault = left.fault | right.fault
    if operator == "&&":
        number, fault = (a != 0) & (b != 0), left.fault | ((a != 0) & right.fault)
    elif operator == "||":
        number, fault = (a != 0) | (b != 0), left.fault | ((a == 0) & right.fault)
    elif operator in ("<<", ">>"):
        number = a << b.view(a.dtype) if operator == "<<" else a >> b.view(a.dtype)
    elif operator == ",":
        number = b
    else:
        number = _BINARY[operator](*_common(a, b))
        if operator in ("/", "%"):
            fault = fault | (b == 0)
    return _Value(_promote(number), fault)
