"""Wording that the checks of users' input share."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, or else all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7):
        return f"; did you mean {by_folded[close[0]]!r}?"
    return f"; known: {', '.join(by_folded.values())}" if by_folded else ""
