"""Encoded rows to the points that are searched."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knntune.model.scaling import Scaling, category_points

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Embedding:
    scaling: Scaling
    column_weights: Floats

    def apply(self, values: Floats) -> Floats:
        parts, levels = [self.scaling.numbers(values)], self.scaling.n_categories
        for column in np.flatnonzero(levels):
            codes = np.nan_to_num(values[:, column], nan=-1).astype(int)
            parts.append(category_points(levels[column])[codes])
        return np.hstack(parts)
