"""The values of a program's mutable globals."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from tinyiree.errors import Error
from tinyiree.ir.arguments import NoSuchGlobal, convert_state
from tinyiree.ir.types import TensorType
from tinyiree.runtime.journal import Journal
from tinyiree.system.forks import Guard

Arrays = dict[str, Any]


class Loan:
    """The globals of one moment. For as long as anyone holds this, none of them is written."""

    arrays: Mapping[str, Any] = MappingProxyType({})


class State(Mapping[str, np.ndarray]):
    """`state["weights"]` is a copy of a global, and `state["weights"] = array` copies one in.

    A call reads the old arrays and makes new ones, which take their place in a single assignment
    once it has succeeded. One that changes only a few rows works in the old arrays, and until that
    assignment a journal says what they really hold.
    """

    def __init__(
        self,
        initial: Mapping[str, np.ndarray],
        upload: Callable[[np.ndarray], Any],
        download: Callable[[Any], np.ndarray],
    ) -> None:
        self._upload, self._download = upload, download
        arrays = {name: upload(array) for name, array in initial.items()}
        self._now: tuple[Arrays, Journal | None] = arrays, None
        self._guard = Guard()  # held from reading the old arrays to putting in the new
        self._loans: set[weakref.ref[Loan]] = set()

    def __getitem__(self, name: str) -> np.ndarray:
        loan = self._borrow()
        if name not in self:
            raise NoSuchGlobal.among(self, name)
        return self._download(loan.arrays[name]).copy()

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, values: Mapping[str, Any]) -> None:
        """Sets several globals at once, or none if one of the values does not fit."""
        converted = convert_state(self._now[0], values)
        try:
            copies = {name: self._upload(array) for name, array in converted.items()}
        except MemoryError as error:
            raise Error(f"the state needs more memory than there is. {error}".strip()) from None
        with self._guard.lock:
            self._now = self._settled() | copies, None

    def _extend(self, initial: Mapping[str, np.ndarray]) -> None:
        """Takes in the globals of a new signature. Mostly they are all here already."""
        with self._guard.lock:
            arrays = self._settled()
            for name, array in initial.items():
                held = arrays.get(name, array)
                if (tuple(held.shape), held.dtype) != (array.shape, array.dtype):
                    was, now = (TensorType(x.shape, x.dtype) for x in (held, array))
                    raise Error(f"the global @{name} is a {was}, but these arguments need a {now}")
            new = {name: self._upload(x) for name, x in initial.items() if name not in self}
            self._now = arrays | new, None

    def _borrow(self) -> Loan:
        """It waits only for a call that works in place. One that starts later sees the loan."""
        self._loans.add(weakref.ref(loan := Loan(), self._loans.discard))
        arrays, journal = self._now
        if journal:
            with self._guard.lock:
                arrays = self._settled()
        loan.arrays = arrays
        return loan

    def _change(self, call: Callable[[Arrays], Arrays], journal: Journal | None) -> None:
        """`call` returns the new globals. It may write to those that the `journal` names."""
        with self._guard.lock:
            arrays = self._settled()
            if journal:
                journal.clear()
                self._now = arrays, journal
                arrays = arrays | {name: self._upload(arrays[name]) for name in self._lent(journal)}
                self._now = arrays, journal
            try:
                self._now = arrays | call(arrays), None
            except BaseException:
                if journal and self._now[1] is journal:
                    journal.undo(arrays)
                    self._now = arrays, None
                raise

    def _lent(self, journal: Journal) -> set[str]:
        """Those of its globals that someone may be reading. A loan just begun may be for any."""
        arrays, loans = self._now[0], filter(None, (each() for each in self._loans.copy()))
        held = [loan.arrays or arrays for loan in loans]
        return {name for each in held for name in journal.names if each.get(name) is arrays[name]}

    def _settled(self) -> Arrays:
        """With the lock held, a journal belongs to a call that a second Ctrl-C or a fork has cut
        off, or to one that a debugger has stopped. That one may go on, so it keeps its arrays.
        """
        arrays, journal = self._now
        if journal:
            arrays = arrays | {name: self._upload(arrays[name]) for name in set(journal.names)}
            journal.undo(arrays)
            self._now = arrays, None
        return arrays

    def _download_all(self, loan: Loan) -> dict[str, np.ndarray]:
        return {name: self._download(array) for name, array in loan.arrays.items()}

    def __contains__(self, name: object) -> bool:
        return name in self._now[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._now[0])

    def __len__(self) -> int:
        return len(self._now[0])

    def __repr__(self) -> str:
        return f"<State of {', '.join(f'@{name}' for name in self) or 'no globals'}>"
