"""Control code as text, and short ways to verify, cut and run it."""

from tests.support.compiler import design, lowered
from tilewright import DesignError
from tilewright.compiler.control_code import executable
from tilewright.formats.cert.printer import assembly
from tilewright.formats.cert.separate import separated
from tilewright.passes.cert.encode import control_code_of
from tilewright.sim.control_code.buses import IdealBus
from tilewright.sim.control_code.jobs import run_control_code


def job(number, *steps):
    """A step that ends in `!` is one that an error should point at."""
    lines = "".join(f"aiex.cert.{step.replace('!', ' // here')}\n" for step in steps)
    return f"aiex.cert.job({number}) {{\n{lines}}}\n"


def page(*jobs, placement=None):
    attributes = "" if placement is None else f" {{placement = {placement} : i32}}"
    return f"aiex.cert.page {{\n{''.join(jobs)}}}{attributes}\n"


def group(number, *pages):
    return f"aiex.cert.attach_to_group({number}) {{\n{''.join(pages)}}}\n"


def here(text):
    return text.replace("\n", " // here\n", 1)


def chain(name, words, address=0x1000, fill=0):
    return f"""memref.global "private" constant @{name}_words : memref<{words}xi32> = dense<{fill}>
    aiex.cert.uc_dma_chain @{name} {{
      aiex.cert.uc_dma_bd @{name}_words, {address}, {words}, false
    }}
    """


def program(*parts, device="xcve3858"):
    return design("".join(parts), device, "\n")


def random_controllers(rng):
    """Three uCs whose jobs push the chain `a`, poll for each other, meet and load PDIs."""
    push = "uc_dma_write_des_sync(@a)"
    jobs = {(c, n): rng.choices([push, "yield", "nop"], k=2) for c in range(3) for n in range(3)}
    steps = []
    for n in range(rng.randrange(3)):
        steps += [(rng.choice(list(jobs)), f"{op}({4 * n}, 1)") for op in ("write32", "poll32")]
    for n in range(rng.randrange(3)):
        party = rng.sample(range(3), rng.randrange(2, 4))
        meet = f"remote_barrier(rb{n}, {sum(1 << c for c in party)})"
        steps += [((c, rng.randrange(3)), meet) for c in party]
    for n in range(rng.randrange(3)):
        c = rng.randrange(3)
        steps += [((c, own), f"local_barrier(lb{n}, 2)") for own in rng.sample(range(3), 2)]
    for n in range(rng.randrange(3)):
        steps += [((c, rng.randrange(3)), f"load_pdi({n}, @s)") for c in range(3)]
    for owner, step in steps:
        jobs[owner].insert(rng.randrange(len(jobs[owner]) + 1), step)
    section = f"aiex.cert.section @s {{ {job(0, push)} }}\n"
    pages = (page(*(job(n, *jobs[c, n]) for n in range(3))) for c in range(3))
    return section + "".join(group(c, own) for c, own in enumerate(pages))


def marked_lines(text):
    return [number for number, line in enumerate(text.split("\n"), 1) if "// here" in line]


def errors_of(text, *passes):
    try:
        lowered(text, *passes)
    except DesignError as failure:
        return failure.diagnostics
    return ()


def writes_of(device):
    bus = IdealBus()
    run_control_code(executable(control_code_of(device), []), device.target, bus)
    return bus.writes


def assembly_of(device):
    return assembly(separated(control_code_of(device)))
