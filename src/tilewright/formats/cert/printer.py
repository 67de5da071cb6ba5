"""Control code as assembly. It must be `separated`, or come from the disassembler."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilewright.formats.cert.code import ControlCode, Instruction, Page, instructions_in
from tilewright.target.control_code import DATA_ALIGNMENT, INSTRUCTIONS, Operand

_SPELLINGS = {
    Operand.NUMBER: "{}",
    Operand.WORD: "0x{:08x}",
    Operand.POINT: "0x{:04x}",
    Operand.REGISTER: "$r{}",
    Operand.LOCAL_BARRIER: "$lb{}",
    Operand.REMOTE_BARRIER: "$rb{}",
    Operand.ARGUMENT: "{}",
    Operand.CHAIN: "@{}",
    Operand.TABLE: "@{}",
    Operand.SECTION: "@{}",
}


def assembly(code: ControlCode, *, inline: bool = False) -> tuple[str, dict[str, str]]:
    """The main text, and unless they are `inline` the text of each section, by file name."""
    lines = [f".target {code.target.name}"] if code.target.name else []
    lines += [f".partition {code.columns}column"] if code.columns else []
    files = {}
    for number in sorted({0, *code.pages}):
        lines += [f".attach_to_group {number}", ""]
        if number:
            lines.append(".section .ctrltext")  # Older assemblers are still reading data here.
        pages = code.pages.get(number, [])
        lines += _jobs(pages)  # The first page is the uC's entry, so its sections come later.
        for name in code.sections_of(number):
            body = [*_jobs(code.sections[name]), *_data(code, code.sections[name])]
            if not inline:
                files[f"{name}.asm"], body = "\n".join(body), [f".include {name}.asm"]
            lines += [f"{name}:", *body, f".endl {name}", ""]
        for name, content in code.pads.get(number, {}).items():
            remark = " ; its contents are not shown" if any(content) else ""
            lines.append(f".setpad {name}, {-(-len(content) // 4)}{remark}")
        lines += _data(code, pages)
    return "\n".join(lines), files


def _spelled(instruction: Instruction) -> str:
    form = INSTRUCTIONS[instruction.name]
    pairs = zip(form.operands, instruction.operands, strict=True)
    operands = ", ".join(_SPELLINGS[kind].format(operand) for kind, operand in pairs)
    return f"  {form.mnemonic:<23}{operands}".rstrip()


def _jobs(pages: Sequence[Page]) -> Iterator[str]:
    for page in pages:
        yield f".align {DATA_ALIGNMENT}"
        for job in page:
            yield f"{INSTRUCTIONS[job.start].mnemonic} {job.id}"
            yield from map(_spelled, job.instructions)
            yield from ("END_JOB", "")
        yield from (".eop", "")


def _data(code: ControlCode, pages: Sequence[Page]) -> Iterator[str]:
    yield from ("EOF", "")
    labels = code.data_of(instructions_in(pages))
    for name in (label for label in labels if label in code.chains):
        yield from (f"  .align {DATA_ALIGNMENT}", f"{name}:")
        for table, address, length, has_next, is_external in code.chains[name]:
            high, low = divmod(address, 1 << 32)
            flags = f"{int(is_external)}, {int(has_next)}"
            yield f"  UC_DMA_BD       {high}, 0x{low:08x}, @{table}, {length}, {flags}"
    entries: dict[str, int] = {}
    for each in instructions_in(pages):
        if (table := each.patched_table) and table not in code.followers:
            entries[table] = max(entries.get(table, 1), each.operands[1])
    for name in (label for label in labels if label in code.tables):
        yield from (f"  .align {DATA_ALIGNMENT}", f"{name}:")
        for position, word in enumerate(code.tables[name]):
            entry, rest = divmod(position, code.target.descriptor_words)
            if not rest and 0 < entry < entries.get(name, 1):
                yield f"{entry}_{name}:"  # The assembler finds a patch's later entries by label.
            yield f"  .long           0x{word:08x}"
    yield ""
