"""A model on disk: `model.json` and `arrays.npz`. Neither can run code."""

import json
from dataclasses import fields
from pathlib import Path
from typing import get_args
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from knntune.errors import UserError
from knntune.model.candidate import Candidate, Metric
from knntune.model.embedding import Embedding
from knntune.model.fitted import Model
from knntune.model.scaling import Scaling
from knntune.model.voters import Voters
from knntune.tables.schema import Schema

FORMAT_VERSION = 1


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
        "classes_dtype": classes.dtype.str,
    }
    (folder / "model.json").write_text(json.dumps(description, indent=1, default=np.generic.item))
    np.savez(
        folder / "arrays.npz",
        allow_pickle=False,
        references=model.voters.references,
        labels=model.voters.labels,
        rows=model.rows,
        column_weights=model.embedding.column_weights,
        **{f.name: getattr(model.embedding.scaling, f.name) for f in fields(Scaling)},
    )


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
        candidate = Candidate.from_dict(description["candidate"])
        scaling = Scaling(*(arrays[f.name] for f in fields(Scaling)))
        return Model(
            Schema.from_dict(description["schema"]),
            np.array(description["classes"], description["classes_dtype"]),
            candidate,
            Embedding(scaling, arrays["column_weights"]),
            Voters(arrays["references"], arrays["labels"], candidate.metric, candidate.p),
            arrays["rows"],
        )
    except UserError:
        raise
    except (OSError, EOFError, BadZipFile, ZlibError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"The model in {folder} is damaged ({error}). Export it again.") from None
