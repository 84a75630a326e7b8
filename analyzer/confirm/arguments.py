"""Turns a problem's arguments into the values that one launch is given."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array, ceil_div
from ..errors import InputError
from ..ir.kernel import Argument, Buffer
from ..problem.expressions import evaluate
from ..problem.model import Memory, Problem
from ..search.ranking import KernelUse
from .identity import nominal_global_size
from .launch import LocalArg, MemoryArg, SamplerArg, components, is_packed, varied_values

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
        return _value(argument, None if given is None else evaluate(given, names, where))
    buffer, data = argument.buffer, given_data(problem).get(argument.name)
    if argument.name in use.steering and data is None:
        raise InputError(
            f"{where}: the kernel takes addresses or loop bounds from it, so random values will not do. "
            f"Give its contents, as in --arg {argument.name}=data.npy"
        )
    if argument.kind == "image":
        size = evaluate(given.size, names, where) if isinstance(given, Memory) and given.size else None
        return _image(argument, buffer, data, size, problem, argument.name in use.written)
    size = use.sizes.get(argument.name)
    if size is None and data is None:
        raise InputError(f"{where}: analysis cannot bound its size. Give it, as in --size {argument.name}=N")
    if buffer.space == "local":
        return LocalArg(max(1, size or 0) * buffer.element.bytes)
    if data is not None:
        size = data.nbytes // buffer.element.bytes if is_packed(data, buffer.element.dtype) else data.size
    elif not isinstance(given, Memory) and argument.name in (problem.reference or {}):
        # A candidate that leaves the end unwritten must not pass for having a shorter buffer.
        size = max(size or 0, components((problem.reference or {})[argument.name], buffer.element.dtype).size)
    shape = (max(1, size or 0),)
    return MemoryArg(argument.name, buffer.space, buffer.element.dtype, shape, argument.name in use.written)


def _value(argument: Argument, given: Any) -> bytes:
    """A scalar, vector or struct. One that is left out decides no address, so any value will do."""
    if isinstance(given, np.void | np.ndarray) and given.dtype.kind == "V":
        if given.nbytes != argument.bytes:
            sizes = f"{given.nbytes} bytes, but {argument.type_name} has {argument.bytes}"
            raise InputError(
                f"args.{argument.name}: {sizes}; align its dtype as the kernel's struct is aligned"
            )
        return given.tobytes()
    count = len(argument.fields)
    if np.size(given) not in (1, count):
        raise InputError(
            f"args.{argument.name}: {np.size(given)} values, but {argument.type_name} has {count}"
        )
    packed = bytearray(argument.bytes)
    for (leaf, offset), value in zip(argument.fields, np.broadcast_to(given, count), strict=True):
        dtype = leaf.type.dtype
        field = varied_values(leaf.attr, dtype, 1) if value is None else np.asarray(value).astype(dtype)
        packed[offset : offset + dtype.itemsize] = field.tobytes()
    return bytes(packed)


def _image(
    argument: Argument, buffer: Buffer, data: Array | None, size: int | None, problem: Problem, written: bool
) -> MemoryArg:
    kind = next(word for word in argument.type_name.split() if word.startswith("image"))
    dimensions = int(kind.removeprefix("image")[0]) + ("array" in kind)
    if data is None:
        dtype, shape = buffer.element.dtype, (*_extents(problem, dimensions, size), 4)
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
        is_normalised = buffer.element.is_float and dtype.itemsize < 4
        signed, unsigned = ("SNORM", "UNORM") if is_normalised else ("SIGNED", "UNSIGNED")
        channel_type = f"{signed if dtype.kind == 'i' else unsigned}_INT{8 * dtype.itemsize}"
    return MemoryArg(argument.name, kind, dtype, shape, written, channel_type)


def _extents(problem: Problem, dimensions: int, size: int | None) -> tuple[int, ...]:
    """Those of the launch. A given size, in components, sets the outermost one."""
    *inner, outer = nominal_global_size(problem)[:dimensions]
    return (ceil_div(size, 4 * math.prod(inner)) if size else outer, *reversed(inner))
