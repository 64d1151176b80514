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
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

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

    def start(self, *ahead: str) -> None:
        """It first imports each of these modules, or calls each `module:function`."""
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *ahead],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | variables,
                start_new_session=True,  # Ctrl-C is for the run to handle.
            )

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
                self._sender.shutdown()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Returns a call that waits for the result."""
        here = partial(function, *arguments)
        if not self._process:
            return here
        sent = self._sender.submit(_ask, self._process, pickle.dumps(here))

        def result() -> Result:
            try:
                while not wait([sent], _POLLING).done:
                    checkpoint()
            except BaseException:  # The job has been called off, and must hold up no later one.
                self.close()
                raise
            return here() if sent.exception() else sent.result()

        return result


def _ask(process: Any, job: bytes) -> Any:
    process.stdin.write(job)
    process.stdin.flush()
    return pickle.load(process.stdout)


if __name__ == "__main__":  # It ends at the first error, or when its input does.
    import gc

    gc.set_threshold(200_000)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    for call in filter(callable, map(resolve_name, sys.argv[1:])):
        call()
    while True:
        pickle.dump(pickle.load(sys.stdin.buffer)(), answers)
        answers.flush()
