"""`--aie-generate-cdo`: a configuration's three files, and a listing of their commands."""

from __future__ import annotations

from collections.abc import Iterator

from tilewright.files import name_part
from tilewright.formats.cdo import write_cdo
from tilewright.passes.configuration import Configuration, Sourced
from tilewright.target import BlockWrite, MaskWrite, RegisterWrite

_WRITE64_WORDS, _BLOCK_HEAD, _LONG_BLOCK = 4, 3, 253


def _phases(settings: Configuration) -> dict[str, list[Sourced]]:
    return {"elfs": settings.load, "init": settings.initialize, "enable": settings.enable}


def cdo_files(
    device_name: str, settings: Configuration, *, unified: bool = False
) -> dict[str, bytes]:
    name_part(device_name, "device")
    if unified:
        return {f"{device_name}_aie_cdo.bin": write_cdo(settings.writes())}
    return {
        f"{device_name}_aie_cdo_{phase}.bin": write_cdo([write for _, write in writes])
        for phase, writes in _phases(settings).items()
    }


def cdo_listing(settings: Configuration) -> Iterator[str]:
    """The commands in the layout of AMD's CDO driver, which checks of them are written for."""
    for writes in _phases(settings).values():
        yield "(NOP Command): Payload Length: 0 "
        position = len(write_cdo([])) // 4 + 1
        for _, write in writes:
            size = _WRITE64_WORDS + isinstance(write, MaskWrite)
            if isinstance(write, BlockWrite):  # Padding puts its data on a 16-byte boundary.
                size = len(write.words) + _BLOCK_HEAD + (len(write.words) >= _LONG_BLOCK)
                if gap := -(position + size - len(write.words)) % 4:
                    yield f"(NOP Command): Payload Length: {gap - 1} "
                size += gap
            position += size
            yield from _rows(write)


def _rows(write: RegisterWrite) -> Iterator[str]:
    address = f"0x{write.address:016X}"
    if isinstance(write, BlockWrite):
        yield f"(BlockWrite-DMAWriteCmd): Start Address: {address}  Size: {len(write.words)}"
        for number, word in enumerate(write.words):
            place = f"0x{write.address + 4 * number:016X}  Data@ {4 * number:#x}"
            yield f"    Address: {place} is: 0x{word:08X} "
        yield ""
    elif isinstance(write, MaskWrite):
        bits = f"Mask: 0x{write.mask:08X}  Data: 0x{write.value:08X}"
        yield f"(MaskWrite64): Address: {address}  {bits} "
    else:
        yield f"(Write64): Address:  {address} Data:  0x{write.value:08X}  "
