"""xDSL's lexer, with a short cut for the commonest tokens."""

from __future__ import annotations

import contextlib
import re

from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

_COMMON = re.compile(r"[ \n]*+(?:([:,()\[\]<>=}])|([A-Za-z_][\w$.]*+)|(\d++)(?![x.]))", re.ASCII)
_MARKS = {kind.value: kind for kind in Kind}


def _as_text(token: MLIRToken) -> MLIRToken:
    """xDSL takes a string for bytes if its escapes spell anything but ASCII."""
    if token.kind is Kind.BYTES_LIT:
        with contextlib.suppress(UnicodeDecodeError):
            Kind.STRING_LIT.get_string_literal_value(token.span)
            return MLIRToken(Kind.STRING_LIT, token.span)
    return token


class Lexer(MLIRLexer):
    # xDSL's own pattern takes exponential time on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')

    def lex(self) -> MLIRToken:
        found = _COMMON.match(self.input.content, self.pos)
        if found is None:
            return _as_text(super().lex())
        group, self.pos = found.lastindex or 0, found.end()
        kind = (
            _MARKS[found[1]] if group == 1 else Kind.BARE_IDENT if group == 2 else Kind.INTEGER_LIT
        )
        return self._form_token(kind, found.start(group))
