"""The compiler that Triton sees. It stops at TTIR: the design needs the launch's grid and sizes."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import Any

from triton._C.libtriton import ir, passes
from triton.backends.compiler import BaseBackend

from tilewright.cache import content_key
from tilewright.frozen import frozen

NAME = "tilewright"
_SHAPE_TTIR = ("compiler.py", "libdevice.py")


@frozen
class Options:
    """What Triton asks of every back end. The settings for GPUs are taken and have no effect."""

    num_warps: int = 1
    num_ctas: int = 1
    num_stages: int = 1
    maxnreg: int | None = None
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    launch_pdl: bool = False
    warp_size: int = 1
    arch: str | None = None
    debug: bool = False
    sanitize_overflow: bool = False
    enable_fp_fusion: bool = True
    launch_cooperative_grid: bool = False
    extern_libs: None = None
    ir_override: str | None = None
    instrumentation_mode: str = ""
    fpsan_homomorphic_casts: bool = False
    supported_fp8_dtypes: tuple[str, ...] = ()
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    default_dot_input_precision: str = "ieee"
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0
    backend_name: str = NAME

    def hash(self) -> str:
        return content_key(repr(self))


def _simplify(module: Any, metadata: dict[str, Any]) -> Any:
    manager = ir.pass_manager(module.context)
    passes.common.add_inliner(manager)
    passes.ttir.add_rewrite_tensor_descriptor_to_pointer(manager)
    passes.common.add_canonicalizer(manager)
    passes.common.add_cse(manager)
    passes.common.add_symbol_dce(manager)
    manager.run(module, "simplify")
    metadata.update(name=module.get_entry_func_name(), shared=1)
    return module


def _generic_text(module: Any, metadata: dict[str, Any]) -> bytes:
    """An attribute with no dialect fails verification, upon which MLIR prints its generic form."""
    module.set_attr("generic", ir.builder(module.context).get_int32_attr(1))
    return str(module).encode()


class Backend(BaseBackend):  # type: ignore[misc]
    binary_ext = "generic"

    @staticmethod
    def supports_target(target: Any) -> bool:
        return bool(target.backend == NAME)

    def hash(self) -> str:
        return content_key(*(Path(__file__).with_name(name).read_bytes() for name in _SHAPE_TTIR))

    def parse_options(self, options: dict[str, Any]) -> Options:
        names = {field.name for field in fields(Options)}
        return Options(**{k: v for k, v in options.items() if k in names and v is not None})

    def add_stages(self, stages: dict[str, Any], options: Options, language: Any = None) -> None:
        stages["ttir"] = _simplify
        # Scripts for Triton-XDNA save the stage of this name. Here it is the TTIR again.
        stages["ttsharedir"] = lambda module, metadata: module
        stages[self.binary_ext] = _generic_text

    def load_dialects(self, context: Any) -> None:
        """Triton's own dialects are enough."""

    def get_module_map(self) -> dict[str, Any]:
        from tilewright.triton import libdevice

        homes = ("extra", "extra.cuda", "extra.hip")
        return {f"triton.language.{home}.libdevice": libdevice for home in homes}

    def get_codegen_implementation(self, options: Options) -> dict[str, Any]:
        return {"min_dot_size": lambda left, right: (1, 1, 1)}

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()
