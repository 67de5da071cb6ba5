"""Binds a function of the kernel library's C++ for the current device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from aie._errors import misuse
from aie.iron.kernel import ExternalFunction
from aie.iron.kernels.contract import KernelContract as KernelContract
from aie.iron.kernels.contract import Param as Param
from aie.iron.kernels.contract import TensorLayout as TensorLayout
from aie.iron.kernels.contract import Trace as Trace
from aie.utils._tolerance import Tolerance
from aie.utils.compile.jit.markers import In, Out
from tilewright import cache
from tilewright.kernels.toolchain import INCLUDE_DIR

FIXED_TILE = 1024
ONE_ROUNDING = Tolerance.bf16_ulps(1, atol=2.0**-126, note="a core flushes subnormals to zero")
APPROXIMATE = Tolerance.relative(0.128, 0.05, note="each step is rounded to bfloat16")

_BIT_WIDTHS = {"uint8": 8, "int16": 16, "int32": 32}


def array(size: int | tuple[int, ...], dtype: DTypeLike) -> Any:
    shape = size if isinstance(size, tuple) else (size,)
    return np.ndarray[shape, np.dtype[np.dtype(dtype).type]]  # type: ignore[misc, valid-type]


def integers(count: int) -> list[Any]:
    return [np.int32] * count


def current_arch() -> str:
    from aie.utils import get_current_device
    from aie.utils.compile import resolve_target_arch

    return resolve_target_arch(get_current_device())


def dtype_name(factory: str, parameter: str, dtype: DTypeLike, allowed: Collection[str]) -> str:
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = repr(dtype)
    if name not in allowed:
        spelt = " or ".join(n if n == "bfloat16" else f"np.{n}" for n in allowed)
        raise misuse(f"{factory}(): {parameter} must be {spelt}; unsupported dtype {name}")
    return name


def bit_width(factory: str, dtype: DTypeLike) -> int:
    return _BIT_WIDTHS[dtype_name(factory, "dtype", dtype, _BIT_WIDTHS)]


def require_fixed_tile(factory: str, tile_size: int) -> None:
    if tile_size != FIXED_TILE:
        raise misuse(
            f"{factory}(): tile_size must be {FIXED_TILE}, but is {tile_size}",
            help=f"this kernel takes no length, so cut the data into tiles of {FIXED_TILE}",
        )


def require_multiple(factory: str, tile_size: int, multiple: int) -> None:
    require_sizes(factory, multiple, tile_size=tile_size)


def require_sizes(factory: str, multiple: int, **sizes: int) -> None:
    for name, size in sizes.items():
        if size <= 0 or size % multiple:
            raise misuse(f"{factory}(): {name} must be a positive multiple of {multiple}")


def require_npu2(factory: str) -> None:
    if current_arch() != "aie2p":
        raise NotImplementedError(f"{factory}() needs bfp16, which only npu2's cores have")


def contract_of(
    roles: str, reference: Callable[..., Any], tolerance: Tolerance, count: int = 0, **more: Any
) -> KernelContract:
    """A letter for each argument: `i` in, `o` out, `p` a parameter, and `n` the `count`."""
    counts = ((roles.index("n"), count),) if "n" in roles else ()
    return KernelContract(
        tuple({"i": In, "o": Out}.get(letter, Param) for letter in roles),
        reference,
        tolerance,
        trace=Trace.whole_call(),
        **{"parameter_bindings": counts, **more},
    )


def _kernel_source(arch: str, subdir: str, filename: str) -> Path:
    """A file of the library, or `filename` itself if that is a whole path."""
    library = INCLUDE_DIR / "aie_kernels"
    for folder in (subdir, "aie2", "aie2p", "generic"):
        if (library / folder / filename).exists():
            return library / folder / filename
    return library / arch / filename  # Projects install kernels of their own there.


@functools.lru_cache(maxsize=1024)
def _bound(
    kind: type[ExternalFunction],
    symbol: str,
    file: str,
    types: tuple[Any, ...],
    flags: tuple[str, ...],
    shared_object: str | None,
    arch: str,
) -> ExternalFunction:
    # The prefix lets one design use a kernel with several sets of parameters.
    prefix = None if shared_object else cache.content_key(symbol, file, repr(types), *flags)[:8]
    return kind(
        symbol,
        object_file_name=shared_object or f"{symbol}_{prefix}.o",
        source_file=str(_kernel_source(arch, arch, file)),
        arg_types=list(types),
        compile_flags=list(flags),
        symbol_prefix=prefix,
    )


def bind(
    symbol: str,
    file: str,
    types: Sequence[Any],
    *flags: str,
    shared_object: str | None = None,
    kind: type[ExternalFunction] = ExternalFunction,
    contract: KernelContract | None = None,
) -> ExternalFunction:
    """Equal requests give the same function. Those that name one `shared_object` compile once."""
    function = _bound(kind, symbol, file, tuple(types), flags, shared_object, current_arch())
    if contract:
        contract.validate_types(types)
        function.contract = contract
    return function


# Projects bind kernels of their own with mlir-aie's helpers, so those keep their names.
_detect_arch = current_arch


def _include_dirs() -> list[str]:
    return [str(INCLUDE_DIR)]


def _default_source_path(filename: str, subdir: str | None = None) -> Path:
    return _kernel_source(current_arch(), subdir or current_arch(), filename)


def _make_extern(
    func_name: str,
    source_path: Path | str,
    arg_types: Sequence[Any],
    *,
    compile_flags: Sequence[str] | None = None,
    use_chess: bool = False,
    shared_object_file_name: str | None = None,
    contract: KernelContract | None = None,
) -> ExternalFunction:
    source, flags = str(Path(source_path).absolute()), compile_flags or ()
    return bind(
        func_name,
        source,
        arg_types,
        *flags,
        shared_object=shared_object_file_name,
        contract=contract,
    )
