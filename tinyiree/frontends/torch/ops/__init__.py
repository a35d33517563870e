"""A rule for each of PyTorch's ops, by family. A new op is one function in its family's file."""

from tinyiree.frontends.torch.ops import (  # noqa: F401  (importing a family registers its rules)
    control,
    creation,
    elementwise,
    fourier,
    indexing,
    normalization,
    pooling,
    products,
    recurrent,
    reductions,
    resizing,
    shapes,
    sorting,
)
from tinyiree.frontends.torch.ops.table import RULES, Call, Rule, name_of

__all__ = ["RULES", "Call", "Rule", "name_of"]
