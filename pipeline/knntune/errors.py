"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Bad input or a bad setting. The message is one line that names the cause and the remedy."""


def suggest(wrong: object, right: Iterable[object]) -> str:
    """A sentence that names the nearest of the right names, to end an error message."""
    names = {str(name).casefold(): str(name) for name in right}
    nearest = get_close_matches(str(wrong).casefold(), names, n=1, cutoff=0)
    return f"Did you mean {names[nearest[0]]!r}?" if nearest else ""
