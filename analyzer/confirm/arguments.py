"""Turns a problem's arguments into the values that one launch is given."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array, ceil_div
from ..errors import InputError
from ..ir.kernel import Access, Argument, Kernel
from ..ir.types import Scalar
from ..problem.expressions import evaluate
from ..problem.model import Memory, Problem
from ..search.ranking import KernelUse
from .identity import nominal_global_size
from .launch import LocalArg, MemoryArg, SamplerArg, components, varied_values

DEFAULT_SAMPLER = 0x12
"""CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST"""


def given_data(problem: Problem) -> dict[str, Array]:
    return {n: v.data for n, v in problem.args.items() if isinstance(v, Memory) and v.data is not None}


def bind_argument(
    argument: Argument, problem: Problem, use: KernelUse, names: Mapping[str, Any]
) -> bytes | LocalArg | SamplerArg | MemoryArg:
    """`names` holds what the candidate's expressions may read."""
    where, given = f"args.{argument.name}", problem.args.get(argument.name)
    if argument.kind == "sampler":
        return SamplerArg(DEFAULT_SAMPLER if given is None else int(evaluate(given, names, where)))
    if argument.buffer is None:
        return _value(argument, problem.args, names)
    buffer, data = argument.buffer, given_data(problem).get(argument.name)
    if argument.name in use.steering and data is None:
        raise InputError(
            f"{where}: the kernel takes addresses or loop bounds from it, so random values will not do. "
            f"Give its contents, as in --arg {argument.name}=data.npy"
        )
    if argument.kind == "image":
        size = evaluate(given.size, names, where) if isinstance(given, Memory) and given.size else None
        return _image(argument, data, size, problem, use)
    size = use.sizes.get(argument.name)
    if size is None and data is None:
        raise InputError(f"{where}: analysis cannot bound its size. Give it, as in --size {argument.name}=N")
    if buffer.space == "local":
        return LocalArg(max(1, size or 0) * buffer.element.bytes)
    if data is not None:
        size = data.nbytes // buffer.element.bytes
    elif not isinstance(given, Memory) and argument.name in (problem.reference or {}):
        # A candidate that leaves the end unwritten must not pass for having a shorter buffer.
        size = max(size or 0, components((problem.reference or {})[argument.name], buffer.element.dtype).size)
    shape = (max(1, size or 0),)
    return MemoryArg(argument.name, buffer.space, buffer.element.dtype, shape, argument.name in use.written)


def _value(argument: Argument, args: Mapping[str, Any], names: Mapping[str, Any]) -> bytes:
    """A scalar, vector or struct. One that is left out decides no address, so any value will do."""
    given, count = args.get(argument.name), len(argument.fields)
    if isinstance(given, np.void | np.ndarray) and (given.dtype.kind == "V" or given.size != count):
        return given.tobytes()
    packed = bytearray(argument.bytes)
    for place, (leaf, offset) in enumerate(argument.fields):
        value: Any = given.flat[place] if isinstance(given, np.ndarray) else args.get(leaf.attr, given)
        if value is None:
            value = varied_values(leaf.attr, leaf.type.dtype, 1)
        field = np.asarray(evaluate(value, names, f"args.{leaf.attr}")).astype(leaf.type.dtype)
        packed[offset : offset + field.nbytes] = field.tobytes()
    return bytes(packed)


def _image(
    argument: Argument, data: Array | None, size: int | None, problem: Problem, use: KernelUse
) -> MemoryArg:
    kind, component = argument.type_name, _component_type(argument, use.kernel)
    dimensions = int(kind.removeprefix("image")[0]) + ("array" in kind)
    if data is None:
        dtype, shape = component.dtype, (*_extents(problem, dimensions, size), 4)
    else:
        dtype = np.dtype(f"{data.dtype.kind}4") if data.itemsize == 8 else data.dtype
        shape = (*data.shape, 1) if data.ndim == dimensions else data.shape
        if len(shape) != dimensions + 1 or shape[-1] not in (1, 2, 4) or dtype.kind not in "iuf":
            wanted = f"an array of {dimensions} dimensions, or one more with 1, 2 or 4 channels"
            raise InputError(
                f"args.{argument.name}: an {kind} needs {wanted}; found {data.dtype} {data.shape}"
            )
    if dtype.kind == "f":
        channel_type = "FLOAT" if dtype.itemsize == 4 else "HALF_FLOAT"
    else:
        is_normalised = component.is_float and dtype.itemsize < 4
        signed, unsigned = ("SNORM", "UNORM") if is_normalised else ("SIGNED", "UNSIGNED")
        channel_type = f"{signed if dtype.kind == 'i' else unsigned}_INT{8 * dtype.itemsize}"
    return MemoryArg(argument.name, kind, dtype, shape, argument.name in use.written, channel_type)


def _component_type(image: Argument, kernel: Kernel) -> Scalar:
    """An image's declaration has none, so it comes from the functions that read or write it."""
    effects = (effect for block in kernel.graph for effect in block.effects)
    accesses = (effect for effect in effects if isinstance(effect, Access) and effect.buffer is image.buffer)
    return next((access.values[0].type for access in accesses), Scalar.FLOAT)


def _extents(problem: Problem, dimensions: int, size: int | None) -> tuple[int, ...]:
    """Those of the launch. A given size, in components, sets the outermost one."""
    *inner, outer = nominal_global_size(problem)[:dimensions]
    return (ceil_div(size, 4 * math.prod(inner)) if size else outer, *reversed(inner))
