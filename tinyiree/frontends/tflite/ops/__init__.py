"""A rule for each builtin op. Importing these files fills the table."""

from tinyiree.frontends.tflite.ops import (  # noqa: F401
    activations,
    casting,
    control,
    elementwise,
    indexing,
    normalization,
    pooling,
    products,
    recurrent,
    reductions,
    resizing,
    shapes,
)
