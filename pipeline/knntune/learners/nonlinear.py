"""A linear map of the weighted features, with a hidden layer beside it."""

from functools import partial

from knntune.learners.learner import Learner
from knntune.learners.network import MOST_DIMENSIONS, Network, learn_network

NONLINEAR = Learner(
    "nonlinear",
    "learned nonlinear map",
    fit=partial(learn_network, relu_units=96, steps=64),
    transform=Network,
    most_dimensions=MOST_DIMENSIONS,
    is_slow=True,
)
