"""A second process, for work that would hold the GIL: imports, compiling, baselines and plots.

A thread would only take turns with the study. Jobs run in their order. Any that the process cannot
do, or that is given while there is none, is done here when its result is asked for.

multiprocessing's own workers would run the user's script again, and outlive a killed run.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, Self

from knntune.halting import Result, checkpoint

_POLLING = 0.1  # Seconds between looks at the clock.


class SecondProcess:
    """Until it is started, there is none."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._sender = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        paths = [str(Path(__file__).parents[1]), *sys.path]
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the run to handle.
            )

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
                self._sender.shutdown()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> "Pending[Result]":
        sent = None
        if self._process:
            sent = self._sender.submit(_ask, self._process, pickle.dumps((function, arguments)))
        return Pending(self, lambda: function(*arguments), sent)

    def prepare(self, name: str) -> "Pending[None]":
        """Import a module there, or call a `module:function`. Nothing need be imported here."""
        return self.submit(_prepare, name) if self._process else Pending(self, lambda: None, None)


class Pending(Generic[Result]):
    def __init__(
        self, owner: SecondProcess, here: Callable[[], Result], sent: Future[Any] | None
    ) -> None:
        self._owner, self._here, self._sent = owner, here, sent

    @property
    def is_under_way(self) -> bool:
        return bool(self._sent and not self._sent.done())

    def result(self) -> Result:
        """If the wait is called off, the process is closed, so that no later job is held up."""
        try:
            while self._sent and not wait([self._sent], _POLLING).done:
                checkpoint()
        except BaseException:
            self._owner.close()
            raise
        return self._sent.result() if self._sent and not self._sent.exception() else self._here()


def _ask(process: Any, job: bytes) -> Any:
    process.stdin.write(job)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _prepare(name: str) -> None:
    if callable(found := resolve_name(name)):
        found()


if __name__ == "__main__":  # It ends at the first error, or when its input does.
    import gc

    gc.set_threshold(200_000)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), answers)
        answers.flush()
