"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 8


class UserError(ValueError):
    """Bad input or a bad setting. The message is one line that names the cause and the remedy."""


def suggest(wrong: object, right: Iterable[object]) -> str:
    """A sentence to end an error message: the name that was meant, or else the nearest few."""
    names, typed = {str(name).casefold(): str(name) for name in right}, str(wrong).casefold()
    if close := get_close_matches(typed, names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    nearest = [repr(names[name]) for name in get_close_matches(typed, names, n=_LISTED, cutoff=0)]
    return f"Choose from {', '.join(nearest)}{' and others' * (len(names) > _LISTED)}."
