"""The catalogue's files, and descriptions that users write."""

import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from wgprune.errors import InputError
from wgprune.hardware.catalogue import device_names, entry, load_device, names
from wgprune.hardware.description import FIGURES
from wgprune.toml_text import toml_text

MANUAL = (Path(__file__).parents[1] / "docs" / "devices.md").read_text(encoding="utf-8")
RELEASED = Path(__file__).parent / "devices" / "released"
MINE = """inherits = "ampere"

[data-sheet]
compute_units = 68
clock_mhz = 1710
dram_gb_per_s = 760.3
l2_bytes = 5_242_880
"""


def load_text(tmp_path, content):
    path = tmp_path / "mine.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_device(str(path))


def test_every_figure_has_an_origin_that_the_manual_explains():
    for description in map(entry, device_names() + names("architectures")):
        assert set(description.origins) == set(description.values) & set(FIGURES) - {"vendor", "checked"}
        assert all(f"`{origin}`" in MANUAL for origin in description.origins.values())


def test_no_architecture_inherits_being_checked_or_shares_a_name_with_a_device():
    assert all("checked" in entry(name).values for name in names("architectures"))
    assert not set(names("architectures")) & set(device_names())
    assert load_device("rtx-3090").checked
    assert not load_device("rtx-4090").checked


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("*.toml")))
def test_a_file_that_the_first_release_wrote_opens_whole(name):
    written = tomllib.loads((RELEASED / f"{name}.toml").read_text())
    device = load_device(RELEASED / f"{name}.toml")
    figures = {
        key: value for table in written.values() if isinstance(table, dict) for key, value in table.items()
    }
    extensions = figures.pop("macros")
    assert set(extensions) <= set(device.macros) and device.doubles == ("cl_khr_fp64" in extensions)
    assert {key: json.loads(json.dumps(getattr(device, key))) for key in figures} == figures
    assert device.name == written["name"]


@pytest.mark.parametrize(
    ("name", "fp32_tflops"),
    [
        ("gtx-480", 1.345),
        ("tesla-k20m", 3.52),
        ("p100-pcie-12gb", 9.3),
        ("v100-pcie-32gb", 14),
        ("a100-pcie-40gb", 19.5),
        ("rtx-a6000", 38.7),
        ("h100-sxm", 67),
        ("mi50", 13.3),
        ("mi250x", 47.9 / 2),
        ("arc-a770", 19.7),
        ("apple-m1-max", 10.4),
        ("rtx-4060-ti", 22.1),
        ("mali-g610", 0.512),
    ],
)
def test_units_lanes_and_clock_give_the_advertised_peak(name, fp32_tflops):
    device = load_device(name)
    peak = 2e-6 * device.compute_units * device.fp32_lanes * device.clock_mhz
    assert peak == pytest.approx(fp32_tflops, rel=0.03)


@pytest.mark.parametrize("spelling", ["RTX-3090", " rtx 3090 ", "Rtx_3090"])
def test_names_are_read_in_any_case(spelling):
    device = load_device(spelling)
    assert (device.name, device.architecture, device.compute_units) == ("rtx-3090", "ampere", 82)
    assert load_device(device) is device


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rtx3090", "did you mean 'rtx-3090'"),
        ("a100", "'a100-pcie-40gb' or 'a100-pcie-80gb' or 'a100-sxm-80gb'"),
        ("NVIDIA GeForce RTX 4070", "did you mean 'rtx-4070'?"),
        ("RX 9070XT", "did you mean 'radeon-rx-9070-xt'?"),
        ("rtx-3050", "did you mean 'rtx-30"),
        ("turing", "is an architecture; its devices are gtx-1650"),
        ("zzzz", "`wgprune devices` lists"),
        ("", "unknown device ''; `wgprune devices`"),
        ("absent.toml", "absent.toml: No such file"),
    ],
)
def test_unknown_names_are_explained(name, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_device(name)


def test_a_new_gpu_needs_only_data_sheet_figures(tmp_path):
    changes = {"compute_units": 68, "clock_mhz": 1710, "dram_gb_per_s": 760.3, "l2_bytes": 5 << 20}
    expected = replace(load_device("rtx-3090"), name="mine", **changes)
    assert load_text(tmp_path, MINE) == expected
    assert load_text(tmp_path, MINE.replace("[data-sheet]", "")) == expected
    assert load_text(tmp_path, MINE.replace("\n", "\r\n").encode("utf-8-sig")) == expected


@pytest.mark.parametrize("name", device_names())
def test_a_written_description_reads_back(name, tmp_path):
    device = load_device(name)
    title = 'a "GPU" \\ é\n'
    text = toml_text({"name": title}, {"copied": {key: getattr(device, key) for key in FIGURES}})
    assert load_text(tmp_path, text) == replace(device, name=title, architecture=title)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MINE + "warpsize = 32", "unknown key 'warpsize'; did you mean 'warp_size'"),
        (MINE + 'warp_size = "32"', "warp_size must be a whole number, not '32'"),
        (MINE + "warp_size = true", "warp_size must be a whole number"),
        (MINE + "warp_size = 24", "warp_size must be a power of two"),
        (MINE + "fp32_lanes = 0", "fp32_lanes must be above 0"),
        (MINE + "fp32_lanes = nan", "fp32_lanes must be above 0"),
        (MINE + "l3_bytes = -1", "l3_bytes must be at least 0"),
        (MINE + "max_item_sizes = [1, 2]", "a list of three whole numbers"),
        (MINE + "local_sizes_bytes = []", "largest of local_sizes_bytes"),
        (MINE + "preferred_local_bytes = 5", "must be 0 or one of"),
        (MINE + "max_group_size = 4096", "max_warps * warp_size"),
        (MINE + "[other]\nclock_mhz = 1", "clock_mhz is given twice"),
        (MINE.replace("ampere", "amper"), "did you mean 'ampere'"),
        (MINE.replace("clock_mhz = 1710", ""), "missing clock_mhz"),
        ("", "start from an architecture"),
        ("clock_mhz = ", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * (2 << 20), "limit of 1 MiB", id="large"),
        pytest.param(bytes(8), "not a text file", id="binary"),
    ],
)
def test_faulty_files_name_the_place_and_the_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=rf"mine\.toml: .*{re.escape(message)}"):
        load_text(tmp_path, content)
