"""A linear map of the weighted features, which finds directions that no one column has."""

from functools import partial

from knntune.learners.learner import Learner
from knntune.learners.network import MOST_DIMENSIONS, Network, learn_network

LINEAR = Learner(
    "linear",
    "learned linear map",
    fit=partial(learn_network, relu_units=0, steps=32),
    transform=Network,
    most_dimensions=MOST_DIMENSIONS,
    is_slow=True,
    by_default=False,  # The other maps stand in for it.
)
