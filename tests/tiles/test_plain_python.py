"""A kernel's source means the same under a debugger as compiled, and on a narrower CPU."""

import sys

import numpy as np
import pytest

import tinyiree
from tests.passes.faults import NEGATE
from tests.passes.support import CASES, MODELS, as_tuple, assert_expected, inputs, stem
from tests.runtime.support import run_script
from tinyiree.target import host

# These loop over too many tiles for plain Python.
TOO_SLOW = {"long_f32_sum"}


def run_as_python(source, *arguments):
    return as_tuple(tinyiree.compile(source, device="python")(*arguments))


@pytest.mark.parametrize("path", MODELS + [p for p in CASES if p.stem not in TOO_SLOW], ids=stem)
def test_programs(path):
    assert_expected(path, run_as_python(path, *inputs(path)))


FLOAT_OPS = "exponential log tanh logistic sine rsqrt floor round_nearest_afz sign abs"
FLOAT_PAIRS = "add divide maximum minimum remainder power atan2"
INTEGER_OPS = "negate not popcnt count_leading_zeros"
INTEGER_PAIRS = (
    "add multiply divide remainder maximum power "
    "shift_left shift_right_logical shift_right_arithmetic"
)


@pytest.mark.parametrize(
    "element", ["f32", "f64", "f16", "bf16", "i8", "i32", "ui32", "i64", "ui64"]
)
def test_arithmetic_at_the_edges(element):
    is_float = "f" in element
    unary, binary = (FLOAT_OPS, FLOAT_PAIRS) if is_float else (INTEGER_OPS, INTEGER_PAIRS)
    ops = [f"{name} %x" for name in unary.split()] + [f"{name} %x, %y" for name in binary.split()]
    type = f"tensor<100x{element}>"
    types, names = ", ".join([type] * len(ops)), ", ".join(f"%{n}" for n in range(len(ops)))
    module = tinyiree.parse(
        f"func.func @main(%x: {type}, %y: {type}) -> ({types}) {{\n"
        + "".join(f"%{n} = stablehlo.{op} : {type}\n" for n, op in enumerate(ops))
        + f"return {names} : {types} }}"
    )
    dtype = module["main"].body.arguments[0].dtype
    if is_float:
        edges = np.array([0.0, -0.0, 1, -1, 2.5, -0.3, 7, np.inf, -np.inf, np.nan]).astype(dtype)
    else:
        limits = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        edges = np.append(np.array([0, 1, -1, 2, -7, 8, 31, 64]).astype(dtype), limits)
    x, y = np.repeat(edges, 10), np.tile(edges, 10)
    for op, got, want in zip(ops, run_as_python(module, x, y), tinyiree.compile(module)(x, y)):
        if is_float:  # only one of the two may have a fused multiply-add, or the same libm
            tolerance = {"f32": 1e-6, "f64": 1e-14, "f16": 1e-3, "bf16": 1e-2}[element]
            got, want = got.astype(float), want.astype(float)
            np.testing.assert_allclose(got, want, rtol=tolerance, err_msg=op)
            assert np.all((np.signbit(got) == np.signbit(want)) | np.isnan(want)), op
        else:
            np.testing.assert_array_equal(got, want, err_msg=op, strict=True)


@pytest.mark.parametrize(
    ("cpu", "features", "vector_bytes"), [("x86-64", "+avx,+avx2,+fma", 32), ("generic", "", 16)]
)
def test_a_narrower_cpu(cpu, features, vector_bytes):
    if not all(host().has(feature) for feature in features.replace("+", "").split(",") if feature):
        pytest.skip("this CPU cannot run that code")
    script = """
    from tests.passes.support import CASES, MODELS, assert_expected, inputs
    from tinyiree.target import host
    for path in MODELS + [p for p in CASES if p.stem.startswith(("conv", "half", "float", "max"))]:
        assert_expected(path, tinyiree.compile(path)(*inputs(path)))
    print(host().vector_bytes)
    """
    assert int(run_script(script, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features)) == vector_bytes


def test_a_breakpoint_in_a_kernel_stops_there(monkeypatch, tmp_path):
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    program, stops = tinyiree.compile(NEGATE, device="python"), []
    [file] = program.kernel_files.values()
    file.write_text(file.read_text() + "    breakpoint()\n")
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals))
    with pytest.warns(UserWarning, match="as it was edited"):
        assert program(np.ones(37, "f4")).tolist() == [-1] * 37
    assert [stop["out0"][36] for stop in stops] == [-1]
