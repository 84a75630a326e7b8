"""Turns a problem's arguments into the values that one launch is given."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Array, ceil_div
from ...errors import InputError
from ...ir.kernel import Access, Argument, Kernel
from ...ir.types import Scalar
from ...lowering.datatypes import IMAGE_DIMENSIONS
from ...problem.arguments import IMAGE_AXES, field_values, given_data
from ...problem.expressions import evaluate
from ...problem.model import Formula, Memory, Problem
from ...search.usage import KernelUse
from ..driver.contents import ZEROS, varied_values
from ..driver.launch import AimedArg, LocalArg, MemoryArg, SamplerArg, components
from ..storage.identity import nominal_global_size

DEFAULT_SAMPLER = 0x12
"""CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST"""


def bind_argument(
    argument: Argument, problem: Problem, use: KernelUse, names: Mapping[str, Any]
) -> bytes | LocalArg | SamplerArg | AimedArg | MemoryArg:
    """`names` holds what the candidate's expressions may read."""
    where, given = f"args.{argument.name}", problem.args.get(argument.name)
    if argument.kind == "sampler":
        return SamplerArg(DEFAULT_SAMPLER if given is None else int(evaluate(given, names, where)))
    if argument.buffer is None:
        return _value(argument, problem.args, names)
    if isinstance(given, Memory) and (given.shares or given.null):
        return AimedArg(given.shares, given.offset_bytes)
    buffer, data = argument.buffer, given_data(problem).get(argument.name)
    if argument.name in use.steering and data is None:
        raise InputError(
            f"{where}: the kernel takes addresses or loop bounds from it, so random values will not do. "
            f"Give its contents, as in --arg {argument.name}=data.npy"
        )
    if argument.kind == "image":
        return _image(argument, data, problem, use, names)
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
    is_written = argument.name in use.written
    # Partial results are compared by their total, to which the cells that stay unused must add nothing.
    is_cleared = is_written and data is None and argument.name in set(problem.may_differ) - use.read
    return MemoryArg(
        argument.name,
        buffer.space,
        buffer.element.dtype,
        shape,
        is_written,
        fill=ZEROS if is_cleared else None,
    )


def _value(argument: Argument, args: Mapping[str, Any], names: Mapping[str, Any]) -> bytes:
    """A scalar, vector or struct. One that is left out decides no address, so any value will do."""
    given = args.get(argument.name)
    if isinstance(given, np.void | np.ndarray):
        args = {**field_values(argument, given), **{n: v for n, v in args.items() if n != argument.name}}
    packed = bytearray(argument.bytes)
    for leaf, offset in argument.fields:
        value = args.get(leaf.name, given)
        if value is None:
            value = varied_values(leaf.name, leaf.type.dtype, 1)
        field = np.asarray(evaluate(value, names, f"args.{leaf.name}")).astype(leaf.type.dtype)
        packed[offset : offset + field.nbytes] = field.tobytes()
    return bytes(packed)


def _image(
    argument: Argument, data: Array | None, problem: Problem, use: KernelUse, names: Mapping[str, Any]
) -> MemoryArg:
    kind, component = argument.type_name, _component_type(argument, use.kernel)
    dimensions = IMAGE_DIMENSIONS[kind]
    if data is None:
        dtype, shape = component.dtype, (*_extents(argument.name, dimensions, problem, names), 4)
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
    effects = (effect for block in kernel.blocks for effect in block.effects)
    accesses = (effect for effect in effects if isinstance(effect, Access) and effect.buffer is image.buffer)
    return next((access.values[0].type for access in accesses), Scalar.FLOAT)


def _extents(image: str, dimensions: int, problem: Problem, names: Mapping[str, Any]) -> tuple[int, ...]:
    """Outermost first: as given, or else those of the launch. A size, in components, sets the outermost."""

    def count(formula: Formula, key: str) -> int:
        value = evaluate(formula, names, f"args.{key}")
        if isinstance(value, str) or value < 1 or value % 1:
            raise InputError(f"args.{key}: expected a whole number above 0, found {value!r}")
        return int(value)

    keys, given = [f"{image}.{axis}" for axis in IMAGE_AXES[:dimensions]], problem.args.get(image)
    launch = nominal_global_size(problem)
    *inner, outer = (count(problem.args.get(key, side), key) for key, side in zip(keys, launch, strict=False))
    if isinstance(given, Memory) and given.size and keys[-1] not in problem.args:
        outer = ceil_div(count(given.size, image), 4 * math.prod(inner))
    return (outer, *reversed(inner))
