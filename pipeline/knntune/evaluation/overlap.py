"""Find a model's training rows in a new file. It would only look their labels up.

In a coarse table, new cases equal old ones by nature, and leaving them out would test the model on
its rarest rows alone. So equal rows count as seen only if they have the same key, or if there are
far more of them than chance explains.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.datasets.fingerprints import fingerprints
from knntune.evaluation.dependence.duplicates import (
    PROBES,
    is_beyond_chance,
    is_common_state,
    near_twin_share,
)
from knntune.learners.embedding import shorten
from knntune.model.fitted import Floats, Model

Keys = NDArray[np.object_]

_MOSTLY = 0.75  # The share of its cells that an updated row has kept.
_BITS = 36  # A program that loads and saves a table may change a number's last digits.


class Overlap(NamedTuple):
    seen: NDArray[np.bool_]
    repeats: NDArray[np.bool_]  # Equal to a training row, but taken for new cases.


def find_overlap(model: Model, table: Dataset) -> Overlap:
    origin, member = model.origin, model.members[0]
    old, new = origin.values, table.values
    if old is None:  # Then its points stand for its rows.
        old, new = member.voters.references, member.embed(new, 1)
    old, new = shorten(old, _BITS), shorten(new, _BITS)
    known, hashes = fingerprints(old), fingerprints(new)
    is_equal = _among(hashes, known)
    seen = np.zeros(len(table), bool)
    if origin.keys is not None and table.keys is not None:
        seen = _by_key(old, origin.keys, new, table.keys)
    # Each way to estimate chance can only overstate it: by copies, or by a grid with no repeats.
    chance = float(pd.Index(known).duplicated(keep=False).mean())
    if origin.values is not None:
        probes = old[np.random.default_rng(0).choice(len(old), PROBES)]
        chance = min(chance, near_twin_share(probes, known))
    telling = ~seen & ~_among(hashes, known[is_common_state(known)])
    if telling.any() and is_beyond_chance(is_equal[telling], chance):
        seen |= is_equal & telling
    return Overlap(seen, is_equal & ~seen)


def _by_key(old: Floats, old_keys: Keys, new: Floats, new_keys: Keys) -> NDArray[np.bool_]:
    """An equal row with the same key, or the latest row of that key with a few cells updated."""
    pairs = (fingerprints(v) + pd.util.hash_array(k) for v, k in ((new, new_keys), (old, old_keys)))
    latest = np.flatnonzero(~pd.Index(old_keys).duplicated("last") & (old_keys != ""))
    at = pd.Index(old_keys[latest]).get_indexer(new_keys)
    before, now = old[latest[at[at >= 0]]], new[at >= 0]
    seen = _among(*pairs)
    seen[at >= 0] |= ((before == now) | np.isnan(before) & np.isnan(now)).mean(axis=1) >= _MOSTLY
    return seen


def _among(hashes: NDArray[np.uint64], known: NDArray[np.uint64]) -> NDArray[np.bool_]:
    return pd.Index(hashes).isin(known)
