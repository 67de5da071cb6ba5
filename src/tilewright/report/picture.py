"""The picture of a design that has not run, for notebooks."""

import html

from tilewright.formats.xclbin import Xclbin
from tilewright.report.layout import describe_layout
from tilewright.report.page import render_page
from tilewright.settings import Settings
from tilewright.sim.engine.binding import Engine
from tilewright.sim.engine.ops import lower_configuration
from tilewright.sim.findings.names import Names
from tilewright.target import npu_with


def design_picture(xclbin: bytes) -> str:
    """HTML for a notebook: the array of a compiled design, with its routes and memory maps."""
    image = Xclbin.from_bytes(xclbin)
    debug_map, pdi = image.extras.debug_map, image.kernels[0].pdi
    family = "npu1" if any(d.device.startswith("npu1") for d in debug_map.designs) else "npu2"
    engine = Engine(npu_with(family, image.columns), Settings())
    engine.configure(lower_configuration(engine.device, pdi).ops)
    names = Names(engine, debug_map, pdi, b"")
    page = html.escape(render_page(names.design.name, describe_layout(names), []))
    frame = 'sandbox="allow-scripts" width="100%" height="720" frameborder="0"'
    return f'<iframe {frame} srcdoc="{page}"></iframe>'
