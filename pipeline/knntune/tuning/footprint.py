"""The memory that a run will need, told from the table's shape before it starts.

The estimate assumes that no column turns out to be useless, so it is often twice the real peak.
"""

from knntune.memory import require_memory
from knntune.model.features import count_features
from knntune.model.learning import MOST_LEARNED, MOST_SCALED
from knntune.model.mapping import MOST_DIMENSIONS
from knntune.tables.dataset import Dataset
from knntune.threads import count_threads
from knntune.tuning.scope import Scope
from knntune.tuning.study_settings import StudySettings

_LIBRARY_BYTES = 200e6  # Of code that is loaded after the study has begun.


def check_memory(
    dataset: Dataset, settings: StudySettings, scope: Scope, scored: list[int], tested: int
) -> None:
    """`scored` has the rows that each fold of each study scores."""
    (rows, columns), classes = dataset.values.shape, len(dataset.classes)
    plain = count_features(dataset.schema.n_categories, learned=False)
    offered = count_features(dataset.schema.n_categories, scope.learns)
    widest = max(offered, min(2 * offered, MOST_DIMENSIONS) * scope.learns)

    kept = len(scored) * (8 * rows + 16 * columns * min(rows, 128))  # Positions and knots.
    scaling = 32 * columns * min(rows, MOST_SCALED)
    learning = 24 * offered * min(rows, MOST_LEARNED) * scope.learns
    fitting = min(count_threads(settings.n_jobs), settings.folds) * max(scaling, learning)
    model = rows * (8 * columns + 10 * widest + 40)  # Its rows, points, screen and labels.
    test = model + rows * 10 * plain + 80 * tested * classes if tested else 0
    ranking, remedy = 0, "Tune on fewer rows or columns."
    if settings.scoring == "roc_auc":
        ks = len(scope.allowed[: 2 * len(scope.ks)])  # Its best k is often past the first range.
        ranking = 8 * max(scored) * ks * classes * (len(scope.votes) + 1)
        remedy = "Tune on fewer rows or columns, or for another score than ROC AUC."
    require_memory(
        _LIBRARY_BYTES + kept + max(fitting, model + ranking, test),
        f"A study of {rows:,} rows and {columns:,} columns",
        remedy,
    )
