"""Models in the store: logged under a run, and registered under a name."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import yaml
from mlflow import MlflowClient, MlflowException
from mlflow.entities import LoggedModelOutput, Run
from mlflow.models import Model as Manifest

from knntune.model.candidate import Candidate
from knntune.tracking.store import MEMBERS, existing_store, explained


def log_model(run: Run, folder: Path, members: list[tuple[Candidate, float]]) -> str:
    """Store a model's folder as the latest output of the run, and return its URI.

    `mlflow.pyfunc.log_model` would do this too, but it loads its temporary copy to try it, which
    leaves a deleted folder at the head of `sys.path`.
    """
    client, run_id = MlflowClient(), run.info.run_id
    params = {name: str(value) for name, value in members[0][0].params.items()}
    params["members"] = str(len(members))
    logged = client.create_logged_model(run.info.experiment_id, "model", run_id, params=params)
    try:
        _upload(client, logged.model_id, folder)
    except Exception:
        with suppress(Exception):  # Or `runs:/ID/model` would lead to half a model.
            client.delete_logged_model(logged.model_id)
        raise
    earlier = len(_outputs(client.get_run(run_id)))
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=earlier)])
    client.set_tag(
        run_id, MEMBERS, json.dumps([[each.to_dict(), share] for each, share in members])
    )
    return logged.model_uri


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


def register_model(uri: str, name: str, alias: str) -> str:
    """Add a version to the registry, point the alias at it, and return the alias's URI."""
    with explained(f"register the model as {name}@{alias}", "Check the name and the alias."):
        version = mlflow.register_model(uri, name).version
        MlflowClient().set_registered_model_alias(name, alias, version)
    return f"models:/{name}@{alias}"
