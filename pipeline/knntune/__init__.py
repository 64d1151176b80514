"""Tune a k-nearest-neighbour model.

The public names load on first use, so that a served model imports neither Optuna nor scikit-learn
and the command answers `--help` at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knntune.api.notebook import tune
    from knntune.api.self_tuning import TunedKNNClassifier, TunedKNNRegressor, load
    from knntune.errors import StudyWarning
    from knntune.model.estimators import KNNClassifier, KNNRegressor
    from knntune.neighbors import kneighbors

__all__ = [
    "KNNClassifier",
    "KNNRegressor",
    "StudyWarning",
    "TunedKNNClassifier",
    "TunedKNNRegressor",
    "kneighbors",
    "load",
    "tune",
]

_HOMES = {
    "KNNClassifier": ".model.estimators",
    "KNNRegressor": ".model.estimators",
    "StudyWarning": ".errors",
    "TunedKNNClassifier": ".api.self_tuning",
    "TunedKNNRegressor": ".api.self_tuning",
    "kneighbors": ".neighbors",
    "load": ".api.self_tuning",
    "tune": ".api.notebook",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'knntune' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
