"""What a model's folder holds. Knowing this takes no MLflow, which is slow to import."""

from pathlib import Path

ARRAYS = Path("data", "knntune")
_ENTRIES = {
    ".DS_Store",
    "MLmodel",
    "code",
    "conda.yaml",
    "data",
    "input_example.json",
    "python_env.yaml",
    "requirements.txt",
    "serving_input_example.json",
}


def is_model(folder: Path) -> bool:
    return (folder / ARRAYS).is_dir()


def foreign_entries(folder: Path) -> list[str]:
    """The names of whatever in the folder is no part of a knntune model."""
    ours = _ENTRIES if is_model(folder) else set()
    return sorted(entry.name for entry in folder.iterdir() if entry.name not in ours)
