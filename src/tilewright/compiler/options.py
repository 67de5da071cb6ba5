"""What can be chosen about a build."""

from __future__ import annotations

from pathlib import Path

from tilewright.frozen import frozen
from tilewright.settings import Settings


@frozen
class Options:
    settings: Settings
    search_dirs: tuple[Path, ...] = (Path(),)
    """Where to look for kernel objects and ELF files."""
    allow_missing_kernels: bool = False
    jobs: int = 1
    """How many cores an external compiler works on at once; 0 leaves it to Python's thread pool."""
    kernel_name: str = "MLIR_AIE"
    instance_name: str = "MLIRAIE"
    kernel_id: int = 0x901
    default_stack_size: int = 0
    cores_per_col: int = -1
    alloc_scheme: str = ""
    dynamic_objfifos: bool = True
    packet_sw_objfifos: bool = False
    ctrl_pkt_overlay: bool = False
    expand_load_pdis: bool = False
    load_pdi_to_ctrl_pkt: bool = False
    materialize: bool = True
    fold_ddr_addr_offset: bool = True
