"""A model on disk: `model.json` and `arrays.npz`. Neither can run code."""

import json
import re
from ast import literal_eval
from pathlib import Path
from typing import Any, get_args
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from knntune.errors import UserError
from knntune.model.candidate import Candidate, Metric
from knntune.model.embedding import Embedding
from knntune.model.fitted import Model
from knntune.model.voters import Voters
from knntune.tables.cells import text_of
from knntune.tables.schema import Schema

FORMAT_VERSION = 2

_EMBEDDING_ARRAYS = (
    "numeric",
    "fills",
    "centres",
    "knots",
    "margins",
    "weights",
    "column_weights",
    "hinges",
    "biases",
    "mix",
)


def save_model(model: Model, folder: Path) -> None:
    if model.candidate.metric not in get_args(Metric):
        raise UserError("A model whose metric is a function cannot be saved. Use a named metric.")
    folder.mkdir(parents=True, exist_ok=True)
    classes = model.classes
    description = {
        "format_version": FORMAT_VERSION,
        "candidate": model.candidate.to_dict(),
        "schema": model.schema.to_dict(),
        "classes": (classes.astype(str) if classes.dtype.kind in "mM" else classes).tolist(),
        "class_names": list(model.class_names),
        "classes_dtype": classes.dtype.str,
    }
    (folder / "model.json").write_text(json.dumps(description, indent=1, default=np.generic.item))
    np.savez(
        folder / "arrays.npz",
        allow_pickle=False,
        references=model.voters.references,
        labels=model.voters.labels,
        rows=model.rows,
        **{name: getattr(model.embedding, name) for name in _EMBEDDING_ARRAYS},
        **{f"table_{i}": table for i, table in enumerate(model.embedding.tables)},
    )


def describe_saved(folder: Path) -> str:
    """A saved model's settings, with no need to load its rows."""
    try:
        description = json.loads((folder / "model.json").read_text())
        return Candidate.from_dict(description["candidate"]).describe()
    except (OSError, LookupError, TypeError, ValueError):
        return "its settings could not be read"


def _upgrade_format_1(description: dict[str, Any], arrays: dict[str, Any]) -> None:
    """It took values of any size as they came, and spelt a category of bytes as `b'...'`."""
    arrays["margins"] = np.full(len(arrays["numeric"]), np.inf)
    classes = np.array(description["classes"], description["classes_dtype"])
    description["class_names"] = [text_of(c) if isinstance(c, float) else str(c) for c in classes]
    for column in description["schema"]["columns"]:
        column["categories"] = [
            text_of(literal_eval(text)) if re.fullmatch(r"b'[^']*'", text) else text
            for text in column["categories"]
        ]


def load_model(folder: Path) -> Model:
    try:
        description = json.loads((folder / "model.json").read_text())
        if description["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"The model in {folder} has format {description['format_version']}, and this "
                f"knntune reads up to {FORMAT_VERSION}. Upgrade knntune."
            )
        with np.load(folder / "arrays.npz") as file:
            arrays = dict(file)
        if description["format_version"] == 1:
            _upgrade_format_1(description, arrays)
        candidate = Candidate.from_dict(description["candidate"])
        schema = Schema.from_dict(description["schema"])
        if arrays["labels"].max() >= len(description["classes"]):
            raise ValueError("its two files disagree")
        tables = tuple(arrays[f"table_{i}"] for i in range(np.count_nonzero(schema.n_categories)))
        return Model(
            schema,
            np.array(description["classes"], description["classes_dtype"]),
            tuple(description["class_names"]),
            candidate,
            Embedding(tables=tables, **{name: arrays[name] for name in _EMBEDDING_ARRAYS}),
            Voters(arrays["references"], arrays["labels"], candidate.metric, candidate.p),
            arrays["rows"],
        )
    except UserError:
        raise
    except (OSError, EOFError, BadZipFile, ZlibError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"The model in {folder} is damaged ({error}). Export it again.") from None
