"""The settings of a run: defaults, then the YAML file, then the command line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from knntune.errors import UserError, bad_setting
from knntune.evaluation.design import AssessmentSettings
from knntune.scores import SCORES
from knntune.tables.table_settings import TableSettings
from knntune.tasks.task import Task
from knntune.tuning.space import Space
from knntune.tuning.study_settings import StudySettings

_FREE_ON_RESUME = ("study.trials", "study.time_limit", "study.n_jobs", "assessment.baselines")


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

    @property
    def table_for_scoring(self) -> TableSettings:
        """A scoring names its task, unless the user has."""
        if self.table.task or not self.study.scoring:
            return self.table
        return self.table.model_copy(update={"task": SCORES[self.study.scoring].task.name})

    def for_task(self, task: Task) -> "Settings":
        """With the task and the scoring written down, so that a stored study keeps them."""
        table = self.table.model_copy(update={"task": task.name})
        return self.model_copy(update={"table": table, "study": self.study.for_task(task)})

    def sections(self, only_given: bool = False) -> dict[str, dict[str, Any]]:
        """Plain values, laid out as in the file."""
        return self.model_dump(mode="json", exclude={"study": {"space"}}, exclude_unset=only_given)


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
    sections = parse_settings(text, str(config)).sections(only_given=True)
    given = {
        section: {name: value for name, value in values.items() if value is not None}
        for section, values in options.items()
    }
    return _validated(_overlaid(sections, given), "the command line")


def resumed_settings(stored: dict[str, dict[str, Any]], asked: Settings) -> Settings:
    """A study's settings, with what the user gives now. Trials must stay comparable."""
    then = _validated(stored, "the study's journal").sections()
    given = asked.sections(only_given=True)
    for section, name in (("table", "task"), ("study", "scoring")):  # These were worked out then.
        if given.get(section, {}).get(name, "") is None:
            del given[section][name]
    settings = _validated(_overlaid(then, given), "the command line")
    for section, values in settings.sections().items():
        for name, value in values.items():
            # A change in how the table is read shows in the data, if it matters.
            free = section == "table" or f"{section}.{name}" in _FREE_ON_RESUME
            if not free and value != then[section][name]:
                raise UserError(
                    f"The study began with {section}.{name} {then[section][name]!r}, not "
                    f"{value!r}. Leave that as it was, or start a new study."
                )
    return settings


def _overlaid(sections: dict[str, Any], given: dict[str, dict[str, Any]]) -> dict[str, Any]:
    merged = {name: sections.get(name, {}) | given.get(name, {}) for name in Settings.model_fields}
    # Columns to drop add up, or a leak could return.
    drops = [name for each in (sections, given) for name in each.get("table", {}).get("drop", [])]
    merged["table"]["drop"] = list(dict.fromkeys(drops))
    return merged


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
        homes = {
            key: f"{home}.{key}" for home, keys in Settings().sections().items() for key in keys
        }
        homes |= {section: section for section in Settings.model_fields}
        mistake = error.errors()[0]
        raise bad_setting(mistake, ".".join(map(str, mistake["loc"][:2])), homes, origin) from None
    if callable(settings.study.scoring) or not isinstance(settings.study.sampler, str):
        raise UserError("A study that is stored takes its scoring and its sampler by name.")
    if "space" in settings.study.model_fields_set:
        raise UserError(f"Unknown setting 'study.space' in {origin}. Did you mean 'space'?")
    return settings
