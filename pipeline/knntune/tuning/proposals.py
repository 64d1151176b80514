"""Which geometries to search next: a few opening moves, and then Optuna's TPE.

They come in rounds. No geometry depends on the results of its own round, so a cluster can search
a round at once and still run the very study that one process would.
"""

from collections.abc import Callable, Collection
from dataclasses import fields, replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution

from knntune.learners import LEARNERS
from knntune.model.candidate import Candidate, Geometry
from knntune.neighbors.costs import INTEGER_POWERS

# Changes to the textbook geometry, by what they tend to gain. Maps are learned for p=2.
# Any other learner follows them.
OPENINGS: tuple[dict[str, Any], ...] = (
    {"metric_learning": "nonlinear"},
    {"metric_learning": "weights"},
    {"metric_learning": "sparse"},
    {"metric_learning": "weights", "p": 1.0},
    {"metric_learning": "linear"},
    {"p": 1.0},
    {"scaler": "none"},
    {"scaler": "minmax"},
    {"scaler": "rank"},
    {"metric": "cosine"},
)
# A later round has this many geometries, or this share of those before it if that is more.
_SMALLEST_ROUND, _ROUND_SHARE = 5, 0.5
_LARGE_SEARCH = 3e10  # Rows x rows x columns: a search at a fractional p then takes seconds.
_ROUND = "round"  # Among the study's attributes.


class Proposer:
    """Proposes each geometry at most once. The first is the textbook's."""

    def __init__(
        self,
        geometries: list[Geometry],
        open_study: Callable[[], optuna.Study],
        shape: tuple[int, int],
        seed: int,
    ) -> None:
        self._open_study, self._seed = open_study, seed
        self._large = shape[0] ** 2 * shape[1] > _LARGE_SEARCH
        self._params = {geometry: _params(geometry) for geometry in geometries}
        self.distributions: dict[str, Any] = {
            name: CategoricalDistribution([*dict.fromkeys(p[name] for p in self._params.values())])
            for name in self._params[geometries[0]]
        }
        if stored := open_study().user_attrs.get(_ROUND):
            self._round = [Geometry(**params) for params in stored]
        else:
            changes = ({}, *OPENINGS, *({"metric_learning": name} for name in LEARNERS))
            openings = (replace(geometries[0], **change) for change in changes)
            self._round = [g for g in dict.fromkeys(openings) if g in self._params]

    def upcoming(self, searched: Collection[Geometry]) -> list[Geometry]:
        """The rest of this round, or else a new one. Empty once the space is used up."""
        if set(self._round) <= set(searched) and len(searched) < len(self._params):
            self._round = self._draw_round(searched)
            self._open_study().set_user_attr(_ROUND, [self._params[g] for g in self._round])
        return [geometry for geometry in self._round if geometry not in searched]

    def _draw_round(self, searched: Collection[Geometry]) -> list[Geometry]:
        """TPE's draws or, as it often repeats itself, the untried geometries nearest to them."""
        seed = (self._seed + len(searched)) % 2**32
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed, constant_liar=False)
        free = {name: each for name, each in self.distributions.items() if not each.single()}
        study = self._open_study()
        last = study.get_trials(deepcopy=False)[-1]
        untried = [geometry for geometry in self._params if geometry not in searched]
        chosen: list[Geometry] = []
        size = max(_SMALLEST_ROUND, int(_ROUND_SHARE * len(searched)))
        while untried and len(chosen) < size:
            drawn = sampler.sample_relative(study, last, free)
            chosen.append(min(untried, key=self._gap_from(drawn, [*searched, *chosen])))
            untried.remove(chosen[-1])
        return chosen

    def _gap_from(
        self, drawn: dict[str, Any], earlier: list[Geometry]
    ) -> Callable[[Geometry], tuple[bool, float]]:
        learned_on = {geometry.scaler for geometry in earlier if geometry.metric_learning != "none"}

        def gap(geometry: Geometry) -> tuple[bool, float]:
            # These two cost as much as a dozen searches and gain little, so they wait.
            anew = geometry.metric_learning != "none" and geometry.scaler not in learned_on
            slow = self._large and geometry.p not in INTEGER_POWERS
            params = self._params[geometry]
            others = sum(params[name] != value for name, value in drawn.items() if name != "p")
            return anew or slow, 2 * others + abs(1 / geometry.p - 1 / drawn.get("p", geometry.p))

        return gap


def _params(geometry: Geometry) -> dict[str, Any]:
    params = Candidate(**vars(geometry)).params
    return {field.name: params[field.name] for field in fields(Geometry)}
