"""Compiled kernels on disk, once for each machine and version of their code.

Numba's own cache lies beside the source, so each model's copy of this package would compile anew.
It also misses edits to the steps in other files. Here a kernel's file is named after its code, its
arguments and the machine, and does not say under which name the package was imported.
"""

import hashlib
import os
import pickle
import sys
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from knntune.caching import cache_folder, keep

PACKAGE = __name__.partition(".")[0]


@cache
def digest_of_code(file: str) -> str:
    """Of a kernel's file and of this folder, where the steps that kernels share all lie."""
    own = Path(file).read_text(encoding="utf-8")
    return _digest(_shared_code(), own.replace(f"from {PACKAGE}", ""))


@cache
def _shared_code() -> str:
    texts = (
        path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))
    )
    return _digest(*(text.replace(f"from {PACKAGE}", "") for text in texts))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class KernelCache(NullCache):
    """If the folder cannot be written or a file is damaged, the kernel is just compiled again."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, arguments: Any, context: Any) -> Any:
        try:
            saved = _Unpickler(BytesIO(self._file(arguments, context).read_bytes())).load()
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *saved)

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        _Pickler(stream := BytesIO()).dump(compiled._reduce())
        keep(self._file(arguments, compiled.target_context), stream.getvalue())

    def _file(self, arguments: Any, context: Any) -> Path:
        machine = context.codegen().magic_tuple(), numba.__version__, sys.version_info[:2]
        types = _digest(str(arguments).replace(f"{PACKAGE}(", "("))
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder())
        return folder / f"{self._name}_{_digest(machine)}_{types}.kernel"


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: object) -> list[str] | None:
        if isinstance(value, str) and value.startswith(f"{PACKAGE}."):
            return value.split(".")[1:]
        return None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, module: list[str]) -> str:
        return ".".join([PACKAGE, *module])
