"""Figures that decide legality or occupancy have a source, and only timed architectures count as checked."""

import json
from pathlib import Path

import pytest

from wgprune.hardware.catalogue import MODELS, device_names, entry, lineage, load_device, names

DECIDING = """warp_size sub_group_sizes lockstep max_group_size default_max_group_size max_item_sizes doubles
    non_uniform_groups max_local_bytes max_constant_bytes max_warps max_groups max_one_warp_groups registers
    max_item_registers register_files register_unit launch_warp_multiple local_sizes_bytes local_unit_bytes
    preferred_local_bytes local_power_of_two local_steps_bytes reserved_local_bytes local_offset_bytes"""
# No source was found for these, in the entry that states them. The list may only shrink.
UNSOURCED = {
    "adreno-6": "max_group_size default_max_group_size max_warps registers register_files",
    "adreno-7": "max_item_sizes non_uniform_groups registers max_item_registers register_unit",
    "adreno-8": "max_warps registers register_files",
    "apple": "warp_size max_item_sizes max_groups",
    "apple9": "max_warps registers register_unit local_sizes_bytes",
    "bifrost-g71": "register_unit",
    "cdna4": "local_unit_bytes",
    "fermi": "local_sizes_bytes",
    "gcn1": "lockstep",
    "gen7": "max_group_size default_max_group_size max_item_sizes max_groups max_one_warp_groups "
    "register_files local_sizes_bytes",
    "gen9": "non_uniform_groups",
    "midgard": "non_uniform_groups registers register_files register_unit",
    "nvidia": "lockstep",
    "rdna2": "local_unit_bytes",
    "valhall": "max_group_size default_max_group_size max_item_sizes non_uniform_groups max_groups "
    "local_sizes_bytes",
    "valhall-g710": "max_warps registers",
    "volta": "lockstep",
    "xe-hpg": "local_sizes_bytes",
    "xe-lpg": "doubles",
    "xe2": "sub_group_sizes max_warps max_groups max_one_warp_groups registers max_item_registers",
    "xe3": "max_warps max_one_warp_groups register_unit",
    "gtx-480-large-l1": "preferred_local_bytes",
}


def test_every_deciding_figure_has_a_source_or_is_known_to_lack_one():
    unsourced = {
        name: {key for key in DECIDING.split() if entry(name).origins.get(key) in ("recalled", "estimate")}
        for name in (*names("architectures"), *device_names())
        if name not in ("generic-gpu", "cpu")  # These describe no particular hardware.
    }
    assert {name: keys for name, keys in unsourced.items() if keys} == {
        name: set(keys.split()) for name, keys in UNSOURCED.items()
    }


@pytest.mark.parametrize("name", sorted(set(names("architectures")) - {"generic-gpu", "cpu", "nvidia"}))
def test_a_real_architecture_takes_few_limits_from_the_generic_one(name):
    stated = {key for other in lineage(name)[:-1] for key in entry(other).values}
    # Zero, false and a multiple of one claim nothing.
    generic = {key for key in DECIDING.split() if entry("generic-gpu").values.get(key, 0) not in (0, 1)}
    allowed = {
        "intel": {"max_constant_bytes"},
        "apple": {"register_files", "local_unit_bytes"},
        "qualcomm": {"max_constant_bytes", "max_groups", "register_files"},
        "arm": {"max_constant_bytes", "local_unit_bytes"},
    }
    assert generic - stated <= allowed.get(entry(lineage(name)[-2]).values["vendor"], set())


def test_only_architectures_with_timings_are_checked():
    fitted = json.loads((MODELS / "timing.json").read_text())["factors"]
    tables = (Path(__file__).parents[1] / "benchmarks" / "measured").glob("*/*/*.csv.gz")
    places = {path.name.partition(".")[0]: path.parent for path in tables}
    described = {name: own for name, place in places.items() if (own := place / f"{name}.toml").exists()}
    timed = {load_device(described.get(name, name)).architecture for name in places}
    assert {name for name in names("architectures") if entry(name).values["checked"]} <= {*fitted, *timed}
