"""Fit embeddings to one set of training rows."""

import numpy as np
from numpy.typing import NDArray

from knntune.model.candidate import Geometry
from knntune.model.embedding import Embedding
from knntune.model.scaling import fit_scaling
from knntune.tables.dataset import Dataset


class Learner:
    def __init__(self, dataset: Dataset, train: NDArray[np.intp]) -> None:
        self._dataset, self._train = dataset, train
        self._fitted: dict[tuple[str, str], Embedding] = {}

    def fit(self, geometry: Geometry) -> Embedding:
        key = geometry.scaler, geometry.metric_learning
        if key not in self._fitted:
            levels = self._dataset.schema.n_categories
            scaling = fit_scaling(self._dataset.values[self._train], levels, geometry.scaler)
            self._fitted[key] = Embedding(scaling, np.ones(len(levels)))
        return self._fitted[key]
