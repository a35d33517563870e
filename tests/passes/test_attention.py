"""`form-attention` fires on each way to write attention, and its kernel matches the oracle."""

import math
import os
from dataclasses import dataclass
from random import Random

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tinyiree
from tests.passes.decompose_support import program
from tinyiree.frontends.arrays.products import attention_weights
from tinyiree.ir.types import F32
from tinyiree.passes.decompose.notation import Tensor, iota, where

SEEDS = range(int(os.environ.get("TINYIREE_TEST_SEEDS", 5)))


def softmax(scores):
    return attention_weights(scores, None)[0]


def keys_of(scores):
    return iota(scores.builder, scores.shape, -1)


def queries_of(scores):
    return iota(scores.builder, scores.shape, -2)


def without_nan(weights):
    return where(weights != weights, 0, weights)


# From the scores, a matrix of biases and a position, to the weights.
SPELLINGS = {
    "plain": lambda s, bias, at: softmax(s * 0.25),
    "bias": lambda s, bias, at: softmax(s.apply("tanh") * 3 + bias),
    "causal": lambda s, bias, at: softmax(where(keys_of(s) <= queries_of(s), s, -math.inf)),
    "cache": lambda s, bias, at: softmax(where(keys_of(s) < at, s, -math.inf)),
    "finite": lambda s, bias, at: softmax(where(keys_of(s) > queries_of(s) + at, -1e9, s)),
    "slight": lambda s, bias, at: softmax(where(at >= keys_of(s), s, -2.0)),
    "added": lambda s, bias, at: softmax(s + where(keys_of(s) < at, s.like(0), -3e38)),
    "padded": lambda s, bias, at: softmax(where((keys_of(s) <= at) & (bias > 0.5), s, -1e9)),
    "window": lambda s, bias, at: softmax(where(keys_of(s) >= at, s, -math.inf)),
    "pytorch": lambda s, bias, at: attention_weights(s, where(bias > 2, bias, -math.inf))[0],
    "onnx": lambda s, bias, at: without_nan(softmax(where(bias > 2, s, -math.inf))),
}
STOP_EARLY = {"causal", "cache", "finite", "slight", "added", "padded"}


@dataclass
class Problem:
    spelling: str = "plain"
    queries: int = 20
    keys: int = 150
    depth: int = 8
    features: int = 12
    letters: str = "hqd hkd hke hqe"
    cache_type: type = np.float32

    def __post_init__(self):
        sizes = dict(zip("hgqkde", (2, 3, self.queries, self.keys, self.depth, self.features)))
        random, words = np.random.default_rng(0), [*self.letters.split()[:3], "qk"]
        arrays = [random.standard_normal([sizes[d] for d in word], F32) for word in words]
        arrays[1:3] = (x.astype(self.cache_type) for x in arrays[1:3])
        self.arrays = arrays
        self.module = program(self.fill, *arrays, np.int32(0))

    def fill(self, builder, *values):
        query, key, value, bias, at = (Tensor(builder, each) for each in values)
        of_query, of_key, of_value, of_result = self.letters.split()
        rows = "hgqk" if "g" in of_query else "hqk"
        config = f"{of_query},{of_key}->{rows}"
        scores = query.apply("einsum", key.astype(F32), einsum_config=config)
        weights = SPELLINGS[self.spelling](scores, bias, at)
        config = f"{rows},{of_value}->{of_result}"
        return [weights.apply("einsum", value.astype(F32), einsum_config=config).value]

    def fused(self):
        module = tinyiree.default_pipeline().until("form-attention").run(self.module)
        return [op for op in module.walk() if op.name == "tinyiree.attention"], module

    def check(self, *positions, **options):
        compiled, (ops, fused) = tinyiree.compile(self.module, **options), self.fused()
        assert len(ops) == 1
        for at in positions:
            wanted = tinyiree.interpret(self.module, *self.arrays, at)
            for got in compiled(*self.arrays, at), tinyiree.interpret(str(fused), *self.arrays, at):
                np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5)


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_is_one_kernel(spelling, queries):
    problem = Problem(spelling, queries)
    problem.check(-40, 0, 1, 64, 149, 1000)  # the first two mask whole rows
    [op], _ = problem.fused()
    assert ("masked_score" in op.attributes) == (spelling in STOP_EARLY)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_shapes_and_layouts(seed):
    random = Random(seed)
    words = random.choice(["hqd hkd hke hqe", "hgqd hkd hke hgqe", "hqd kd ke hqe"]).split()
    Problem(
        random.choice(list(SPELLINGS)),
        queries=random.choice([1, 2, 9, 33, 65, 130]),
        keys=random.choice([16, 17, 64, 133, 300]),
        depth=random.choice([2, 5, 16, 48]),
        features=random.choice([2, 3, 16, 70]),
        letters=" ".join("".join(random.sample(word, len(word))) for word in words),
        cache_type=random.choice([np.float32, np.float32, bfloat16]),
    ).check(0, 15, 140, sanitize=random.random() < 0.2)


@pytest.mark.parametrize("target", ["avx2", "neon", "wasm"])
def test_other_targets(target):
    pipeline = tinyiree.default_pipeline().for_target(target)
    Problem("finite", queries=9, keys=70, depth=4).check(3, pipeline=pipeline, device="python")


@pytest.mark.parametrize("queries", [1, 20])
def test_infinities_and_nan_in_the_scores_give_nan(queries):
    problem = Problem("bias", queries)
    compiled = tinyiree.compile(problem.module)
    for special in np.nan, np.inf:
        problem.arrays[3][0, 140] = special
        result = compiled(*problem.arrays, 0)
        assert np.isnan(result[:, 0]).all() and np.isfinite(result[:, 1:]).all()


@pytest.mark.parametrize("queries", [1, 20])
def test_the_empty_part_of_a_cache_is_not_read(queries):
    problem = Problem("cache", queries, keys=1000)
    wanted = tinyiree.interpret(problem.module, *problem.arrays, 100)
    problem.arrays[2][:, 200:] = np.nan
    got = tinyiree.compile(problem.module)(*problem.arrays, 100)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5)


def test_memory_is_linear_in_the_length():
    module = tinyiree.default_pipeline().run(Problem("causal", 2000, 2000).module)
    assert module["main"].attributes.get("arena_size", 0) < 8 * 2000 * 4


def test_weights_that_are_returned_too_stay_in_memory():
    class Both(Problem):
        def fill(self, builder, *values):
            [result] = super().fill(builder, *values)
            return [result, result.producer.operands[0]]

    assert not Both().fused()[0]
    assert "other users" in str(tinyiree.trace(Both().module)["form-attention"].remarks)


def test_a_students_dispatches_need_not_know_the_op():
    from tests.course.solutions.dispatches import form_dispatches

    class Followed(Problem):
        def fill(self, builder, *values):
            return [builder.op("negate", *super().fill(builder, *values))]

    pipeline = tinyiree.default_pipeline().replace("form-dispatches", form_dispatches)
    Followed("finite").check(5, pipeline=pipeline)
