"""Which geometries to search next: a few openings, and then what Optuna's sampler asks for.

They come in rounds. No geometry depends on the results of its own round, and a round's draws follow
from the seed and the finished trials alone. So a cluster, which searches a round at once, and a
resumed study both run the very study that one process would.

The sampler is asked and told in a study of its own, in memory. That one also holds draws that were
turned down and trials that are under way, which the journal must not.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from knntune.learners import LEARNERS
from knntune.model.candidate import Geometry, name_metric
from knntune.tuning.journal import new_study, quietly
from knntune.tuning.pruning import LEARNING, Pruner
from knntune.tuning.space import Range, Scope
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial, outcome

# Each learner gets an opening: these first, by what they tend to gain. Maps are learned for p=2,
# so two of the others also try the other exact powers.
_FIRST_LEARNERS = ("margins", "whitened", "nonlinear", "boosting", "forest", "weights")
_OPENING_POWERS = {"weights": 1.0, "discriminant": math.inf}
# A later round has this many geometries, or this share of the trials before it if that is more.
_SMALLEST_ROUND, _ROUND_SHARE = 4, 1 / 3
# After the first of these many trials, a slow learner is fitted anew once in each of the second.
_BEFORE_RELEARNING, _TRIALS_PER_RELEARNING = 12, 4
_DRAWS = 20  # For one trial, before the sampler is taken to have nothing new.
_ROUND = "round"  # Among the attributes of the journal's study.


def make_sampler(settings: StudySettings, trials: int) -> optuna.samplers.BaseSampler:
    """For the round that follows so many trials."""
    seed = (settings.seed + trials) % 2**32
    if settings.sampler == "tpe":
        return TPESampler(n_startup_trials=0, seed=seed)
    return RandomSampler(seed) if settings.sampler == "random" else settings.sampler


def openings(scope: Scope) -> list[Geometry]:
    """The textbook's geometry, each learner, each exact power not yet tried, and another metric."""
    textbook, found = scope.geometries[0], [scope.geometries[0]]
    for name in dict.fromkeys((*_FIRST_LEARNERS, *LEARNERS)):
        own = [g for g in scope.geometries if g.metric_learning == name]
        found += ([g for g in own if g.p == _OPENING_POWERS.get(name)] or own)[:1]
    found += [replace(textbook, p=p) for p in (1.0, math.inf) if all(g.p != p for g in found)]
    found += [
        g for g in scope.geometries if g.metric != textbook.metric and g.scaler == textbook.scaler
    ][:1]
    return [geometry for geometry in dict.fromkeys(found) if geometry in scope.geometries]


