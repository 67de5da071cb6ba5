"""With this folder on the path, `import pyxrt` gives the simulated one."""

import sys

from tilewright.xrt import pyxrt

sys.modules[__name__] = pyxrt
