"""What a table was when its study began, in enough detail to say how another differs."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.errors import some_of

Identity = dict[str, Any]

_NAMED = 5
_PARTS = ("labels", "groups", "times", "weights")


def digest(dataset: Dataset) -> str:
    """A fingerprint of everything that a study sees."""
    whole = hashlib.sha256(json.dumps([dataset.schema.names, dataset.task.names]).encode())
    for array in (dataset.values, *_beside_values(dataset).values()):
        if array is not None:
            whole.update(np.ascontiguousarray(array).data)
    return whole.hexdigest()[:32]


def identify(dataset: Dataset) -> Identity:
    columns = zip(dataset.schema.used, dataset.values.T, strict=True)
    names = {"labels": dataset.task.names}
    return {
        "digest": digest(dataset),
        "rows": len(dataset),
        "target": dataset.target,
        "columns": {column.name: _checksum(cells, column.categories) for column, cells in columns},
        **{part: _checksum(a, names.get(part, ())) for part, a in _beside_values(dataset).items()},
    }


def _beside_values(dataset: Dataset) -> dict[str, Any]:
    arrays = dataset.targets, dataset.groups, dataset.times, dataset.weights
    return dict(zip(_PARTS, arrays, strict=True))


def differences(then: Identity, now: Identity) -> list[str]:
    found = list(_differences(then, now))
    if not found and then["digest"] != now["digest"]:
        return ["its columns are in another order"]
    return found


def _differences(then: Identity, now: Identity) -> Iterator[str]:
    if now["labels"] != then["labels"] and now["target"] != then["target"]:
        yield f"the label is {now['target']!r}, not {then['target']!r}"
    old, new = then["columns"], now["columns"]
    if lost := [name for name in old if name not in new]:
        yield f"it no longer uses {_listed(lost)}"
    if gained := [name for name in new if name not in old]:
        yield f"it now also uses {_listed(gained)}"
    if now["rows"] != then["rows"]:
        yield f"it has {now['rows']:,} rows, not {then['rows']:,}"
        return
    if changed := [name for name in old if new.get(name, old[name]) != old[name]]:
        yield f"the values or their order differ in {_listed(changed)}"
    for part in _PARTS:
        if now[part] != then[part]:
            yield f"the {part} differ"


def _checksum(cells: np.ndarray | None, names: Any = ()) -> int | None:
    if cells is None:
        return None
    return zlib.crc32(np.ascontiguousarray(cells).data, zlib.crc32(json.dumps(names).encode()))


def _listed(names: list[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {some_of(map(repr, names), _NAMED)}"