class Proposer:
    """Proposes each geometry at most once."""

    def __init__(
        self,
        scope: Scope,
        settings: StudySettings,
        store: optuna.Study,
        trials: Sequence[Trial],
        pruner: Pruner,
    ) -> None:
        self._scope, self._settings, self._store = scope, settings, store
        self._distributions = {n: _distribution(n, each) for n, each in scope.settings.items()}
        self._study = new_study(make_sampler(settings, 0), pruner=pruner)
        self._asked: dict[Geometry, optuna.Trial] = {}
        self._best: dict[Geometry, float] = {}  # For each geometry that has been searched.
        self._reported: set[tuple[Geometry, int]] = set()
        for trial in trials:
            self.tell(trial)
        stored = store.user_attrs.get(_ROUND)
        for geometry in [Geometry(**each) for each in stored] if stored else openings(scope):
            if geometry not in self._best:
                self._asked[geometry] = self._enqueued(geometry)

    def upcoming(self, trials: int) -> list[Geometry]:
        """The rest of this round, or else a new one. Empty once the space is used up."""
        if not self._asked:
            if isinstance(self._settings.sampler, str):
                self._study.sampler = make_sampler(self._settings, trials)
            for number in range(trials, trials + max(_SMALLEST_ROUND, int(_ROUND_SHARE * trials))):
                with quietly():
                    if not self._ask(number):
                        break
            if self._asked:
                plain = [vars(each) | {"metric": name_metric(each.metric)} for each in self._asked]
                self._store.set_user_attr(_ROUND, plain)
        return list(self._asked)

    def prunes(self, geometry: Geometry, folds: int, value: float) -> bool:
        """Whether an upcoming geometry should stop, whose first folds give this value."""
        self._report(geometry, {folds: value})
        return self._asked[geometry].should_prune()

    def tell(self, trial: Trial) -> None:
        """Trial 0 is held to the textbook's k, so its geometry stays open for a better point."""
        if trial.number == 0 and len(self._scope.ks) * len(self._scope.votes) > 1:
            return
        geometry, k, told = trial.candidate.geometry, trial.candidate.k, outcome(trial)
        value = -math.inf if trial.pruned else trial.value
        self._best[geometry] = max(value, self._best.get(geometry, -math.inf))
        if geometry in self._asked:
            self._report(geometry, trial.early_values)
            asked = self._asked.pop(geometry)
            asked.suggest_int("k", k, k, step=2)  # It is read off the curve, so is never drawn.
            self._study.tell(asked, None if trial.pruned else trial.value, told["state"])
        else:
            params, distributions = self._as_drawn(geometry)
            distributions["k"] = IntDistribution(k, k, step=2)
            told |= {
                "params": params | {"k": k},
                "user_attrs": {LEARNING: geometry.metric_learning},
            }
            self._study.add_trial(create_trial(distributions=distributions, **told))

    def _report(self, geometry: Geometry, early_values: dict[int, float]) -> None:
        (asked := self._asked[geometry]).set_user_attr(LEARNING, geometry.metric_learning)
        for folds, value in early_values.items():
            if (geometry, folds) not in self._reported:
                self._reported.add((geometry, folds))
                asked.report(value, folds)

    def as_stored(self, trial: Trial) -> tuple[dict[str, Any], dict[str, Any]]:
        """A trial's parameters and their distributions, as Optuna's plots should see them.

        No axis reaches infinity, so in a range of p that end is the metric "chebyshev", with no p.
        """
        params, scope = trial.params, self._scope
        names = [*map(name_metric, scope.settings["metric"])]
        if isinstance(powers := scope.settings["p"], Range) and powers.high == math.inf:
            names.append("chebyshev")
            params["metric"] = "chebyshev" if params["p"] == math.inf else params["metric"]
        lists = scope.choices | {"metric": [*dict.fromkeys(names)]}
        for name in ("metric_learning", "scaler"):
            lists[name] = [*dict.fromkeys(getattr(each, name) for each in scope.geometries)]
        distributions: dict[str, Any] = {
            name: CategoricalDistribution(each) for name, each in lists.items()
        }
        for name in ("p", "penalty"):
            options, value = scope.settings[name], params[name]
            if value in (options.exactly([value]) if isinstance(options, Range) else options):
                distributions[name] = self._distributions[name]
        if params["metric"] == "chebyshev" and isinstance(powers, Range):
            distributions.pop("p", None)
        distributions["k"] = IntDistribution(scope.allowed[0], scope.allowed[-1], step=2)
        return {name: params[name] for name in params if name in distributions}, distributions

    def _ask(self, number: int) -> bool:
        """Add a geometry to the round, if any is left."""
        known = {*self._best, *self._asked}
        untried = [geometry for geometry in self._scope.geometries if geometry not in known]
        has_range = any(
            isinstance(self._scope.options(name, vars(geometry)), Range)
            for geometry in self._scope.geometries
            for name in ("p", "penalty")
        )
        for _ in range(_DRAWS if untried or has_range else 0):
            drawn = self._draw(asked := self._study.ask())
            geometry = drawn and self._affordable(drawn, known, number)
            if geometry == drawn and drawn and drawn not in known:
                self._asked[drawn] = asked
                return True
            self._study.tell(asked, state=TrialState.FAIL)  # Samplers pay no heed to these.
            if geometry and geometry not in known:
                untried = [geometry]
                break
        if untried:
            self._asked[untried[0]] = self._enqueued(untried[0])
        return bool(untried)

    def _draw(self, asked: optuna.Trial) -> Geometry | None:
        """None if the sampler chose settings that do not go together."""
        chosen: dict[str, Any] = {}
        for name, everything in self._scope.settings.items():
            if isinstance(options := self._scope.options(name, chosen), Range):
                chosen[name] = asked.suggest_float(name, *options.drawn, log=True)
            elif len(options) == 1:
                chosen[name] = options[0]
            else:
                labels = self._distributions[name].choices
                chosen[name] = everything[labels.index(asked.suggest_categorical(name, labels))]
                if chosen[name] not in options:
                    return None
        return Geometry(**chosen)

    def _affordable(self, drawn: Geometry, known: set[Geometry], number: int) -> Geometry:
        """The draw or, if it is too soon to learn again, its p on that learner's best fit."""
        slow = [
            g for g in known if g.metric_learning != "none" and LEARNERS[g.metric_learning].is_slow
        ]
        again = len({g.step for g in slow}) - len({g.metric_learning for g in slow})
        fits = [g for g in self._best if g in slow and g.metric_learning == drawn.metric_learning]
        if not fits or again < (number - _BEFORE_RELEARNING) // _TRIALS_PER_RELEARNING:
            return drawn
        best = max(fits, key=self._best.__getitem__)
        cheaper = replace(drawn, scaler=best.scaler, penalty=best.penalty)
        return drawn if cheaper in known else cheaper

    def _enqueued(self, geometry: Geometry) -> optuna.Trial:
        params, distributions = self._as_drawn(geometry)
        self._study.enqueue_trial(params)
        return self._study.ask(distributions)

    def _as_drawn(self, geometry: Geometry) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the sampler would have been asked for this geometry, and its answers."""
        params: dict[str, Any] = {}
        for name, everything in self._scope.settings.items():
            options, value = self._scope.options(name, vars(geometry)), getattr(geometry, name)
            if isinstance(options, Range):
                params |= {name: value} if value < math.inf else {}
            elif len(options) > 1 and value in everything:  # An older release may have had more.
                params[name] = self._distributions[name].choices[everything.index(value)]
        return params, {name: self._distributions[name] for name in params}


def _distribution(name: str, options: Any) -> Any:
    if isinstance(options, Range):
        return FloatDistribution(*options.drawn, log=True)
    if name == "metric":  # Two functions may have one name.
        return CategoricalDistribution([f"{at}: {name_metric(m)}" for at, m in enumerate(options)])
    return CategoricalDistribution(options)
