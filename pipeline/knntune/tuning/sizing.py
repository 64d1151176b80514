"""What a study will cost, told from the table's shape before it starts.

Nothing here reads a clock, so the same settings give the same sample on any machine. The constants
are rough, and were read off runs like those of `benchmarks/large.py`.
"""

import math

from knntune.evaluation.sampling import Sample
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
# Under a limit, rows x rows x (features + overhead) that a metric learns from, for each second of
# it; but no fewer rows than these, as its batches get no smaller.
_PAIRS_PER_SECOND, _PAIR_OVERHEAD, _FEWEST_LEARNED = 2e9, 50, 6000
# To count one row's vote at one k, and to rank it for one class.
_VOTE_CYCLES, _RANKING_CYCLES = 40, 200
# Embedding and indexing a cell of the table, and saving it as part of a model.
_SECONDS_PER_CELL = 5e-8
_LIBRARY_BYTES = 200e6  # Of code that is loaded after the study has begun.


def choose_sample(
    dataset: Dataset, settings: StudySettings, scope: Scope, train: Rows, n_studies: int
) -> Sample:
    seconds = (settings.time_limit or math.inf) / n_studies
    query = _query_cycles(dataset, settings.scoring, scope, len(train))
    scored = min(
        max(_USUAL_ROWS, _USUAL_CYCLES / query),
        max(_FEWEST_ROWS, seconds * _CYCLES_PER_SECOND / query),
    )
    width = count_features(dataset.schema.n_categories, learned=True) + _PAIR_OVERHEAD
    learned = min(
        MOST_LEARNED, max(_FEWEST_LEARNED, math.sqrt(seconds * _PAIRS_PER_SECOND / width))
    )
    return Sample(settings.validation_rows or _rounded(scored), _rounded(learned))


def _query_cycles(dataset: Dataset, scoring: str, scope: Scope, references: int) -> float:
    """To search one row at the first geometry, and to score its votes."""
    p = scope.geometries[0].p
    costs = Costs(references, count_features(dataset.schema.n_categories, learned=False), p)
    vote = _VOTE_CYCLES + (scoring == "roc_auc") * _RANKING_CYCLES * len(dataset.classes)
    votes = len(scope.ks) * len(scope.votes)
    return costs.scan(p in INTEGER_POWERS) + costs.settle(scope.ks[-1]) + votes * vote


def _rounded(rows: float) -> int:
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
