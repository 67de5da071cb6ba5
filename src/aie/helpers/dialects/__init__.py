"""Functions and control flow, written as Python."""

import sys

from aie.helpers.dialects import func, scf

# Before 2026 these modules were in a subpackage `ext`.
ext = sys.modules[f"{__name__}.ext"] = sys.modules[__name__]
sys.modules.update({f"{__name__}.ext.func": func, f"{__name__}.ext.scf": scf})
