"""Objects that Python builds and native code reads: a record is a row of 64-bit words."""

import ctypes
from typing import Any

import numpy as np

from tinyiree.runtime.buffers import address

LINE = 64  # bytes; no two records share a cache line, so two cores never fight over one by accident


class Record:
    """A subclass lists its fields as a dataclass does. Those not given start as 0.

    A field of type `int` is a word. Any other holds the address of its value: a record, a native
    function, a NumPy array of words, or a list of records. The record keeps that value alive.
    """

    address: int
    words: Any
    _positions: dict[str, int]

    def __init_subclass__(cls) -> None:
        cls._positions = {name: position for position, name in enumerate(cls.__annotations__)}

    def __init__(self, **fields: Any) -> None:
        count = len(self._positions)
        memory = (ctypes.c_byte * (8 * count + 2 * LINE))()
        words = (ctypes.c_int64 * count).from_buffer(memory, -ctypes.addressof(memory) % LINE)
        vars(self).update(words=words, address=ctypes.addressof(words))
        for name, value in fields.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if not isinstance(value, int):
            vars(self)[name] = value
            if isinstance(value, list):  # it becomes its items' addresses, and a 0 to end them
                value = np.array([*(item.address for item in value), 0], np.int64)
                vars(self)[f"_{name}"] = value
            value = address(value) if isinstance(value, np.ndarray) else value.address
        self.words[self._positions[name]] = value

    def __getattr__(self, name: str) -> Any:
        """Integers are read from the words, since native code may have changed them."""
        if name not in self._positions:
            raise AttributeError(name)
        return self.words[self._positions[name]]


class Counter(Record):
    """A number that several threads change, with the functions of `atomics.py`."""

    value: int
