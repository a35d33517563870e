"""QR, eigh and SVD: the oracle, the decompositions and the kernels, each held to the definition."""

import numpy as np
import pytest

import tinyiree
from tests.passes.decompose_support import assert_close, lowered, one_op, program, run, sample

pytestmark = pytest.mark.filterwarnings("error")
TYPES = [np.dtype(each) for each in ("f4", "f8", "c8", "c16")]


def adjoint(a):
    return a.conj().mT


def hard_matrices(rows, columns, dtype):
    """A batch: random, zero, of low rank, with equal singular values, graded, huge and tiny."""
    a, limits = sample((rows, columns), dtype), np.finfo(dtype)
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    batch = [a, 0 * a, np.ones_like(a), np.eye(rows, columns), a[:, :2] @ a[:2, :][: a.shape[1]]]
    batch += [u @ vh, np.triu(a), a * 0.1 ** np.arange(columns), a * (np.arange(columns) % 2)]
    batch += [a * (limits.max / 1e3), a * (limits.tiny * 1e6)]
    return np.stack(batch).astype(dtype)


def hermitian_matrices(size, dtype):
    a = hard_matrices(size, size, dtype)
    q = np.linalg.qr(a[0]).Q
    repeated = (q * np.resize([1, -1, 1], size)) @ adjoint(q)
    return np.concatenate([a + adjoint(a), [repeated]]).astype(dtype)


def assert_near(got, want, dtype):
    """Each matrix, against its own largest element."""
    assert got.shape == want.shape
    bound = 64 * np.finfo(dtype).eps * abs(want).max((-2, -1), keepdims=True, initial=0)
    assert (abs(got - want) <= bound).all()


def assert_orthonormal(q):
    products = adjoint(q) @ q
    assert_near(products, np.broadcast_to(np.eye(q.shape[-1]), products.shape), q.dtype)


def oracle(module, a):
    return run(module, a)


def decomposed(module, a):
    return run(lowered(module), a)


def kernels(module, a):
    return tinyiree.compile(module)(a)


def whole_qr(a):
    def fill(builder, x):
        packed, scales = builder.ops("tinyiree.qr", x)
        tall = builder.slice(packed, [0] * x.rank, [*x.shape[:-1], scales.shape[-1]])
        return builder.op("tinyiree.householder_product", tall, scales), packed

    return program(fill, a)


def check_qr(engine, a):
    q, packed = engine(whole_qr(a), a)
    assert_orthonormal(q)
    assert_near(q @ np.triu(packed)[..., : q.shape[-1], :], a, a.dtype)


def check_svd(engine, a, full):
    s, u, vh = engine(one_op("tinyiree.svd", a, full_matrices=full), a)
    count = s.shape[-1]
    assert (s >= 0).all() and (np.diff(s) <= 0).all()
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))
    assert_near(u[..., :count] * s[..., None, :] @ vh[..., :count, :], a, a.dtype)


def check_eigh(engine, a, lower):
    unread = np.triu(np.ones(a.shape, bool), 1)
    half = np.where(unread if lower else unread.mT, np.nan, a)
    vectors, values = engine(one_op("tinyiree.eigh", a, lower=lower), half)
    assert (np.diff(values) >= 0).all()
    assert_orthonormal(vectors)
    assert_near(vectors * values[..., None, :] @ adjoint(vectors), a, a.dtype)


@pytest.mark.parametrize("engine", [oracle, decomposed])
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_hard_matrices(engine, dtype):
    for rows, columns, flag in [(6, 3, True), (2, 5, False), (4, 4, False), (1, 3, True)]:
        a = hard_matrices(max(rows, 2), columns, dtype)[:, :rows]
        check_qr(engine, a)
        check_svd(engine, a, flag)
    for size, lower in [(2, True), (5, False), (6, True)]:
        check_eigh(engine, hermitian_matrices(size, dtype), lower)


@pytest.mark.parametrize("engine", [oracle, decomposed])
@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 3), (0, 2, 2), (1, 1), (2, 1, 1, 1)])
def test_empty_and_single(engine, shape):
    a = sample(shape, "f4")
    check_qr(engine, a)
    check_svd(engine, a, True)
    check_svd(engine, a, False)
    if shape[-2] == shape[-1]:
        check_eigh(engine, a, True)


@pytest.mark.parametrize("dtype", ["f2", "f4", "c8"])
@pytest.mark.parametrize(
    ("name", "shape", "attributes"),
    [
        ("qr", (5, 3), {}),
        ("eigh", (4, 4), {"lower": True}),
        ("svd", (3, 5), {"full_matrices": True}),
    ],
)
def test_signs_are_the_oracles_and_nan_stays_in_its_matrix(name, shape, attributes, dtype):
    a = sample((4, *shape), dtype)
    a[0, 2, 1], a[1, 2, 1] = np.nan, np.inf
    module = one_op(f"tinyiree.{name}", a, **attributes)
    for got, want in zip(decomposed(module, a), oracle(module, a), strict=True):
        assert_close(got[2:], want[2:], ulps=8, of_largest=True)
        for each in (*got[:2], *want[:2]):
            assert not np.isfinite(each).all() if name == "qr" else np.isnan(each).all()


@pytest.mark.slow
def test_kernels():
    check_qr(kernels, hard_matrices(20, 33, "f4"))
    check_svd(kernels, hard_matrices(33, 19, "f4"), True)
    check_eigh(kernels, hermitian_matrices(6, "c16"), True)
