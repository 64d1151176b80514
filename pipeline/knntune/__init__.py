"""Tune a k-nearest-neighbour model.

The public names load on first use, so that a served model imports neither Optuna nor scikit-learn
and the command answers `--help` at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knntune.errors import StudyWarning
    from knntune.model.estimators import KNNClassifier, KNNRegressor
    from knntune.neighbors import kneighbors
    from knntune.tuning.self_tuning import TunedKNNClassifier, TunedKNNRegressor

__all__ = [
    "KNNClassifier",
    "KNNRegressor",
    "StudyWarning",
    "TunedKNNClassifier",
    "TunedKNNRegressor",
    "kneighbors",
]

_HOMES = {
    "KNNClassifier": ".model.estimators",
    "KNNRegressor": ".model.estimators",
    "StudyWarning": ".errors",
    "TunedKNNClassifier": ".tuning.self_tuning",
    "TunedKNNRegressor": ".tuning.self_tuning",
    "kneighbors": ".neighbors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'knntune' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
