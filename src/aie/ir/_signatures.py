"""Op classes made from one line each: the order in which their fields are passed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from aie._errors import wrong_type
from aie.ir._graph import OP_CLASSES
from aie.ir._operation import Operation
from aie.ir._types import Type


class SignatureOp(Operation):
    """Names after `*` are optional, and `result` stands for the type of the result.

    Where the dialect has another name for the result, the signature begins `result:name`.
    """

    OPERATION_NAME: ClassVar[str]
    _required: ClassVar[list[str]]
    _accepted: ClassVar[list[str]]
    _least: ClassVar[frozenset[str]]  # The same two, as sets.
    _most: ClassVar[frozenset[str]]
    _result: ClassVar[Type | None]
    _result_name: ClassVar[str]
    _regions: ClassVar[int]

    def __init__(self, *args: Any, loc: Any = None, ip: Any = None, **named: Any) -> None:
        fields = dict(zip(self._accepted, args, strict=False))
        for name, value in named.items():
            fields[name.rstrip("_")] = value
        if named or not len(self._required) <= len(args) <= len(self._accepted):
            self._check(fields, len(args) + len(named))
        result = fields.pop(self._result_name, self._result)
        results = () if result is None else (result,)
        super().__init__(self.OPERATION_NAME, fields, results, self._regions, loc, ip)

    def _check(self, fields: dict[str, Any], given: int) -> None:
        if len(fields) == given and self._least <= fields.keys() <= self._most:
            return
        unknown = [name for name in fields if name not in self._accepted]
        missing = [name for name in self._required if name not in fields]
        problem = "got too many arguments"
        if unknown or missing:
            problem = f"has no '{unknown[0]}'" if unknown else f"needs '{missing[0]}'"
        takes = ", ".join(self._accepted) or "no arguments"
        raise wrong_type(f"{self.OPERATION_NAME} {problem}", help=f"it takes {takes}")

    def __getattr__(self, name: str) -> Any:
        if name == self._result_name:
            return self.results[0]
        unset = name in self._accepted and name not in vars(self).get("attributes", ())
        return None if unset else super().__getattr__(name)


def op_class(name: str, signature: str = "", result: Type | None = None, regions: int = 0) -> Any:
    is_named, signature = signature.startswith("result:"), signature.removeprefix("result:")
    required, accepted = signature.partition("*")[0].split(), signature.replace("*", "").split()
    members = {
        "OPERATION_NAME": name,
        "_required": required,
        "_accepted": accepted,
        "_least": frozenset(required),
        "_most": frozenset(accepted),
        "_result": result,
        "_result_name": required[0] if is_named else "result",
        "_regions": regions,
    }
    OP_CLASSES[name] = type(name, (SignatureOp,), members)
    return OP_CLASSES[name]


def valued(kind: Callable[..., Operation]) -> Callable[..., Any]:
    """The function form of an op class, which gives the result if there is one."""

    def build(*args: Any, **named: Any) -> Any:
        op = kind(*args, **named)
        return op.result if op.results else op

    return build
