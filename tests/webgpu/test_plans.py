"""Random programs that are shaped to reach the GPU's plans, on invocations that really overlap."""

import os
from random import Random

import pytest

from tests.differential import families, test_fast_paths
from tests.differential.cases import GPU_PASSES, Case, check_kernels
from tests.differential.draft import Draft
from tinyiree.ir import Function, Module, Region
from tinyiree.ir.builder import as_tuple
from tinyiree.ir.types import ELEMENT_TYPES, F64

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.slow]

SEEDS = range(int(os.environ.get("TINYIREE_TEST_SEEDS", 3)))
MISSING = F64, ELEMENT_TYPES["complex<f64>"]
NAMES = (
    "reduce normalize argmax dot_general convolution scatter dynamic_slice sort select_and_scatter"
)
FAMILIES = [getattr(families, name) for name in NAMES.split()]
FAMILIES += [test_fast_paths.convolutions, test_fast_paths.long_product, test_fast_paths.long_sum]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_kernels_agree(family, seed):
    draft = Draft(Random(f"{family.__name__} {seed}"), for_xla=False, missing=MISSING)
    choice = draft.random.choice
    shape = draft.shuffled([choice([1, 2, 5]), choice([3, 8, 13]), choice([33, 36, 45])])
    shape[choice([0, 1, 2])] *= choice([1, 1, 4, 31])
    draft.values.append(draft.fresh(tuple(shape), draft.dtype("biuf")))
    results = as_tuple(family(draft))
    body = Region(tuple(draft.arguments), tuple(draft.builder.operations), results)
    text, without = str(Module((Function("main", body),))), draft.subset(GPU_PASSES, 0.1)
    check_kernels(Case(text, list(draft.arguments.values()), without, "webgpu", False))
