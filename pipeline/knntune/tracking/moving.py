"""A project's folder may be moved or copied, though MLflow and the journal hold absolute paths."""

from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from knntune.tracking.database import artifact_places, move_places, sqlite_file

_ARTIFACTS = "mlruns"


def follow_move() -> None:
    """If the store's files have come along to a new place, have the store look for them there."""
    if not (file := sqlite_file()) or not file.is_file():
        return
    here = f"{file.resolve().parent}/{_ARTIFACTS}/"
    suspects = (
        place for place in artifact_places(file) if "%" in place or not place.startswith(here)
    )
    moves = sorted(set(filter(None, map(_find_move, suspects))))
    move_places(file, ((f"{old}/{_ARTIFACTS}/", f"{new}/{_ARTIFACTS}/") for old, new in moves))


def _find_move(place: str) -> tuple[str, str] | None:
    """The folder that this place begins with, and what it should be, if that is something else.

    MLflow takes the `%20` in a plain path for a space, so such a folder is given to it as a URI.
    """
    old, found, rest = place.rpartition(f"/{_ARTIFACTS}/")
    folder = _as_path(old) if found else None
    if "/" in rest and (home := _new_home(folder, PurePosixPath(_ARTIFACTS, rest))):
        return old, home.as_uri() if old.startswith("file:") or "%" in str(home) else str(home)
    is_misread = folder == Path.cwd() and not old.startswith("file:") and unquote(old) != old
    return (old, Path.cwd().as_uri()) if is_misread and not Path(unquote(place)).exists() else None


def after_move(path: Path, journal: Path) -> Path:
    """Where a file is now that lay in the folder of the study with this journal.

    Both are the paths that the study logged. A file from outside that folder stays where it was.
    """
    old = journal.parents[2] if len(journal.parents) > 2 else None
    if old is None or not path.is_relative_to(old):
        return path
    inside = path.relative_to(old)
    home = _new_home(old, journal.relative_to(old).parent)
    home = home or (None if path.exists() else _new_home(old, inside))
    return home / inside if home and (home / inside).exists() else path


def _new_home(old: Path | None, inside: Path | PurePosixPath) -> Path | None:
    """The store's folder or the current one, if it is not the old one and has this in it."""
    homes = [file.resolve().parent] if (file := sqlite_file()) else []
    homes = [home for home in (*homes, Path.cwd().resolve()) if (home / inside).exists()]
    return homes[0] if old and homes and old.resolve() not in homes else None


def _as_path(place: str) -> Path | None:
    if place.startswith("file:"):
        return Path(url2pathname(urlsplit(place).path))
    return Path(place) if Path(place).is_absolute() else None
