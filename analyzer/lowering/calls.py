"""Calls: helpers are inlined, built-ins are looked up, and anything else is a named assumption."""

from collections.abc import Callable
from functools import lru_cache

from pycparser import c_ast

from ..frontend.lexemes import KERNEL_ATTRIBUTES
from ..ir.build import LOCAL_IDS, substitution
from ..ir.types import Scalar
from ..ir.values import Op, Value
from .context import Context, Frame, Node
from .datatypes import INT, NOTHING, VOID, Fault, Number, Operand, Pointer, Type, long
from .declarations import allocate
from .expressions import place
from .mathematics import pure_function
from .memory import Place, pointee, store
from .pointers import convert
from .specifiers import constant, parameters, resolve
from .statements import function_body
from .transfers import transfer
from .work_items import IDENTITIES, WARP, meeting

MAX_CALL_DEPTH = 200
MAX_INLINED_CALLS = 20_000

Signature = tuple[Type, list[tuple[Node, Type]]]


def call(context: Context, node: Node) -> Operand:
    if type(node.name) is not c_ast.ID:
        raise Fault("only a function's name can be called")
    name, expressions = node.name.name, node.args.exprs if node.args else []
    if marker := _MARKERS.get(name):
        marker(context, node, expressions)
        return NOTHING
    operands = [context.value(expression) for expression in expressions]
    overloads = context.unit.functions.get(name, ())
    fitting = [each for each in overloads if len(signature(context, each)[1]) == len(operands)]
    if len(fitting) > 1:
        fitting.sort(key=lambda each: _misfit(signature(context, each), operands))
    if fitting:
        return _inline(context, node, fitting[0], operands)
    if known := built_in(name):
        counts, function = known
        if len(operands) in counts:
            return context.noted(function(context, node, *operands), node)
    if overloads or known:
        raise Fault(f"'{name}' does not take {len(operands)} argument{'s' * (len(operands) != 1)}")
    if prototype := context.unit.prototypes.get(name):
        result = resolve(context, prototype.type)[0]
    else:
        result = next((type_ for type_, _ in operands if isinstance(type_, Number)), INT)
    return unknown_call(context, node, name, result, operands)


def unknown_call(context: Context, at: Node, name: str, result: Type, operands: list[Operand]) -> Operand:
    context.assume(
        "unknown-function", at, f"'{name}' is not known; its cost is left out and its result is unknown"
    )
    return _opaque(context, at, name, result, operands)


def recursive_call(context: Context, at: Node, name: str, result: Type, operands: list[Operand]) -> Operand:
    context.assume("recursion", at, f"'{name}' calls itself; the inner call is left out")
    return _opaque(context, at, name, result, operands)


@lru_cache(maxsize=1024)
def built_in(name: str) -> tuple[range, Callable[..., Operand]] | None:
    if found := transfer(name):
        return found
    if pure := IDENTITIES.get(name) or pure_function(name):
        arity, function = pure[0], lru_cache(maxsize=64)(pure[1])
        if name in ("get_global_id", "get_local_id", "get_group_id"):
            return range(1, 2), lambda context, at, dimension: _named(context, function(dimension))
        if "sub_group" in name:
            return range(1), lambda context, at: _at_own_width(context, function())
        return range(arity, arity + 1), lambda context, at, *operands: function(*operands)
    if name == "printf":
        return range(1, 256), _print
    meet = meeting(name)
    return (range(5), meet) if meet else None


def _named(context: Context, id_: Operand) -> Operand:
    if context.is_live and len(sources := id_[1][0].gist) == 1:
        context.named_dimensions |= {source.dimension for source in sources}
    return id_


def _at_own_width(context: Context, operand: Operand) -> Operand:
    return operand[0], tuple(map(substitution({WARP: context.sub_group_size or WARP}), operand[1]))


def _print(context: Context, at: Node, *operands: Operand) -> Operand:
    context.assume("printf", at, "the cost of printf is left out")
    return INT, INT.zero


def _opaque(context: Context, at: Node, name: str, result: Type, operands: list[Operand]) -> Operand:
    """A call that is not followed. It may have written to any variable whose address it has."""
    sources = [part if isinstance(part, Value) else part.offset for _, parts in operands for part in parts]
    sources += LOCAL_IDS
    for operand in operands:
        if isinstance(operand[0], Pointer) and "const" not in operand[0].qualifiers:
            target = pointee(operand)
            buffers = [storage.buffer for storage in target.address.targets if storage]
            if buffers == [None] and target.type.count:
                store(context, target, context.unknown(target.type, name, sources)[1], at)
            for buffer in filter(None, buffers):
                context.clobber(buffer)
    return context.unknown(result, name, sources)


