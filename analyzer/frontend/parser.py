"""pycparser's grammar, extended to OpenCL C and fed with preprocessed tokens."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NoReturn

from pycparser import c_ast
from pycparser.c_parser import CParser

from ..errors import Position
from .lexemes import BUILT_IN_TYPES, SYMBOL_TYPE, VECTOR_TYPES, Lexeme, convert
from .memo import Lookups
from .tokens import Token

_LOOKAHEAD = 8
_ASSEMBLY = frozenset({"asm", "__asm", "__asm__"})
_SPELLING = {
    "ID": "a name",
    "SEMI": "';'",
    "COLON": "':'",
    "COMMA": "','",
    "EQUALS": "'='",
    "WHILE": "'while'",
    "LPAREN": "'('",
    "RPAREN": "')'",
    "LBRACE": "'{'",
    "RBRACE": "'}'",
    "RBRACKET": "']'",
}


class Fact(Enum):
    """What earlier declarations say of a name."""

    TYPE = auto()


Meaning = Fact | tuple[Token, ...]
"""Under a typedef's name and under `vector NAME`: Fact.TYPE. Under `size KERNEL`: its required size."""


class Parser(CParser):  # type: ignore[misc]
    """Parses some top-level declarations, given what those before them declared."""

    def __init__(self, tokens: Sequence[Token], earlier: Lookups[Meaning]) -> None:
        self._dialect = "legacy"
        self._earlier = earlier
        self._scope_stack: list[dict[str, bool]] = [{}]
        self._last = tokens[-1]
        self.clex = _NoLexer
        self.declared: dict[str, Meaning] = {}
        """What later declarations need to know."""
        self._load(tokens)

    def declarations(self) -> list[c_ast.Node]:
        nodes: list[c_ast.Node] = []
        while self._peek() is not None:
            start = self._index
            found = self._parse_external_declaration()
            for node in found:
                self._require_size(node, start)
            nodes += found
        self.declared |= {name: Fact.TYPE for name, is_type in self._scope_stack[0].items() if is_type}
        return nodes

    # Tokens

    def _load(self, tokens: Sequence[Token]) -> None:
        lexemes, self._attributes = convert(tokens)
        self._lexemes: list[Any] = [*lexemes, *[None] * _LOOKAHEAD]
        self._index = 0
        self._type_names: dict[int, tuple[Any, int]] = {}

    def _peek(self, k: int = 1) -> Lexeme | None:
        lexeme: Lexeme | None = self._lexemes[self._index + k - 1]
        if lexeme is not None and lexeme.type in ("ID", "TYPEID"):
            lexeme.type = "TYPEID" if self._is_type_in_scope(lexeme.value) else "ID"
        return lexeme

    def _peek_type(self, k: int = 1) -> str | None:
        lexeme = self._peek(k)
        return None if lexeme is None else lexeme.type

    def _advance(self) -> Lexeme:
        lexeme = self._peek()
        if lexeme is None:
            self._fail("the program ends too soon")
        self._index += 1
        return lexeme

    def _accept(self, token_type: str) -> Lexeme | None:
        """Never asked for a name, so there is no need to tell types from other names."""
        lexeme: Lexeme | None = self._lexemes[self._index]
        if lexeme is None or lexeme.type != token_type:
            return None
        self._index += 1
        return lexeme

    def _expect(self, token_type: str) -> Lexeme:
        if self._peek_type() != token_type:
            self._expected(_SPELLING.get(token_type, token_type))
        return self._advance()

    def _mark(self) -> int:
        return self._index

    def _reset(self, mark: int) -> None:
        self._index = mark

    def _tok_coord(self, tok: Lexeme) -> Position:
        return tok.token.position

    # Errors

    def current_token(self) -> Token:
        lexeme = self._lexemes[self._index]
        return self._last if lexeme is None else lexeme.token

    def _fail(self, cause: str) -> NoReturn:
        raise self.current_token().error(cause)

    def _expected(self, what: str) -> NoReturn:
        found, before = self._peek(), self._lexemes[self._index - 1]
        if found is None:
            self._fail(f"expected {what} after '{self._last.text}'")
        if before and before.type == "ID" and found.type == "ID":
            if before.token.position.line == found.token.position.line:
                raise before.token.error(f"unknown type '{before.value}', or an operator is missing after it")
        note = ", which is a tuning macro" if found.type == SYMBOL_TYPE else ""
        self._fail(f"expected {what} before '{found.token.text}'{note}")

    def _parse_error(self, msg: str, coord: object) -> NoReturn:
        if msg in ("Invalid expression", "Invalid declarator"):
            self._expected("an expression" if msg == "Invalid expression" else "a name")
        if msg == "Invalid function definition":
            self._expected("a declaration or a function's body")
        tokens = (lexeme.token for lexeme in self._lexemes if lexeme and lexeme.token.position == coord)
        raise next(tokens, self.current_token()).error(msg[0].lower() + msg[1:])

    # Names

    def _is_type_in_scope(self, name: str) -> bool:
        for scope in reversed(self._scope_stack):
            if name in scope:
                return scope[name]
        return name in BUILT_IN_TYPES or self._earlier[name] is not None

    def _is_vector(self, name: str) -> bool:
        return name in VECTOR_TYPES or self._is_type_in_scope(f"vector {name}")

    def _build_declarations(self, spec: Any, decls: Any, typedef_namespace: bool = False) -> Any:
        nodes = super()._build_declarations(spec, decls, typedef_namespace)
        for node in nodes:
            if isinstance(node, c_ast.Typedef):
                base = node.type.type if isinstance(node.type, c_ast.TypeDecl) else None
                is_vector = isinstance(base, c_ast.IdentifierType) and self._is_vector(base.names[0])
                self._scope_stack[-1][f"vector {node.name}"] = is_vector
        return nodes

    # Attributes

    def _parse_aside(self, tokens: Sequence[Token], rule: Callable[[], c_ast.Node]) -> c_ast.Node:
        """Parse an attribute's arguments."""
        saved = self._lexemes, self._attributes, self._index, self._type_names, self._last
        self._load(tokens)
        self._last = tokens[-1]
        node = rule()
        self._lexemes, self._attributes, self._index, self._type_names, self._last = saved
        return node

    def _attribute(self, name: str, *indices: int) -> Sequence[Token] | None:
        found = (self._attributes[i][name] for i in indices if name in self._attributes.get(i, ()))
        return next(found, None)

    def _require_size(self, node: c_ast.Node, start: int) -> None:
        declaration = node.decl if isinstance(node, c_ast.FuncDef) else node
        if not isinstance(getattr(declaration, "type", None), c_ast.FuncDecl):
            return
        key = f"size {declaration.name}"
        places = (index for index in self._attributes if start <= index < self._index)
        size = self._attribute("reqd_work_group_size", *places) or self._earlier[key]
        if not isinstance(size, Sequence):
            return
        self.declared[key] = tuple(size)
        if isinstance(node, c_ast.FuncDef):
            sizes = self._parse_aside(size, self._parse_argument_expression_list)
            if len(sizes.exprs) != 3:
                raise size[0].error("reqd_work_group_size takes three sizes")
            call = _call("__reqd_work_group_size__", sizes.exprs, size[0].position)
            node.body.block_items = [call, *(node.body.block_items or ())]

    def _parse_struct_or_union_specifier(self) -> c_ast.Node:
        start = self._index
        node = super()._parse_struct_or_union_specifier()
        for name in ("aligned", "packed") if node.decls is not None else ():
            arguments = self._attribute(name, start + 1, self._index)
            if arguments is not None:
                size = self._parse_aside(arguments, self._parse_constant_expression) if arguments else None
                marker = f"__{name}__"
                kind = c_ast.TypeDecl(marker, [], None, c_ast.IdentifierType(["int"], node.coord), node.coord)
                node.decls.insert(0, c_ast.Decl(marker, [], [], [], [], kind, None, size, coord=node.coord))
        return node

    # Statements

    def _hinted_loop(self) -> list[c_ast.Node] | None:
        count = self._attribute("opencl_unroll_hint", self._index) if self._attributes else None
        if count is None or self._peek_type() not in ("FOR", "WHILE", "DO"):
            return None
        counts = [self._parse_aside(count, self._parse_constant_expression)] if count else []
        return [_call("__unroll__", counts, self.current_token().position), self._parse_iteration_statement()]

    def _parse_block_item(self) -> Any:
        return self._hinted_loop() or super()._parse_block_item()

    def _parse_statement(self) -> c_ast.Node:
        if hinted := self._hinted_loop():
            return c_ast.Compound(hinted, hinted[0].coord)
        if self.current_token().text in _ASSEMBLY and self._peek_type(2) in ("LPAREN", "VOLATILE", "INLINE"):
            return self._parse_assembly()
        return super()._parse_statement()

    def _parse_assembly(self) -> c_ast.Node:
        position = self._advance().token.position
        while self._accept("VOLATILE") or self._accept("INLINE"):
            pass
        self._expect("LPAREN")
        outputs, section = [], 0
        while not self._accept("RPAREN"):
            kind = self._advance().type
            section += {"COLON": 1, "COLONCOLON": 2}.get(kind, 0)
            if kind == "LPAREN":
                operand = self._parse_expression()
                self._expect("RPAREN")
                outputs += [operand] if section == 1 else []
        self._expect("SEMI")
        return _call("__asm__", outputs, position)

    def _parse_labeled_statement(self) -> c_ast.Node:
        keyword = self._accept("CASE")
        if keyword is None:
            return super()._parse_labeled_statement()
        position, value = keyword.token.position, self._parse_constant_expression()
        if self._accept("ELLIPSIS"):
            value = c_ast.BinaryOp("...", value, self._parse_constant_expression(), value.coord)
        self._expect("COLON")
        statement = self._parse_statement() if self._starts_statement() else c_ast.EmptyStatement(position)
        return c_ast.Case(value, [statement], position)

    # Expressions

    def _parse_conditional_expression(self) -> c_ast.Node:
        test = self._parse_binary_expression()
        if not self._accept("CONDOP"):
            return test
        chosen = None if self._peek_type() == "COLON" else self._parse_expression()
        self._expect("COLON")
        return c_ast.TernaryOp(test, chosen, self._parse_conditional_expression(), test.coord)

    def _starts_vector(self) -> bool:
        """Whether `(float4)(` follows, and not as the start of two casts."""
        name = 3 if self._peek_type(2) == "CONST" else 2
        return (
            self._peek_type(name) == "TYPEID"
            and self._peek_type(name + 1) == "RPAREN"
            and self._peek_type(name + 2) == "LPAREN"
            and not self._starts_declaration(self._peek(name + 3))
            and self._is_vector(self._lexemes[self._index + name - 1].value)
        )

    def _try_parse_paren_type_name(self) -> Any:
        start = self._index
        opening = self._lexemes[start]
        if opening is None or opening.type != "LPAREN":
            return None
        # The grammar backtracks over a type name, which would take exponential time if they nest.
        if start not in self._type_names:
            found = None if self._starts_vector() else super()._try_parse_paren_type_name()
            self._type_names[start] = found, self._index
        found, self._index = self._type_names[start]
        return found

    def _parse_primary_expression(self) -> c_ast.Node:
        if self._peek_type() != "LPAREN" or not self._starts_vector():
            return super()._parse_primary_expression()
        position = self._advance().token.position
        vector = self._parse_type_name()
        self._expect("RPAREN")
        self._expect("LPAREN")
        parts = self._parse_argument_expression_list()
        self._expect("RPAREN")
        return c_ast.CompoundLiteral(vector, c_ast.InitList(parts.exprs, parts.coord), [], position)

    def _parse_constant(self) -> c_ast.Node:
        lexeme = self._lexemes[self._index]
        if lexeme.type == SYMBOL_TYPE:
            return c_ast.ID(lexeme.value, self._advance().token.position)
        if lexeme.type == "FLOAT_CONST" and lexeme.value[-1] in "hH":
            return c_ast.Constant("half", lexeme.value, self._advance().token.position)
        return super()._parse_constant()


class _NoLexer:
    """pycparser asks its lexer for a file's name when an error has no better place."""

    filename = ""


def _call(name: str, arguments: list[c_ast.Node], position: Position) -> c_ast.Node:
    listed = c_ast.ExprList(arguments, position) if arguments else None
    return c_ast.FuncCall(c_ast.ID(name, position), listed, position)
