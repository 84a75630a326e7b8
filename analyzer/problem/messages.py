"""Wording that the checks of users' input share."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_SUGGESTIONS = 5
_TELLING_CHARACTERS = 3


def suggestion(name: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name: the nearest choices, or else `otherwise` or all of them."""
    wanted, by_folded = name.casefold(), {choice.casefold(): choice for choice in choices}
    near = get_close_matches(wanted, by_folded, n=1, cutoff=0.7)
    if not near and len(wanted) >= _TELLING_CHARACTERS:
        near = [choice for choice in by_folded if wanted in choice][:_MAX_SUGGESTIONS]
    if near:
        return f"; did you mean {' or '.join(repr(by_folded[choice]) for choice in near)}?"
    return f"; {otherwise or 'known: ' + ', '.join(by_folded.values())}" if by_folded else ""
