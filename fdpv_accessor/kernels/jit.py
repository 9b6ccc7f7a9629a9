"""The decorators through which every kernel is compiled."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral
from numba.extending import overload
from numpy.typing import NDArray

from .pipeline import AsPart, AsProgram

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
F = TypeVar("F", bound=Callable[..., Any])

_SHARED: dict[str, Any] = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
_ENTRY = _SHARED | {"nogil": True, "pipeline_class": AsProgram}
_ALLOCATING = _SHARED | {"_nrt": True, "no_cpython_wrapper": True, "pipeline_class": AsPart}
# Without the runtime there is no reference counting, which would dominate short loops.
_PLAIN = _ALLOCATING | {"_nrt": False}
# Sums and maxima only vectorise if they may be reordered and hold no NaN.
_VECTORISED = _PLAIN | {"fastmath": {"reassoc", "contract", "nsz", "nnan"}}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def entry(function: F) -> F:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    # numba keys its cache on the kernel's own file and would miss an edit to a callee.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return cast(F, numba.njit(cache=True, **_ENTRY)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(F, numba.njit(**_ENTRY)(function))


class _Inner(CPUDispatcher):
    """A function that only kernels can call."""

    def __call__(self, *args: Any) -> None:
        raise TypeError(f"Only kernels can call {self.__name__}. From Python, call its py_func.")

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile it once more for each constant that it is called with.
        return super().get_call_template([*map(unliteral, args)], kws)


def _inner(function: F, **options: Any) -> F:
    compiled = numba.njit(**options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled.__class__ = _Inner
    return cast(F, compiled)


def allocating(function: F) -> F:
    """A function for kernels that creates or returns arrays."""
    return _inner(function, **_ALLOCATING)


def plain(function: F) -> F:
    """A function for kernels that only reads and writes the arrays it is given."""
    return _inner(function, **_PLAIN)


def vectorised(function: F) -> F:
    """A `plain` function that reduces finite values, in any order."""
    return _inner(function, **_VECTORISED)


def inlined(function: F) -> F:
    """A `plain` function that is called for each sample or pair of segments."""
    return _inner(function, forceinline=True, **_PLAIN)


def per_model(allocates: bool = False) -> Callable[[F], F]:
    """A function whose body is picked, at compile time, by the class of its first argument.

    The decorated body serves every model that does not replace it through `implements`.
    """

    def decorate(default: F) -> F:
        generic = functools.singledispatch(default)
        options: Any = _ALLOCATING if allocates else _PLAIN | {"forceinline": True}

        @overload(generic, jit_options=options, strict=False)
        def choose(*types: Any) -> Any:
            return generic.dispatch(types[0].instance_class)

        return cast(F, generic)

    return decorate


def implements(generic: Any, model: type) -> Callable[[F], F]:
    """Make the decorated function `model`'s version of a `per_model` function."""
    return cast(Callable[[F], F], generic.register(model))
