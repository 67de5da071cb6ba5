"""The `@iron.jit` decorator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, overload

from aie._errors import wrong_type
from aie.utils.callabledesign import CallableDesign
from aie.utils.compile.jit.compilabledesign import CONFIG_NAMES


@overload
def jit(mlir_generator: Callable[..., Any], **options: Any) -> CallableDesign: ...
@overload
def jit(mlir_generator: None = None, **options: Any) -> Callable[[Any], CallableDesign]: ...
def jit(mlir_generator: Any = None, **options: Any) -> Any:
    """Makes a design function compile and run when called.

    `options` are those of `CompilableDesign`, `trace_config`, and values for the function's
    CompileTime parameters.
    """
    if mlir_generator is None:
        return functools.partial(jit, **options)
    options.pop("is_placed", None)  # Whether the function returns its module shows when it runs.
    config = {
        name: options.pop(name) for name in (*CONFIG_NAMES, "trace_config") if name in options
    }
    design = CallableDesign(mlir_generator, compile_kwargs=options, **config)
    if callable(mlir_generator):
        _check_parameters(design, inspect.signature(mlir_generator))
        functools.update_wrapper(design, mlir_generator, updated=())
    return design


def _check_parameters(design: CallableDesign, signature: inspect.Signature) -> None:
    parts = design.compilable
    for name in parts.compile_kwargs.keys() - parts.compile_params:
        raise wrong_type(
            f"'{name}' is neither an option of @iron.jit nor a CompileTime parameter of "
            f"'{parts.generator_name}'",
            help=f"the options are {', '.join(CONFIG_NAMES)} and trace_config",
        )
    for name in parts.scalar_params if parts.tensor_params or parts.compile_params else ():
        if signature.parameters[name].kind < inspect.Parameter.VAR_POSITIONAL or (
            signature.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        ):
            raise wrong_type(
                f"the parameter '{name}' of '{parts.generator_name}' is neither a tensor nor known "
                "when compiling",
                help="annotate it as In, Out, InOut or CompileTime[...]",
            )
