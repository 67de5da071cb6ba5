"""With this folder on the path, `import pyxrt` gives the one of the chosen device."""

import sys

from tilewright.settings import current_settings
from tilewright.xrt.hardware import choose_device

sys.modules[__name__] = choose_device(current_settings()).pyxrt
