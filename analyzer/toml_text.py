"""Writes TOML, which the standard library only reads."""

import json
import re
from collections.abc import Mapping
from typing import Any


def toml_text(head: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]) -> str:
    """The keys of `head`, then each table that has any. A key whose value is None is left out."""
    sections = [_assignments(head), *([f"[{name}]", *_assignments(t)] for name, t in tables.items() if t)]
    return "\n\n".join(map("\n".join, sections)) + "\n"


def _assignments(table: Mapping[str, Any]) -> list[str]:
    return [f"{_key(key)} = {_spelled(value)}" for key, value in table.items() if value is not None]


def _key(key: str) -> str:
    return key if re.fullmatch(r"\w+", key, re.ASCII) else _spelled(key)


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_assignments(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    # JSON spells text, whole numbers and booleans as TOML does, but not infinity.
    return str(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
