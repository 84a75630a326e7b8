"""The TOML format of device descriptions: reading one file and checking its figures."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import read_text
from ..ir.costs import INSTRUCTION_SETS
from ..problem.messages import suggestion
from ..toml_text import parse_toml
from .device import Device

MAX_FILE_BYTES = 1 << 20
MAX_FIGURE = 1 << 40

FIGURES = {field.name: field.type for field in fields(Device) if field.name not in ("name", "architecture")}
_OPTIONAL = {field.name for field in fields(Device) if field.default is not MISSING}
_KEYS: dict[str, Any] = FIGURES | {
    "name": str,
    "inherits": str,
    "matches": tuple[str, ...],
    "reported_units": int,
    "most_units": int,
    "integrated": bool,
}
_MAY_BE_ZERO = {
    "launch_us",
    "max_one_warp_groups",
    "compute_capability",
    "local_sizes_bytes",
    "preferred_local_bytes",
    "reserved_local_bytes",
    "local_offset_bytes",
    "l1_bytes",
    "l3_bytes",
}
_HABITS = {
    "is_cpu": "cpu",
    "scalar_registers": "amd",
    "stores_block_scalar_loads": "amd",
    "branches_around_loads": "amd",
    "sinks_to_guarded_stores": "amd",
    "keeps_loops_rolled": "amd",
    "unrolls_eagerly": "nvidia",
}
_POWERS_OF_TWO = ("warp_size", "local_banks", "bank_bytes", "sector_bytes", "line_bytes")
_WANTED: dict[Any, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    tuple[str, ...]: "a list of text",
    tuple[int, ...]: "a list of whole numbers",
    tuple[int, int, int]: "a list of three whole numbers",
}


@dataclass(frozen=True)
class Description:
    """One file, without what it inherits."""

    values: Mapping[str, Any]
    origins: Mapping[str, str]
    """For each key that stands in a table, the table's name."""


def read_description(path: Path) -> Description:
    return parse_description(read_text(path, MAX_FILE_BYTES), str(path))


def parse_description(text: str, place: str) -> Description:
    return checked_description(parse_toml(text, place), place)


def checked_description(document: Mapping[str, Any], place: str) -> Description:
    values, origins = {}, {}
    for heading, content in document.items():
        is_origin = isinstance(content, dict) and heading not in _KEYS
        for key, value in content.items() if is_origin else [(heading, content)]:
            if key in values:
                raise InputError(f"{place}: {key} is given twice")
            values[key] = _checked(key, value, place)
            if is_origin:
                origins[key] = heading
    return Description(values, origins)


def build_device(name: str, architecture: str, values: Mapping[str, Any], place: str) -> Device:
    """The device with these figures, which must be complete and agree with each other."""
    if missing := [key for key in FIGURES if key not in values and key not in _OPTIONAL]:
        advice = "" if "inherits" in values else '; start from an architecture, as in inherits = "ampere"'
        listed = ", ".join(missing[:6]) + (f" and {len(missing) - 6} more" if len(missing) > 6 else "")
        raise InputError(f"{place}: missing {listed}{advice}")
    device = Device(name, architecture, **{key: values[key] for key in FIGURES if key in values})
    for holds, rule in _rules(device):
        if not holds:
            raise InputError(f"{place}: {rule}")
    return replace(device, macros=_all_macros(device))


def implied_figures(own: Mapping[str, Any]) -> dict[str, Any]:
    """What a description's keys say of those that it leaves out, whatever it inherits."""
    implied: dict[str, Any] = {}
    if any(macro.startswith("cl_khr_") for macro in own.get("macros", ())):
        implied["doubles"] = "cl_khr_fp64" in own["macros"]
    if "vendor" in own:
        implied |= {habit: own["vendor"] == vendor for habit, vendor in _HABITS.items()}
        implied["instruction_set"] = "gcn" if own["vendor"] == "amd" else "sass"
    return implied


def _all_macros(device: Device) -> tuple[str, ...]:
    macros = [macro for macro in device.macros if macro != "cl_khr_fp64"] + ["cl_khr_fp64"] * device.doubles
    if not any(macro.startswith("__OPENCL_VERSION__=") for macro in macros):
        macros.insert(0, f"__OPENCL_VERSION__={device.opencl_version}")
    return tuple(macros)


def _checked(key: str, value: Any, place: str) -> Any:
    if key not in _KEYS:
        raise InputError(f"{place}: unknown key {key!r}{suggestion(key, _KEYS)}")
    kind = _KEYS[key]
    if not _has_type(value, kind):
        raise InputError(f"{place}: {key} must be {_WANTED[kind]}, not {value!r:.60}")
    for number in value if isinstance(value, list) else [value]:
        if type(number) in (int, float) and not (
            0 < number <= MAX_FIGURE or (number == 0 and key in _MAY_BE_ZERO)
        ):
            lowest = "at least 0" if key in _MAY_BE_ZERO else "above 0"
            raise InputError(f"{place}: {key} must be {lowest} and at most 2^40, not {number}")
    return tuple(value) if isinstance(value, list) else kind(value)


def _has_type(value: Any, kind: Any) -> bool:
    if isinstance(kind, type):
        return type(value) is kind or (kind is float and type(value) is int)
    items = kind.__args__
    return (
        isinstance(value, list)
        and (items[-1] is ... or len(value) == len(items))
        and all(type(item) is items[0] for item in value)
    )


def _rules(device: Device) -> list[tuple[bool, str]]:
    sizes = device.local_sizes_bytes
    largest = max(sizes, default=0)
    return [
        *((getattr(device, key).bit_count() == 1, f"{key} must be a power of two") for key in _POWERS_OF_TWO),
        (device.instruction_set in INSTRUCTION_SETS, "instruction_set must be sass or gcn"),
        (device.sector_bytes <= device.line_bytes, "sector_bytes must not exceed line_bytes"),
        (
            device.default_max_group_size <= device.max_group_size,
            "default_max_group_size must not exceed max_group_size",
        ),
        (
            device.max_group_size <= device.max_warps * device.warp_size,
            "max_group_size must not exceed max_warps * warp_size",
        ),
        (
            device.max_group_size * device.register_unit <= device.registers,
            "max_group_size * register_unit must not exceed registers",
        ),
        *(
            (list(getattr(device, key)) == sorted(set(getattr(device, key))), f"{key} must ascend")
            for key in ("local_sizes_bytes", "local_steps_bytes")
        ),
        (
            device.max_local_bytes + device.reserved_local_bytes <= largest,
            "max_local_bytes + reserved_local_bytes must not exceed the largest of local_sizes_bytes",
        ),
        (
            device.preferred_local_bytes in (0, *sizes),
            f"preferred_local_bytes must be 0 or one of local_sizes_bytes, {list(sizes)}",
        ),
        (
            not device.local_from_l1 or largest <= device.l1_bytes,
            "local_sizes_bytes must not exceed l1_bytes, from which local memory is taken",
        ),
    ]
