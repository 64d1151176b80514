"""Everything that touches MLflow.

- `store`, `moving`, `database`: where runs go, and finding them again, also after a move.
- `runs`, `writer`, `outages`: a command's run, and the thread that writes to it through any outage.
- `recording`, `trial_runs`: one parent run for a study, one child for each trial.
- `views`, `server`: what the user sees in MLflow's UI, and the way there.
- `packaging`, `bundling`, `folders`: a fitted model as an MLflow model folder.
- `served`, `shortcuts`: what MLflow loads, and how input reaches it.
- `registry`: logged and registered models.

A served model imports this package, so this file imports nothing.
"""
