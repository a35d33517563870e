"""Programs of the kind that people write in JAX, in which to look for cliffs."""

from . import (  # noqa: F401  (importing a topic registers its programs)
    dynamic_programming,
    graphs,
    sampling,
    signals,
    simulation,
    statistics,
)
from .inputs import PROGRAMS

__all__ = ["PROGRAMS"]
