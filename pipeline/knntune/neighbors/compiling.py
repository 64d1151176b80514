"""How kernels are compiled and cached.

Kernels are serial and release the GIL; `knntune.threads` spreads them over cores. They allocate
nothing, so they are compiled without reference counting. Nothing compiles until it is called.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Any) -> Any:
    """Compile an entry point that Python calls, and keep it on disk if a folder is writable."""
    # Numba names its cache after the function and misses edits to the helpers in other files.
    # Those that kernels share therefore all lie in this package.
    function.__qualname__ += f"_{_digest_of_helpers()}"
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:
        return numba.njit(function, nogil=True, **_OPTIONS)


def step(function: Any) -> Any:
    """Compile a function that only kernels call."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Any) -> Any:
    """Compile a step of an inner loop, whose vectors must stay in registers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Numba compiles again for read-only input, so all input is made so."""
    view = array.view()
    view.flags.writeable = False
    return view


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back once, from the compiling thread, if a kernel is not in the cache."""
    once = cache(callback)

    class Listener(event.Listener):
        def on_start(self, event: object) -> None:
            once()

        def on_end(self, event: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@cache
def _digest_of_helpers() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
