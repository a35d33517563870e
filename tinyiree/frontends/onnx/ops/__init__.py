"""A rule for each op that the standard does not define by others. These files fill the table.

A few ops that it does define have a rule too: where an older opset lacks the definition, or where
that is slower or less exact than what other front ends build.
"""

from tinyiree.frontends.onnx.ops import (  # noqa: F401
    control,
    creation,
    elementwise,
    fourier,
    indexing,
    microsoft,
    normalization,
    pooling,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    sampling,
    sequences,
    shapes,
)
