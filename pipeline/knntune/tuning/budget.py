"""The time that a run has left, and how it is shared out.

Trials, refits, test rows and baselines can each be cut short, and run within a share of the time.
What cannot, such as saving the model, has its time kept back.
"""

import math
from contextlib import AbstractContextManager
from time import monotonic

from knntune.halting import halting

# After a stop, the work that can be cut short gets this many seconds.
GRACE = 4.0


class Budget:
    """Counts from when it is made."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = limit
        self.closing = 0.0  # Seconds kept back for what comes last.
        self.kept = 0.0  # And for other work that has been promised.
        self.has_winner = False  # From then on, a stop still ends with a model.
        self._started, self._stopped = monotonic(), math.inf

    @property
    def stopped(self) -> bool:
        return self._stopped < math.inf

    def stop(self) -> None:
        """End the trials now, and hurry through the rest. A signal handler may call it."""
        self._stopped = min(self._stopped, monotonic())

    def left(self) -> float:
        end = self._started + (self.limit or math.inf)
        return min(end, self._stopped + GRACE + self.closing) - monotonic()

    def spare(self) -> float:
        return self.left() - self.closing - self.kept

    def share(self, fraction: float) -> AbstractContextManager[None]:
        """A block that is left once it has had this fraction of the spare time."""
        start = monotonic()

        def is_due() -> bool:
            spent = monotonic() - start
            return spent > fraction * (spent + self.spare())

        return halting(is_due)
