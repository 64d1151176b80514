"""The irrelevant-attribute experiment: from its tables to a tracked plot."""

from pathlib import Path
from tempfile import TemporaryDirectory

from knntune.errors import UserError
from knntune.halting import Stop
from knntune.report.noise_plot import write_noise_plot
from knntune.tracking.noise_run import log_declines
from knntune.tracking.runs import open_run
from knntune.tuning.noise_experiment import Decline, add_noise, papers_subjects, users_subject
from knntune.workflow.data import load_data
from knntune.workflow.settings import Settings
from knntune.workflow.tune import Watcher


def irrelevant(
    data: Path | None, pass_mark: float, settings: Settings, watcher: Watcher
) -> tuple[str, list[Decline]]:
    """The run's id, and the errors on the user's table or else on the paper's two."""
    study = settings.study_in_space
    if data:
        subjects = [users_subject(load_data(data, settings), study)]
        watcher.on_table(subjects[0].dataset)
    else:
        subjects = papers_subjects(pass_mark, study.seed)
    name = f"irrelevant columns in {data.name}" if data else "irrelevant columns"
    with (
        TemporaryDirectory() as folder,
        open_run(name, {}, settings.sections(), Stop()) as opened,
    ):
        opened.check()
        declines = [add_noise(subject, study, watcher.on_stage) for subject in subjects]
        write_noise_plot(plot := Path(folder, "irrelevant.png"), declines)
        log_declines(opened, declines, None if data else pass_mark, plot)
    if opened.refusal:
        raise opened.refusal
    if not opened.complete:
        raise UserError("MLflow's store has gone away. Run the experiment again when it is back.")
    return opened.id, declines
