"""The one exception for mistakes that a user can mend, the one warning, and pieces of messages."""

import errno
import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

_LISTED = 8
# Libraries wrap the system's error in their own, so its text is all that is sure to be left.
_FULL_DISK = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full")


class UserError(ValueError):
    """Bad input or a bad setting. The message is one line that names the cause and the remedy."""


class StudyWarning(UserWarning):
    """What an estimator did unasked, in the words that the command would print."""


def exhaustion(error: BaseException) -> UserError | None:
    """The message for a full disk or a lack of memory, if that is behind `error`."""
    if isinstance(error, MemoryError):
        return UserError("The memory is used up. Free some, or use fewer rows or columns.")
    if any(text in str(error) for text in _FULL_DISK):
        place = f" at {error.filename}" if isinstance(error, OSError) and error.filename else ""
        return UserError(f"The disk is full{place}. Free some space.")
    return exhaustion(cause) if (cause := error.__cause__ or error.__context__) else None


def bad_setting(
    mistake: Mapping[str, Any], name: str, known: Mapping[str, str], origin: str = ""
) -> UserError:
    """From one of pydantic's errors. `known` gives the full name of each setting."""
    where = f" in {origin}" * bool(origin)
    if mistake["type"] == "extra_forbidden":  # A key that is spelt right may be in the wrong place.
        meant = get_close_matches(str(mistake["loc"][-1]), known, n=1)
        advice = suggest(known[meant[0]] if meant else name, known.values())
        return UserError(f"Unknown setting {name!r}{where}. {advice}")
    if isinstance(own := mistake.get("ctx", {}).get("error"), UserError):
        return own
    cause = mistake["msg"].removeprefix("Value error, ").rstrip(".")
    return UserError(
        f"Bad value {mistake['input']!r} for {name}{where}: {cause}{'.' * (cause[-1] != '?')}"
    )


def some_of(names: Iterable[object], most: int) -> str:
    """A list for a sentence: `a, b, c and 12 more`."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def rounded(number: float) -> str:
    """A figure for a person: about four digits, and no exponent for everyday sizes."""
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:.4g}"


def suggest(wrong: object, right: Iterable[object]) -> str:
    """A sentence to end an error message: the name that was meant, or else the nearest few."""
    names, typed = {str(name).casefold(): str(name) for name in right}, str(wrong).casefold()
    if close := get_close_matches(typed, names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    nearest = [repr(names[name]) for name in get_close_matches(typed, names, n=_LISTED, cutoff=0)]
    return f"Choose from {', '.join(nearest)}{' and others' * (len(names) > _LISTED)}."
