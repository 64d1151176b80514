"""What each ingredient adds: the test error when the model has to do without it.

    python benchmarks/ingredients.py TABLES [NAME ...] [--task regression]

Each split gets a study's opening trials, with every learner. Each variant then makes its blend of
the trials that are left to it, by the folds alone.
"""

import numpy as np
import pandas as pd

from knntune.datasets.loading import make_dataset
from knntune.evaluation.blending import choose_shares, out_of_fold
from knntune.learners import LEARNERS as ALL
from knntune.tasks import Classification, Regression
from knntune.tuning.budget import Budget
from knntune.tuning.running import run_study
from knntune.tuning.study_settings import StudySettings
from splits import error_of, error_ratio, measure_splits, read_arguments

LEARNERS = {name: each for name, each in ALL.items() if not each.needs}  # text.py has the rest.
EVERYTHING = {"none", *LEARNERS}
DEFAULT = {"none", *(name for name, learner in LEARNERS.items() if learner.by_default)}
SETTINGS = StudySettings(
    trials=2 + len(LEARNERS), prune=False, n_jobs=1, space={"metric_learning": EVERYTHING}
)
# The learned metrics that each may use, and the most members.
VARIANTS = {
    "default": (DEFAULT, 3),
    "without any learned metric": ({"none"}, 1),
    "without the blend": (DEFAULT, 1),
    **{f"with{'out' * (name in DEFAULT)} {name}": (DEFAULT ^ {name}, 3) for name in LEARNERS},
}


def measure(split: list, has_classes: bool) -> dict[str, float]:
    x, test_x, y, test_y = split
    dataset = make_dataset(x, y, task=Classification if has_classes else Regression)
    study, queries = run_study(dataset, SETTINGS), dataset.schema.encode(test_x)
    found = {}  # For each learner, best first: its averages on the folds and on the test rows.
    for trial in sorted(study.trials, key=lambda trial: -trial.value):
        if (candidate := trial.candidate).metric_learning not in found:
            embeddings = study.fold_embeddings[candidate.geometry]
            (member,) = study.model(study.refit(study.rows, Budget(), 1, only=trial)).members
            held = out_of_fold(dataset, study.folds, embeddings, candidate, 1)
            found[candidate.metric_learning] = held, member.averages(queries, 1)
    errors, task = {}, dataset.task
    for variant, (learners, most) in VARIANTS.items():
        held, tested = zip(*(found[name] for name in found if name in learners), strict=True)
        shares = choose_shares(dataset, study.folds, held, most)
        predicted = task.decode(task.decide(np.einsum("a,aij->ij", shares, tested)))
        errors[variant] = error_of(predicted, test_y, has_classes)
    return errors


def main() -> None:
    args = read_arguments(__doc__)
    errors: pd.DataFrame = measure_splits(measure, args)
    for variant in list(VARIANTS)[1:]:
        own, default = errors[variant], errors["default"]
        ratio, worst = error_ratio(own, default, args.has_classes), (own - default).idxmax()
        print(f"{variant}: {ratio:.3f}; on {worst}, {own[worst]:.4f} against {default[worst]:.4f}")


if __name__ == "__main__":
    main()
