"""The IR as text: a value as a C expression, and a kernel as a listing or a Graphviz graph."""

import math
from collections.abc import Iterator

from .kernel import Access, Block, Kernel, Sync
from .types import Scalar
from .values import Op, Value

_MAX_NODES = 120
_MAX_DEPTH = 40
# The symbol of each operator, and how tightly it binds.
_OPERATORS = {
    Op.MUL: ("*", 10),
    Op.DIV: ("/", 10),
    Op.REM: ("%", 10),
    Op.ADD: ("+", 9),
    Op.SUB: ("-", 9),
    Op.SHL: ("<<", 8),
    Op.SHR: (">>", 8),
    Op.LT: ("<", 7),
    Op.LE: ("<=", 7),
    Op.EQ: ("==", 6),
    Op.NE: ("!=", 6),
    Op.AND: ("&", 5),
    Op.XOR: ("^", 4),
    Op.OR: ("|", 3),
}
_LOGICAL = {Op.AND: ("&&", 2), Op.OR: ("||", 1)}
_TERNARY, _UNARY = 0, 11
_IDS = frozenset(
    {Op.LOCAL_ID, Op.GROUP_ID, Op.GLOBAL_ID, Op.LOCAL_SIZE, Op.NUM_GROUPS, Op.GLOBAL_SIZE, Op.GLOBAL_OFFSET}
)


def show(value: Value) -> str:
    """A C-like expression, without casts between integers. What is past a limit on length is `...`."""
    return _Printer().text(value, _TERNARY, 0)


class _Printer:
    def __init__(self) -> None:
        self._nodes_left = _MAX_NODES

    def text(self, value: Value, binding: int, depth: int) -> str:
        while value.op is Op.CAST and not (value.type.is_float or value.args[0].type.is_float):
            value = value.args[0]
        self._nodes_left -= 1
        if value.op is Op.COUNTER or not value.args:
            return _leaf(value)
        if self._nodes_left < 0 or depth > _MAX_DEPTH:
            return "..."
        text, own = self._operation(value, depth + 1)
        return f"({text})" if own < binding else text

    def _operation(self, value: Value, depth: int) -> tuple[str, int]:
        op, args = value.op, value.args
        if op in _OPERATORS:
            symbol, binding = (value.type is Scalar.BOOL and _LOGICAL.get(op)) or _OPERATORS[op]
            left = self.text(args[0], binding, depth)
            right = self.text(args[1], binding + (op is not Op.ADD or args[1].op is not Op.ADD), depth)
            if op is Op.ADD and right.startswith("-"):
                symbol, right = "-", right[1:]
            return f"{left} {symbol} {right}", binding
        if op in (Op.NOT, Op.CAST):
            return ("!" if op is Op.NOT else f"({value.type})") + self.text(args[0], _UNARY, depth), _UNARY
        if op is Op.SELECT:
            test, a, b = (self.text(arg, _TERNARY + 1, depth) for arg in args)
            return f"{test} ? {a} : {b}", _TERNARY
        if op is Op.LOAD:
            return f"{value.read.buffer.name}[{self.subscript(args[0], value.type.bytes, depth)}]", _UNARY
        if op is Op.UNKNOWN:
            return _leaf(value), _UNARY
        name = value.name if op is Op.CALL else f"as_{value.type}" if op is Op.BITCAST else op
        return f"{name}({', '.join(self.text(arg, _TERNARY, depth) for arg in args)})", _UNARY

    def subscript(self, offset: Value, element_bytes: int, depth: int) -> str:
        """In elements where the offset plainly is a multiple of one, and otherwise in bytes."""
        if offset.op is Op.CONST and offset.integer % element_bytes == 0:
            return str(offset.integer // element_bytes)
        if offset.op is Op.MUL and offset.args[1].op is Op.CONST and offset.args[1].number == element_bytes:
            return self.text(offset.args[0], _TERNARY, depth)
        return ("byte " if element_bytes > 1 else "") + self.text(offset, _TERNARY, depth)


def _leaf(value: Value) -> str:
    op, attr = value.op, value.attr
    if op is Op.CONST:
        if value.type.is_float and math.isfinite(value.number):
            return str(value.type.dtype.type(value.number)) + {Scalar.HALF: "h", Scalar.FLOAT: "f"}.get(
                value.type, ""
            )
        return str(attr).lower()
    if op in (Op.PARAM, Op.ARG, Op.COUNTER):
        return str(attr)
    if op in _IDS:
        return f"{op}({attr})"
    if op is Op.UNKNOWN:
        return f"unknown({value.origin.reason})"
    return op if attr is None else f"{op}{attr}"


def _effect(effect: Access | Sync) -> str:
    if isinstance(effect, Sync):
        return f"{effect.name}({', '.join(map(show, effect.operands))})"
    names = " or ".join(buffer.name for buffer in effect.targets)
    text = f"{effect.kind} {effect.bytes} bytes of {effect.buffer.space} {names} at {show(effect.offset)}"
    return text if effect.kind == "load" else f"{text}: {', '.join(map(show, effect.values))}"


def _lines(block: Block) -> Iterator[str]:
    loop = "" if block.site is None else ", loop"
    if block.unroll is not None:
        loop += f", unroll {block.unroll if isinstance(block.unroll, str) else show(block.unroll)}"
    yield f"{block}: line {block.position.line}{loop}"
    for phi, incoming in block.phis.items():
        choices = ", ".join(f"{show(value)} from {source}" for source, value in incoming.items())
        yield f"  {phi.type} {show(phi)} = {choices}"
    yield from (f"  {_effect(effect)}" for effect in block.effects)


def _exits(block: Block) -> Iterator[tuple[Block, str]]:
    for target, test in block.exits.items():
        yield target, "" if test.op is Op.CONST else show(test)


def listing(kernel: Kernel) -> str:
    lines = [f"kernel {kernel.name}({', '.join(f'{a.type_name} {a.name}' for a in kernel.arguments)})"]
    lines += [
        f"{array.space} {array.name}: {show(array.bytes)} bytes" for array in kernel.arrays if array.bytes
    ]
    for block in kernel.blocks:
        lines += _lines(block)
        exits = [f"  goto {target}" + (test and f" if {test}") for target, test in _exits(block)]
        lines += exits or ["  return"]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    # Graphviz reads `&name;` in a label as an entity.
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def dot(kernel: Kernel) -> str:
    lines = [f'digraph "{_escaped(kernel.name)}" {{', '  node [shape=box, fontname="monospace"];']
    for block in kernel.blocks:
        label = "".join(_escaped(line) + "\\l" for line in _lines(block))
        lines.append(f'  {block} [label="{label}"];')
        lines += [f'  {block} -> {target} [label="{_escaped(test)}"];' for target, test in _exits(block)]
    return "\n".join([*lines, "}"]) + "\n"
