"""The time that must be left when the trials end."""

from statistics import mean

from knntune.evaluation.design import Design
from knntune.model.features import count_features
from knntune.tables.dataset import Dataset
from knntune.tuning.budget import Budget
from knntune.tuning.study import Study
from knntune.tuning.testing import seconds_for_baselines

_SECONDS_PER_CELL = 5e-8  # To embed and index a cell of the table, or save it in a model.
_MOST_WANTED = 0.15  # Of a limit, for work that can be cut short: the refits and the test rows.


class Reserve:
    def __init__(self, dataset: Dataset, design: Design | None, budget: Budget) -> None:
        self._budget = budget
        self._tests, self._tested = (len(design.splits), design.to_test) if design else (0, 0)
        cells = len(dataset) * count_features(dataset.schema.n_categories, learned=False)
        # The model that ships, and for each test the winner and the textbook setting.
        self._needed = _SECONDS_PER_CELL * cells * (1 + 2 * self._tests)
        self._needed += seconds_for_baselines(design, budget) if design else 0
        self._wanted = self._most_wanted = _MOST_WANTED * (budget.limit or 0)

    def judge_by(self, study: Study) -> None:
        """Keep less, if this study's trials on this machine show that less will do."""
        seconds = [trial.seconds for trial in study.trials]
        refits = study.relearns * (1 + self._tests) * max(seconds) / 2
        testing = 2 * mean(seconds) * self._tested / sum(study.scored)
        self._wanted = min(self._most_wanted, refits + testing)

    def is_reached(self) -> bool:
        return self._budget.stopped or self._budget.spare() < self._needed + self._wanted

    def is_spent(self) -> bool:
        """Whether only the time for what cannot be cut short is left."""
        return self._budget.spare() < self._needed
