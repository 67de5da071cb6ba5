"""Dataclasses as JSON and back, by their annotations. Tuples are lists, and bytes are base64."""

from __future__ import annotations

import base64
import dataclasses
import json
import sys
import types
import typing
from functools import cache
from typing import Any

from tilewright.diagnostics import InputError, Location


def read_versioned(data: bytes, newest: int, origin: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(data)
        version = int(fields["version"])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{origin} is damaged") from None
    if version > newest:
        raise InputError(
            f"{origin} has format version {version}, and this release reads up to {newest}",
            help="upgrade tilewright",
        )
    return fields


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=_plain)


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


@cache
def _field_types(record: type) -> dict[str, Any]:
    return typing.get_type_hints(record)


def from_json(wanted: Any, value: Any) -> Any:
    """Turns what JSON gave into the annotated type, or raises `TypeError`."""
    if wanted in (int, str, bool, float) and type(value) is wanted:
        return value
    # A long sequence has hundreds of thousands of these two, so they come before the general case.
    if wanted is Location and isinstance(value, list):
        if list(map(type, value)) == [str, int, int]:
            return Location(sys.intern(value[0]), value[1], value[2])
    if wanted == tuple[int, ...] and isinstance(value, list) and set(map(type, value)) <= {int}:
        return tuple(value)
    parts = typing.get_args(wanted)
    if isinstance(wanted, types.UnionType):
        return None if value is None else from_json(parts[0], value)
    if isinstance(value, list) and typing.get_origin(wanted) is tuple:
        kinds = [parts[0]] * len(value) if parts[-1] is ... else parts
        return tuple(from_json(kind, item) for kind, item in zip(kinds, value, strict=True))
    if isinstance(value, dict) and isinstance(wanted, type) and dataclasses.is_dataclass(wanted):
        known = _field_types(wanted)
        return wanted(**{key: from_json(known[key], value[key]) for key in value if key in known})
    if isinstance(value, dict) and typing.get_origin(wanted) is dict:
        return {parts[0](key): from_json(parts[1], item) for key, item in value.items()}
    if isinstance(value, str) and wanted is bytes:
        return base64.b64decode(value)
    if typing.get_origin(wanted) is typing.Literal and value in parts:
        return value
    raise TypeError(f"it has a {type(value).__name__} in the wrong place")
