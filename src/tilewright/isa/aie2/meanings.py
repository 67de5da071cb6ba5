"""The meanings that only AIE2 has: its mnemonics say the widths and the sign of a conversion."""

from __future__ import annotations

from collections.abc import Mapping

from tilewright.isa.meanings import SHARED, vector
from tilewright.isa.steps import Meaning, Steps


def _widen(i: Steps, sign: str, narrow: str, wide: str) -> None:
    vector.widen(i, int(narrow), int(wide), vector.sign_of(i, sign))


def _narrow(i: Steps, sign: str, narrow: str, wide: str) -> None:
    vector.narrow(i, int(narrow), int(wide), vector.sign_of(i, sign))


MEANINGS: Mapping[str, Meaning] = {**SHARED, "widen": _widen, "narrow": _narrow}
