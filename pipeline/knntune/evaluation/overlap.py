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
from knntune.model.fitted import Model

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
        seen = _among(
            *(h + pd.util.hash_array(k) for h, k in ((hashes, table.keys), (known, origin.keys)))
        )
    if origin.values is None:
        chance = float(pd.Index(known).duplicated(keep=False).mean())
    else:
        chance = near_twin_share(old[np.random.default_rng(0).choice(len(old), PROBES)], known)
    telling = ~seen & ~_among(hashes, known[is_common_state(known)])
    if telling.any() and is_beyond_chance(is_equal[telling], chance):
        seen |= is_equal & telling
    return Overlap(seen, is_equal & ~seen)


def _among(hashes: NDArray[np.uint64], known: NDArray[np.uint64]) -> NDArray[np.bool_]:
    return pd.Index(hashes).isin(known)
