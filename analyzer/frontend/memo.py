"""Reuse of a result wherever the names that it looked up still mean the same."""

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

Meaning = TypeVar("Meaning", bound=Hashable)
Result = TypeVar("Result")


class Lookups(dict[str, Meaning | None]):
    """A view of a scope that remembers what was asked of it; an unknown name gives None."""

    def __init__(self, scope: Mapping[str, Meaning]) -> None:
        self._scope = scope

    def __missing__(self, name: str) -> Meaning | None:
        meaning = self[name] = self._scope.get(name)
        return meaning


class Memo(Generic[Meaning, Result]):
    def __init__(self) -> None:
        self._known: dict[Hashable, dict[tuple[str, ...], dict[tuple[Meaning | None, ...], Result]]] = {}

    def get(
        self, key: Hashable, scope: Mapping[str, Meaning], compute: Callable[[Lookups[Meaning]], Result]
    ) -> Result:
        tables = self._known.setdefault(key, {})
        for names, results in tables.items():
            result = results.get(tuple(map(scope.get, names)))
            if result is not None:
                return result
        lookups = Lookups(scope)
        result = compute(lookups)
        tables.setdefault(tuple(lookups), {})[tuple(lookups.values())] = result
        return result
