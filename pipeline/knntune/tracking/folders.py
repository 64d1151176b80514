"""What a model's folder holds. Knowing this takes no MLflow, which is slow to import."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

ARRAYS = Path("data", "knntune")
INVENTORY = ARRAYS / "files.json"  # Each file that we wrote, with its digest.

# MLflow rewrites the first whenever it stores a model, and adds the second to a registered one.
_MLFLOWS = ("MLmodel", "registered_model_meta")
# What releases before 0.3.0, which kept no inventory, wrote.
_UNLISTED = {
    *("conda.yaml", "python_env.yaml", "requirements.txt"),
    *("input_example.json", "serving_input_example.json"),
    *("data/knntune/arrays.npz", "data/knntune/model.json"),
}
_CODE_ENDINGS = (".py", ".typed", ".html", ".css")


def is_model(folder: Path) -> bool:
    return (folder / ARRAYS).is_dir()


def write_inventory(folder: Path) -> None:
    digests = {name: _digest(folder / name) for name in _files(folder)}
    (folder / INVENTORY).write_text(json.dumps(digests, indent=1))


def foreign_files(folder: Path) -> Iterator[str]:
    """The files in the folder that knntune did not write, or that have been changed since."""
    try:
        digests = json.loads((folder / INVENTORY).read_text())
    except (OSError, ValueError):
        digests = None

    def is_ours(name: str) -> bool:
        if not is_model(folder) or (folder / name).is_symlink():
            return False
        if name in (*_MLFLOWS, INVENTORY.as_posix()):
            return True
        if digests is not None:
            return name in digests and digests[name] == _digest(folder / name)
        is_code = name.startswith("code/knntune/") and name.endswith(_CODE_ENDINGS)
        return name in _UNLISTED or is_code

    return (name for name in _files(folder) if not is_ours(name))


def _files(folder: Path) -> Iterator[str]:
    """All but what Python, Numba and macOS leave behind by themselves."""
    for path in folder.rglob("*"):
        is_cache = path.parent.name == "__pycache__" and path.suffix in (".pyc", ".nbi", ".nbc")
        if (path.is_symlink() or not path.is_dir()) and not is_cache and path.name != ".DS_Store":
            yield path.relative_to(folder).as_posix()


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
