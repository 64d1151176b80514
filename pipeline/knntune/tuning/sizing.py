"""How many rows a study's trials use, told from the table's shape before it starts.

Nothing here reads a clock, so the same settings give the same sample on any machine. The constants
are rough, and were read off runs like those of `benchmarks/large.py`.
"""

import math

from knntune.evaluation.sampling import Sample
from knntune.model.features import count_features
from knntune.model.learning import MOST_LEARNED
from knntune.neighbors.costs import INTEGER_POWERS, Costs
from knntune.tables.dataset import Dataset
from knntune.tuning.scope import Scope
from knntune.tuning.study_settings import StudySettings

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
_CALL_CYCLES = 5000  # Of a metric that is a Python function.


def choose_sample(
    dataset: Dataset, settings: StudySettings, scope: Scope, references: int, n_studies: int
) -> Sample:
    """For folds that train on so many `references`, in one of `n_studies` that share the time."""
    seconds = (settings.time_limit or math.inf) / n_studies
    query = _query_cycles(dataset, settings.scoring, scope, references)
    scored = min(
        max(_USUAL_ROWS, _USUAL_CYCLES / query),
        max(_FEWEST_ROWS, seconds * _CYCLES_PER_SECOND / query),
    )
    width = count_features(dataset.schema.n_categories, learned=True) + _PAIR_OVERHEAD
    affordable = math.sqrt(seconds * _PAIRS_PER_SECOND / width)
    learned = min(MOST_LEARNED, max(_FEWEST_LEARNED, affordable))
    return Sample(settings.validation_rows or _rounded(scored), _rounded(learned))


def _query_cycles(dataset: Dataset, scoring: str, scope: Scope, references: int) -> float:
    """To search one row at the first geometry, and to score its votes."""
    p, metric = scope.geometries[0].p, scope.geometries[0].metric
    if not isinstance(metric, str):
        return references * _CALL_CYCLES
    costs = Costs(references, count_features(dataset.schema.n_categories, learned=False), p)
    vote = _VOTE_CYCLES + (scoring == "roc_auc") * _RANKING_CYCLES * len(dataset.classes)
    votes = len(scope.ks) * len(scope.votes)
    return costs.scan(p in INTEGER_POWERS) + costs.settle(scope.ks[-1]) + votes * vote


def _rounded(rows: float) -> int:
    return int(float(f"{rows:.2g}"))
