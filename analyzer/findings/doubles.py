"""Finds the constants that turn a kernel's float arithmetic into double."""

from collections.abc import Iterator

from pycparser import c_ast

from ..errors import Position
from ..ir.types import Scalar
from ..ir.values import Op, walk
from ..passes.uniformity import known_to_compiler
from .drafts import roots_of
from .finding import Finding
from .reading import Reading


def accidental_doubles(reading: Reading) -> Iterator[Finding]:
    """A kernel that has double data, or names the type, is taken to want it."""
    facts = reading.facts
    # Counted instructions would miss a product that a compiler narrows, and a device without doubles refuses.
    doubles = [value for value in walk(roots_of(facts.kernel)) if value.type is Scalar.DOUBLE]
    if not any(value.args and not known_to_compiler(value) for value in doubles):
        return
    literals = facts.kernel.double_literals
    literals = _literals(reading) if literals is None else literals
    used = {abs(value.number) for value in doubles if value.op is Op.CONST}
    for position, text in [each for each in literals if _number(each[1]) in used] or literals[:1]:
        yield Finding(
            "accidental-double",
            position,
            f"the constant {text} is a double, and so is the arithmetic on it",
            f"write {text}f, or use the _F form of a built-in constant",
        )


def _literals(reading: Reading) -> tuple[tuple[Position, str], ...]:
    nodes = list(_nodes_reached(reading))
    types = (name for node in nodes if isinstance(node, c_ast.IdentifierType) for name in node.names)
    if any(name.startswith("double") for name in types):
        return ()
    return tuple((n.coord, n.value) for n in nodes if isinstance(n, c_ast.Constant) and n.type == "double")


def _number(text: str) -> float:
    return float.fromhex(text) if text.lower().startswith("0x") else float(text)


def _nodes_reached(reading: Reading) -> Iterator[c_ast.Node]:
    """Those of the kernel, and of the functions, types and constants that it names."""
    declared: dict[str, list[c_ast.Node]] = {}
    for node in reading.variant.declarations:
        name = node.decl.name if isinstance(node, c_ast.FuncDef) else getattr(node, "name", None)
        declared.setdefault(name or "", []).append(node)
    pending = declared.pop(reading.facts.kernel.name)
    while pending:
        yield (node := pending.pop())
        pending += node
        names = [node.name] if isinstance(node, c_ast.ID) else getattr(node, "names", ())
        for name in names:
            pending += declared.pop(name, ())
