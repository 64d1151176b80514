"""How kernels are compiled and cached.

Kernels are serial and release the GIL; `knntune.threads` spreads them over cores. They allocate
nothing, so they are compiled without reference counting. Nothing compiles until it is called.

Left to itself, Numba turns every step into optimised machine code that nothing calls, and then does
so again inside each caller. Here a step is only translated, and its kernel is optimised once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numba
from llvmlite.binding import Linkage
from numba import types
from numba.core import compiler, event
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, typeof_impl
from numpy.typing import NDArray

from knntune.neighbors.kernel_cache import PACKAGE, KernelCache, digest_of_code

Named = TypeVar("Named")

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Any) -> Any:
    """Compile an entry point that Python calls, and keep it on disk."""
    # Two versions of this package may be loaded at once, and their symbols must differ.
    function.__qualname__ += f"_{digest_of_code(function.__code__.co_filename)}"
    compiled = numba.njit(function, nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)
    compiled._cache = KernelCache(function.__qualname__)
    return compiled


def step(function: Any, **options: bool) -> Any:
    """Compile a function that only kernels call."""

    @cache
    def translated(arguments: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        target = cpu_target.target_context
        own = {"nopython": True, "no_cpython_wrapper": True}
        cpu_target.options.parse_as_flags(flags, _OPTIONS | own | options)
        flags.no_compile, library = True, _StepLibrary(target.codegen(), function.__name__)
        return compiler.compile_extra(
            target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, _: Any) -> Any:
            return translated(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = translated(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    return function


inlined = partial(
    step, forceinline=True
)  # For an inner loop, whose vectors must stay in registers.


def record(kind: type[Named]) -> type[Named]:
    """Let steps pass a named tuple whole. Numba would spell out seven arguments for each array."""
    # Numba tells named tuples apart by name, and a model may load a second copy of this package.
    kind.__name__ += PACKAGE
    typeof_impl.register(kind, lambda value, c: _Record([typeof_impl(v, c) for v in value], kind))
    return kind


class _Record(types.NamedTuple):
    pass


@register_model(_Record)
class _RecordModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _StepLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Numba's first round of passes only serves reference counts."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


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
