"""What a label means: how it is read, averaged, answered and tested.

`task` says what a task must do, and `choice` tells one from a file's label.
"""

from knntune.tasks.classification import Classification
from knntune.tasks.regression import Regression
from knntune.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}
