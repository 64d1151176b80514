"""The settings of a run: defaults, then the YAML file, then the command line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from knntune.errors import UserError, suggest
from knntune.evaluation.settings import AssessmentSettings
from knntune.tables.settings import TableSettings
from knntune.tuning.settings import StudySettings
from knntune.tuning.space import Space


class Settings(BaseModel):
    """One field for each section of the file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    table: TableSettings = TableSettings()
    study: StudySettings = StudySettings()
    space: Space = Space()
    assessment: AssessmentSettings = AssessmentSettings()

    @property
    def study_in_space(self) -> StudySettings:
        return self.study.model_copy(update={"space": self.space})

    def sections(self) -> dict[str, dict[str, Any]]:
        """Plain values, laid out as in the file."""
        return self.model_dump(mode="json", exclude={"study": {"space"}})


class _StrictLoader(yaml.SafeLoader):
    """PyYAML would let a repeated key replace the first, and with it perhaps a list of drops."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{repeated[0]!r} appears twice")
        return super().construct_mapping(node, deep)


def load_settings(config: Path | None, **options: dict[str, Any]) -> Settings:
    """Read the file, if any, and lay each section's `options` over it. None means not given."""
    try:
        text = config.read_bytes() if config else ""
    except OSError as error:
        raise UserError(f"Cannot read {config}: {error.strerror}. Check --config.") from None
    sections = parse_settings(text, str(config)).sections()
    for section, given in options.items():
        for name, value in given.items():
            if isinstance(value, list):  # --drop adds to the file's list, or a leak could return
                sections[section][name] += value
            elif value is not None:
                sections[section][name] = value
    return _validated(sections, "the command line")


def parse_settings(text: str | bytes, origin: str) -> Settings:
    try:
        sections = yaml.load(text, _StrictLoader) or {}
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise UserError(f"{origin} is not valid YAML: {cause}. Mend it there.") from None
    if not isinstance(sections, dict):
        raise UserError(f"{origin} must hold sections: {', '.join(Settings.model_fields)}.")
    # A section whose lines are all commented out is empty.
    return _validated({name: body for name, body in sections.items() if body is not None}, origin)


def _validated(sections: dict[str, Any], origin: str) -> Settings:
    try:
        settings = Settings.model_validate(sections)
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0], origin)) from None
    if "space" in settings.study.model_fields_set:
        raise UserError(f"Unknown setting 'study.space' in {origin}. Did you mean 'space'?")
    return settings


def _explain(error: ErrorDetails, origin: str) -> str:
    name = ".".join(str(part) for part in error["loc"][:2])
    if error["type"] != "extra_forbidden":
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        return f"Bad value {error['input']!r} for {name} in {origin}: {cause}."
    # A key that is spelt right may stand in the wrong section.
    homes = {key: f"{home}.{key}" for home, keys in Settings().sections().items() for key in keys}
    homes |= {section: section for section in Settings.model_fields}
    meant = homes.get(str(error["loc"][-1]), name)
    return f"Unknown setting {name!r} in {origin}. {suggest(meant, homes.values())}"
