"""From encoded rows to the points that are searched: scalers, and the learned metrics.

Each learned metric is a `Learner` in a file of its own. `lineage` fits them to a set of rows.
"""

from knntune.learners.boosting import BOOSTING
from knntune.learners.discriminant import DISCRIMINANT
from knntune.learners.forest import FOREST
from knntune.learners.linear import LINEAR
from knntune.learners.nonlinear import NONLINEAR
from knntune.learners.sparse import SPARSE
from knntune.learners.weights import WEIGHTS
from knntune.learners.wide_views import MARGINS, WHITENED

LEARNERS = {
    learner.name: learner
    for learner in (
        WEIGHTS,
        LINEAR,
        NONLINEAR,
        SPARSE,
        FOREST,
        DISCRIMINANT,
        BOOSTING,
        MARGINS,
        WHITENED,
    )
}
