"""What a study will cost, told from the table's shape before it starts.

Nothing here reads a clock, so the same settings give the same sample on any machine. The constants
are rough, and `benchmarks/large.py` sets the estimate of memory beside the real peak.
"""

from knntune.evaluation.splits import Rows
from knntune.memory import require_memory
from knntune.model.features import count_features
from knntune.model.learning import MOST_LEARNED, MOST_SCALED
from knntune.model.mapping import MOST_DIMENSIONS
from knntune.neighbors.costs import INTEGER_POWERS, Costs
from knntune.neighbors.threads import count_threads
from knntune.tables.dataset import Dataset
from knntune.tuning.scope import Scope
from knntune.tuning.settings import StudySettings

# A trial scores this many rows, or as many as this many cycles search if that is more.
_USUAL_ROWS, _USUAL_CYCLES = 25_000, 5e9
# Under a limit, a trial gets this many cycles for each second of it, so that about sixteen fit on
# two cores; but it scores no fewer rows than these.
_CYCLES_PER_SECOND, _FEWEST_ROWS = 6e7, 1000
# Embedding and indexing a cell of the table, and saving it as part of a model.
_SECONDS_PER_CELL = 1e-7
_LIBRARY_BYTES = 200e6  # Of code that is loaded after the study has begun.


def validation_rows(
    dataset: Dataset, settings: StudySettings, scope: Scope, train: Rows, n_studies: int
) -> int:
    """The most rows that a trial scores."""
    if settings.validation_rows:
        return settings.validation_rows
    p = scope.geometries[0].p
    costs = Costs(len(train), count_features(dataset.schema.n_categories, learned=False), p)
    query = costs.scan(p in INTEGER_POWERS) + costs.settle(scope.ks[-1])
    rows = max(_USUAL_ROWS, _USUAL_CYCLES / query)
    if settings.time_limit:
        cycles = settings.time_limit * _CYCLES_PER_SECOND / n_studies
        rows = min(rows, max(_FEWEST_ROWS, cycles / query))
    return int(float(f"{rows:.2g}"))


def model_seconds(dataset: Dataset) -> float:
    """What it takes to make one model of all rows, once its metric is learned."""
    return _SECONDS_PER_CELL * len(dataset) * count_features(dataset.schema.n_categories, False)


def check_memory(
    dataset: Dataset, settings: StudySettings, scope: Scope, scored: list[int], tested: int
) -> None:
    """`scored` has the rows that each fold of each study scores."""
    rows, columns = dataset.values.shape
    require_memory(
        memory_needed(dataset, settings, scope, scored, tested),
        f"A study of {rows:,} rows and {columns:,} columns",
        "Tune on fewer rows or columns"
        + (", or lower study.validation_rows." if settings.scoring == "roc_auc" else "."),
    )


def memory_needed(
    dataset: Dataset, settings: StudySettings, scope: Scope, scored: list[int], tested: int
) -> float:
    """Bytes beyond the table itself, if no column turns out to be useless."""
    (rows, columns), classes = dataset.values.shape, len(dataset.classes)
    threads = count_threads(settings.n_jobs)
    plain = count_features(dataset.schema.n_categories, learned=False)
    offered = count_features(dataset.schema.n_categories, scope.learns)
    widest = max(offered, min(2 * offered, MOST_DIMENSIONS) * scope.learns)

    kept = len(scored) * (8 * rows + 16 * columns * min(rows, 128))  # Positions and knots.
    fitting = min(threads, settings.folds) * max(
        32 * columns * min(rows, MOST_SCALED), 24 * offered * min(rows, MOST_LEARNED) * scope.learns
    )
    model = rows * (8 * columns + 10 * widest + 40)  # Its rows, points, screen and labels.
    ranking = 8 * max(scored) * len(scope.ks) * classes * (len(scope.votes) + 2)
    trial = model + ranking * (settings.scoring == "roc_auc")
    test = model + rows * 10 * plain + 80 * tested * classes if tested else 0
    return _LIBRARY_BYTES + kept + max(fitting, trial, test)
