"""From a line of JAX's StableHLO back to the line of Python that made it.

JAX gives each op a stack of Python frames. Our parser reads no `loc(...)`, so its locations are
lines of the text, and this file translates them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from tinyiree.errors import Error, Location
from tinyiree.frontends.users_code import Frame, users_location
from tinyiree.ir import Function, Module, Operation, Region, Value


class Origins:
    """Where the ops came from in `text`, which is how MLIR printed its own module `exported`."""

    def __init__(self, exported: Any, text: str, default: Location | None) -> None:
        self.exported, self._text, self._default = exported, text, default

    @cached_property
    def _ops(self) -> dict[int, Any]:
        """MLIR's op at each line. Parsing the text gives the same ops, located in the text."""
        reparsed = type(self.exported).parse(self._text, self.exported.context)
        ops: dict[int, Any] = {}
        for original, again in zip(_walk(self.exported.operation), _walk(reparsed.operation)):
            for _, line, _ in _frames(again.location):
                ops.setdefault(line, original)
        return ops

    def _own(self, location: Location | None) -> Location | None:
        op = self._ops.get(location.line) if location else None
        return None if op is None else users_location(_frames(op.location))

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Makes an error about the text point at Python."""
        try:
            yield
        except Error as error:
            op = self._ops.get(error.location.line) if error.location else None
            error.location = self._blamed(op)
            raise

    def _blamed(self, op: Any) -> Location | None:
        """JAX's library functions hold no line of the user's, but one of their calls does."""
        while op is not None and not users_location(_frames(op.location)):
            op = self._first_call(op) if op.name == "func.func" else op.parent
        return self._default if op is None else users_location(_frames(op.location))

    def _first_call(self, function: Any) -> Any:
        name = function.attributes["sym_name"].value
        calls = (op for op in self._ops.values() if op.name == "func.call")
        return next((op for op in calls if op.attributes["callee"].value == name), None)

    def locate(self, module: Module) -> Module:
        """The parsed text, with Python's locations.

        An op with no line of its own takes that of the op around it, or of the call. So a function
        that is called from several lines, such as `relu`, is copied for each.
        """
        names: dict[tuple[str, Location | None], str] = {}
        functions: dict[str, Function] = {}

        def place_function(name: str, call: Location | None) -> str:
            if (name, call) not in names:
                copies = sum(original == name for original, _ in names)
                new = names[name, call] = f"{name}.{copies}" if copies else name
                body = place_region(module[name].body, call, {})
                functions[new] = replace(module[name], name=new, body=body, location=call)
            return names[name, call]

        def place_region(region: Region, outer: Location | None, new: dict[Value, Value]) -> Region:
            operations = []
            for op in region.operations:
                location, attributes = self._own(op.location) or outer, dict(op.attributes)
                for callee in attributes.keys() & {"callee", "decomposition"}:
                    attributes[callee] = place_function(op[callee], location)
                operands = tuple(new.get(value, value) for value in op.operands)
                regions = tuple(place_region(inner, location, new) for inner in op.regions)
                placed = Operation(op.name, operands, op.results, attributes, regions, location)
                new.update(zip(op.results, placed.results))
                operations.append(placed)
            results = tuple(new.get(value, value) for value in region.results)
            return Region(region.arguments, tuple(operations), results)

        place_function("main", self._default)
        return replace(module, functions=tuple(functions[name] for name in names.values()))


def _walk(op: Any) -> Iterator[Any]:
    yield op
    for region in op.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from _walk(inner.operation)


def _frames(location: Any) -> Iterator[Frame]:
    """The frames in one of MLIR's locations, innermost first."""
    match type(location).__name__:
        case "FileLineColLoc":
            yield location.filename, location.start_line, location.start_col
        case "NameLoc":
            yield from _frames(location.child_loc)
        case "CallSiteLoc":
            yield from _frames(location.callee)
            yield from _frames(location.caller)
        case "FusedLoc":
            for part in location.locations:
                yield from _frames(part)
