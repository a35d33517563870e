"""The few things that were used last, each made once however many threads ask for it."""

import itertools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from tinyiree.system.forks import Guard

T = TypeVar("T")


@dataclass
class _Entry(Generic[T]):
    key: Hashable
    item: T
    last_use: int


class Recent(Generic[T]):
    """Several items may have the same key, and then `fits` tells them apart.

    Finding takes no lock. An item comes in by a single assignment once it is complete, so after an
    error, a Ctrl-C or a fork, it is simply made again.
    """

    def __init__(self, most: int) -> None:
        self._most, self._clock = most, itertools.count()
        self._entries: tuple[_Entry[T], ...] = ()
        self._makers = WeakValueDictionary[Hashable, Guard]()  # one for each key being worked on
        self._guard = Guard()  # held only for a moment

    def find(self, key: Hashable, fits: Callable[[T], bool]) -> T | None:
        for entry in self._entries:
            if entry.key == key and fits(entry.item):
                entry.last_use = next(self._clock)
                return entry.item
        return None

    def find_or_make(self, key: Hashable, fits: Callable[[T], bool], make: Callable[[], T]) -> T:
        if (item := self.find(key, fits)) is not None:
            return item
        with self._guard.lock:
            maker = self._makers.setdefault(key, Guard())
        with maker.lock:
            if (item := self.find(key, fits)) is None:  # or another thread has just made it
                self.add(key, item := make())
        return item

    def add(self, key: Hashable, item: T) -> None:
        with self._guard.lock:
            entries = [*self._entries, _Entry(key, item, next(self._clock))]
            self._entries = tuple(sorted(entries, key=lambda each: -each.last_use)[: self._most])

    def __iter__(self) -> Iterator[T]:
        return (entry.item for entry in self._entries)
