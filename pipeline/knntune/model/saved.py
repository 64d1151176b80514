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
from knntune.learners import LEARNERS
from knntune.learners.embedding import under
from knntune.learners.stack import from_state
from knntune.model.candidate import Candidate, Metric, describe_blend
from knntune.model.fitted import Member, Model, Origin, distance_of
from knntune.model.voters import Voters
from knntune.tables.cells import text_of
from knntune.tables.schema import Schema
from knntune.tasks import TASKS
from knntune.tasks.task import Task

FORMAT_VERSION = 3

Plain = dict[str, Any]


def save_model(model: Model, folder: Path) -> None:
    if any(member.candidate.metric not in get_args(Metric) for member in model.members):
        raise UserError("A model whose metric is a function cannot be saved. Use a named metric.")
    folder.mkdir(parents=True, exist_ok=True)
    origin = model.origin
    description = {
        "format_version": FORMAT_VERSION,
        "task": model.task.name,
        "label": model.task.to_dict(),
        "members": [{"candidate": m.candidate.to_dict(), "share": m.share} for m in model.members],
        "schema": model.schema.to_dict(),
        "origin": {"target": origin.target, "key": origin.key, "settings": origin.settings},
    }
    (folder / "model.json").write_text(json.dumps(description, indent=1, default=np.generic.item))
    first = model.members[0]
    arrays = {"rows": first.rows, "targets": first.voters.targets}
    if first.voters.weights is not None:
        arrays["sample_weights"] = first.voters.weights
    if origin.values is not None:
        arrays["values"] = _compact(origin.values)
    if origin.keys is not None:
        arrays["keys"] = np.frombuffer(json.dumps(origin.keys.tolist()).encode(), np.uint8)
    for number, member in enumerate(model.members):
        own = member.embedding.state() | {"references": _compact(member.voters.references)}
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)


def _compact(points: Any) -> Any:
    """Small whole numbers, such as a forest's leaves, take a quarter of the room."""
    fits = points.min() >= 0 and points.max() < 2**16 and not (points[:100] % 1).any()
    return small if fits and np.array_equal(small := points.astype(np.uint16), points) else points


def describe_saved(folder: Path) -> str:
    """A saved model's settings, with no need to load its rows."""
    try:
        members = _read_description(folder)[0]["members"]
        return describe_blend([(Candidate.from_dict(m["candidate"]), m["share"]) for m in members])
    except (OSError, LookupError, TypeError, ValueError):
        return "its settings could not be read"


def load_model(folder: Path) -> Model:
    try:
        description, version = _read_description(folder)
        with np.load(folder / "arrays.npz") as file:
            arrays = dict(file)
        for _, upgrade in _MIGRATIONS[version - 1 :]:
            arrays = upgrade(arrays, description)
        task = TASKS[description["task"]].from_dict(description["label"], arrays["targets"])
        origin = _origin(description["origin"], arrays)
        members = (_member(*each, arrays, task) for each in enumerate(description["members"]))
        return Model(Schema.from_dict(description["schema"]), task, tuple(members), origin)
    except UserError:
        raise
    except (OSError, EOFError, BadZipFile, ZlibError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"The model in {folder} is damaged ({error}). Export it again.") from None


def _read_description(folder: Path) -> tuple[Plain, int]:
    """In today's format, and the version that it was written in."""
    description = json.loads((folder / "model.json").read_text())
    if (version := description["format_version"]) > FORMAT_VERSION:
        raise UserError(
            f"The model in {folder} has format {version}, and this knntune reads up to "
            f"{FORMAT_VERSION}. Upgrade knntune."
        )
    for upgrade, _ in _MIGRATIONS[version - 1 :]:
        description = upgrade(description)
    return description, version


def _origin(saved: Plain, arrays: Plain) -> Origin:
    values, keys = arrays.get("values"), arrays.get("keys")
    return Origin(
        **saved,
        values=None if values is None else values.astype(np.float64, copy=False),
        keys=None if keys is None else np.array(json.loads(keys.tobytes()), object),
    )


def _member(number: int, saved: Plain, arrays: Plain, task: Task) -> Member:
    own, candidate = under(f"{number}.", arrays), Candidate.from_dict(saved["candidate"])
    learning = candidate.metric_learning
    if learning not in ("none", *LEARNERS):
        raise UserError(f"The model's learned metric, {learning!r}, is unknown. Upgrade knntune.")
    embedding = from_state(own, None if learning == "none" else LEARNERS[learning].transform)
    known = task, arrays["targets"], arrays.get("sample_weights")
    references = own["references"].astype(np.float64, copy=False)
    voters = Voters(references, *known, *distance_of(candidate, embedding))
    return Member(candidate, embedding, voters, arrays["rows"], saved["share"])


def _description_1_to_2(old: Plain) -> Plain:
    """Format 1 kept no spelling of the classes, and spelt a category of bytes as `b'...'`."""
    for column in old["schema"]["columns"]:
        column["categories"] = [
            text_of(literal_eval(text)) if re.fullmatch(r"b'[^']*'", text) else text
            for text in column["categories"]
        ]
    classes = np.array(old["classes"], old["classes_dtype"])
    return old | {"class_names": [text_of(c) if isinstance(c, float) else str(c) for c in classes]}


def _arrays_1_to_2(old: Plain, description: Plain) -> Plain:
    """Format 1 took values of any size as they came."""
    return old | {"margins": np.full(len(old["numeric"]), np.inf)}


def _description_2_to_3(old: Plain) -> Plain:
    """Format 2 held one classifier."""
    return {
        "task": "classification",
        "label": {name: old[name] for name in ("classes", "class_names", "classes_dtype")},
        "members": [{"candidate": old["candidate"], "share": 1.0}],
        "schema": old["schema"],
        "origin": {},
    }


def _arrays_2_to_3(old: Plain, description: Plain) -> Plain:
    """Format 2 held a network's direct and output weights as one matrix, which might be empty.

    Its class weights multiplied the votes, as sample weights do.
    """
    shared = {"rows": old.pop("rows"), "targets": (targets := old.pop("labels"))}
    if (class_weight := description["members"][0]["candidate"]["class_weight"]) != "none":
        task = TASKS[description["task"]].from_dict(description["label"], targets)
        shared["sample_weights"] = task.bin_weights(targets, None, class_weight)[targets]
    hidden, biases, mix = old.pop("hinges"), old.pop("biases"), old.pop("mix")
    old["feature_weights"] = old.pop("weights")
    if mix.size:
        direct, output = np.split(mix, [len(mix) - len(biases)])
        network = {"direct": direct, "hidden": hidden, "biases": biases, "output": output}
        old |= {f"transform.{name}": array for name, array in network.items()}
    return shared | {f"0.{name}": array for name, array in old.items()}


_MIGRATIONS = ((_description_1_to_2, _arrays_1_to_2), (_description_2_to_3, _arrays_2_to_3))
