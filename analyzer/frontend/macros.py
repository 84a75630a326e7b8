"""Macro definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .source import Source
from .tokens import Origin, Token, is_identifier, lex_at


class Kind(Enum):
    ORDINARY = auto()
    SYMBOL = auto()
    """A tuning macro with integer values, kept by name."""
    TEXT = auto()
    """A tuning macro with text values, none of which is chosen yet."""
    BUILT_IN = auto()
    """One that the expander computes, such as `__LINE__`."""


@dataclass(frozen=True, eq=False)
class Macro:
    name: str
    body: tuple[Token, ...] = ()
    parameters: tuple[str, ...] | None = None
    variadic: bool = False
    kind: Kind = Kind.ORDINARY


def macro_name(tokens: Sequence[Token], head: Token) -> str:
    if not tokens or not is_identifier(tokens[0].text):
        raise (tokens[0] if tokens else head).error("expected a macro's name")
    return tokens[0].text


def define(tokens: Sequence[Token], head: Token) -> Macro:
    """The macro of a `#define` with these operands."""
    name, body = macro_name(tokens, head), tuple(tokens[1:])
    if name == "defined":
        raise tokens[0].error("'defined' cannot be a macro's name")
    macro = Macro(name, body)
    if body and body[0].text == "(" and not body[0].spaced:
        macro = _function_like(name, body)
    for token in macro.body[:1] + macro.body[-1:]:
        if token.text == "##":
            raise token.error("'##' needs an operand on each side")
    return macro


def define_option(name: str, value: str) -> Macro:
    """The macro of `-Dname=value`."""
    site = Token("", Origin.of(Source("<options>", f"-D{name}={value}")), 0)
    return define(lex_at(f"{name} {value}", site), site)


def _function_like(name: str, tokens: tuple[Token, ...]) -> Macro:
    words = [token.text for token in tokens]
    if ")" not in words:
        raise tokens[0].error("the macro's parameter list is never closed")
    close = words.index(")")
    listed = words[1:close]
    variadic = listed[-1:] == ["..."]
    if variadic:
        listed[-1:] = [] if len(listed) % 2 == 0 else ["__VA_ARGS__"]
    parameters = tuple(listed[::2])
    if " ".join(listed) != " , ".join(parameters) or not all(map(is_identifier, parameters)):
        raise tokens[0].error("a macro's parameters are names with commas between them")
    if len(set(parameters)) < len(parameters):
        raise tokens[0].error("two parameters of the macro have the same name")
    for token, following in zip(tokens[close:], [*words[close + 1 :], ""], strict=True):
        if token.text == "#" and following not in parameters:
            raise token.error("'#' must be followed by a parameter of the macro")
    return Macro(name, tokens[close + 1 :], parameters, variadic)
