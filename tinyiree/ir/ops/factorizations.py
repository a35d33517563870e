"""QR, eigenvectors and singular vectors, by LAPACK in double precision.

StableHLO has no such ops: the parser makes them from custom calls. Any dimensions in front of the
last two are a batch.
"""

import numpy as np
from numpy import ndarray as Array

from tinyiree.ir.core import Operation, Value
from tinyiree.ir.definitions import BOOLEAN, define
from tinyiree.ir.ops.constraints import require, require_equal, require_kind
from tinyiree.ir.ops.numerics import part_type, widened
from tinyiree.ir.types import TensorType, Type

# A vector serves as well with the other sign. Of the two, we give the one whose first large element
# is positive (and real). Large means this share of the largest, a ratio that data rarely hits.
LARGE = 1 / np.e


def _sizes(matrix: Value) -> tuple[tuple[int, ...], int, int]:
    require_kind("", matrix, "fc")
    require(matrix.rank >= 2, "", f"{matrix} must have rank 2 or more, but is {matrix.type}")
    return matrix.shape[:-2], matrix.shape[-2], matrix.shape[-1]


def _rounded(op: Operation, *arrays: Array) -> list[Array]:
    return [array.astype(result.dtype) for array, result in zip(arrays, op.results)]


def _infer_qr(op: Operation) -> list[Type]:
    (a,) = op.operands
    batch, rows, columns = _sizes(a)
    return [a.type, TensorType((*batch, min(rows, columns)), a.dtype)]


@define("tinyiree.qr", _infer_qr)
def qr(op: Operation, a: Array) -> list[Array]:
    """As LAPACK's `geqrf`: R with the reflectors of Q under its diagonal, and their scales."""
    packed, scales = np.linalg.qr(widened(a), mode="raw")
    return _rounded(op, packed.mT, scales)


def _infer_householder_product(op: Operation) -> list[Type]:
    packed, scales = op.operands
    batch, rows, columns = _sizes(packed)
    require_equal("", "the operands' element types", packed.dtype, scales.dtype)
    message = f"{scales.type} must hold one list of scales for each matrix of {packed.type}"
    require(scales.rank and scales.shape[:-1] == batch, "", message)
    message = f"needs rows >= columns >= scales, but has {rows}, {columns} and {scales.shape[-1]}"
    require(rows >= columns >= scales.shape[-1], "", message)
    return [packed.type]


@define("tinyiree.householder_product", _infer_householder_product, operands=2)
def householder_product(op: Operation, packed: Array, scales: Array) -> list[Array]:
    """As LAPACK's `orgqr`: the first columns of Q, from the results of `tinyiree.qr`."""
    q = identity = np.broadcast_to(np.eye(*packed.shape[-2:]), packed.shape)
    reflectors = np.tril(widened(packed), -1) + identity
    for j in reversed(range(scales.shape[-1])):
        v = reflectors[..., j, None]
        q = q - widened(scales)[..., j, None, None] * v @ (v.conj().mT @ q)
    return _rounded(op, q)


def _spoiled(a: Array) -> Array:
    """Which matrices hold an infinity or NaN. LAPACK must not see those."""
    return np.asarray(~np.isfinite(a).all((-2, -1), keepdims=True))


def _signs(vectors: Array) -> Array:
    """The sign of each column's first large element."""
    if vectors.size == 0:
        return np.ones(())
    is_large = abs(vectors) >= LARGE * abs(vectors).max(-2, keepdims=True)
    return np.sign(np.take_along_axis(vectors, is_large.argmax(-2, keepdims=True), -2))


def _infer_eigh(op: Operation) -> list[Type]:
    (a,) = op.operands
    batch, rows, columns = _sizes(a)
    require_equal("", f"the last two sizes of {a}", rows, columns)
    return [a.type, TensorType((*batch, rows), part_type(a.dtype))]


@define("tinyiree.eigh", _infer_eigh, attributes={"lower": BOOLEAN})
def eigh(op: Operation, a: Array) -> list[Array]:
    """The eigenvectors, as columns, and the rising eigenvalues of a Hermitian matrix.

    Reads one triangle. An infinity or NaN there gives NaN throughout.
    """
    triangle = np.tril(widened(a) if op["lower"] else widened(a).conj().mT)
    spoiled = _spoiled(triangle)
    values, vectors = np.linalg.eigh(np.where(spoiled, 0, triangle))
    vectors = np.where(spoiled, np.nan, vectors / _signs(vectors))
    return _rounded(op, vectors, np.where(spoiled[..., 0], np.nan, values))


def _infer_svd(op: Operation) -> list[Type]:
    (a,) = op.operands
    batch, rows, columns = _sizes(a)
    count = min(rows, columns)
    left, right = (rows, columns) if op["full_matrices"] else (count, count)
    return [
        TensorType((*batch, count), part_type(a.dtype)),
        TensorType((*batch, rows, left), a.dtype),
        TensorType((*batch, right, columns), a.dtype),
    ]


@define("tinyiree.svd", _infer_svd, attributes={"full_matrices": BOOLEAN})
def svd(op: Operation, a: Array) -> list[Array]:
    """The falling singular values `s`, and `u` and `vh` with `a = u @ diag(s) @ vh`.

    An infinity or NaN gives NaN throughout.
    """
    is_wide, spoiled = a.shape[-2] < a.shape[-1], _spoiled(a)
    tall = np.where(spoiled, 0, widened(a).conj().mT if is_wide else widened(a))
    u, s, vh = np.linalg.svd(tall, full_matrices=False)
    v = vh.conj().mT
    u, v = u / _signs(v), v / _signs(v)
    if op["full_matrices"]:
        u = np.concatenate([u, np.linalg.qr(u, mode="complete").Q[..., u.shape[-1] :]], -1)
    u, v = (np.where(spoiled, np.nan, each) for each in ((v, u) if is_wide else (u, v)))
    return _rounded(op, np.where(spoiled[..., 0], np.nan, s), u, v.conj().mT)
