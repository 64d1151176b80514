"""Which geometry to search next: a few opening moves, and then Optuna's TPE."""

from dataclasses import fields, replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution

from knntune.model.candidate import Candidate, Geometry
from knntune.neighbors.costs import INTEGER_POWERS

# Changes to the textbook geometry, by what they tend to gain. Maps are learned for p=2.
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
_LARGE_SEARCH = 3e10  # Rows x rows x columns: a search at a fractional p then takes seconds.


class Proposer:
    """Proposes each geometry at most once. The first is the textbook's."""

    def __init__(
        self, geometries: list[Geometry], study: optuna.Study, shape: tuple[int, ...]
    ) -> None:
        self._untried, self._study = list(geometries), study
        self._large = shape[0] ** 2 * shape[1] > _LARGE_SEARCH
        self._openings = [replace(geometries[0], **change) for change in ({}, *OPENINGS)]
        self._learned_on: set[str] = set()
        self._params = {geometry: _params(geometry) for geometry in geometries}
        self.distributions: dict[str, Any] = {
            name: CategoricalDistribution([*dict.fromkeys(p[name] for p in self._params.values())])
            for name in self._params[geometries[0]]
        }

    def propose(self) -> Geometry | None:
        if not self._untried:
            return None
        geometry = next((g for g in self._openings if g in self._untried), None) or self._draw()
        self._untried.remove(geometry)
        if geometry.metric_learning != "none":
            self._learned_on.add(geometry.scaler)
        return geometry

    def _draw(self) -> Geometry:
        """TPE's draw or, as it often repeats itself, the untried geometry nearest to it."""
        free = {
            name: choices for name, choices in self.distributions.items() if not choices.single()
        }
        last = self._study.get_trials(deepcopy=False)[-1]
        drawn = self._study.sampler.sample_relative(self._study, last, free)

        def gap(geometry: Geometry) -> tuple[bool, float]:
            # These two cost as much as a dozen searches and gain little, so they wait.
            anew = geometry.metric_learning != "none" and geometry.scaler not in self._learned_on
            slow = self._large and geometry.p not in INTEGER_POWERS
            params = self._params[geometry]
            others = sum(params[name] != value for name, value in drawn.items() if name != "p")
            return anew or slow, 2 * others + abs(1 / geometry.p - 1 / drawn.get("p", geometry.p))

        return min(self._untried, key=gap)


def _params(geometry: Geometry) -> dict[str, Any]:
    params = Candidate(**vars(geometry)).params
    return {field.name: params[field.name] for field in fields(Geometry)}
