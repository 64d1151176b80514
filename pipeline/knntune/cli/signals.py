"""What Ctrl-C, SIGTERM and a closed terminal do."""

import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from knntune.halting import Stop

INTERRUPTED = 130  # The exit status.
# `mlflow run` follows a Ctrl-C with its own SIGTERM, and users press twice. Within this many
# seconds, that is still one request.
_SAME_REQUEST = 2.0


def unwinding() -> AbstractContextManager[None]:
    """As for Ctrl-C, so that runs are ended and half-written files are removed."""
    return _handled(signal.default_int_handler)


def winding_up(stop: Stop, has_winner: Callable[[], bool]) -> AbstractContextManager[None]:
    """End with the best model so far. Without one, or if asked again later, just unwind."""
    first, terminals = math.inf, [stream for stream in (1, 2) if os.isatty(stream)]

    def handle(number: int, _: object) -> None:
        nonlocal first
        if signal.Signals(number).name == "SIGHUP":  # Printing would fail, and cost the model.
            for stream in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        again, first = stop.requested, min(first, monotonic())
        stop.request()
        if monotonic() - first > _SAME_REQUEST or not (again or has_winner()):
            os.write(2, b"Stopping at once.\n")  # print() may be what was interrupted.
            raise KeyboardInterrupt

    return _handled(handle)


@contextmanager
def _handled(handler: Callable[..., object]) -> Iterator[None]:
    numbers = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    # nohup is respected. A shell's `&` ignores SIGINT too, but `kill -INT` should still stop us.
    heard = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    heard *= threading.current_thread() is threading.main_thread()  # No other thread hears any.
    before = {number: signal.signal(number, handler) for number in heard}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, signal.SIG_DFL if earlier is None else earlier)
