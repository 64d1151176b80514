"""A table with its label read by a task: the `Dataset` that everything above works on."""
