"""How near the winners of `sweep_corpus.py` came to the fastest time that the sweep saw for their kernels."""

import argparse
import csv
import gzip
import statistics
from pathlib import Path

SUFFIX = ".tuning.csv"


def winners_fraction(tuning: Path) -> float:
    with tuning.open() as tried, gzip.open(str(tuning).replace(SUFFIX, ".csv.gz"), "rt") as table:
        rows = [row for file in (tried, table) for row in csv.DictReader(file) if row["status"] == "ok"]
    [winner] = (row for row in rows if row.get("best") == "1")
    return min(float(row["time_ms"]) for row in rows) / float(winner["time_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    found = {path: winners_fraction(path) for path in parser.parse_args().folder.glob(f"*/*{SUFFIX}")}
    for path in sorted(found, key=found.get):
        print(f"{found[path]:.3f}  {path.parent.name}/{path.name.removesuffix(SUFFIX)}")
    print(f"{statistics.mean(found.values()):.3f}  mean of {len(found)}")


if __name__ == "__main__":
    main()
