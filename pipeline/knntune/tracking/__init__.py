"""Everything that touches MLflow.

- `store`, `moving`: where runs go, and finding them again, also in a folder that has moved.
- `runs`, `writer`, `outages`: a command's run, and the thread that writes to it through any outage.
- `recording`, `trials`: one parent run for a study, one child for each trial.
- `description`, `views`, `server`: what the user sees in MLflow's UI, and the way there.
- `packaging`, `bundling`, `layout`: a fitted model as an MLflow model folder.
- `served`, `shortcuts`: what MLflow loads, and how input reaches it.
- `registry`: logged and registered models.

A served model imports this package, so this file imports nothing.
"""
