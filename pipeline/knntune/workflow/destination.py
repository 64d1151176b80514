"""Write a file or a model's folder whole or not at all, and never over the user's own things."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from knntune.errors import UserError, exhaustion
from knntune.model.saved import describe_saved
from knntune.tracking.folders import ARRAYS, foreign_files, is_model


def check_model_folder(out: Path) -> None:
    """Allow a new folder, an empty one, or one that holds a model as we wrote it."""
    folder = out.resolve()
    if folder == Path.cwd():
        raise UserError("--out is the current folder: name a new one, such as --out model.")
    if folder.is_dir() and (foreign := next(foreign_files(folder), None)):
        raise UserError(
            f"{out} holds {foreign!r}, which knntune did not write or which has been changed, so "
            "the folder is not overwritten. Move that file, or choose another --out."
        )
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"{nearest} is not a folder that can be written to. Choose another --out.")


def describe_replacement(out: Path | None) -> list[str]:
    """Call it before writing, and tell it after."""
    if not (out and is_model(out)):
        return []
    return [f"This replaced the model that was in {out}: {describe_saved(out / ARRAYS)}."]


@contextmanager
def new_model_folder(out: Path) -> Iterator[Path]:
    with staged(out) as draft:
        draft.mkdir()
        yield draft
        check_model_folder(out)


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a path beside `out` to write to; if all goes well, it then takes the place of `out`."""
    final = out.resolve()
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".knntune-", dir=final.parent) as scratch:
            draft, old = Path(scratch, final.name), Path(scratch, f"{final.name}.old")
            yield draft
            try:
                if final.is_dir():  # a rename replaces a file, but not a full folder
                    final.rename(old)
                draft.replace(final)
            finally:
                if old.exists() and not final.exists():
                    old.rename(final)
    except OSError as error:
        cause = exhaustion(error) or f"{error.strerror}. Choose another --out."
        raise UserError(f"Cannot write {out}: {cause}") from None
