"""The decorators through which every kernel is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

# An unsigned index cannot count from the end, so a loop over it has no branch and vectorises.
index: Any = np.uint64

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    # Sums vectorise only if they may be reordered. Kernels get no NaN.
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
    # Kernels make no arrays. Counting references would cost time at each call, and to compile.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_IN_ORDER = _OPTIONS | {"fastmath": False}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel[F: Callable[..., Any]](function: F, options: dict[str, Any] = _OPTIONS) -> F:
    """A function that Python calls: cached on disk, and run without the GIL."""
    # numba keys its cache on the kernel's own file, and would miss an edit to a helper.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(F, numba.njit(nogil=True, **options)(function))


def scalar_kernel[F: Callable[..., Any]](function: F) -> F:
    """A `kernel` whose loops are short, as those of a `scalar` are."""
    return kernel(function, _IN_ORDER)


def allocating_kernel[F: Callable[..., Any]](function: F) -> F:
    """A `kernel` that may make arrays."""
    return kernel(function, _OPTIONS | {"_nrt": True})


def helper[F: Callable[..., Any]](function: F) -> F:
    """A function that is inlined in the kernels that call it, and is plain Python elsewhere."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def scalar[F: Callable[..., Any]](function: F) -> F:
    """A `helper` whose loops are short. Its sums keep their order, so they are not vectorised,
    which would only cost time to compile."""
    return cast(F, register_jitable(forceinline=True, **_IN_ORDER)(function))


def routine[F: Callable[..., Any]](function: F) -> F:
    """A `helper` that is too long to inline. Kernels may run each other's copy of it, so its sums
    keep their order: else results would depend, in the last digit, on what was in the cache."""
    return cast(F, register_jitable(**_IN_ORDER)(function))


def frozen(values: NDArray[Any]) -> Floats:
    """A contiguous, read-only view. numba compiles anew for each other form of array."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.setflags(write=False)
    return view
