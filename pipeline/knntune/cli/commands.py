"""The commands and their options. Each imports its work late, so that `--help` answers at once."""

import json
import sys
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer, launch

from knntune.cli.signals import INTERRUPTED, winding_up
from knntune.cli.terminal import make_console, print_lines, print_sentences
from knntune.errors import UserError
from knntune.halting import Stop
from knntune.workflow.head_start import head_start

app = Typer(
    help="Tune a k-nearest-neighbour model, compare the trials in MLflow, use the model.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

TABLE_HELP = "A CSV, TSV, Parquet, Excel, JSON Lines or ARFF file."
Target = Annotated[str | None, Option(metavar="COL", help="The label. Default: the last column.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings, in YAML.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")]
Group = Annotated[
    str | None, Option(metavar="COL", help="Keep rows that share this column's value together.")
]
Time = Annotated[
    str | None, Option(metavar="COL", help="Always score on rows later than the training rows.")
]
Split = Annotated[
    str | None,
    Option(metavar="HOW", help="auto keeps related rows together; random shuffles them anyway."),
]
Task = Annotated[
    str | None,
    Option(metavar="NAME", help="classification or regression. Default: as the label shows."),
]
Weight = Annotated[str | None, Option(metavar="COL", help="How much each row counts.")]
Id = Annotated[
    str | None, Option("--id", metavar="COL", help="The key by which explanations name a row.")
]
Scoring = Annotated[
    str | None,
    Option(metavar="NAME", help="The score that counts, such as f1, roc_auc or mae."),
]
Positive = Annotated[
    str | None, Option(metavar="LABEL", help="The class to find. Default: the rarer of two.")
]
Labelled = Annotated[Path, Argument(help=f"{TABLE_HELP} It must have the label.")]
KnownTarget = Annotated[
    str | None, Option("--target", metavar="COL", help="The label. Default: the model's.")
]
MODEL_HELP = "A model's folder, or any MLflow model URI."
Trials = Annotated[int | None, Option(metavar="N", help="The most trials to run.")]
Seed = Annotated[int | None, Option(metavar="N", help="Same seed, same study.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]


@app.command()
def tune(
    context: Context,
    data: Annotated[Path | None, Argument(help=f"{TABLE_HELP} Default: a sample.")] = None,
    target: Target = None,
    task: Task = None,
    config: Config = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Your own test rows.")] = None,
    drop: Drop = None,
    trials: Trials = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For the whole run, model included.")
    ] = None,
    scoring: Scoring = None,
    positive: Positive = None,
    min_precision: Annotated[
        float | None,
        Option(metavar="X", help="Flag as many as this precision allows, such as 0.5."),
    ] = None,
    min_recall: Annotated[
        float | None, Option(metavar="X", help="Find at least this share of them, such as 0.8.")
    ] = None,
    key: Id = None,
    group: Group = None,
    time: Time = None,
    weight: Weight = None,
    split: Split = None,
    seed: Seed = None,
    resume: Annotated[
        str | None, Option(metavar="RUN_ID", help="Go on with this study, as it began.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write the model here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Search for the best k-NN model, test it, and log it all to MLflow."""
    started, stop = monotonic(), Stop()  # First, as the imports are part of the time.
    second = context.with_resource(head_start())
    from knntune.workflow.settings import load_settings

    settings = load_settings(
        config,
        table={
            "target": target,
            "task": task,
            "drop": drop,
            "group": group,
            "time": time,
            "weight": weight,
            "id": key,
        },
        study={
            "trials": trials,
            "time_limit": time_limit,
            "scoring": scoring,
            "positive": positive,
            "min_precision": min_precision,
            "min_recall": min_recall,
            "split": split,
            "seed": seed,
        },
    )
    from knntune.cli.progress import progress_bar

    bar = None
    with winding_up(stop, lambda: bool(bar and bar.has_winner)):
        with progress_bar("Starting", stop=stop) as bar:
            from knntune.cli import summary
            from knntune.workflow.jobs import Request
            from knntune.workflow.tune import tune

            request = Request(data, test, settings, resume, scheduler, out)
            outcome = tune(request, bar, stop, started, second)
        program = context.find_root().command_path
        summary.show_outcome(make_console(stderr=as_json), outcome, program)
        if as_json:
            print(json.dumps(summary.as_json(outcome)))
    if outcome.refusal:
        raise outcome.refusal
    if stop.requested:
        raise Exit(INTERRUPTED)


@app.command()
def inspect(
    data: Annotated[Path, Argument(help=TABLE_HELP)],
    target: Target = None,
    task: Task = None,
    config: Config = None,
    drop: Drop = None,
    group: Group = None,
    time: Time = None,
    weight: Weight = None,
    key: Id = None,
    split: Split = None,
    as_json: AsJson = False,
) -> None:
    """Show how a table is read, and how its rows would be split. Tunes nothing."""
    from knntune.cli.progress import progress_bar
    from knntune.cli.reading import show_table
    from knntune.evaluation.leaks import describe_leaks, find_leaks
    from knntune.workflow.data import examine_data
    from knntune.workflow.settings import load_settings

    options = {
        "target": target,
        "task": task,
        "drop": drop,
        "group": group,
        "time": time,
        "weight": weight,
        "id": key,
    }
    settings = load_settings(config, table=options, study={"split": split})
    with progress_bar("Reading the table"):
        dependence = examine_data(data, settings)
    dataset, console = dependence.dataset, make_console(stderr=as_json)
    leaks = find_leaks(dataset)
    show_table(console, dataset, every_column=True)
    print_sentences(console, [dependence.describe(), *describe_leaks(leaks)])
    if as_json:
        print(json.dumps(dataset.summary() | {"split": dependence.summary(), "leaks": leaks}))


@app.command()
def ui(
    run_id: Annotated[str | None, Argument(help="A study. Default: the latest.")] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="Default: 5000, or a free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the link, as well as print it.")] = True,
) -> None:
    """Open MLflow's UI on a study's trials."""
    from knntune.tracking.server import remote_server, serve
    from knntune.tracking.store import find_runs
    from knntune.tracking.views import links

    study, _ = find_runs(run_id)
    console = make_console()

    def show_links(address: str) -> None:
        pages = links(study, address)
        print_lines(console, [f"{name + ':':<9}{link}" for name, link in pages.items()])
        if browser and console.is_terminal:
            launch(pages["Trials"])

    if address := remote_server():
        show_links(address)
    else:
        console.print("Starting MLflow's server. Ctrl-C stops it.")
        serve(port, show_links)


@app.command()
def export(
    run_id: Annotated[str, Argument(help="A study, any one trial, or a refit.")],
    out: Annotated[Path, Option(metavar="DIR", help="The MLflow model folder to write.")],
    register: Annotated[
        str | None, Option(metavar="NAME", help="Also put it in MLflow's registry.")
    ] = None,
    alias: Annotated[str, Option(help="The alias that --register points at it.")] = "champion",
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The study's table, if it has moved.")
    ] = None,
    if_better: Annotated[
        Path | None, Option(metavar="DATA", help="Move the alias only for a win on this file.")
    ] = None,
) -> None:
    """Write the model of a study, or of one trial, to a folder."""
    from knntune.cli.progress import progress_bar
    from knntune.cli.standings import show_contest
    from knntune.workflow.export import Registration, export

    if if_better and not register:
        raise UserError("--if-better decides whether an alias moves. Name the model in --register.")
    with progress_bar("Exporting"):
        done = export(
            run_id, out, data, Registration(register, alias, if_better) if register else None
        )
    if done.contest:
        show_contest(make_console(), done.contest)
        outcome = "moves to this model" if done.contest.winner == 0 else "stays where it was"
        print_lines(make_console(), [f"The alias {alias} {outcome}.", ""])
    print_sentences(make_console(stderr=True), (f"Warning: {text}" for text in done.warnings))
    print_lines(
        make_console(),
        [
            f"Wrote {out}: {done.model.describe()}.",
            *done.replaced,
            f"In MLflow it is {done.model_uri}",
            "It holds the training rows: share it as you would the table.",
        ],
    )


@app.command()
def evaluate(
    data: Labelled,
    models: Annotated[list[str], Argument(metavar="MODEL...", help=MODEL_HELP)],
    scoring: Scoring = None,
    positive: Positive = None,
    target: KnownTarget = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Score models on new labelled rows, and say which is best."""
    from knntune.cli import standings
    from knntune.cli.progress import progress_bar
    from knntune.workflow.evaluate import evaluate
    from knntune.workflow.models import read_model
    from knntune.workflow.settings import load_settings

    if (data / "MLmodel").exists() or str(data).startswith("models:"):
        raise UserError(f"{data} is a model. Give the labelled file first, and then the models.")
    settings = load_settings(
        config, table={"target": target}, study={"scoring": scoring, "positive": positive}
    )
    with progress_bar("Evaluating"):
        contest = evaluate(data, [(uri, read_model(uri)) for uri in models], settings)
    standings.show_contest(make_console(stderr=as_json), contest)
    if as_json:
        print(json.dumps(standings.as_json(contest)))


@app.command()
def refit(
    context: Context,
    model: Annotated[str, Argument(help=MODEL_HELP)],
    data: Labelled,
    out: Annotated[Path, Option(metavar="DIR", help="The MLflow model folder to write.")],
    target: KnownTarget = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model's settings on new rows, with no search."""
    from knntune.cli import refit_summary
    from knntune.cli.progress import progress_bar
    from knntune.workflow.refit import refit
    from knntune.workflow.settings import load_settings

    settings = load_settings(config, table={"target": target})
    with progress_bar("Fitting") as bar:
        done = refit(model, data, out, settings, bar.on_table)
    program = context.find_root().command_path
    refit_summary.show_refit(make_console(stderr=as_json), done, out, program)
    if as_json:
        print(json.dumps({"run_id": done.run_id, "model_uri": done.model_uri} | done.scores))


@app.command()
def predict(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    data: Annotated[Path, Argument(help=TABLE_HELP)],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="CSV or .parquet. Default: standard output.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each row's neighbours, and flag far rows.")
    ] = False,
    why: Annotated[
        bool, Option("--why", help="Add one sentence of explanation, without the lists.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")
    ] = None,
    config: Config = None,
) -> None:
    """Write each row's prediction, with its class probabilities or its 90% interval."""
    from knntune.cli.progress import progress_bar
    from knntune.workflow.predict import predict
    from knntune.workflow.settings import load_settings

    settings = load_settings(config).table
    # A live bar would draw over rows that go to the same terminal.
    with progress_bar("Predicting", live=out is not None or not sys.stdout.isatty()) as bar:
        notes = predict(
            model,
            data,
            out,
            settings,
            "neighbors" if explain else "reason" if why else "answer",
            keep or [],
            bar.on_rows,
        )
    print_sentences(make_console(stderr=True), notes)


@app.command()
def irrelevant(
    data: Annotated[
        Path | None, Argument(help=f"{TABLE_HELP} Default: the paper's two data sets.")
    ] = None,
    target: Target = None,
    task: Task = None,
    config: Config = None,
    drop: Drop = None,
    trials: Trials = None,
    pass_mark: Annotated[
        float, Option(metavar="MEAN", help="What passes, in the paper's test scores.")
    ] = 18,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Add random columns to a table, and see what they cost plain k-NN and knntune."""
    from knntune.cli.progress import progress_bar
    from knntune.workflow.settings import load_settings

    settings = load_settings(
        config,
        table={"target": target, "task": task, "drop": drop},
        study={"trials": trials, "seed": seed},
    )
    with progress_bar("Starting") as bar:
        from knntune.cli import noise_summary
        from knntune.workflow.irrelevant import irrelevant

        run_id, declines = irrelevant(data, pass_mark, settings, bar)
    noise_summary.show_declines(make_console(stderr=as_json), run_id, declines)
    if as_json:
        print(json.dumps(noise_summary.as_json(run_id, declines)))