def signature(context: Context, function: Node) -> Signature:
    found: Signature | None = context.unit.signatures.get(function)
    if found is None:
        outer = context.names, context.types
        context.names, context.types = {}, context.unit.types
        declarator = function.decl.type
        found = resolve(context, declarator.type)[0], parameters(context, declarator)
        context.names, context.types = outer
        context.unit.signatures[function] = found
    return found


def _misfit(signature: Signature, operands: list[Operand]) -> tuple[int, int]:
    pairs = [(wanted, given) for (_, wanted), (given, _) in zip(signature[1], operands, strict=True)]
    shapes = sum(_bare(wanted).name != _bare(given).name for wanted, given in pairs)
    return shapes, sum(_space(wanted) != _space(given) for wanted, given in pairs)


def _bare(type_: Type) -> Type:
    return type_.target if isinstance(type_, Pointer) and not type_.image else type_


def _space(type_: Type) -> frozenset[str]:
    return (
        type_.qualifiers - {"const", "volatile", "__private"} if isinstance(type_, Pointer) else frozenset()
    )


def bind(context: Context, parameter: Node, operand: Operand) -> None:
    storage = context.names[parameter.name] = context.storage(parameter, parameter.name, operand[0])
    allocate(context, storage, [(long(0), operand)], parameter)


def _inline(context: Context, at: Node, function: Node, operands: list[Operand]) -> Operand:
    result, wanted = signature(context, function)
    if not context.is_live:
        return result, result.zero
    if function in context.frame.functions:
        return recursive_call(context, at, at.name.name, result, operands)

    def run() -> None:
        for (parameter, type_), operand in zip(wanted, operands, strict=True):
            bind(context, parameter, convert(context, operand, type_))
        function_body(context, function.body)

    return in_frame(context, at, function, result, run)


def in_frame(context: Context, at: Node, function: Node, result: Type, run: Callable[[], None]) -> Operand:
    """Inlines a function, whose parameters and body `run` lowers."""
    caller = context.frame
    if len(caller.calls) >= MAX_CALL_DEPTH:
        raise Fault(f"calls are nested more than {MAX_CALL_DEPTH} deep")
    context.inlined_calls += 1
    if context.inlined_calls > MAX_INLINED_CALLS:
        raise Fault(f"the kernel makes more than {MAX_INLINED_CALLS:,} calls once they are inlined")
    frame = context.frame = Frame((*caller.calls, at), (*caller.functions, function))
    outer = context.open_scope()
    context.names, context.types = {}, context.unit.types
    frame.result = None if result is VOID else context.storage(function, "(result)", result)
    inner = context.open_scope()
    run()
    context.close_scope(inner)
    context.enter(frame.returns + context.jump(), context.position(at))
    returned = (frame.result.type, context.parts(frame.result)) if frame.result else NOTHING
    context.close_scope(outer)
    context.frame = caller
    return returned


def unroll(context: Context, at: Node, expressions: list[Node]) -> None:
    factor = context.value(expressions[0])[1][0] if expressions else None
    is_constant = isinstance(factor, Value) and all(source.op is Op.PARAM for source in factor.gist)
    context.unroll = factor if is_constant else "full"


def _declare_sizes(context: Context, at: Node, expressions: list[Node]) -> None:
    if context.frame.calls:
        return
    match [constant(context, expression, Scalar.INT) for expression in expressions]:
        case [x, y, z]:
            context.required_size = x, y, z
        case [fewest, most]:
            context.flat_sizes = fewest, most
        case [size]:
            context.sub_group_size = size


def _assembly(context: Context, at: Node, outputs: list[Node]) -> None:
    assembly(context, at, [place(context, output) for output in outputs])


def assembly(context: Context, at: Node, outputs: list[Place]) -> None:
    context.assume(
        "inline-assembly", at, "inline assembly is not read; its cost is left out and its outputs are unknown"
    )
    for where in outputs:
        store(context, where, context.unknown(where.type, "asm", LOCAL_IDS)[1], at)


_MARKERS: dict[str, Callable[[Context, Node, list[Node]], None]] = {
    "__unroll__": unroll,
    "__asm__": _assembly,
    **{f"__{name}__": _declare_sizes for name in KERNEL_ATTRIBUTES},
}
