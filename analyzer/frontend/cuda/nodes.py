"""What C++ adds to pycparser's tree. Statements, operators and declarators are otherwise pycparser's own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ...errors import Position, SourceError
from ..source import Language

Node = Any


class Part(NamedTuple):
    name: str
    arguments: tuple[Node, ...] | None = None
    """Of a template: types, expressions, and names that may be either."""


@dataclass(eq=False)
class Name:
    """Such as `a::b<1>::c`. In an expression, a name of one plain part is pycparser's `ID`."""

    parts: tuple[Part, ...]
    coord: Position
    root: Decltype | Literal["::"] | None = None

    @property
    def last(self) -> Part:
        return self.parts[-1]

    @property
    def is_plain(self) -> bool:
        return len(self.parts) == 1 and not self.root and self.last.arguments is None

    def __str__(self) -> str:
        return "::".join(part.name for part in self.parts)


# Types


@dataclass(eq=False)
class Decltype:
    expr: Node
    coord: Position


@dataclass(eq=False)
class Auto:
    coord: Position


@dataclass(eq=False)
class RefDecl:
    type: Node
    is_rvalue: bool
    coord: Position


@dataclass(eq=False)
class Signature:
    """The type of a function, as a pointer to one has it."""

    coord: Position


@dataclass(eq=False)
class VectorOf:
    """clang's `ext_vector_type` or GCC's `vector_size`."""

    type: Node
    size: Node
    counts_bytes: bool
    coord: Position


# Expressions


@dataclass(eq=False)
class Arguments:
    """The initialiser in `T x(1, 2)`."""

    exprs: Sequence[Node]
    coord: Position


@dataclass(eq=False)
class Construct:
    """`T(...)` or `T{...}`. Where `T` is a name, the first of these is read as a call."""

    type: Node
    init: Node
    coord: Position


@dataclass(eq=False)
class Member:
    """`a.b<1>` or `p->Base::b`; with a plain name it is pycparser's `StructRef`."""

    owner: Node
    through_pointer: bool
    name: Name
    coord: Position


@dataclass(eq=False)
class Expansion:
    """`pattern...`, or with `op` a fold, whose `start` stands at the end from which it begins."""

    pattern: Node
    words: frozenset[str]
    """The names in the pattern, among which are its packs."""
    coord: Position
    op: str = ""
    from_left: bool = False
    start: Node = None


@dataclass(eq=False)
class Lambda:
    function: Function
    default: str
    """How it captures what it does not list: `&`, `=`, or nothing."""
    captures: dict[str, tuple[bool, Node]]
    """Whether each is a reference, and what it is bound to."""
    words: frozenset[str]
    coord: Position


# Statements


@dataclass(eq=False)
class ConstantIf:
    cond: Node
    iftrue: Node
    iffalse: Node
    coord: Position


@dataclass(eq=False)
class Bindings:
    """`auto [a, b] = ...`: the names of the members of `whole`."""

    whole: Variable
    names: Sequence[str]
    coord: Position


# Declarations


@dataclass(eq=False)
class Parameter:
    """Of a function or of a template. A template's type parameter has no `type`."""

    name: str
    type: Node
    default: Node
    coord: Position
    is_pack: bool = False
    words: frozenset[str] = frozenset()


@dataclass(eq=False, kw_only=True)
class Declaration:
    name: str
    coord: Position
    template: tuple[Parameter, ...] | None = None
    arguments: tuple[Node, ...] | None = None
    """What a specialisation of a template is for."""
    owner: Name | None = None
    """The class or namespace of something that is defined outside it."""
    outer_template: tuple[Parameter, ...] = ()
    """That of the owner."""
    specifiers: frozenset[str] = frozenset()
    constraint: Node = None


@dataclass(eq=False, kw_only=True)
class Variable(Declaration):
    type: Node
    init: Node = None
    bits: Node = None
    align: Node = None
    is_packed: bool = False


@dataclass(eq=False, kw_only=True)
class Function(Declaration):
    result: Node
    """None for a constructor or destructor."""
    parameters: tuple[Parameter, ...]
    is_variadic: bool = False
    body: Callable[[], Node] | None = None
    """Parses the body, the first time that it is wanted."""
    initialisers: Sequence[tuple[Name, Node]] = ()
    bounds: Sequence[Node] = ()
    """The fewest and the most threads of a block, if an attribute limits them."""


@dataclass(eq=False, kw_only=True)
class ClassDef(Declaration):
    is_union: bool
    bases: Sequence[Node] = ()
    members: Sequence[Node] | None = None
    align: Node = None
    pack: int = 0
    """The most that a member is aligned to, if that is limited."""


@dataclass(eq=False, kw_only=True)
class EnumDef(Declaration):
    is_scoped: bool
    base: Node
    enumerators: dict[str, Node]


@dataclass(eq=False, kw_only=True)
class Alias(Declaration):
    """A typedef, an alias of a type or a namespace, or a using-declaration."""

    target: Node


@dataclass(eq=False, kw_only=True)
class Namespace(Declaration):
    members: Sequence[Node]


@dataclass(eq=False)
class UsingNamespace:
    target: Name
    coord: Position


@dataclass(eq=False)
class Unread:
    """A declaration that could not be parsed. That matters only if a kernel needs one of its words."""

    error: SourceError
    words: frozenset[str]
    coord: Position
    name: str = ""
    """Of a class's member: the word before its first parenthesis."""


@dataclass(eq=False)
class TranslationUnit:
    declarations: Sequence[Node]
    library: Sequence[Node]
    instance: tuple[str, Name] | None
    """The kernel that is asked for, as it was written and as it reads."""
    uses: Callable[[str], Sequence[Name]]
    """The places where the file gives a template its arguments, in host code too."""
    set_by_host: frozenset[str]
    """The names that are passed to `cudaMemcpyToSymbol` and the like."""
    missing: dict[str, Position] = field(default_factory=dict)
    """The headers that were not found."""
    warp_size: int = 32
    has_fast_math: bool = False
    language: Language = "cuda"


def declared_in(
    declarations: Sequence[Node], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each declaration at the level of a namespace, with the names of the namespaces around it."""
    for each in declarations:
        if isinstance(each, Namespace):
            yield from declared_in(each.members, path if each.specifiers else (*path, each.name))
        else:
            yield path, each
