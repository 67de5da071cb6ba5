"""The numbered events that each module of an AIE2 or AIE2P tile can trace, count or broadcast."""

from __future__ import annotations

from functools import cache

from tilewright.target.kinds import Arch

#: The type in the header of a trace packet, by the module that sent it.
TRACE_PACKET_TYPES = {"core": 0, "memory": 1, "shim": 2, "memory_tile": 3}


def _each(pattern: str, count: int, first: int = 0) -> str:
    return " ".join(pattern.replace("#", str(n)) for n in range(first, count))


def _basic(counter: str, counters: int) -> str:
    return (
        f"NONE TRUE GROUP_0 TIMER_SYNC TIMER_VALUE_REACHED {_each(counter, counters)} "
        f"{_each('COMBO_EVENT_#', 4)} {_each('EDGE_DETECTION_EVENT_#', 2)}"
    )


def _dma(channel: str) -> str:
    both = [(what, what) for what in ("START_TASK", "FINISHED_BD", "FINISHED_TASK", "STALLED_LOCK")]
    both += [("STREAM_STARVATION", "STREAM_BACKPRESSURE")]
    both += [("MEMORY_BACKPRESSURE", "MEMORY_STARVATION")]
    return "GROUP_DMA_ACTIVITY " + " ".join(
        f"{_each(f'DMA_S2MM_{channel}_{inward}', 2)} {_each(f'DMA_MM2S_{channel}_{outward}', 2)}"
        for inward, outward in both
    )


def _locks(lock: str, released: str, count: int) -> str:
    pattern = f"{lock}_ACQ_EQ {lock}_ACQ_GE {released}_REL {lock}_EQUAL_TO_VALUE"
    return f"GROUP_LOCK {_each(pattern, count)}"


def _ecc(memory: str) -> str:
    kinds = ("SCRUB_CORRECTED", "SCRUB_2BIT", "1BIT", "2BIT")
    return " ".join(f"{memory}_ECC_ERROR_{kind}" for kind in kinds)


_PORTS = "GROUP_STREAM_SWITCH " + _each("PORT_IDLE_# PORT_RUNNING_# PORT_STALLED_# PORT_TLAST_#", 8)
_BROADCASTS = f"GROUP_BROADCAST {_each('BROADCAST_#', 16)} GROUP_USER_EVENT"

# Names in the order of their numbers; "-" is a number that is not used.
_NAMES = {
    "core": f"""
        {_basic("PERF_CNT_#", 4)} GROUP_PC_EVENT {_each("PC_#", 4)} PC_RANGE_0_1 PC_RANGE_2_3
        GROUP_STALL MEMORY_STALL STREAM_STALL CASCADE_STALL LOCK_STALL DEBUG_HALTED ACTIVE DISABLED
        ECC_ERROR_STALL ECC_SCRUBBING_STALL GROUP_PROGRAM_FLOW INSTR_EVENT_0 INSTR_EVENT_1
        INSTR_CALL INSTR_RETURN INSTR_VECTOR INSTR_LOAD INSTR_STORE INSTR_STREAM_GET
        INSTR_STREAM_PUT INSTR_CASCADE_GET INSTR_CASCADE_PUT INSTR_LOCK_ACQUIRE_REQ
        INSTR_LOCK_RELEASE_REQ GROUP_ERRORS_0 GROUP_ERRORS_1 SRS_OVERFLOW UPS_OVERFLOW FP_HUGE
        INT_FP_0 FP_INVALID FP_INF - PM_REG_ACCESS_FAILURE STREAM_PKT_PARITY_ERROR
        CONTROL_PKT_ERROR AXI_MM_SLAVE_ERROR INSTR_DECOMPRSN_ERROR DM_ADDRESS_OUT_OF_RANGE
        {_ecc("PM")} PM_ADDRESS_OUT_OF_RANGE DM_ACCESS_TO_UNAVAILABLE LOCK_ACCESS_TO_UNAVAILABLE
        INSTR_WARNING INSTR_ERROR DECOMPRESSION_UNDERFLOW STREAM_SWITCH_PORT_PARITY_ERROR
        PROCESSOR_BUS_ERROR {_PORTS} {_BROADCASTS} {_each("USER_EVENT_#", 4)}""",
    "memory": f"""
        {_basic("PERF_CNT_#", 2)} - - GROUP_WATCHPOINT {_each("WATCHPOINT_#", 2)} {_dma("#")}
        {_locks("LOCK_SEL#", "LOCK_#", 8)} GROUP_MEMORY_CONFLICT {_each("CONFLICT_DM_BANK_#", 8)} -
        GROUP_ERRORS {_ecc("DM")} {_each("DM_PARITY_ERROR_BANK_#", 8, 2)}
        {_each("DMA_S2MM_#_ERROR", 2)} {_each("DMA_MM2S_#_ERROR", 2)} LOCK_ERROR
        DMA_TASK_TOKEN_STALL - - - {_BROADCASTS} {_each("USER_EVENT_#", 4)}""",
    "memory_tile": f"""
        {_basic("PERF_CNT#_EVENT", 4)} GROUP_WATCHPOINT {_each("WATCHPOINT_#", 4)} {_dma("SEL#")}
        {_locks("LOCK_SEL#", "LOCK_SEL#", 8)} {_PORTS} GROUP_MEMORY_CONFLICT
        {_each("CONFLICT_DM_BANK_#", 16)} GROUP_ERRORS {_ecc("DM")} DMA_S2MM_ERROR DMA_MM2S_ERROR
        STREAM_SWITCH_PARITY_ERROR STREAM_PKT_ERROR CONTROL_PKT_ERROR AXI_MM_SLAVE_ERROR LOCK_ERROR
        DMA_TASK_TOKEN_STALL {_BROADCASTS} {_each("USER_EVENT_#", 2)}""",
    "shim": f"""
        {_basic("PERF_CNT_#", 2)} {_dma("#")} {_locks("LOCK_#", "LOCK_#", 6)} GROUP_ERRORS
        AXI_MM_SLAVE_ERROR CONTROL_PKT_ERROR STREAM_SWITCH_PARITY_ERROR AXI_MM_DECODE_NSU_ERROR
        AXI_MM_SLAVE_NSU_ERROR AXI_MM_UNSUPPORTED_TRAFFIC AXI_MM_UNSECURE_ACCESS_IN_SECURE_MODE
        AXI_MM_BYTE_STROBE_ERROR DMA_S2MM_ERROR DMA_MM2S_ERROR LOCK_ERROR DMA_TASK_TOKEN_STALL
        {_PORTS} GROUP_BROADCAST_A {_each("BROADCAST_A_#", 16)} {_each("USER_EVENT_#", 2)}""",
}


@cache
def events(arch: Arch, module: str) -> dict[str, int]:
    """The number of each event of "core", "memory", "memory_tile" or "shim"."""
    names = _NAMES[module]
    if arch is Arch.AIE2P:
        names = names.replace("DECOMPRESSION_UNDERFLOW", "SPARSITY_OVERFLOW")
    return {name: number for number, name in enumerate(names.split()) if name != "-"}
