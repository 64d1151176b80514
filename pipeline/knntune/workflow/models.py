"""Open a finished model, and say how a labelled file is read for it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from knntune.errors import UserError
from knntune.model.fitted import Model
from knntune.model.saved import load_model
from knntune.tables.cells import find_names
from knntune.tables.exclusions import GIVES_GROUPS, GIVES_TIMES, GIVES_WEIGHTS
from knntune.tables.files import reading
from knntune.tables.table_settings import TableSettings
from knntune.tracking.folders import ARRAYS, is_model
from knntune.workflow.settings import Settings


def read_model(uri: str) -> Model:
    """The model in a folder or at a model URI. None of the code stored with it is run."""
    with TemporaryDirectory() as scratch:
        folder = Path(uri)
        if ":" in uri and not folder.exists():
            from knntune.tracking.registry import download_model  # MLflow is slow to import

            folder = download_model(uri, Path(scratch))
        if not is_model(folder):
            raise UserError(
                f"There is no knntune model at {uri}. Give the --out folder of `knntune tune` or "
                "`knntune export`, or a model URI."
            )
        return load_model(folder / ARRAYS)


def _table_settings(model: Model, data: Path, given: TableSettings) -> TableSettings:
    """The roles that the columns had in training, unless the user names others."""
    roles = {column.note: column.name for column in model.schema.columns}
    own = {
        "target": given.target or model.origin.target or _only_new_column(model, data, given),
        "task": model.task.name,
        "id": given.id or model.origin.key,
        "group": given.group or roles.get(GIVES_GROUPS),
        "time": given.time or roles.get(GIVES_TIMES),
        "weight": given.weight or roles.get(GIVES_WEIGHTS),
    }
    return given.model_copy(update=own)


def settings_for(model: Model, data: Path, given: Settings) -> Settings:
    """Those of the model's study, but for what the user gives of the table and the score."""
    study = model.origin.settings | model.task.goal._asdict()
    space = study.pop("space", {})
    study["scoring"] = given.study.scoring or study.get("scoring")
    study["positive"] = study["positive"] if given.study.positive is None else given.study.positive
    study["n_jobs"] = given.study.n_jobs
    table = _table_settings(model, data, given.table)
    return Settings.model_validate({"table": table, "study": study, "space": space})


def _only_new_column(model: Model, data: Path, settings: TableSettings) -> str:
    """A model's schema lists every column of its table but the label."""
    with reading(data, settings, model.schema.names) as source:
        header = next(source.chunks()).columns
    known = find_names([column.name for column in model.schema.columns], list(header))
    if len(others := header.delete([at for found in known for at in found])) != 1:
        raise UserError("This model does not record the name of its label. Give --target.")
    return others[0]
