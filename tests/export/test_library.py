"""The exported library and its runner, on this machine."""

import ctypes
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.export.programs import EVERYTHING, MATRIX, assert_agrees_with_the_oracle
from tinyiree.backends.export.building import find_zig
from tinyiree.backends.export.calling import call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's files")

OK, WRONG_CPU, NOT_INITIALIZED, NULL_POINTER, OVERLAP, WRONG_VALUE = range(6)
Piece = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)
ParallelFor = ctypes.CFUNCTYPE(None, ctypes.c_void_p, Piece, ctypes.c_void_p, ctypes.c_uint32)


class Context(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("arena", "scratch", "state")),
        *(("parallel_for", ParallelFor), ("pool", ctypes.c_void_p), ("mark", ctypes.c_uint32)),
    )


def odd_address(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Library:
    """As a C program would use it, but with all its memory at odd addresses."""

    def __init__(self, folder, workers=1):
        self.code = ctypes.CDLL(str(folder / "libmodel.so"))
        sizes = re.findall(r"#define MODEL_(\w+)_BYTES (\d+)", (folder / "model.h").read_text())
        self.memory = {
            name.lower(): odd_address(np.full(int(size) * workers, 0xFF, np.uint8))
            for name, size in sizes
        }
        self.context = Context(**{name: x.ctypes.data for name, x in self.memory.items()})

    def __call__(self, name, *arrays):
        pointers = [x if x is None else ctypes.c_void_p(x.ctypes.data) for x in arrays]
        return getattr(self.code, f"model_{name}")(*pointers, ctypes.byref(self.context))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    tinyiree.export(EVERYTHING, folder)
    return folder


@pytest.fixture
def library(folder):
    library = Library(folder, workers=3)
    assert library("initialize") == OK
    return library


@pytest.mark.parametrize("workers", [1, 2, 20])
def test_run_agrees_with_the_oracle(folder, workers):
    assert_agrees_with_the_oracle([folder / "run", f"--workers={workers}"])


def test_the_pool_loses_no_piece_in_many_calls(folder):
    command = [folder / "run", "--workers=4", "--repeat=500"]
    np.testing.assert_array_equal(
        *call(command, "main", [MATRIX], [MATRIX]), MATRIX @ MATRIX @ MATRIX
    )


def test_repeat_keeps_the_state_and_prints_a_time(folder, tmp_path):
    command = [folder / "run", "--function=fibonacci", "--repeat=5", tmp_path / "y"]
    assert float(subprocess.check_output(command)) >= 0
    assert np.fromfile(tmp_path / "y", np.int32).tolist() == [8, 16]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("missing y", "cannot read missing: No such file"),
        (". y", "cannot read .: Is a directory"),
        ("short y", "short has 3 bytes, but 128x128xf32 takes 65536"),
        ("long y", "long has more than 65536 bytes"),
        ("x", "takes 1 IN and 1 OUT, but the number of files is 1"),
        ("x y z", "the number of files is 3"),
        ("x missing/y", "cannot write missing/y"),
        ("x /dev/full", "cannot write /dev/full: No space"),
        ("--workers=0 x y", "--workers=0: give a number from 1 to 1024"),
        ("--repeat=2x x y", "--repeat=2x: give a number"),
        ("--fast x y", "there is no option --fast"),
        ("--function=mian x y", "there is no function @mian"),
    ],
)
def test_run_refuses_bad_input(folder, tmp_path, line, message):
    for name, size in {"x": 65536, "short": 3, "long": 65537}.items():
        (tmp_path / name).write_bytes(bytes(size))
    command = [folder / "run", *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stderr
    assert not (tmp_path / "y").exists()


def test_pieces_may_run_in_any_order_on_any_worker(library):
    counts = []

    def backwards(pool, piece, task, count):
        counts.append(count)
        for number in reversed(range(count)):
            piece(task, number, number % 3)

    library.context.parallel_for = ParallelFor(backwards)
    x, y = odd_address(MATRIX), odd_address(np.zeros_like(MATRIX))
    assert library("main", x, y) == OK and counts
    np.testing.assert_array_equal(y, MATRIX @ MATRIX @ MATRIX)

    counts.clear()
    steps, start = np.zeros((2, 1), np.int32)
    assert library("collatz", np.int32([27]), steps, start) == OK
    assert steps == 111 and not counts  # small tasks stay on the calling thread


def test_each_context_has_its_own_state(folder, library):
    other, y = Library(folder), np.zeros(2, np.int32)
    for _ in range(4):
        library("fibonacci", y)
    assert other("initialize") == OK and library("fibonacci", y) == OK and y.tolist() == [8, 16]
    assert other("fibonacci", y) == OK and y.tolist() == [1, 2]

    offset = int(re.search(r"@b: 2xi32, at byte (\d+)", (folder / "model.h").read_text())[1])
    assert library.memory["state"][offset : offset + 8].view(np.int32).tolist() == [5, 10]
    assert library("initialize") == OK and library("fibonacci", y) == OK and y.tolist() == [1, 2]


def test_a_call_checks_what_it_is_given(folder, library):
    x, y = MATRIX.copy(), np.zeros(3, np.float32)
    assert Library(folder)("main", MATRIX, x) == NOT_INITIALIZED
    assert library("main", None, x) == NULL_POINTER
    assert library("main", x, x) == library("main", x[:1], x[127:]) == OVERLAP
    assert library("fibonacci", library.memory["state"]) == OVERLAP
    np.testing.assert_array_equal(x, MATRIX)
    assert library("nothing", None, None, y) == OK and y.tolist() == [1, 1, 1]
    library.context.arena = None
    assert library("main", MATRIX, x) == NULL_POINTER


@pytest.mark.skipif(not shutil.which("nm"), reason="needs binutils")
def test_the_library_has_no_variables_and_allocates_nothing(folder):
    listing = subprocess.check_output(["nm", folder / "libmodel.a"], text=True)
    symbols = re.findall(r" (\w) (\S+)$", listing, re.MULTILINE)
    assert {kind for kind, _ in symbols} <= set("TtrU")
    needed = {name for kind, name in symbols if kind == "U" and not name.startswith("tinyiree_")}
    assert needed <= {"pow", "floorf", "memcpy", "memset", "memmove", "getauxval"}


@pytest.mark.skipif(
    not shutil.which("objdump") or platform.machine() != "x86_64", reason="reads x86 assembly"
)
def test_the_stack_does_not_grow_with_the_number_of_tasks(tmp_path):
    product = "%{1} = stablehlo.dot_general %{0}, %0, contracting_dims = [1] x [0] : (T, T) -> T"
    chain = "\n".join(product.format(n, n + 1) for n in range(100))
    source = f"func.func @main(%0: T) -> T {{ {chain}\n return %100 : T }}"
    tinyiree.export(source.replace("T", "tensor<4x4xf32>"), tmp_path)
    assembly = subprocess.check_output(["objdump", "-d", tmp_path / "libmodel.a"], text=True)
    assert max(int(size, 16) for size in re.findall(r"sub +\$(\w+),%rsp", assembly)) < 512


def test_the_c_program_of_the_docs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/deploying.md").read_text()
    source, program = (re.search(rf"```{x}\n(.*?)```", page, re.DOTALL)[1] for x in ("mlir", "c"))
    tinyiree.export(source, tmp_path / "out")
    (tmp_path / "main.c").write_text(program)
    assert re.search(r"```\n(model_status.*?)```", page, re.DOTALL)[1] in (
        (tmp_path / "out/model.h").read_text()
    )
    compiler = ["cc"] if shutil.which("cc") else [find_zig(), "cc"]
    strict = "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"
    for library in ["out/libmodel.a", "-lm"], ["-Lout", "-lmodel", "-Wl,-rpath,$ORIGIN/out"]:
        command = [*compiler, *strict, "main.c", "-Iout", *library, "-o", "main"]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert subprocess.check_output([tmp_path / "main"], text=True) == "12 14 16\n"


def test_names_become_safe_identifiers(tmp_path):
    names = ["a.b", "a_b", "a-b", "int", "initialize", "context", "*/ #error \\0A\\22??/", "été"]
    function = """func.func @"{}"() -> tensor<i32> {{
      %0 = stablehlo.constant dense<{}> : tensor<i32>
      return %0 : tensor<i32>
    }}"""
    state = 'ml_program.global private mutable @"*/ oops" : tensor<i32>\n'
    module = tinyiree.parse(state + "".join(map(function.format, names, range(9))))
    tinyiree.export(module, tmp_path)

    library, y = Library(tmp_path), np.zeros((), np.int32)
    assert library("initialize") == OK
    for number, name in enumerate(["a_b_2", "a_b", "a_b_3", "int", "initialize_2", "context_2"]):
        assert library(name, y) == OK and y == number
    for number, each in enumerate(f for f in module.functions if f.public):
        assert call([tmp_path / "run"], each.name, [], [y]) == [number]


def test_a_dynamic_module_is_exported_for_the_example(tmp_path):
    source = """
    func.func @main(%x: tensor<?xf32>, %shape: tensor<2xi32>) -> tensor<?x?xf32> {
      %0 = stablehlo.dynamic_reshape %x, %shape : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
      return %0 : tensor<?x?xf32>
    }
    func.func @other(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"""
    x, y = np.arange(6, dtype=np.float32), np.zeros(6, np.float32)
    with pytest.raises(tinyiree.Error, match="leaves a shape open"):
        tinyiree.export(source, tmp_path)
    with pytest.warns(UserWarning, match="@other is not exported"):
        tinyiree.export(source, tmp_path, x, [2, 3])
    header = (tmp_path / "model.h").read_text()
    assert "2x3xf32" in header and "must be [2, 3]" in header

    library = Library(tmp_path)
    assert library("initialize") == OK
    assert library("main", x, np.int32([3, 2]), y) == WRONG_VALUE
    assert library("main", x, np.int32([2, 3]), y) == OK and y.tolist() == x.tolist()
