"""Checks the names that a pass hands to `Function.with_attributes`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from tinyiree.errors import Error


def require_spelling(attributes: Mapping[str, Any], known: Mapping[str, type]) -> None:
    """A function may carry any attribute, so only a near miss in name and in type is refused."""
    for name in attributes.keys() - known.keys():
        for near in get_close_matches(name.lower(), known, n=1, cutoff=0.8):
            kind = {list: tuple, np.ndarray: tuple, np.int64: int}.get(type(attributes[name]))
            if near not in attributes and (kind or type(attributes[name])) is known[near]:
                error = Error(f"the compiler reads no attribute {name} of a function")
                error.mend = f"write {near}"
                raise error
