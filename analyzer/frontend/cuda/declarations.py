"""Declarations, in a namespace, a class or a block. A function's body is left unread until it is called."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache
from typing import Any

from pycparser import c_ast

from ...errors import SourceError
from ..limits import LimitError
from ..tokens import Mark, Token
from .lexemes import CLASS_KEYS, QUALIFIERS, SPECIFIERS
from .names import CONVERSION, INDIRECTIONS, TYPE_KEYWORDS, UNKNOWN, Kind, NameParser
from .nodes import (
    Alias,
    Arguments,
    Auto,
    Bindings,
    ClassDef,
    Declaration,
    EnumDef,
    Function,
    Name,
    Node,
    Parameter,
    Part,
    Signature,
    Unread,
    UsingNamespace,
    Variable,
    VectorOf,
)

CONSTRUCTOR = "(constructor)"
DESTRUCTOR = "(destructor)"
_WORD = re.compile(r"\w+")
_ACCESS = ("public", "private", "protected")
_AFTER_PARAMETERS = QUALIFIERS | {"&", "&&", "noexcept", "throw", "override", "final", "mutable", "constexpr"}


def _macro_at(token: Token) -> str:
    """The name of the macro that the token stands for or came from, if any."""
    written = _WORD.match(token.origin.text, token.offset)
    return written[0] if written and (token.mark is Mark.SYMBOL or written[0] != token.text) else ""


class DeclarationParser(NameParser):
    def __init__(self, anywhere: dict[str, Kind], scopes: list[dict[str, Kind]], pack: int = 0) -> None:
        super().__init__(anywhere, scopes)
        self._pack = pack
        self._class_name: str | None = None
        self._in_body = False
        self._heads: list[tuple[Parameter, ...]] = []
        """Of the templates whose declaration is being read."""
        self._defined: list[Declaration] = []
        """The classes and enums that the present declaration has defined on its way."""

    def _declare(self, name: str, kind: Kind) -> None:
        """In the scope around the template's parameters, if there are any."""
        if self._heads:
            kind = kind & ~Kind.VALUE | Kind.TEMPLATE
        scope = self._scopes[-1 - len(self._heads)]
        scope[name] = kind | scope.get(name, UNKNOWN)
        if not self._in_body or self._class_name is not None:
            self._anywhere[name] = kind | self._anywhere.get(name, UNKNOWN)

    def _identity(self, name: Name, heads: Sequence[tuple[Parameter, ...]]) -> dict[str, Any]:
        """The fields that every `Declaration` has."""
        owner = Name(name.parts[:-1], name.coord, name.root) if len(name.parts) > 1 else None
        is_member_of_template = bool(heads and owner and any(part.arguments for part in owner.parts))
        own = heads[is_member_of_template:]
        return {
            "name": name.last.name,
            "coord": name.coord,
            "template": own[-1] if own else None,
            "arguments": name.last.arguments,
            "owner": owner,
            "outer_template": heads[0] if is_member_of_template else (),
        }

    def _declaration(self) -> list[Node]:
        position = self._here()
        if self._take(";"):
            return []
        if self._text() == "template" and self._text(1) == "<":
            return self._template()
        if self._take("static_assert"):
            self._need("(")
            test, *rest = self._listed(")", self._parse_assignment_expression)
            self._need(";")
            return [c_ast.StaticAssert(test, rest[0] if rest else None, position)]
        if self._text() in ("using", "namespace"):
            return self._using()
        outer, self._defined = self._defined, []
        try:
            declared = self._declarators()
            return [*self._defined, *declared]
        finally:
            self._defined = outer

    def _template(self) -> list[Node]:
        self._index += 1
        self._push_scope()
        head = self._template_parameters()
        self._heads.append(head)
        try:
            constraint = self._constraint()
            declared = self._declaration()
        finally:
            self._heads.pop()
        self._pop_scope()
        for each in declared:
            each.constraint = each.constraint or constraint
        return declared

    def _constraint(self) -> Node:
        return self._parse_binary_expression() if self._take("requires") else None

    def _template_parameters(self) -> tuple[Parameter, ...]:
        self._need("<")
        return tuple(self._listed(">", self._named_template_parameter))

    def _named_template_parameter(self) -> Parameter:
        """As in a compiler, a macro hides the parameter of its name: an easy slip with tuning macros."""
        parameter = self._template_parameter()
        if self._text() not in (",", ">", "") and (macro := _macro_at(self.current_token())):
            advice = "name the macro otherwise, and give it as the template's argument in --kernel"
            self._fail(f"{macro} is a macro, so it cannot name a template's parameter; {advice}")
        return parameter

    def _template_parameter(self) -> Parameter:
        position, kind = self._here(), Kind.TYPE
        if self._take("template"):
            self._push_scope()
            self._template_parameters()
            self._pop_scope()
            kind |= Kind.TEMPLATE
        if self._text() not in ("typename", "class") or self._text(2) in ("::", "<"):
            return self._parameter()
        self._index += 1
        is_pack = self._take("...")
        name = self._advance().value if self._peek_type() == "ID" else f"(unnamed {self._index})"
        self._note(name, kind | Kind.PACK if is_pack else kind)
        return Parameter(
            name, None, self._template_argument() if self._take("=") else None, position, is_pack
        )

    def _parameter(self) -> Parameter:
        position, start = self._here(), self._index
        type_ = self._indirections(self._specifiers()[0])
        words, is_pack = self._words_since(start), self._take("...")
        name, type_ = self._declarator(type_)
        if self._text() == "(":
            type_ = Signature(position)
            self._skip_brackets()
        word = name.last.name if name else f"(unnamed {self._index})"
        self._note(word, Kind.VALUE | Kind.PACK if is_pack else Kind.VALUE)
        default = self._parse_initializer() if self._take("=") else None
        return Parameter(word, type_, default, name.coord if name else position, is_pack, words)

    def _using(self) -> list[Node]:
        position = self._here()
        if self._advance().value == "using" and (self._take("namespace") or self._take("enum")):
            found: Node = UsingNamespace(self._name(is_declared=True), position)
        else:
            self._take("typename")
            name = self._name(is_declared=True)
            if self._take("="):
                found = Alias(target=self._vector_of(self._type(), 0), **self._identity(name, self._heads))
                self._declare(found.name, Kind.TYPE)
            else:
                inherits_constructors = len(name.parts) > 1 and name.parts[-2].name == name.last.name
                word = CONSTRUCTOR if inherits_constructors else name.last.name
                found = Alias(name=word, coord=position, target=name, specifiers=frozenset({"using"}))
        self._need(";")
        return [found]

    # Variables

    def _declarators(self) -> Iterator[Node] | list[Node]:
        start = self._index
        base, words = self._specifiers(may_lack_type=not self._in_body or self._class_name is not None)
        if "friend" in words and self._take(";"):
            self._defined.clear()
            return []
        if self._take(";"):
            return self._anonymous_member(base)
        if (
            base
            and isinstance(base.type, Auto)
            and "[" in (self._text(), self._text(self._text() in INDIRECTIONS))
        ):
            return [self._bindings(base)]
        declared: list[Node] = []
        while True:
            name, type_ = self._declarator(base)
            if name is None and self._text() != ":":
                self._expected("a name")
            name = name or Name((Part(f"(unnamed {self._index})"),), self._here())
            if "typedef" in words:
                declared.append(self._typedef(name, type_, start))
            elif name.last.name == CONVERSION or (self._text() == "(" and self._starts_parameters()):
                declared.append(function := self._function(name, type_, words, start))
                if function.body:
                    return declared
            else:
                declared.append(self._variable(name, type_, words, start))
            if not self._take(","):
                self._need(";")
                return declared

    def _anonymous_member(self, base: Node) -> list[Node]:
        if isinstance(base.type, Name) and self._defined and base.type.last.name.startswith("(class"):
            return [Variable(name="", coord=base.coord, type=base)]
        return []

    def _typedef(self, name: Name, type_: Node, start: int) -> Alias:
        if self._text() == "(":
            type_ = Signature(name.coord)
            self._skip_brackets()
        self._declare(name.last.name, Kind.TYPE)
        specifiers = frozenset({"typedef"})
        return Alias(
            name=name.last.name, coord=name.coord, target=self._vector_of(type_, start), specifiers=specifiers
        )

    def _attribute_since(self, name: str, start: int) -> list[Node] | None:
        """Its arguments. It is consumed, so that what encloses this declaration does not find it again."""
        for index in range(start, self._index + 1) if self._attributes else ():
            if (tokens := self._attributes.get(index, {}).pop(name, None)) is not None:
                ended = [*tokens, self._last.respelled(")")]
                return self._parse_aside(ended, lambda: self._listed(")", self._attribute_argument))  # type: ignore[no-any-return]
        return None

    def _attribute_argument(self) -> Node:
        """`alignas` may be given a type."""
        return self._type_before(",", ")") or self._parse_assignment_expression()

    def _alignment(self, start: int) -> Node:
        found = self._attribute_since("aligned", start)
        return None if found is None else found[0] if found else c_ast.Constant("int", "16", self._here())

    def _vector_of(self, type_: Node, start: int) -> Node:
        for name in ("ext_vector_type", "vector_size"):
            if size := self._attribute_since(name, start):
                return VectorOf(type_, size[0], name == "vector_size", type_.coord)
        return type_

    def _variable(self, name: Name, type_: Node, words: set[str], start: int) -> Variable:
        if self._text() not in ("=", "{", "(", ",", ";", ":"):
            self._expected("';'")
        self._declare(name.last.name, Kind.VALUE)
        variable = Variable(type=type_, specifiers=frozenset(words), **self._identity(name, self._heads))
        variable.align, variable.is_packed = (
            self._alignment(start),
            self._attribute_since("packed", start) is not None,
        )
        if self._class_name is not None and self._take(":"):
            variable.bits = self._parse_conditional_expression()
        if self._take("=") or self._text() == "{":
            variable.init = self._parse_initializer()
        elif self._take("("):
            variable.init = Arguments(self._listed(")", self._parse_initializer), name.coord)
        return variable

    def _bindings(self, base: Node) -> Bindings:
        position, type_ = self._here(), self._indirections(base)
        self._need("[")
        names = self._listed("]", lambda: self._expect("ID").value)
        for name in names:
            self._note(name, Kind.VALUE)
        whole = self._variable(Name((Part("(bindings)"),), position), type_, set(), self._index)
        self._need(";")
        return Bindings(whole, names, position)

    # Functions

    def _starts_special_function(self) -> bool:
        """A constructor, a destructor or a conversion function."""
        if self._text() in ("~", "operator"):
            return True
        start = self._index
        name = (
            self._attempt(lambda: self._name(is_declared=True)) if self._text(1) in ("(", "<", "::") else None
        )
        is_call, self._index = self._text() == "(" and self._text(1) not in INDIRECTIONS, start
        if name is None:
            return False
        owner, last = name.parts[-2].name if len(name.parts) > 1 else self._class_name, name.last.name
        return last == CONVERSION or last[0] == "~" or (is_call and last == owner)

    def _starts_parameters(self) -> bool:
        """As opposed to the arguments of a constructor."""
        following = self._text(1)
        if self._class_name is not None or following in (")", "..."):
            return True
        if self._in_body:
            return False
        self._index += 1
        is_type = following in TYPE_KEYWORDS | SPECIFIERS or (
            self._starts_name() and not self._starts_value()
        )
        self._index -= 1
        return is_type

    def _function(self, name: Name, result: Node, words: set[str], start: int) -> Function:
        identity = self._identity(name, self._heads)
        if name.last.name == CONVERSION:
            result = self._indirections(self._specifiers()[0])
        elif result is None:
            identity["name"] = DESTRUCTOR if name.last.name[0] == "~" else CONSTRUCTOR
        else:
            self._declare(name.last.name, Kind.VALUE)
        self._push_scope()
        function = self._signature(identity, result, words)
        function.bounds = self._bounds(start)
        if self._take("="):
            function.specifiers |= {self._advance().value}
        elif self._take(":"):
            function.initialisers = list(self._initialisers())
        if self._text() == "{":
            function.body = self._later()
        self._pop_scope()
        return function

    def _bounds(self, start: int) -> Sequence[Node]:
        if most := self._attribute_since("launch_bounds", start):
            return c_ast.Constant("int", "1", self._here()), most[0]
        both = self._attribute_since("amdgpu_flat_work_group_size", start) or ()
        return both if len(both) == 2 else ()

    def _signature(self, identity: dict[str, Any], result: Node, words: set[str]) -> Function:
        parameters: list[Node] = []
        if self._take("("):
            self._index += self._text() == "void" and self._text(1) == ")"
            parameters = self._listed(")", lambda: None if self._take("...") else self._parameter())
        while (text := self._text()) in _AFTER_PARAMETERS or text in SPECIFIERS:
            words = words | {self._advance().value}
            if self._text() == "(":
                self._skip_brackets()
        return Function(
            result=self._type() if self._take("->") else result,
            parameters=tuple(filter(None, parameters)),
            is_variadic=None in parameters,
            specifiers=frozenset(words),
            constraint=self._constraint(),
            **identity,
        )

    def _initialisers(self) -> Iterator[tuple[Name, Node]]:
        while True:
            name = self._name(is_declared=True)
            if self._take("("):
                yield name, Arguments(self._listed(")", self._parse_initializer), name.coord)
            else:
                yield name, self._parse_initializer()
            if not self._take(","):
                return

    def _later(self) -> Callable[[], Node]:
        """Skips a function's body, and gives what parses it."""
        parser, start, scopes = copy(self), self._index, list(self._scopes)
        self._skip_brackets()

        @cache
        def parse() -> Node:
            parser._index, parser._scopes, parser._heads, parser._defined = start, list(scopes), [], []
            parser._class_name, parser._in_body, parser._in_angles = None, True, False
            return parser._parse_compound_statement()

        return parse

    # Classes and enums

    def _class_or_enum(self) -> Name:
        """One that is defined here goes to `_defined`, so a type only ever names it."""
        position, key, start = self._here(), self._advance().value, self._index
        is_scoped = key == "enum" and (self._take("class") or self._take("struct"))
        name = Name((Part(f"({'enum' if key == 'enum' else 'class'} at {position} {start})"),), position)
        if self._starts_name():
            name = self._name(is_declared=True)
            self._take("final")
        if self._text() not in ("{", ":", ";"):
            return name
        self._declare(name.last.name, Kind.TYPE)
        identity = self._identity(name, self._heads)
        if key in CLASS_KEYS:
            self._defined.append(self._class(ClassDef(is_union=key == "union", **identity), start))
        else:
            base = self._type() if self._take(":") else None
            enumerators = dict(self._listed("}", self._enumerator)) if self._take("{") else {}
            self._defined.append(EnumDef(is_scoped=is_scoped, base=base, enumerators=enumerators, **identity))
        return name

    def _enumerator(self) -> tuple[str, Node]:
        name = self._expect("ID").value
        self._declare(name, Kind.VALUE)
        return name, self._parse_conditional_expression() if self._take("=") else None

    def _class(self, class_: ClassDef, start: int) -> ClassDef:
        class_.align, is_packed = self._alignment(start), self._attribute_since("packed", start) is not None
        if self._take(":"):
            class_.bases = self._listed("{", self._base)
        elif not self._take("{"):
            return class_
        outer = self._class_name, self._heads, self._in_angles
        self._class_name, self._heads, self._in_angles = class_.name, [], False
        self._push_scope()
        try:
            class_.members = [member for members in iter(self._member, None) for member in members]
        finally:
            self._class_name, self._heads, self._in_angles = outer
        self._pop_scope()
        class_.align = class_.align or self._alignment(self._index)
        class_.pack = (
            1 if is_packed or self._attribute_since("packed", self._index) is not None else self._pack
        )
        return class_

    def _base(self) -> Name:
        while self._text() in (*_ACCESS, "virtual"):
            self._index += 1
        return self._name(is_declared=True)

    def _member(self) -> list[Node] | None:
        while self._text() in _ACCESS and self._text(1) == ":":
            self._index += 2
        if self._take("}"):
            return None
        start, depth, position = self._index, len(self._scopes), self._here()
        try:
            return self._declaration()
        except LimitError:
            raise
        except SourceError as error:
            self._index = start
            del self._scopes[depth:]
            self._skip_member()
            texts = [lexeme.value for lexeme in self._lexemes[start : self._index]]
            name = texts[texts.index("(") - 1] if "(" in texts else ""
            return [Unread(error, frozenset(texts), position, name)]

    def _skip_member(self) -> None:
        while not self._take(";") and self._text() != "}":
            if self._text() in ("(", "[", "{"):
                is_body = self._text() == "{"
                self._skip_brackets()
                if is_body and self._text() not in (";", ",", "{"):
                    return
            else:
                self._advance()
