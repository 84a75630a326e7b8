"""The output of `devices`."""

from collections.abc import Mapping, Sequence
from typing import TextIO

from ..hardware.device import Device
from ..hardware.live import LiveDevice
from .tables import Format, text_table, write_json, write_rows, write_text

_FIGURES = ("architecture", "compute_units", "clock_mhz", "dram_gb_per_s", "warp_size", "max_group_size")
_TITLES = ("architecture", "units", "MHz", "GB/s", "warp", "max group")


def write_devices(
    out: TextIO, catalogue: Sequence[Device], live: Mapping[LiveDevice, Device], form: Format
) -> None:
    if form == "json":
        found = [{**vars(device), "model": model} for device, model in live.items()]
        write_json(out, {"catalogue": catalogue, "live": found})
    elif form == "csv":
        places = [(model, None, None) for model in catalogue] + [
            (m, d.index, d.name) for d, m in live.items()
        ]
        rows = [[m.name, *(getattr(m, name) for name in _FIGURES), m.checked, *rest] for m, *rest in places]
        write_rows(out, "devices", ["name", *_FIGURES, "checked", "live_index", "live_name"], rows, form)
    else:
        listed = text_table(["--device", *_TITLES, "checked"], map(_cells, catalogue))
        legend = "checked: the model of this architecture has been compared with timings"
        here = [
            [d.index, d.name, d.kind, d.platform, f"{m.name} ({m.architecture})"] for d, m in live.items()
        ]
        write_text(
            out, [*listed, legend], text_table(["--on", "found here", "kind", "platform", "model"], here)
        )


def _cells(device: Device) -> list[object]:
    figures = [getattr(device, name) for name in _FIGURES]
    rounded = [round(figure) if isinstance(figure, float) else figure for figure in figures]
    return [device.name, *rounded, "yes" if device.checked else "no"]
