"""The values of a program's mutable globals."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.arguments import NoSuchGlobal, convert_state
from tinyiree.ir.types import TensorType
from tinyiree.system.forks import Guard


class State(Mapping[str, np.ndarray]):
    """`state["weights"]` is a copy of a global, and `state["weights"] = array` copies one in.

    No array in here is ever written. A call reads the old ones and makes new ones, which take
    their place in a single assignment once it has succeeded.
    """

    def __init__(
        self,
        initial: Mapping[str, np.ndarray],
        upload: Callable[[np.ndarray], Any],
        download: Callable[[Any], np.ndarray],
    ) -> None:
        self._upload, self._download = upload, download
        self._arrays = {name: upload(array) for name, array in initial.items()}
        self._guard = Guard()  # held from reading the old arrays to putting in the new

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            raise NoSuchGlobal.among(self, name)
        return self._download(self._arrays[name]).copy()

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, values: Mapping[str, Any]) -> None:
        """Sets several globals at once, or none if one of the values does not fit."""
        converted = convert_state(self._arrays, values)
        try:
            copies = {name: self._upload(array) for name, array in converted.items()}
        except MemoryError as error:
            raise Error(f"the state needs more memory than there is. {error}".strip()) from None
        with self._guard.lock:
            self._arrays = self._arrays | copies

    def _extend(self, initial: Mapping[str, np.ndarray]) -> None:
        """Takes in the globals of a new signature. Mostly they are all here already."""
        with self._guard.lock:
            for name, array in initial.items():
                held = self._arrays.get(name, array)
                if (tuple(held.shape), held.dtype) != (array.shape, array.dtype):
                    was, now = (TensorType(x.shape, x.dtype) for x in (held, array))
                    raise Error(f"the global @{name} is a {was}, but these arguments need a {now}")
            new = {name: self._upload(x) for name, x in initial.items() if name not in self}
            self._arrays = self._arrays | new

    def _snapshot(self) -> dict[str, np.ndarray]:
        """All the globals, as they were at one moment."""
        return {name: self._download(array) for name, array in self._arrays.items()}

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"<State of {', '.join(f'@{name}' for name in self) or 'no globals'}>"
