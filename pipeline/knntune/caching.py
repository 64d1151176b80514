"""The folder for what is made once on a machine, and can always be made again."""

from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from numba.misc.appdirs import AppDirs


def cache_folder() -> Path:
    return Path(AppDirs("knntune", appauthor=False).user_cache_dir)


def keep(file: Path, content: bytes) -> None:
    """Whole or, if the folder cannot be written, not at all."""
    draft = file.with_suffix(f".{token_hex(4)}")
    with suppress(OSError):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
