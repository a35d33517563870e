"""Values, operations, regions, functions and modules: one set of classes for every stage.

Nothing here can be changed once it is made. A pass builds a new module, which shares with the
old one whatever it left alone. Everything compares by identity.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from types import MappingProxyType
from typing import Any

import numpy as np

from tinyiree.errors import Error, Location
from tinyiree.ir.mistakes.spelling import require_spelling
from tinyiree.ir.types import TensorType, Type

# The numbers that passes leave on a function for the code generator and the runtime.
FUNCTION_ATTRIBUTES: dict[str, type] = {
    **dict.fromkeys(["loops", "tile", "workgroup", "order", "invocations"], tuple),
    **dict.fromkeys(["lanes", "cost", "arena_size"], int),
    **dict.fromkeys(["loops_in_sum", "interleaved", "staged_terms", "tree_leaves"], int),
}


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """The result of an op, or the argument of a region (which has no producer)."""

    type: Type
    name: str  # without the %; unique within a function
    producer: "Operation | None" = field(default=None, repr=False)

    @property
    def tensor(self) -> TensorType:
        if not isinstance(self.type, TensorType):
            raise Error(f"{self} must be a tensor, not {self.type}")
        return self.type

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    @property
    def dtype(self) -> np.dtype:
        return self.tensor.dtype

    @property
    def rank(self) -> int:
        return self.tensor.rank

    @property
    def size(self) -> int:
        return self.tensor.size

    def made_by(self, *names: str) -> "Operation | None":
        """The producer, if it is one of the named ops."""
        return self.producer if self.producer and self.producer.name in names else None

    @property
    def constant(self) -> np.ndarray | None:
        """The elements, if this is a constant."""
        op = self.made_by("stablehlo.constant")
        return op["value"] if op else None

    def __str__(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True, eq=False, slots=True)
class Operation:
    """Attributes are plain Python: numbers, strings, tuples of those, and read-only arrays."""

    name: str
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    attributes: Mapping[str, Any]
    regions: tuple["Region", ...] = ()
    location: Location | None = None

    def __post_init__(self) -> None:
        # Each op gets values of its own, modelled on the given ones, that point back at it.
        results = tuple(Value(result.type, result.name, self) for result in self.results)
        object.__setattr__(self, "results", results)
        object.__setattr__(self, "operands", tuple(self.operands))
        object.__setattr__(self, "regions", tuple(self.regions))
        if type(self.attributes) is not MappingProxyType:  # or else they are another op's
            attributes = {name: plain(value) for name, value in self.attributes.items()}
            object.__setattr__(self, "attributes", MappingProxyType(attributes))

    def __getitem__(self, attribute: str) -> Any:
        try:
            return self.attributes[attribute]
        except KeyError as error:
            vars(error)["missing_from"] = self.name, [*self.attributes]  # for `mistakes/mends.py`
            raise

    @property
    def result(self) -> Value:
        """The first result, which for most ops is the only one."""
        return self.results[0]

    @property
    def inputs(self) -> tuple[Value, ...]:
        """All that the op reads: its operands, and outer values that its regions mention."""
        if not self.regions:
            return self.operands
        captured = (captures(region.operations, region) for region in self.regions)
        return self.operands + tuple(value for values in captured for value in values)

    def __repr__(self) -> str:
        results, operands = (", ".join(map(str, side)) for side in (self.results, self.operands))
        return f"{results}{' = ' if results else ''}{self.name}({operands})"


@dataclass(frozen=True, eq=False, slots=True)
class Region:
    """Ops in the order they run. `results` are the operands of the closing `return`."""

    arguments: tuple[Value, ...]
    operations: tuple[Operation, ...]
    results: tuple[Value, ...]

    def walk(self) -> Iterator[Operation]:
        """Every op, those in nested regions too."""
        for op in self.operations:
            yield op
            for region in op.regions:
                yield from region.walk()


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    name: str
    body: Region
    public: bool = True
    attributes: Mapping[str, Any] = field(default_factory=dict)
    location: Location | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", MappingProxyType(dict(self.attributes)))

    def with_attributes(self, **attributes: Any) -> "Function":
        require_spelling(attributes, FUNCTION_ATTRIBUTES)
        for name in attributes.keys() & FUNCTION_ATTRIBUTES.keys():
            value = attributes[name]
            attributes[name] = plain(value.tolist() if isinstance(value, np.ndarray) else value)
        return replace(self, attributes={**self.attributes, **attributes})

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"<Function @{self.name}>"


@dataclass(frozen=True, eq=False)
class Module:
    functions: tuple[Function, ...]
    _by_name: dict[str, Function] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "functions", tuple(self.functions))
        object.__setattr__(self, "_by_name", {each.name: each for each in self.functions})

    def __getitem__(self, name: str) -> Function:
        if name not in self._by_name:
            known = ", ".join(f"@{each.name}" for each in self.functions if each.public)
            raise Error(f"there is no function @{name}; the module has {known or 'none'}")
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def walk(self) -> Iterator[Operation]:
        for function in self.functions:
            yield from function.body.walk()

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"<Module of {', '.join(f'@{each.name}' for each in self.functions)}>"


def plain(value: Any) -> Any:
    """An attribute with tuples for its lists, and Python's numbers for NumPy's."""
    if type(value) in (tuple, list, range):
        return tuple([each if type(each) is int else plain(each) for each in value])
    return value.item() if isinstance(value, np.generic) else value


@singledispatch
def as_text(part: Function | Module) -> str:
    """`printer.py` fills this in. It knows each op's syntax, which this file should not."""
    raise NotImplementedError


def captures(operations: Sequence[Operation], region: Region | None = None) -> list[Value]:
    """The values that `operations` (and their region's `return`) use without defining them."""
    defined = {result for op in operations for result in op.results}
    used: Iterable[Value] = [value for op in operations for value in op.inputs]
    if region is not None:
        defined.update(region.arguments)
        used = [*used, *region.results]
    return [value for value in dict.fromkeys(used) if value not in defined]


def users(region: Region) -> dict[Value, list[Operation | None]]:
    """For each value, the ops directly in `region` that read it. None stands for `return`."""
    found: dict[Value, list[Operation | None]] = {value: [] for value in region.arguments}
    for op in region.operations:
        found.update((result, []) for result in op.results)
        for value in dict.fromkeys(op.inputs):
            found.setdefault(value, []).append(op)
    for value in dict.fromkeys(region.results):
        found.setdefault(value, []).append(None)
    return found
