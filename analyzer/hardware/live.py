"""The description that a live device maps to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..arrays import ceil_div
from ..toml_text import toml_text
from .catalogue import SIZES, inherited_values, load_device, resolve
from .description import MAX_FIGURE, Description
from .device import Device
from .identification import identify_gpu, is_mesa_on_intel
from .measurements import kept_figures
from .report import LiveDevice as LiveDevice
from .report import opencl_version

# Some drivers report a clock of 0 or 1.
_LOWEST_CLOCK_MHZ = 100
_CPU_VECTOR_FIGURES = (
    "fp32_lanes",
    "fp64_lanes",
    "fp16_lanes",
    "int_lanes",
    "special_lanes",
    "load_store_lanes",
    "local_bytes_per_cycle",
    "l1_bytes_per_cycle",
)


@dataclass(frozen=True)
class Match:
    """A catalogue entry, and the figures in which a live device differs from it."""

    name: str
    base: str
    listed: bool
    """Whether the live device is `base` itself, and not just a relative."""
    queried: Mapping[str, Any]
    derived: Mapping[str, Any]
    """Figures that no query gives, scaled from those of a relative."""
    measured: Mapping[str, Any]

    @property
    def bandwidth_is_guess(self) -> bool:
        """That of an integrated GPU depends on the memory that the machine was built with."""
        return not self.measured and (not self.listed or inherited_values(self.base).get("integrated", False))

    def text(self) -> str:
        """As a description file."""
        tables = {"measured": self.measured}
        for origin, figures in (("queried", self.queried), ("estimate", self.derived)):
            tables[origin] = {key: value for key, value in figures.items() if key not in self.measured}
        return toml_text({"name": self.name, "inherits": self.base}, tables)


def describe(live: LiveDevice) -> Device:
    """The catalogue's device, or else its architecture, with the queried and the measured figures."""
    found = match(live)
    values = {"inherits": found.base, **found.derived, **found.queried, **found.measured}
    return resolve(Description(values, {}), found.name, found.name)


def match(live: LiveDevice) -> Match:
    if live.kind == "cpu":
        base, listed = "generic-cpu", False
        queried, derived = _cpu_figures(live, load_device(base))
    else:
        base, listed, queried, derived = _gpu_figures(live)
    inherited = inherited_values(base)
    queried |= _limits(live, inherited)
    derived |= _room_for_one_group(inherited | derived | queried)
    derived = {key: value for key, value in derived.items() if key not in queried}
    queried, derived = (
        {key: value for key, value in figures.items() if value != inherited.get(key)}
        for figures in (queried, derived)
    )
    name = base if listed else live.board_name or live.name
    return Match(name, base, listed, queried, derived, kept_figures(live))


def _gpu_figures(live: LiveDevice) -> tuple[str, bool, dict[str, Any], dict[str, Any]]:
    found = identify_gpu(live)
    relative = load_device(found.relative)
    base = found.relative if found.namesake else found.architecture
    queried = _width_figures(live, inherited_values(base))
    scale = found.compute_units / relative.compute_units
    if found.namesake and scale == 1:
        return base, True, queried, {}
    queried["compute_units"] = found.compute_units
    derived = {key: getattr(relative, key) for key in SIZES}
    # A chip with a few units switched off keeps its memory system; a slice of a GPU does not.
    if not (found.namesake and 0.5 <= scale < 1.5):
        derived["dram_gb_per_s"] = round(relative.dram_gb_per_s * scale, 1)
        derived |= {key: round(derived[key] * scale) for key in ("l2_bytes", "l3_bytes")}
    # Apple's driver reports 1,000 MHz on every chip.
    if live.clock_mhz >= _LOWEST_CLOCK_MHZ and relative.vendor != "apple" and not is_mesa_on_intel(live):
        queried["clock_mhz"] = float(live.clock_mhz)
    # Other vendors report L1, or a sum of them.
    if relative.vendor in ("intel", "arm") and live.cache_bytes:
        queried["l2_bytes"] = live.cache_bytes
    if found.guessed:
        derived["checked"] = False
    return base, False, queried, derived


