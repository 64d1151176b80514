"""Which geometry to search next: a few opening moves, and then Optuna's TPE."""

from dataclasses import fields, replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution

from knntune.model.candidate import Candidate, Geometry


class Proposer:
    """Proposes each geometry at most once."""

    def __init__(self, geometries: list[Geometry], study: optuna.Study) -> None:
        self._untried, self._study = list(geometries), study
        self._params = {geometry: _params(geometry) for geometry in geometries}
        self.distributions: dict[str, Any] = {
            name: CategoricalDistribution(
                list(dict.fromkeys(p[name] for p in self._params.values()))
            )
            for name in self._params[geometries[0]]
        }
        self._openings = [
            {name: value}
            for name in ("scaler", "metric_learning")
            for value in self.distributions[name].choices
        ] + [{"p": 1.0}]

    def propose(self, leader: Candidate | None) -> Geometry | None:
        if not self._untried:
            return None
        geometry = self._untried[0] if leader is None else self._follow(leader.geometry)
        self._untried.remove(geometry)
        return geometry

    def _follow(self, leader: Geometry) -> Geometry:
        while self._openings:
            if (geometry := replace(leader, **self._openings.pop(0))) in self._untried:
                return geometry
        free = {name: d for name, d in self.distributions.items() if not d.single()}
        last = self._study.get_trials(deepcopy=False)[-1]
        drawn = self._study.sampler.sample_relative(self._study, last, free)

        # TPE often draws what has been tried. The nearest untried geometry stands in for it.
        def gap(geometry: Geometry) -> float:
            params = self._params[geometry]
            others = sum(params[name] != value for name, value in drawn.items() if name != "p")
            return 2 * others + abs(1 / geometry.p - 1 / drawn.get("p", geometry.p))

        return min(self._untried, key=gap)


def _params(geometry: Geometry) -> dict[str, Any]:
    params = Candidate(**vars(geometry)).params
    return {field.name: params[field.name] for field in fields(Geometry)}
