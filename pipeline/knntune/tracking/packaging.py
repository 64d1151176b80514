"""A fitted model as an MLflow model folder."""

from importlib.metadata import version
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow.models import Model as Manifest
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from knntune.model.fitted import Model
from knntune.model.saved import FORMAT_VERSION, save_model
from knntune.tracking import served
from knntune.tracking.bundling import PACKAGE, bundle_code
from knntune.tracking.folders import ARRAYS, write_inventory

REQUIREMENTS = ("joblib", "mlflow", "numba", "numpy", "pandas", "threadpoolctl")
_FOR_TEXT = ("scikit-learn", "scipy")
# A label is one column. Spark cannot take its type from a tensor of objects.
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def write_model(model: Model, folder: Path, run_id: str | None) -> None:
    """Arrays, JSON and a copy of this package, so that it loads where knntune is not installed."""
    with TemporaryDirectory(dir=folder.parent) as scratch:
        arrays = Path(scratch, ARRAYS.name)
        arrays.mkdir()
        save_model(model, arrays)
        code = bundle_code(Path(scratch))
        mlflow.pyfunc.save_model(
            folder,
            mlflow_model=Manifest(run_id=run_id),
            loader_module=served.__name__.replace(PACKAGE, code.name, 1),
            data_path=str(arrays),
            code_paths=[str(code)],
            signature=_signature(model),
            input_example=model.schema.example(),
            conda_env=_environment(model),
            metadata={"knntune_format": FORMAT_VERSION},
            # Otherwise a uv.lock in the caller's folder would replace those requirements.
            uv_project_path=scratch,
        )
    write_inventory(folder)


def _environment(model: Model) -> dict[str, object]:
    has_text = any(column.kind == "text" for column in model.schema.used)
    pins = [f"{name}=={version(name)}" for name in REQUIREMENTS + _FOR_TEXT * has_text]
    dependencies = [f"python={python_version()}", "pip", {"pip": pins}]
    return {"name": "knntune-model", "channels": ["conda-forge"], "dependencies": dependencies}


def _signature(model: Model) -> ModelSignature:
    labels = model.task.decode(model.members[0].voters.targets[:1])
    # MLflow's own types refuse ordinary rows (whole numbers for `double`, blanks for `long`).
    # The model checks its input itself.
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name) for name in model.schema.names]),
        outputs=Schema([ColSpec(_LABEL_TYPES.get(labels.dtype.kind, "string"))]),
        params=ParamSchema([ParamSpec(model.task.details, "boolean", default=False)]),
    )
