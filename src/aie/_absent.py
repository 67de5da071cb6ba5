"""What mlir-aie has and we lack. Asking for it is an error that says what to use instead."""

from __future__ import annotations

import opcode
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

_XRT = "use aie.utils.DefaultNPURuntime and iron.tensor, which run the same designs through XRT"
_OWN_SOURCE = "pass its C++ source to an ExternalFunction"
_ARGUMENT = "host memory has no fixed address: make it an argument of the Runtime, and slice that"
_WHOLE_TRACE = "use configure_trace and start_trace, or a Program's enable_trace"
_LOCATED = "errors name the design's line; get_asm(enable_debug_info=True) gives each op's"
_KERNEL_DESIGN = "use design, sample_inputs and upload of aie.iron.algorithms.kernel_design"

MODULES = {
    "aie.dialects.aievec": "write vector code as a C++ kernel, and pass it to an ExternalFunction",
    "aie.execution_engine": "run the design with iron.jit, or a kernel with tilewright.run_kernel",
    "aie.helpers.sourceloc": _LOCATED,
    "aie.iron.dataflow.persistentbuffer": "use an ObjectFifo with init_values, or a Buffer on a "
    "memory tile with a TileDma",
    "aie.iron.experimental": "use aie.iron.algorithms, or Workers and ObjectFifos",
    "aie.iron.external_buffer": _ARGUMENT,
    **{
        f"aie.iron.kernels.{name}": _OWN_SOURCE for name in ("flm_gemma4", "fused", "moe", "sample")
    },
    **{
        f"aie.iron.hostruntime.{name}": "import its public names from aie.iron"
        for name in ("config", "kernelrunner", "xrtruntime")
    },
    "aie.iron.placeable": "give the object a Tile, or leave that to the compiler",
    "aie.utils.get_trace_summary": "run `python -m aie.utils.trace.get_trace_summary`",
    "aie.utils.parse_eventIR": "use aie.utils.trace.parse",
    "aie.utils.compile.readobj": "use `tilewright inspect` or `llvm-nm`",
    "aie.utils.compile.remarks": "`tilewright objdump` lists a kernel's machine code, and "
    "tilewright.run_kernel counts its cycles",
    "aie.utils.hostruntime.hrxruntime": _XRT,
    "aie.utils.hostruntime.hsaruntime": _XRT,
    "aie.utils.kernel_harness": _KERNEL_DESIGN,
    "aie.utils.readable_ir": _LOCATED,
}

#: For each module or class, patterns of names with spaces between. Its `__getattr__` is `refusing`.
NAMES = {
    "aie.dialects.aie": {
        """aie_llvm_link generate_bcf generate_cdo generate_control_packets generate_xaie
        translate_mlir_to_llvmir translate_npu_to_binary""": "run `aie-translate` or `aiecc`",
        "transaction_binary_to_mlir": "run `txn2mlir`",
    },
    "aie.helpers.errors": {
        """attach_tool_location compile_error_from_output design_boundary design_error
        filter_internal_frames mlir_error_to_python""": _LOCATED,
    },
    "aie.iron": {
        "DispatchTime": "use CompileTime, or a ScratchpadParameter to change a value between runs",
        "DmaEndpoint FlowEndpoint": "give Flow and DmaChannel the numbers of their channels",
        "ExternalBuffer": _ARGUMENT,
        "PersistentBuffer": MODULES["aie.iron.dataflow.persistentbuffer"],
        "TileDmaTask": "use dma_configure_task of aie.dialects.aiex",
    },
    "aie.iron.algorithms": {"KernelDesign": _KERNEL_DESIGN},
    "aie.iron.compile": {"merge_object_files": "put the objects in an archive with `llvm-ar`"},
    "aie.iron.device": {"NPU3*": "designs are compiled for NPU1 and NPU2"},
    "aie.iron.kernels": {
        """experts* flm_gemma4_* fused_mm* gelu_erf* mha* patch_positions*
        prefill_fv* resample_* resize* router_top_k* sample_*""": _OWN_SOURCE,
    },
    "aie.iron.kernels.activation": {"gelu_erf*": _OWN_SOURCE},
    "aie.utils.benchmark": {
        """CompletionCores cpu_wait_us other_npu_users run_interleaved
        wait_idle""": "time each design with run_iters, or compare them with tilewright.tune",
        "kernel_tree_digest peano_version": "provenance() names the release and the back end",
    },
    "aie.utils.ml.DataShaper": {"get_dim_steps": "describe the walk with a TensorAccessPattern"},
    "aie.utils.trace": {"configure_*_aie2": _WHOLE_TRACE},
    "aie.utils.trace.setup": {"configure_*_aie2 push_bd_to_task_queue": _WHOLE_TRACE},
}

_MACHINERY = ("aie", "importlib", "runpy")


def _lack(name: str) -> str:
    return f"Tilewright lacks mlir-aie's '{name}'"


def _failed_import(name: str, advice: str) -> ImportError:
    import traceback

    from tilewright.diagnostics import Location, MissingName

    lines = (
        Location(frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _MACHINERY
    )
    return MissingName(_lack(name), next(lines, None), help=advice)


class AbsentModules:
    """The last finder that Python asks, so it sees only imports that would fail anyway."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in MODULES:
            raise _failed_import(name, MODULES[name])


def _matches(name: str, word: str) -> bool:
    return fnmatchcase(name, word) if "*" in word else name == word


def refusing(owner: str, find: Callable[[str], Any] | None = None) -> Callable[[str], Any]:
    """The `__getattr__` of a key of `NAMES`. What `find` gives comes first."""

    def attribute(name: str) -> Any:
        try:
            if find is None:
                raise AttributeError(f"'{owner}' has no attribute '{name}'")
            return find(name)
        except AttributeError:
            rows = ((word, text) for words, text in NAMES[owner].items() for word in words.split())
            advice = next((text for word, text in rows if _matches(name, word)), None)
            if advice is None:
                raise
        # `hasattr` needs an AttributeError, but `from ... import` would discard its text.
        caller = sys._getframe(1)
        if opcode.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM":
            raise _failed_import(name, advice)
        raise AttributeError(f"{_lack(name)}; {advice}")

    return attribute
