"""Compiling a kernel and all that it calls as one program.

numba optimises every function and turns it into machine code, then does so again inside each of
its callers. For kernels as deep as ours that is a third of the time to compile. It also leaves
several versions of a sum, which round differently, and which one runs depends on what was
compiled first. So inner functions stay unoptimised IR here, and each entry gets private copies.

This leans on numba's code libraries, which are not public: see the bound in pyproject.toml.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary


class Part(JITCodeLibrary):
    """IR that is only ever linked into a caller."""

    codegen: Any = SimpleNamespace(set_env=lambda name, env: None)

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class Program(JITCodeLibrary):
    """A kernel with its parts, optimised as a whole."""

    def finalize(self) -> None:
        # The linker keeps a function only if it has met a call to it, so callers come first.
        needed: dict[Any, None] = {}
        _add_callees(self, needed)
        self._linking_libraries = list(reversed(needed))
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and "fdpv_accessor" in function.name:
                function.linkage = "internal"
        super()._optimize_final_module()


def _add_callees(library: Any, needed: dict[Any, None]) -> None:
    """Add each library that this one needs, after those that it needs in turn."""
    for callee in library._linking_libraries:
        if callee not in needed:
            if isinstance(callee, Part):  # any other has its callees linked in
                _add_callees(callee, needed)
            needed[callee] = None
