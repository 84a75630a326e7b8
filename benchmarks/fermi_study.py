"""Shape, occupancy and the cache split on Fermi, as the model predicts them. Nothing here is measured.

python benchmarks/fermi_study.py [--format text|csv|json]
"""

import argparse
import sys

import wgprune
from wgprune.reports.tables import significant, text_table, write_rows, write_text

KERNELS = ("fermi_coalesced", "fermi_reuse", "fermi_scattered")
DEVICES = ("gtx-480", "gtx-480-large-l1")
SIDES = sorted(base << power for base in (1, 3) for power in range(11))
SHAPES = [(x, y) for x in SIDES for y in SIDES if 32 <= x * y <= 1024 and x * y % 32 == 0]
GRID = [1 << power for power in range(9)]
HEADER = ["kernel", "device", "local_x", "local_y", "predicted_ms", "occupancy", "bottleneck"]


def predictions(kernel: str, device: str) -> dict[tuple[int, ...], wgprune.Candidate]:
    """Of the shapes that the kernel's launch allows, best first."""
    columns = dict(zip(("local_x", "local_y"), zip(*SHAPES, strict=True), strict=True))
    ranking = wgprune.rank(kernel, device, columns)
    return {candidate.local_size[:2]: candidate for candidate in ranking if candidate.predicted_ms}


def report(kernel: str, device: str, found: dict[tuple[int, ...], wgprune.Candidate]) -> list[str]:
    (x, y), best = next(iter(found.items()))
    title = (
        f"{kernel} on {device}: best {x}x{y}, a predicted {significant(best.predicted_ms, 3)} ms at "
        f"{best.figures['occupancy']:.0%} occupancy, limited by {best.bottleneck}"
    )

    def cell(shape: tuple[int, int]) -> str:
        return significant(found[shape].predicted_ms, 3) if shape in found else ""

    rows = [[y, *(cell((x, y)) for x in GRID)] for y in GRID if any((x, y) in found for x in GRID)]
    return [title, *text_table(["y \\ x", *map(str, GRID)], rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=("text", "csv", "json"), default="text")
    form = parser.parse_args().format
    study = {(kernel, device): predictions(kernel, device) for kernel in KERNELS for device in DEVICES}
    if form == "text":
        caveat = ["Predicted times in ms. These come from the model alone; no Fermi GPU was timed."]
        write_text(sys.stdout, caveat, *(report(*case, found) for case, found in study.items()))
        return
    rows = [
        [*case, *shape, c.predicted_ms, c.figures["occupancy"], c.bottleneck]
        for case, found in study.items()
        for shape, c in found.items()
    ]
    write_rows(sys.stdout, "predictions", HEADER, rows, form)


if __name__ == "__main__":
    main()
