"""How the layer tells the device that a plan is for, by the names that drivers report."""

import glob
import re
from fnmatch import fnmatchcase

from ..hardware.catalogue import best_match, device_names, entry, load_device, without_trademarks, words_of
from ..hardware.device import Device
from ..hardware.report import opencl_version
from .records import CapturedDevice

Patterns = tuple[tuple[str, bool], ...]

_STAND_INS = {"cpu": "generic-cpu", "gpu": "unknown-gpu"}


def name_patterns(name: str) -> Patterns:
    """For the device that its driver calls so."""
    return ((glob.escape(_ascii_words(name)), True),)


def model_patterns(device: Device) -> Patterns:
    """Those of the catalogue, after any that single out another device among the names that they fit."""
    if kind := next((kind for kind, name in _STAND_INS.items() if name == device.name), None):
        return ((f"any {kind}", True),)
    if device.name not in device_names():
        return name_patterns(device.name)
    every = {name: entry(name).values.get("matches", ()) for name in device_names()}
    own = every.pop(device.name)

    def is_rival(pattern: str) -> bool:
        example = re.sub(r"\[(.).*?]", r"\1", pattern).replace("*", "")
        is_shared = any(fnmatchcase(example, ours) for ours in own)
        return is_shared and best_match(device_names(), [example]) != device.name

    rivals = [pattern for patterns in every.values() for pattern in patterns if is_rival(pattern)]
    return (*((pattern, False) for pattern in rivals), *((pattern, True) for pattern in own))


def is_meant(patterns: Patterns, device: CapturedDevice) -> bool:
    """As `matches` in layer/substitute.c."""
    plain = without_trademarks(device.name).partition("(")[0]
    labels = list(
        map(_ascii_words, (device.name, plain, device.board_name, device.version, f"any {device.kind}"))
    )
    return next(
        (accepts for text, accepts in patterns if any(fnmatchcase(each, text) for each in labels)), False
    )


def macros_of(device: CapturedDevice) -> tuple[str, ...]:
    """Those that its compiler is likely to define."""
    model = load_device(
        best_match(device_names(), [device.board_name, device.name]) or _STAND_INS[device.kind]
    )
    macros = [macro for macro in model.macros if not macro.startswith("cl_")]
    if version := opencl_version(device.version):
        macros.append(f"__OPENCL_VERSION__={version}")
    return (*macros, *device.extensions.split())


def _ascii_words(text: str) -> str:
    return words_of(re.sub(r"[^\x00-\x7f]", " ", text))
