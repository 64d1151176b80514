"""Learners that only choose how vectors and texts are seen, and leave all features as they are."""

from knntune.learners.learner import Learner

MARGINS = Learner(
    "margins", "linear margins", basis="none", view="margins", needs=("text", "vector")
)
WHITENED = Learner("whitened", "whitened vectors", basis="none", view="whitened", needs=("vector",))
