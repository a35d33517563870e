"""Only the thread that forks lives on in the child. What the others held must not stay held."""

import os
import threading
import weakref
from collections.abc import Callable


def after_fork(function: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


def lock_against_forks() -> "threading.RLock":
    """A lock for work that a child must not inherit half done: a fork waits for it."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


class Guard:
    """Has a lock that is free in a child, for work that changes nothing until its last moment."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        _GUARDS.add(self)


def _free_guards() -> None:
    for guard in _GUARDS:
        guard.lock = threading.RLock()


_GUARDS = weakref.WeakSet[Guard]()
after_fork(_free_guards)