def _width_figures(live: LiveDevice, base: Mapping[str, Any]) -> dict[str, Any]:
    """Where the probe kernel's width is not the architecture's. Others prefer a multiple of their warp."""
    width, usual = live.warp_size, base["warp_size"]
    if width == usual or width.bit_count() != 1:
        return {}
    if base["vendor"] == "other":
        return {"warp_size": width}
    if not base["lockstep"]:
        return {}
    # Mesa chooses between RDNA's two widths for each kernel.
    figures = {"sub_group_sizes": tuple(sorted((width, usual))), "lockstep": False}
    if (base["vendor"], usual, width) == ("amd", 32, 64):
        figures |= {"warp_size": width, "register_unit": base["register_unit"] // 2}
    return figures


def _cpu_figures(live: LiveDevice, base: Device) -> tuple[dict[str, Any], dict[str, Any]]:
    width = live.native_float_width if live.native_float_width.bit_count() == 1 else base.warp_size
    queried: dict[str, Any] = {"compute_units": max(1, live.compute_units), "warp_size": width}
    if live.clock_mhz >= _LOWEST_CLOCK_MHZ:
        queried["clock_mhz"] = float(live.clock_mhz)
    if live.cache_line_bytes.bit_count() == 1:
        queried |= {"sector_bytes": live.cache_line_bytes, "line_bytes": live.cache_line_bytes}
    scale = queried["compute_units"] / base.compute_units
    derived = {key: getattr(base, key) * width / base.warp_size for key in _CPU_VECTOR_FIGURES}
    # Cores share the memory channels, of which larger processors have only a few more.
    derived |= {"dram_gb_per_s": round(base.dram_gb_per_s * scale**0.5, 1)}
    derived |= {"l2_bytes": round(base.l2_bytes * scale)}
    # Some runtimes report the last cache, others one core's L2.
    if live.cache_bytes > derived["l2_bytes"]:
        queried["l3_bytes"] = live.cache_bytes
    return queried, derived


def _limits(live: LiveDevice, base: Mapping[str, Any]) -> dict[str, Any]:
    # AMD reports the limit without `reqd_work_group_size`; the one with it shows in the limits by dimension.
    with_attribute = min(base["max_group_size"], max(live.max_item_sizes))
    needs_attribute = base["default_max_group_size"] < base["max_group_size"]
    macros = live.macros or [macro for macro in base["macros"] if not macro.startswith("cl_")]
    limits = {
        "max_group_size": max(live.max_group_size, with_attribute if needs_attribute else 0),
        "default_max_group_size": live.max_group_size,
        "max_item_sizes": live.max_item_sizes,
        "max_local_bytes": live.local_bytes or base["max_local_bytes"],
        "max_constant_bytes": min(live.constant_bytes, MAX_FIGURE) or base["max_constant_bytes"],
        "non_uniform_groups": live.non_uniform_groups,
        "macros": (*macros, *live.extensions),
        "doubles": "cl_khr_fp64" in live.extensions,
    }
    if version := opencl_version(live.version):
        limits["opencl_version"] = version
    if live.sub_group_sizes:
        limits["sub_group_sizes"] = live.sub_group_sizes
    return limits


def _room_for_one_group(figures: Mapping[str, Any]) -> dict[str, Any]:
    """A compute unit's resources, raised where needed to hold the largest group that the driver allows."""
    is_cpu = figures["vendor"] == "cpu"
    slice_items = figures["warp_size"] * figures["register_files"] * figures["launch_warp_multiple"]
    items = ceil_div(figures["max_group_size"], slice_items) * slice_items
    # A CPU runs a group's work-items in turn, so each has all the registers.
    item_registers = figures["max_item_registers" if is_cpu else "register_unit"]
    room = {
        "max_warps": max(figures["max_warps"], items // figures["warp_size"]),
        "registers": max(figures["registers"], items * item_registers),
    }
    unit, sizes = figures["local_unit_bytes"], figures["local_sizes_bytes"]
    local_bytes = ceil_div(figures["max_local_bytes"] + figures["reserved_local_bytes"], unit) * unit
    if figures["local_power_of_two"]:
        local_bytes = 1 << (local_bytes - 1).bit_length()
    if local_bytes > sizes[-1]:
        room["local_sizes_bytes"] = (*sizes, local_bytes)
        room["l1_bytes"] = figures["l1_bytes"] + figures["local_from_l1"] * (local_bytes - sizes[-1])
    return room
