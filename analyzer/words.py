"""Messages are written in OpenCL's words. This is the one place that puts them into CUDA's."""

import re
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

_VARIABLES = {
    "local_id": "threadIdx",
    "group_id": "blockIdx",
    "local_size": "blockDim",
    "num_groups": "gridDim",
}
_PRODUCTS = {
    "global_id": "(blockIdx.{0} * blockDim.{0} + threadIdx.{0})",
    "global_size": "(gridDim.{0} * blockDim.{0})",
}
_PHRASES = {
    r"amdgpu_flat_work_group_size allows only 1 to": "__launch_bounds__ allows only up to",
    r"declare the size with reqd_work_group_size": "test blockDim with an assert",
    r"get_local_size(?!\()": "blockDim",
    r"__local argument": "extern __shared__ array",
    r"--size \w+=EXPRESSION, which": "--shared-bytes EXPRESSION, which",
    r"or use the _F form of a built-in constant": "or cast it to float",
    r"__kernel\b": "__global__",
    r"__local\b": "__shared__",
    r"__constant\b": "__constant__",
    r"__global ": "",
    r"`?\brestrict\b`?": "__restrict__",
    r"sub_group_non_uniform_barrier": "__syncwarp",
    r"sub_group_non_uniform_shuffle": "shuffle",
    r"sub_group_ballot": "vote",
    r"(?:sub|work)_group_(?:non_uniform_)?reduce_\w+": "reduction",
    r"barrier\(CLK_\w+\)": "__syncthreads()",
    r"[Ww]ork-item(s?)": r"thread\1",
    r"[Ww]ork-group(s?)": r"block\1",
    r"(?<=[a-z] )group(s?)(?=[ ,;:.]|'s|$)": r"block\1",
    r"local (memory|array)": r"shared \1",
    r"(load|store|atomic) local ": r"\1 shared ",
    r"private (memory|array)": r"local \1",
    r"(load|store) private ": r"\1 local ",
    r"(load|store) image ": r"\1 texture ",
}
_PROSE = frozenset(
    {"evidence", "action", "cause", "words", "rule", "trips", "base", "sizes", "size_dependence", "verdict"}
    | {"limit"}
)
"""The fields of results that hold sentences. Ids, categories and the user's own text stay as they are."""


@cache
def _pattern() -> re.Pattern[str]:
    ids = "|".join([*_VARIABLES, *_PRODUCTS])
    return re.compile(
        "|".join(
            [
                rf"(?<![\w/])(?:get_)?(?P<id>{ids})\((?P<axis>[012])\)",
                *(rf"(?<![\w/-])(?:{each})" for each in _PHRASES),
            ]
        )
    )


def _replacement(match: re.Match[str]) -> str:
    if name := match["id"]:
        axis = "xyz"[int(match["axis"])]
        return _PRODUCTS[name].format(axis) if name in _PRODUCTS else f"{_VARIABLES[name]}.{axis}"
    found = (
        (re.compile(phrase).match(match.string, match.start()), words) for phrase, words in _PHRASES.items()
    )
    return next(own.expand(words) for own, words in found if own)


def worded(text: str, language: str) -> str:
    return text if language == "opencl" else _pattern().sub(_replacement, text)


def all_worded(result: Result, language: str, is_prose: bool = False) -> Result:
    """A frozen result, with each sentence in it reworded."""
    value: Any = result
    if language == "opencl" or isinstance(value, str):
        value = worded(value, language) if is_prose and isinstance(value, str) else value
    elif type(value) is tuple:
        value = tuple(all_worded(each, language, is_prose) for each in value)
    elif is_dataclass(value) and not isinstance(value, type):
        names = [
            each.name for each in fields(value) if each.repr and each.name not in ("ranking", "candidate")
        ]
        prose = _PROSE if "number" in names else _PROSE | {"text"}
        value = replace(
            value, **{name: all_worded(getattr(value, name), language, name in prose) for name in names}
        )
    return value  # type: ignore[no-any-return]
