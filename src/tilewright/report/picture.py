"""The picture of a design that has not run, for notebooks."""

import html

from tilewright.report.page import render_layout
from tilewright.sim.result import Layout


def design_picture(layout: Layout) -> str:
    """HTML for a notebook: the array of a compiled design, with its routes and memory maps."""
    frame = 'sandbox="allow-scripts" width="100%" height="720" frameborder="0"'
    return f'<iframe {frame} srcdoc="{html.escape(render_layout(layout))}"></iframe>'
