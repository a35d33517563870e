"""A Llama model with a key-value cache, built op by op. `chat.py` talks to it.

The weights go from the file into constants as arrays, and are never written out as text.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import tinyiree
from tinyiree.ir import Builder, Function, Module, Region, TensorType
from tinyiree.passes.decompose.notation import (
    Tensor,
    cos,
    exp,
    iota,
    reduced,
    sin,
    sqrt,
    total,
    where,
)

F32, I32 = np.dtype(np.float32), np.dtype(np.int32)
BLOCK = 32  # weights that share a scale
WEIGHT_TYPES = "bf16", "int8", "int4"


@dataclass(frozen=True)
class Matrix:
    """Its rows are the outputs. With scales, the numbers are small integers."""

    numbers: np.ndarray
    scales: np.ndarray | None = None


def quantize(weights: np.ndarray, bits: int) -> Matrix:
    """In each block, the weight of the largest size becomes the lowest integer."""
    lowest, numbers, scales = -(2 ** (bits - 1)), [], []
    for rows in np.array_split(
        weights, -(-weights.size // 2**18)
    ):  # a part at a time, in the cache
        blocks = rows.astype(F32).reshape(len(rows), -1, BLOCK)
        extreme = np.take_along_axis(blocks, abs(blocks).argmax(-1, keepdims=True), -1)
        scale = (extreme / lowest).astype(np.float16)
        steps = np.rint(blocks / np.where(scale == 0, 1, scale).astype(F32))
        numbers.append(steps.clip(lowest, -lowest - 1).astype(np.int8).reshape(rows.shape))
        scales.append(scale[..., 0])
    return Matrix(np.concatenate(numbers), np.concatenate(scales))


def stored_as(weight_type: str, name: str, weights: np.ndarray) -> Matrix | np.ndarray:
    if weights.ndim == 1:
        return weights.astype(F32)
    if weight_type == "bf16":
        return Matrix(weights)
    # The table of tokens also chooses the next token, and suffers most from four bits.
    return quantize(weights, 4 if weight_type == "int4" and ".layers." in name else 8)


@dataclass
class Llama:
    """Builds the ops of one function."""

    builder: Builder
    config: Mapping[str, Any]
    weights: Mapping[str, Any]
    cache_type: TensorType  # positions, heads, features

    def constant(self, array: np.ndarray) -> Tensor:
        return Tensor(self.builder, self.builder.constant(array))

    def widened(self, name: str, rows: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """The compiler keeps the narrow constants, and does this inside the kernels."""
        matrix = self.weights[f"{name}.weight"]
        x = rows(self.constant(matrix.numbers)).astype(F32)
        if matrix.scales is None:
            return x
        scales = rows(self.constant(matrix.scales)).astype(F32)
        return x * scales.broadcast((*scales.shape, BLOCK), [0, 1]).reshape(*x.shape)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return x.apply("einsum", self.widened(name), einsum_config="ti,oi->to")

    def embed(self, tokens: Tensor) -> Tensor:
        def rows(table: Tensor) -> Tensor:
            one_row = {"slice_sizes": [1, table.shape[1]], "collapsed_slice_dims": [0]}
            return table.apply(
                "gather",
                tokens,
                offset_dims=[1],
                start_index_map=[0],
                index_vector_dim=1,
                **one_row,
            )

        return self.widened("model.embed_tokens", rows)

    def normalize(self, name: str, x: Tensor) -> Tensor:
        size = sqrt(total(x * x, [1]) / x.shape[1] + self.config["rms_norm_eps"])
        return (
            x * (1 / size).broadcast(x.shape, [0]) * self.constant(self.weights[f"{name}.weight"])
        )

    def turns(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The cosines and sines by which queries and keys are turned, to tell their positions."""
        half = self.cache_type.shape[2] // 2
        rates = (float(self.config["rope_theta"]) ** -(np.arange(half) / half)).astype(F32)
        angles = positions.astype(F32).reshape(positions.shape[0], 1) * self.constant(rates)
        return cos(angles), sin(angles)

    def turned(self, x: Tensor, turns: tuple[Tensor, Tensor]) -> Tensor:
        """x is (token, head, feature). The two halves of the features are turned as pairs."""
        pairs = x.reshape(*x.shape[:2], 2, x.shape[2] // 2)
        cosines, sines = (each.broadcast(pairs.shape, [0, 3]) for each in turns)
        signs = self.constant(np.array([[-1], [1]], F32))
        return (pairs * cosines + pairs.apply("reverse", dimensions=[2]) * sines * signs).reshape(
            *x.shape
        )

    def remember(self, name: str, rows: Tensor, start: Tensor) -> Tensor:
        """Writes rows into a cache, and returns all of it. No copy is made for either."""
        old = self.builder.op("ml_program.global_load", type=self.cache_type, **{"global": name})
        cache = rows.wrap(old).put(0, start, rows)
        self.builder.ops("ml_program.global_store", cache.value, **{"global": name})
        return cache

    def attend(self, layer: int, x: Tensor, start: Tensor, positions: Tensor) -> Tensor:
        (_, heads, features), count = self.cache_type.shape, x.shape[0]
        name, turns = f"model.layers.{layer}.self_attn", self.turns(positions)
        query, key, value = (self.linear(f"{name}.{each}_proj", x) for each in "qkv")
        query, key, value = (
            y.reshape(count, y.shape[1] // features, features) for y in (query, key, value)
        )
        keys = self.remember(f"keys_{layer}", self.turned(key, turns), start)
        values = self.remember(f"values_{layer}", value, start)

        # A group of query heads shares each head of the cache.
        query = self.turned(query, turns).reshape(count, heads, query.shape[1] // heads, features)
        scores = query.apply("einsum", keys, einsum_config="thgd,khd->hgtk") * features**-0.5
        is_seen = iota(self.builder, scores.shape, 3) <= positions.broadcast(scores.shape, [2])
        weights = softmax(where(is_seen, scores, -math.inf))
        mixed = weights.apply("einsum", values, einsum_config="hgtk,khd->thgd")
        return self.linear(f"{name}.o_proj", mixed.reshape(*x.shape))

    def feed_forward(self, name: str, x: Tensor) -> Tensor:
        gate, up = self.linear(f"{name}.gate_proj", x), self.linear(f"{name}.up_proj", x)
        return self.linear(f"{name}.down_proj", gate / (1 + exp(-gate)) * up)

    def logits(self, tokens: Tensor, start: Tensor, last: Tensor) -> Tensor:
        """For the token that follows `tokens[last]`. The first token is at the position `start`."""
        x, positions = self.embed(tokens), iota(self.builder, tokens.shape, 0) + start
        for layer in range(self.config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            x += self.attend(layer, self.normalize(f"{name}.input_layernorm", x), start, positions)
            x += self.feed_forward(
                f"{name}.mlp", self.normalize(f"{name}.post_attention_layernorm", x)
            )
        x = self.normalize("model.norm", x.take(0, last))
        return self.linear(
            "model.embed_tokens" if self.config["tie_word_embeddings"] else "lm_head", x
        )


def softmax(x: Tensor) -> Tensor:
    rows = range(x.rank - 1)
    powers = exp(x - reduced(x, "maximum", [x.rank - 1], -math.inf).broadcast(x.shape, rows))
    return powers / total(powers, [x.rank - 1]).broadcast(x.shape, rows)


def build(config: Mapping[str, Any], weights: Mapping[str, Any], cache: int, chunk: int) -> Module:
    """@prefill reads `chunk` tokens, and @decode one. They share the weights and the cache."""
    features = config["hidden_size"] // config["num_attention_heads"]
    cache_type = TensorType((cache, config["num_key_value_heads"], features), F32)
    names = [
        f"{kind}_{n}" for n in range(config["num_hidden_layers"]) for kind in ("keys", "values")
    ]
    state = tinyiree.parse(
        "".join(f"ml_program.global private mutable @{n} : {cache_type}\n" for n in names)
    )

    def function(name: str, count: int) -> Function:
        builder = Builder()
        arguments = tuple(builder.value(TensorType(shape, I32)) for shape in ((count,), (), ()))
        model = Llama(builder, config, weights, cache_type)
        logits = model.logits(*(Tensor(builder, each) for each in arguments))
        return Function(name, Region(arguments, tuple(builder.operations), (logits.value,)))

    return Module((*state.functions, function("prefill", chunk), function("decode", 1)))
