"""Finds the kernels of a CUDA or HIP file, and lowers one."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, split_by
from ...errors import InputError
from ...frontend.cuda.nodes import Function, Name, Node, TranslationUnit, Unread, declared_in
from ...frontend.variants import Variant
from ...ir.build import const, leaf, substitution
from ...ir.kernel import UNREAD_TEMPLATE, Aim, Argument, Assumption, Kernel
from ...ir.types import Scalar
from ...ir.values import Op, Value
from ...runtime import deep_work
from ..context import MAX_EXPRESSIONS, Experience
from ..datatypes import NULL, Fault, Operand, Pointer, long, single
from ..program import Lowerer, Undecided, in_rounds, reported, with_default
from ..specifiers import constant
from ..statements import function_body
from .context import CudaContext, CudaUnit, Rules
from .entities import Candidate, Entity, Instance, Overloads, Pack, Scope, key_of, spelled
from .expressions import EXPRESSIONS, TYPES
from .guesses import options_for, search
from .lookup import by_name, find, lookup, template_arguments
from .objects import bind_parameters, made
from .overloads import bound, definition_of
from .statements import STATEMENTS
from .variables import host_value, symbol

_RULES = Rules(TYPES, lookup, made, symbol)
_STATEMENTS = with_default(dict(STATEMENTS), CudaContext.evaluate)


class CudaLowerer(Lowerer):
    def __init__(self, settings: Mapping[str, Array], aims: Mapping[str, Aim] | None = None) -> None:
        super().__init__(aims)
        self._settings = settings
        self._file: _File | None = None

    def kernel_names(self, variant: Variant) -> list[str]:
        return list(self._opened(variant).kernels)

    def lower(self, variant: Variant, name: str) -> Kernel:
        file = self._opened(variant)
        if name not in file.kernels:
            raise InputError(
                f"there is no kernel '{name}'; the source has: {', '.join(file.kernels) or 'none'}"
            )
        return file.lower(name)

    def _opened(self, variant: Variant) -> "_File":
        if variant.error:
            raise variant.error
        if self._file is None or self._file.variant is not variant:
            source: TranslationUnit = variant.declarations[0]
            root, outside = Scope(None), dict[str, list[Node]]()
            root.add(
                each for each in (*source.declarations, *source.library) if not getattr(each, "owner", None)
            )
            for _, each in declared_in(source.declarations):
                if getattr(each, "owner", None):
                    outside.setdefault(each.name, []).append(each)
            decide = cache(partial(_decide, self._settings, variant.rows))
            unit = CudaUnit(
                EXPRESSIONS,
                _STATEMENTS,
                self._buffers,
                {},
                source=source,
                rules=_RULES,
                decide=decide,
                root=root,
                outside=outside,
            )
            unit.names.update({name: single(leaf(Op.PARAM, name)) for name in variant.symbols})
            self._file = _File(variant, unit, self._aims)
        return self._file


def _decide(settings: Mapping[str, Array], rows: Array, value: Value) -> Value:
    macros = sorted(value.reads, key=lambda source: source.name)
    combinations, which = np.unique(
        [settings[each.name][rows] for each in macros], axis=1, return_inverse=True
    )
    outcomes = [
        substitution(dict(zip(macros, map(const, each), strict=True)))(value)
        for each in combinations.T.tolist()
    ]
    distinct = {outcome: number for number, outcome in enumerate(dict.fromkeys(outcomes))}
    if len(distinct) > 1:
        numbers = np.array([distinct[outcome] for outcome in outcomes])[which.ravel()]
        raise Undecided([rows[members] for _, members in split_by(numbers)])
    return outcomes[0]


class _Choice(NamedTuple):
    candidate: Candidate
    arguments: Sequence[Any]
    """Of its template; None stands for a default."""
    is_guessed: bool


class _File:
    """One variant's kernels. A template is named by its arguments, so finding those may need it lowered."""

    def __init__(self, variant: Variant, unit: CudaUnit, aims: Mapping[str, Aim]) -> None:
        self.variant, self._unit, self._aims = variant, unit, aims
        self._lowered: dict[Instance, Kernel] = {}
        self._instances: dict[object, Instance] = {}
        self._notes: dict[str, Any] = {}
        """The fields of the last kernel that only C++ fills."""
        self._progress = 0
        """How many expressions the last lowering read."""
        self.kernels: dict[str, _Choice] = {}
        defined, instance = list(self._definitions()), unit.source.instance
        if instance and (candidate := _named(defined, *instance)):
            self.kernels[instance[0]] = self._choose(candidate, instance[1].last.arguments)
            return
        earlier: Counter[tuple[str, ...]] = Counter()
        for path, candidate in defined:
            choice = self._choose(candidate, candidate.function.arguments)
            earlier[path] += candidate.function.template != ()
            is_overload = earlier[path] > 1 and candidate.function.template != ()
            self.kernels[_spelled(choice) + f"#{earlier[path]}" * is_overload] = choice

    def _definitions(self) -> Iterator[tuple[tuple[str, ...], Candidate]]:
        instance = self._unit.source.instance
        for path, each in declared_in(self._unit.source.declarations):
            if isinstance(each, Unread) and {"__global__", "{"} <= each.words:
                if not instance or instance[1].last.name in each.words:
                    raise each.error
            elif isinstance(each, Function) and each.body and "__global__" in each.specifiers:
                path += tuple(part.name for part in each.owner.parts) if each.owner else ()
                scope, context = self._unit.root, self._context(self._unit.root, each)
                for name in path:
                    inner = find(context, scope, name)
                    scope = inner if isinstance(inner, Scope) else scope
                yield (*path, each.name), Candidate(each, scope)

    def _context(self, scope: Scope, at: Node, experience: Experience | None = None) -> CudaContext:
        return CudaContext(self._unit, scope, at.coord, experience or Experience())

    def _choose(self, candidate: Candidate, nodes: Sequence[Node] | None) -> _Choice:
        function, head = candidate.function, candidate.function.template or ()
        with deep_work(), reported(self.variant, function.coord):
            context = self._context(candidate.scope, function)
            given = template_arguments(context, nodes or ())
            rest = range(len(given), len(head))
            if all(head[index].default or head[index].is_pack for index in rest):
                return _Choice(candidate, given, False)
            options = [[each] for each in given] + [options_for(context, function, index) for index in rest]
            return _Choice(candidate, search(options, partial(self._attempt, candidate)), True)

    def _attempt(self, candidate: Candidate, arguments: Sequence[Entity | None]) -> float:
        self._progress = 0
        try:
            kernel = self._kernel(self._instance(candidate, arguments))
        except Fault:
            return self._progress
        # An instance that does nothing was most likely ruled out by the kernel's own tests.
        return float("inf") if any(block.effects for block in kernel.blocks) else MAX_EXPRESSIONS

    def _instance(self, candidate: Candidate, arguments: Sequence[Any]) -> Instance:
        function, key = candidate.function, (candidate, tuple(map(key_of, arguments)))
        if key not in self._instances:
            context, head = self._context(candidate.scope, function), function.template or ()
            known = by_name(head, arguments) if function.template != () else {}
            given = {name: each for name, each in known.items() if getattr(each, "items", (each,)) != (None,)}
            instance = bound(context, candidate, given)
            overloads = find(context, candidate.scope, function.name)
            is_known = isinstance(overloads, Overloads)
            self._instances[key] = definition_of(context, instance, overloads) if is_known else instance  # type: ignore[arg-type]
        return self._instances[key]

    def lower(self, name: str) -> Kernel:
        choice = self.kernels[name]
        function, assumptions = choice.candidate.function, []
        with deep_work(), reported(self.variant, function.coord):
            try:
                kernel = self._kernel(self._instance(choice.candidate, choice.arguments))
            except Fault as fault:
                if not choice.is_guessed or self._unit.source.instance:
                    raise
                # The other kernels of the file are still worth listing.
                kernel = in_rounds(
                    name, function, partial(self._context, self._unit.root, function), lambda _: ()
                )
                kernel = replace(kernel, double_literals=())
                text = f"no instance of this template was found that can be read ({fault.position}: {fault})"
                assumptions = [Assumption(UNREAD_TEMPLATE, function.coord, f"{text}; name one with --kernel")]
        if choice.is_guessed and not assumptions:
            text = f"the template is read as {_spelled(choice)}; name another instance with --kernel"
            assumptions = [Assumption("template-arguments", function.coord, text)]
        every = tuple(sorted([*kernel.assumptions, *assumptions]))
        return replace(
            kernel,
            name=name,
            assumptions=every,
            language=self._unit.source.language,
            deciding=frozenset(self._unit.deciding),
        )

    def _kernel(self, instance: Instance) -> Kernel:
        if instance not in self._lowered:
            function, self._unit.dynamic = instance.candidate.function, None
            start = partial(self._context, instance.scope, function)
            kernel = in_rounds(function.name, instance, start, partial(self._read, instance))
            self._lowered[instance] = replace(kernel, **self._notes)
        return self._lowered[instance]

    def _read(self, instance: Instance, context: CudaContext) -> list[Argument]:
        function, arguments, operands = instance.candidate.function, [], []
        assert function.body
        try:
            for index, (parameter, typed) in enumerate(instance.parameters):
                is_named = not parameter.is_pack and not parameter.name.startswith("(")
                operand, own = host_value(
                    context, parameter.name if is_named else f"argument_{index}", typed.type, parameter
                )
                operands.append(operand)
                arguments += own
            bind_parameters(context, instance, self._aimed(instance, operands))
            if function.bounds:
                fewest, most = (constant(context, bound, Scalar.INT) for bound in function.bounds)
                context.flat_sizes = fewest, most
            function_body(context, function.body())
        finally:
            self._progress = 1 + MAX_EXPRESSIONS - context.expressions_left
        held = (
            s.buffer.element if s.buffer else s.type.element
            for s in context.storages.values()
            if s.name[:1] != "("
        )
        self._notes["double_literals"] = (
            () if Scalar.DOUBLE in held else tuple(context.double_literals.items())
        )
        self._notes["assertions"] = tuple(context.assertions.items())
        return sorted([*arguments, *context.implicit.values()], key=lambda argument: not argument.is_passed)

    def _aimed(self, instance: Instance, operands: list[Operand]) -> list[Operand]:
        """With the pointers that are null, or that point into another argument's memory."""
        names = [parameter.name for parameter, _ in instance.parameters]
        pointers = {n: each for n, each in zip(names, operands, strict=True) if isinstance(each[0], Pointer)}
        for name, (owner, offset) in self._aims.items():
            if name in pointers and (owner is None or owner in pointers):
                address = pointers[owner][1][0].at(long(offset)) if owner else NULL
                operands[names.index(name)] = pointers[name][0], (address,)
        return operands


def _spelled(choice: _Choice) -> str:
    given = tuple(takewhile(lambda each: each is not None, choice.arguments))
    name = choice.candidate.scope.qualified(choice.candidate.function.name)
    return f"{name}<{spelled(Pack(given))}>" if given else name


def _named(defined: Sequence[tuple[tuple[str, ...], Candidate]], text: str, name: Name) -> Candidate | None:
    """The namespaces may be left out. `#2` asks for the second overload."""
    wanted = tuple(part.name for part in name.parts)
    found = [each for path, each in defined if path == wanted]
    found = found or [each for path, each in defined if path[-len(wanted) :] == wanted]
    found = [each for each in found if each.function.template != ()] or found
    if (number := text.partition("#")[2].strip()).isdigit():
        return next(iter(found[int(number) - 1 :]), None)
    count = len(name.last.arguments or ())
    return min(found, key=lambda each: len(each.function.template or ()) < count, default=None)
