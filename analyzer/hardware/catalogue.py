"""The catalogue of devices and architectures, and the inheritance between descriptions."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..files import read_text
from ..problem.messages import suggestion
from .description import Description, build_device, checked_description, implied_figures, read_description
from .device import Device

Folder = Literal["devices", "architectures"]
# What sets the devices of one architecture apart.
SIZES = ("compute_units", "clock_mhz", "dram_gb_per_s", "l2_bytes", "l3_bytes")

# Installed, the models lie inside the package; in a checkout, beside it.
_PACKAGE = Path(__file__).parents[1]
MODELS = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


def load_device(device: str | os.PathLike[str] | Device) -> Device:
    """The device with this catalogue name, in any letter case, or in this description file."""
    if isinstance(device, Device):
        return device
    name = _catalogue_spelling(os.fspath(device))
    if isinstance(device, str) and name in device_names():
        return _listed_device(name)
    path = Path(device)
    if not isinstance(device, str) or path.suffix.lower() == ".toml" or os.path.isfile(path):
        return resolve(read_description(path), path.stem, str(path))
    if name in names("architectures"):
        members = [other for other in device_names() if architecture_of(other) == name]
        advice = f"its devices are {', '.join(members)}" if members else "a description can inherit from it"
        raise InputError(f"{device!r} is an architecture; {advice}")
    nearest = " or ".join(map(repr, _nearest_names(name)))
    advice = f"did you mean {nearest}? " if nearest else ""
    raise InputError(f"unknown device {device!r}; {advice}`wgprune devices` lists the catalogue")


def device_names() -> tuple[str, ...]:
    return names("devices")


@cache
def names(folder: Folder) -> tuple[str, ...]:
    files = {path.stem for path in (MODELS / folder).glob("*.toml")}
    return tuple(sorted(files.union(_rows() if folder == "devices" else ())))


@cache
def entry(name: str) -> Description:
    """A device's or an architecture's file, or else its row in the table of devices."""
    path = MODELS / ("devices" if name in device_names() else "architectures") / f"{name}.toml"
    return read_description(path) if path.exists() else _described(_rows()[name])


def architecture_of(name: str) -> str:
    return next(other for other in lineage(name) if other not in device_names())


def best_match(entries: Sequence[str], labels: Iterable[str]) -> str | None:
    """The entry with the most specific pattern for the first label that any entry matches."""
    patterns = [(pattern, name) for name in entries for pattern in entry(name).values.get("matches", ())]
    for label in filter(None, map(words_of, labels)):
        found = [
            (len(re.sub(r"\[.*?]|[*?]", "", pattern)), len(pattern), name)
            for pattern, name in patterns
            if fnmatchcase(label, pattern)
        ]
        if found:
            return max(found)[-1]
    return None


def words_of(label: str) -> str:
    return " ".join(re.findall(r"\w+", without_trademarks(label).lower()))


def without_trademarks(name: str) -> str:
    return re.sub(r"\((R|TM)\)", " ", name, flags=re.IGNORECASE)


def inherited_values(name: str) -> dict[str, Any]:
    """The keys of a catalogue entry, laid over those of its ancestors."""
    return {key: value for other in lineage(name)[::-1] for key, value in entry(other).values.items()}


def resolve(description: Description, default_name: str, place: str) -> Device:
    """The device that a description makes together with what it inherits."""
    own = {**implied_figures(description.values), **description.values}
    name = own.get("name", default_name)
    if "inherits" not in own:
        return build_device(name, name, {"checked": False, **own}, place)
    parent = _catalogue_spelling(own["inherits"])
    known = names("architectures") + device_names()
    if parent not in known:
        raise InputError(
            f"{place}: inherits {own['inherits']!r}, which is not in the catalogue{suggestion(parent, known)}"
        )
    return build_device(name, architecture_of(parent), {**inherited_values(parent), **own}, place)


@cache
def _listed_device(name: str) -> Device:
    return resolve(entry(name), name, name)


def lineage(name: str) -> list[str]:
    parent = entry(name).values.get("inherits")
    return [name, *lineage(parent)] if parent else [name]


@cache
def _rows() -> dict[str, dict[str, str]]:
    return {row["name"]: row for row in csv.DictReader(read_text(MODELS / "devices.csv").splitlines())}


def _described(row: Mapping[str, str]) -> Description:
    """A figure's cell holds its value and its origin."""
    document: dict[str, Any] = {"inherits": row["inherits"], "matches": row["matches"].split("|")}
    document["integrated"] = bool(row["integrated"])
    for key in filter(row.get, SIZES):
        value, origin = row[key].split()
        document.setdefault(origin, {})[key] = json.loads(value)
    return checked_description(document, f"devices.csv: {row['name']}")


def _nearest_names(name: str) -> list[str]:
    """The device that drivers call so, or those whose names hold this one, or else those spelled alike."""
    if reported := best_match(device_names(), [name]):
        return [reported]
    wanted = re.sub(r"nvidia|geforce|amd|instinct|intel|-", "", name)
    known = {other.replace("-", ""): other for other in device_names()}
    near = [wanted] if wanted in known else [other for other in known if len(wanted) > 1 and wanted in other]
    return [known[other] for other in near[:6] or get_close_matches(wanted[:50], known, 3, 0.6)]


def _catalogue_spelling(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower())
