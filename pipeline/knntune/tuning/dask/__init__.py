"""Trials on a Dask cluster.

The driver keeps Optuna and MLflow. Each worker gets the table once, and then runs two kinds of task
on one thread each: fitting a step of a fold's embedding, and scoring a geometry on a fold. A step
is the input of the steps and scores that follow it, so Dask fits it once and passes it around, and
runs again whatever a lost worker held.

- `driver`: connecting, and checking the cluster.
- `scorer`: a study's tasks.
- `worker`: what runs on the workers and on the scheduler.
"""
