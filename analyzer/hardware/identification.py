"""Finds the architecture and the nearest catalogue device of a live GPU."""

import re
from math import log
from typing import NamedTuple

from ..arrays import ceil_div
from .catalogue import (
    architecture_of,
    best_match,
    device_names,
    entry,
    inherited_values,
    lineage,
    names,
    without_trademarks,
    words_of,
)
from .report import LiveDevice


class Identification(NamedTuple):
    architecture: str
    guessed: bool
    """Whether only the vendor and the limits point to the architecture."""
    compute_units: int
    """In the model's units."""
    relative: str
    """The catalogue device that is most like it."""
    namesake: bool
    """Whether it bears the name of `relative`, which can cover chips with fewer units and slices of a GPU."""


def identify_gpu(live: LiveDevice) -> Identification:
    labels = _labels(live)
    known = best_match(names("architectures"), labels)
    likely = known or best_match(names("architectures"), [_traits(live)]) or "generic-gpu"
    # Intel gives one name to GPUs of several architectures, so the likely one is searched first.
    namesake = best_match(_members(likely), [live.board_name, *labels])
    if not (known or namesake):
        namesake = best_match(device_names(), labels)
    architecture = architecture_of(namesake) if namesake else likely
    units = _compute_units(live, architecture)
    relative = namesake or _nearest(architecture, units, live.unified_memory)
    return Identification(architecture, not (known or namesake), units, relative, namesake is not None)


def is_mesa_on_intel(live: LiveDevice) -> bool:
    """Mesa counts Intel's subslices, and reports a fixed clock."""
    return live.name.startswith("Mesa Intel")


def _labels(live: LiveDevice) -> list[str]:
    """What names the chip comes before what names the product."""
    versions = {"sm_{}{}": live.nvidia_capability, "ip_{}_{}": live.intel_ip}
    # Mesa puts the chip in brackets after the name, and Qualcomm gives the model only in the version.
    name, _, bracket = without_trademarks(live.name).partition("(")
    chips = [form.format(*version) for form, version in versions.items() if version]
    chips += [part for part in re.split("[,/]", bracket) if re.match(r"\s*[A-Za-z]", part)]
    return [*chips, name, live.board_name, live.version]


def _traits(live: LiveDevice) -> str:
    vendor = words_of(live.vendor).replace("advanced micro devices", "amd").partition(" ")[0]
    return f"vendor {vendor} wave {live.warp_size} group {live.max_group_size} local {live.local_bytes >> 10}"


def _members(architecture: str) -> list[str]:
    return [name for name in device_names() if architecture_of(name) == architecture]


def _compute_units(live: LiveDevice, architecture: str) -> int:
    # Drivers count Intel's execution units and RDNA's single CUs. AMD's own name the chip and count pairs.
    as_modelled = live.name.startswith("gfx") or is_mesa_on_intel(live)
    reported = 1 if as_modelled else inherited_values(architecture).get("reported_units", 1)
    units = max(1, int(ceil_div(live.compute_units, reported)))
    return int(min(units, entry(architecture).values.get("most_units", units)))


def _nearest(architecture: str, units: int, integrated: bool | None) -> str:
    def distance(name: str) -> tuple[bool, float]:
        figures = inherited_values(name)
        unlike = integrated is not None and figures.get("integrated", False) != integrated
        return unlike, abs(log(units / figures["compute_units"]))

    return min(next(filter(None, map(_members, lineage(architecture)))), key=distance)
