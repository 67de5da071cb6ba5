"""Finds the user's files again from artefacts, which do not say in what folder they were built.

An artefact knows a file by its name and a hash of its text. The cache notes where such a file was
seen, so that a finding can give its whole path and quote it.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re

from tilewright import cache, files
from tilewright.diagnostics import InputError, remember_source

_TAGGED = re.compile(r"(.*)@([0-9a-f]{12})", re.S)
_MOST_PLACES = 16


@functools.cache
def _seen_here() -> dict[str, str]:
    """Like Python's cache of source lines, this belongs to the process."""
    return {}


@functools.cache
def _vouched() -> dict[str, str]:
    return {}


def _hash(text: str) -> str:
    return cache.content_key(text)[:12]


def tag(name: str, text: str) -> str:
    return f"{name}@{_hash(text)}"


def note(path: str, text: str) -> None:
    """Records that the file at the absolute `path` holds `text`."""
    key = _hash(text)
    if _seen_here().get(key) != path:
        _seen_here()[key] = path
        if path not in (places := cache.recall("origin", key) or []):
            cache.remember("origin", key, [path, *places][:_MOST_PLACES])


def portable(path: str) -> str:
    """What an artefact calls the file. A relative path depends on no folder, and stays."""
    if not os.path.isabs(path):
        return path
    text = _text(path)
    note(path, text)
    _vouched().pop(name := tag(os.path.basename(path), text), None)
    return name


def vouch(name: str, path: str) -> None:
    """The lines of the tagged file are still those of `path`, whatever else has changed in it."""
    _vouched()[name] = path


def _text(path: str) -> str:
    with contextlib.suppress(InputError):
        if os.path.isfile(path):
            return files.read_text(path)
    return ""


def local(name: str) -> str:
    """The path of a tagged file on this computer, or else its plain name."""
    if not (tagged := _TAGGED.fullmatch(name)):
        return name
    if name in _vouched():
        return _vouched()[name]
    plain, key = tagged.groups()
    here, base = os.path.join(os.getcwd(), ""), os.path.basename(plain)
    noted = sorted(cache.recall("origin", key) or [], key=lambda path: not path.startswith(here))
    for path in (_seen_here().get(key, ""), *noted, os.path.abspath(plain)):
        if os.path.basename(path) == base and _hash(_text(path)) == key:
            return path
    return plain


def quotable(name: str, text: str) -> str:
    """The best name for a file whose text is at hand. Messages then quote that text."""
    path = local(tag(name, text))
    remember_source(path, text)
    return path
