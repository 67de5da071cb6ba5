"""IRON: designs as workers on cores, queues between them, and a sequence of host transfers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aie._absent import refusing
from tilewright.collector import importing
from tilewright.lazy import on_first_use

with importing("aie.iron.program"):
    from aie.iron.buffer import Buffer
    from aie.iron.configuration import DeviceConfiguration
    from aie.iron.dataflow import ObjectFifo, PadDims, StreamDims
    from aie.iron.dtype import dtype_to_str, str_to_dtype
    from aie.iron.kernel import ExternalFunction, Kernel
    from aie.iron.program import Program
    from aie.iron.runtime import Runtime, RuntimeData, Task, TaskGroup, sync_parameters
    from aie.iron.worker import Worker, WorkerRuntimeBarrier
    from aie.utils import (
        arange,
        ceildiv,
        ensure_current_device,
        full,
        get_current_device,
        ones,
        rand,
        randint,
        set_current_device,
        set_tensor_class,
        tensor,
        zeros,
        zeros_like,
    )
    from aie.utils.callabledesign import CallableDesign
    from aie.utils.compile.jit import (
        CompilableDesign,
        CompileTime,
        In,
        InOut,
        Out,
        compile_context,
        compileconfig,
        get_compile_arg,
    )
    from aie.utils.jit import jit

if TYPE_CHECKING:
    from aie.iron import algorithms, kernels
    from aie.iron.config import detect_npu_device as detect_npu_device
    from aie.iron.dataflow import (
        Acquire,
        Bd,
        BdIteration,
        CascadeFlow,
        DmaChannel,
        Flow,
        ObjectFifoPool,
        PacketDest,
        PacketFlow,
        PoolSegment,
        Release,
        TileDma,
    )
    from aie.iron.globalbuffer import GlobalBuffer as GlobalBuffer
    from aie.iron.localbuffer import LocalBuffer as LocalBuffer
    from aie.iron.lock import Lock
    from aie.iron.scratchpad_parameter import ScratchpadParameter
else:
    _find, __dir__ = on_first_use(
        __name__,
        {
            "aie.iron.algorithms": "algorithms",
            "aie.iron.config": "config detect_npu_device",
            "aie.iron.controlflow": "controlflow",
            "aie.iron.dataflow": """Acquire Bd BdIteration CascadeFlow DmaChannel Flow
                ObjectFifoPool PacketDest PacketFlow PoolSegment Release TileDma""",
            "aie.iron.globalbuffer": "globalbuffer GlobalBuffer",
            "aie.iron.kernels": "kernels",
            "aie.iron.localbuffer": "localbuffer LocalBuffer",
            "aie.iron.lock": "lock Lock",
            "aie.iron.scratchpad_parameter": "scratchpad_parameter ScratchpadParameter",
        },
    )
    __getattr__ = refusing(__name__, _find)

__all__ = [
    "Acquire",
    "Bd",
    "BdIteration",
    "Buffer",
    "CallableDesign",
    "CascadeFlow",
    "CompilableDesign",
    "CompileTime",
    "DeviceConfiguration",
    "DmaChannel",
    "ExternalFunction",
    "Flow",
    "In",
    "InOut",
    "Kernel",
    "Lock",
    "ObjectFifo",
    "ObjectFifoPool",
    "Out",
    "PacketDest",
    "PacketFlow",
    "PadDims",
    "PoolSegment",
    "Program",
    "Release",
    "Runtime",
    "RuntimeData",
    "ScratchpadParameter",
    "StreamDims",
    "Task",
    "TaskGroup",
    "TileDma",
    "Worker",
    "WorkerRuntimeBarrier",
    "algorithms",
    "arange",
    "ceildiv",
    "compile_context",
    "compileconfig",
    "dtype_to_str",
    "ensure_current_device",
    "full",
    "get_compile_arg",
    "get_current_device",
    "jit",
    "kernels",
    "ones",
    "rand",
    "randint",
    "set_current_device",
    "set_tensor_class",
    "str_to_dtype",
    "sync_parameters",
    "tensor",
    "zeros",
    "zeros_like",
]
