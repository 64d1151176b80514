"""What shuffled folds would have claimed, for a table whose rows were not shuffled."""

import math

from knntune.evaluation.curves import Evaluator
from knntune.evaluation.dependence import Dependence
from knntune.evaluation.sampling import Sample
from knntune.evaluation.splits import make_folds
from knntune.threads import count_threads
from knntune.tuning.budget import Budget
from knntune.tuning.result import StudyResult

# It is only for comparison, so it is rough: it takes as many folds as hold the first number of
# rows, scores no more than the second, and learns from no more than the third.
_FEWEST_SCORED, _MOST_SCORED, _MOST_LEARNED = 200, 2000, 4000
_KS = range(1, 32, 2)
_TIME_SHARE = 0.1


def shuffled_error(dependence: Dependence, study: StudyResult, budget: Budget) -> float | None:
    """The least error, over k, of the textbook geometry and of the study's best one.

    If that learned no metric, one that does is tried too, as it would find a key among the columns.
    None if the rows were shuffled, or if there is no time.
    """
    if dependence.by == "random":
        return None
    table, settings = dependence.unrelated, study.settings
    geometries = [trial.candidate.geometry for trial in (study.trials[0], study.best)]
    if study.best.candidate.metric_learning == "none":
        tried = (trial.candidate.geometry for trial in study.trials)
        geometries += [each for each in tried if each.metric_learning == "weights"][:1]
    errors = []
    with budget.share(_TIME_SHARE):
        folds = make_folds(table, settings.folds, settings.seed)
        folds = folds[: max(2, math.ceil(_FEWEST_SCORED / len(folds[0][1])))]
        ks = [k for k in settings.space.k or _KS if k <= min(len(train) for train, _ in folds)]
        votes = [(study.best.candidate.weights, "none")]
        sample, threads = Sample(_MOST_SCORED, _MOST_LEARNED), count_threads(settings.n_jobs)
        evaluator = Evaluator(table, folds, votes, "accuracy", threads, sample)  # type: ignore[arg-type]
        for geometry in dict.fromkeys(geometries):
            errors.append(float(evaluator.curves(geometry, ks)[0].scores["error"].min()))
    return min(errors, default=None)
