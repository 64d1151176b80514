"""Models in the store: logged under a run, registered under a name, and each with its lineage."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import yaml
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric, Run, RunTag
from mlflow.models import Model as Manifest

from knntune.model.candidate import Candidate
from knntune.tracking import store
from knntune.tracking.runs import now
from knntune.tracking.store import MEMBERS, existing_store, explained

SUPERSEDED = "superseded_by"  # A tag of a logged model, and of a registered version.
_LONGEST_NAME = 60


def log_model(
    run: Run, study: Run, folder: Path, members: list[tuple[Candidate, float]], trials: str | None
) -> str:
    """Store a model's folder as the latest output of the run, and return its URI.

    `trials` has the numbers of its members among those of `study`, unless it is a refit.

    `mlflow.pyfunc.log_model` would do this too, but it loads its temporary copy to try it, which
    leaves a deleted folder at the head of `sys.path`.
    """
    client, run_id, table = MlflowClient(), run.info.run_id, _table(study)
    lineage = {store.TRIAL: trials} if trials else {store.REFIT: study.data.tags[store.REFIT]}
    lineage |= {"table": table.name, store.DIGEST: table.digest, "study": study.info.run_id}
    params = {name: str(value) for name, value in members[0][0].params.items()}
    params |= {"members": str(len(members)), store.TRIAL: trials or "refit"}
    part = f"{'blend' if len(members) > 1 else 'trial'} {trials}" if trials else "refit"
    name = re.sub(r"\W+", "-", f"{table.name.partition('.')[0][:_LONGEST_NAME]} {part}").strip("-")
    logged = client.create_logged_model(run.info.experiment_id, name, run_id, lineage, params)
    try:
        _upload(client, logged.model_id, folder)
    except Exception:
        with suppress(Exception):  # Or half a model would be listed.
            client.delete_logged_model(logged.model_id)
        raise
    earlier = _outputs(client.get_run(run_id))
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=len(earlier))])
    plain = json.dumps([[each.to_dict(), share] for each, share in members])
    client.log_batch(run_id, tags=[RunTag(MEMBERS, plain), RunTag(store.SHIPPED, trials or "")])
    for output in earlier:
        with suppress(MlflowException):  # It may have been deleted, or there may be no registry.
            _supersede(client, run_id, output.model_id, logged.model_uri)
    return logged.model_uri


def log_table(run_id: str, study: Run) -> None:
    context = InputTag("mlflow.data.context", "training")
    MlflowClient().log_inputs(run_id, [DatasetInput(_table(study), [context])])


def log_scores(run_id: str, study: Run, model_uri: str, scores: Mapping[str, float]) -> None:
    """On a run, and as the model's own, which no later model of that run changes."""
    log_table(run_id, study)
    table, moment = _table(study), now()
    link = _id_of(model_uri), table.name, table.digest
    own = [Metric(name, float(value), moment, 0, *link) for name, value in scores.items()]
    MlflowClient().log_batch(run_id, own)


def _table(study: Run) -> Dataset:
    """As an MLflow dataset. It holds where the table was, and none of its rows."""
    tags = study.data.tags
    path, digest = tags.get(store.DATA), tags.get(store.DIGEST) or tags[store.REFIT_DIGEST]
    name = Path(path).name if path else tags.get(store.TABLE, "sample")
    return Dataset(name, digest, "local", json.dumps({"uri": path or name}))


def _id_of(model_uri: str) -> str:
    return model_uri.removeprefix("models:/")


def _supersede(client: MlflowClient, run_id: str, model_id: str, successor: str) -> None:
    note = f"**Superseded** by `{successor}`. Its run now shows that one's scores."
    client.set_logged_model_tags(model_id, {SUPERSEDED: successor, store.NOTE: note})
    for version in client.search_model_versions(f"run_id = '{run_id}'"):
        if _id_of(str(version.source)) == model_id:
            client.set_model_version_tag(version.name, version.version, SUPERSEDED, successor)


def logged_members(run: Run) -> list[tuple[Candidate, float]]:
    """Those of the latest model, even if it has been deleted. Empty if the run does not say."""
    saved = json.loads(run.data.tags.get(MEMBERS, "[]"))
    return [(Candidate.from_dict(each), share) for each, share in saved]


def _upload(client: MlflowClient, model_id: str, folder: Path) -> None:
    client.log_model_artifacts(model_id, str(folder))
    with TemporaryDirectory() as scratch:
        # `Manifest.load` would take the `%20` in a folder's name for a space.
        manifest = Manifest.from_dict(yaml.safe_load((folder / "MLmodel").read_bytes()))
        manifest.model_id = model_id
        manifest.save(file := str(Path(scratch, "MLmodel")))
        client.log_model_artifact(model_id, file)
    client.finalize_logged_model(model_id, "READY")


def logged_model(run: Run) -> str | None:
    """The latest, as a resumed study logs one each time it ends. None if that is deleted."""
    latest = max(_outputs(run), key=lambda output: output.step, default=None)
    if latest is None:
        return None
    try:
        MlflowClient().get_logged_model(latest.model_id)
        files = MlflowClient().list_logged_model_artifacts(latest.model_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
    return f"models:/{latest.model_id}" if files else None


def _outputs(run: Run) -> list[LoggedModelOutput]:
    return run.outputs.model_outputs if run.outputs else []


def download_model(uri: str, folder: Path) -> Path:
    with explained(f"fetch the model {uri}", "Give a model's folder or URI."):
        if uri.startswith(("models:", "runs:")):
            existing_store()
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(folder)))


def aliased_model(name: str, alias: str) -> str | None:
    """The URI of the version that has the alias, if any has."""
    with explained(f"look up the model {name}", "Check the name."):
        try:
            version = MlflowClient().get_registered_model(name).aliases.get(alias)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
    return version and f"models:/{name}/{version}"


def register_model(uri: str, name: str, alias: str | None) -> str:
    """Add a version with the model's lineage and scores, point any alias at it, and give a URI."""
    client, former = MlflowClient(), alias and aliased_model(name, alias)
    with explained(f"register the model as {name}@{alias}", "Check the name and the alias."):
        logged = client.get_logged_model(_id_of(uri))
        tags = {key: text for key, text in logged.tags.items() if not key.startswith("mlflow.")}
        tags |= {
            each.key: f"{each.value:.6g}" for each in logged.metrics or () if "/" not in each.key
        }
        version = mlflow.register_model(uri, name, tags=tags | {"model": logged.name}).version
        if not alias:
            return f"models:/{name}/{version}"
        client.set_registered_model_alias(name, alias, version)
        if former:
            successor = f"models:/{name}/{version}"
            client.set_model_version_tag(name, former.rpartition("/")[2], SUPERSEDED, successor)
    return f"models:/{name}@{alias}"
