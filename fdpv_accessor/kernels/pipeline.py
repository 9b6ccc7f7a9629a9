"""numba's compiler, less the work that our kernels do not need. It shortens the first call."""

import gc
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.compiler import Compiler, Flags

from .linking import Part, Program

# Kernels use no `with`, closures, comprehensions, array expressions or computed error messages.
UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
)


class _QuickFlags(Flags):
    """Flags are a key in each look-up of an operator, and numba's own all have the same hash."""

    def __hash__(self) -> int:
        return hash((self.nrt, self.forceinline))

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Flags) and self._values == other._values


class AsPart(Compiler):
    """For a function that only kernels call."""

    library: type = Part

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes[:] = [step for step in pipeline.passes if step[0] not in UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, func: Any) -> Any:
        self.state.flags = _QuickFlags(self.state.flags)
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class AsProgram(AsPart):
    """For a kernel that Python calls."""

    library = Program

    def compile_extra(self, func: Any) -> Any:
        # The compiler makes millions of objects and keeps them, so collecting only costs time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()
