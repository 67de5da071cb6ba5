"""What the instructions that both cores have do, as steps of the emulator.

A row of a table names its meaning, and gives the arguments after `i`. The timing is the table's.
"""

from collections.abc import Mapping

from tilewright.isa.meanings import memory, scalar, vector
from tilewright.isa.steps import Meaning

SHARED: Mapping[str, Meaning] = {**scalar.MEANINGS, **memory.MEANINGS, **vector.MEANINGS}
