"""A study's child runs: one for each trial, however often it is logged, and one for any blend."""

import json
import math

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run, RunTag

from knntune.tracking import store
from knntune.tracking.registry import log_scores
from knntune.tracking.runs import curve, metrics, now, params
from knntune.tuning.result import Blend
from knntune.tuning.trials import SELECTION_SCORE, WHAT_DECIDES, Trial, ranked

# Of the curves. Left to the UI, several would look alike.
_COLOURS = (
    "#808080 #a9a9f5 #e6194b #3cb44b #4363d8 #f58231 #911eb4 #42d4f4 #f032e6 #9a6324 "
    "#008080 #e0c000 #800000 #9acd32 #000075 #fa9fb5 #808000 #5fd3a5 #c49c74 #5b2c6f"
)


class TrialRuns:
    def __init__(self, study: Run) -> None:
        self._study = study
        self._stored: dict[int, Run] | None = None  # None while the store may hold anything.

    def log(self, trial: Trial) -> None:
        stored = self._find() if self._stored is None else self._stored
        self._stored = None
        run = stored.pop(trial.number, None) or self._create(trial)
        try:
            if run.info.status != "FINISHED":
                _fill(run.info.run_id, trial)
        except MlflowException:  # A run that the user has deleted takes nothing more.
            if MlflowClient().get_run(run.info.run_id).info.lifecycle_stage == "active":
                raise
        self._stored = stored

    def drop_provisional(self) -> None:
        """Those of an earlier sitting, which this one runs again."""
        for run in self._find().values():
            if store.PROVISIONAL in run.data.tags:
                MlflowClient().delete_run(run.info.run_id)

    def uncrown(self) -> None:
        for run in self._find().values():
            if store.WINNER in run.data.tags:
                MlflowClient().delete_tag(run.info.run_id, store.WINNER)

    def crown(self, best: Trial, trials: list[Trial]) -> None:
        # Of equal trials the first wins, but MLflow lists the last first: raise it by one ulp.
        tied = sum(trial.value == best.value for trial in ranked(trials)) > 1
        raised = {SELECTION_SCORE: math.nextafter(best.value, math.inf)} if tied else {}
        if best.number not in (found := self._find()):  # The user has deleted it.
            self._stored = None
            self.log(best)
            found = self._find()
        run_id = found[best.number].info.run_id
        MlflowClient().log_batch(
            run_id, metrics(raised, now()), tags=[RunTag(store.WINNER, "true")]
        )

    def log_blend(self, blend: Blend | None, model_uri: str, moment: int) -> None:
        """In place of any that an earlier sitting logged."""
        client, study = MlflowClient(), self._study.info
        its_blends = f"{store.trials_filter(self._study)} AND tags.{store.BLEND} LIKE '%'"
        for run in client.search_runs([study.experiment_id], its_blends):
            client.delete_run(run.info.run_id)
        if blend is None:
            return
        numbers = list_numbers(blend.members)
        note = f"This is the study's model: `knntune export {study.run_id} --out model-blend`"
        tags = {store.PARENT: study.run_id, store.BLEND: numbers, store.NOTE: note}
        tags |= {store.COLOUR: "#000000"}
        run_id = client.create_run(
            study.experiment_id, moment, tags, f"blend of trials {numbers}"
        ).info.run_id
        shares = {f"share.trial_{trial.number}": share for trial, share in blend.members}
        client.log_batch(run_id, params=params(shares))
        log_scores(run_id, self._study, model_uri, blend.metrics)
        client.set_terminated(run_id, "FINISHED", moment)

    def _find(self) -> dict[int, Run]:
        """By number. A request that timed out and was sent again may have left an empty twin."""
        found: dict[int, Run] = {}
        runs = store.trial_runs(self._study)
        for run in sorted(runs, key=lambda run: run.info.status != "FINISHED"):
            if found.setdefault(int(run.data.tags[store.TRIAL]), run) is not run:
                MlflowClient().delete_run(run.info.run_id)
        return found

    def _create(self, trial: Trial) -> Run:
        colours = _COLOURS.split()
        tags = {
            store.PARENT: self._study.info.run_id,
            store.TRIAL: str(trial.number),
            store.COLOUR: colours[trial.number % len(colours)],
            store.CANDIDATE: json.dumps(trial.candidate.to_dict()),
        }
        marks = {store.PROVISIONAL: trial.provisional, store.PRUNED: trial.pruned}
        tags |= {name: "true" for name, is_so in marks.items() if is_so}
        started = round(1000 * (trial.ended - trial.seconds))
        name = f"trial {trial.number}: {trial.describe()}"
        return MlflowClient().create_run(self._study.info.experiment_id, started, tags, name)


def list_numbers(members: list[tuple[Trial, float]]) -> str:
    return ", ".join(str(trial.number) for trial, _ in members)


def _fill(run_id: str, trial: Trial) -> None:
    client, candidate, ended = MlflowClient(), trial.candidate, round(1000 * trial.ended)
    # The UI sorts and plots parameters as text; as metrics, k and 1/p are finite numbers.
    values = trial.metrics | {"k": candidate.k, "inverse_p": 1 / candidate.p, "folds": trial.folds}
    if trial.pruned:  # Nothing may rank it among those that had all folds.
        del values[SELECTION_SCORE]
    scores = metrics(values, ended)
    for name, along_k in trial.curves.items():
        scores += curve(f"curve/{name}", trial.ks, along_k, ended)
    command = f"knntune export {run_id} --out model-trial-{trial.number}-{run_id[:6]}"
    note = f"For this trial's model, run `{command}`\n\n{WHAT_DECIDES}"
    status = "FAILED"
    try:
        client.log_batch(run_id, scores, params(trial.params), [RunTag(store.NOTE, note)])
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status, ended)
