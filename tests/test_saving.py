"""Saved programs: exact, the same for ever, and safe to open."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tinyiree import compiler
from tinyiree.ir import Builder, Function, Module, Region
from tinyiree.ir.constants import is_splat
from tinyiree.ir.globals import make_global
from tinyiree.ir.types import BOOL, ELEMENT_TYPES, I4, UI4
from tinyiree.storage import archive, originals, warm_start

# TEXT, saved after one call with [1, 1]. It must never be made again.
VERSION_1 = Path(__file__).with_name("version_1.tiree")
TEXT = """
ml_program.global private mutable @sum(dense<[1.0, 2.0]> : tensor<2xf32>) : tensor<2xf32>
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %narrow = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xbf16>
  %scale = stablehlo.convert %narrow : (tensor<2xbf16>) -> tensor<2xf32>
  %scaled = stablehlo.multiply %x, %scale : tensor<2xf32>
  %old = ml_program.global_load @sum : tensor<2xf32>
  %new = stablehlo.add %old, %scaled : tensor<2xf32>
  ml_program.global_store @sum = %new : tensor<2xf32>
  return %new : tensor<2xf32>
}
"""
# OPEN_TEXT, saved after one call with [1, 2, 3]. It must never be made again either.
VERSION_2 = Path(__file__).with_name("version_2.tiree")
OPEN_TEXT = """
ml_program.global private mutable @sum(dense<0> : tensor<i32>) : tensor<i32>
func.func @main(%x: tensor<?xi32>) -> tensor<i32> {
  %old = ml_program.global_load @sum : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %all = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<?xi32>, tensor<i32>) -> tensor<i32>
  %new = stablehlo.add %old, %all : tensor<i32>
  ml_program.global_store @sum = %new : tensor<i32>
  return %new : tensor<i32>
}
func.func @count(%n: tensor<1xi64>) -> tensor<?xi32> {
  %y = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi64>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}
func.func @pair(%n: tensor<1xi64>) -> tensor<2xi32> attributes {fixed_0 = [2]} {
  %y = stablehlo.constant dense<[0, 1]> : tensor<2xi32>
  return %y : tensor<2xi32>
}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tiree"


def test_a_version_1_file_loads():
    program = tinyiree.load(VERSION_1, device="local-sync")
    assert program.state["sum"].tolist() == [1.5, -1] and program([2, 2]).tolist() == [2.5, -7]


@pytest.mark.parametrize("is_stored", [True, False])
def test_open_shapes_and_fixed_values_are_saved_as_version_2(path, is_stored):
    if not is_stored:
        program = tinyiree.compile(OPEN_TEXT, device="python")
        program([1, 2, 3])
        program.save(path)
    path = VERSION_2 if is_stored else path
    program = tinyiree.load(path, device="python")
    assert archive.read(path).version == 2 and program.state["sum"] == 6
    assert [program([4]), program([1, 1])] == [10, 12]
    assert program["count"]([3]).tolist() == [0, 1, 2] and program["pair"]([2]).tolist() == [0, 1]
    with pytest.raises(tinyiree.Error, match=r"cannot be \[3\]"):
        program["pair"]([3])


def test_the_file_is_what_the_manual_says(path):
    tinyiree.compile(TEXT).save(str(path))
    with zipfile.ZipFile(path) as zipped:
        manifest = json.loads(zipped.read("manifest.json"))
        arrays = [np.load(zipped.open(f"arrays/{name}.npy")) for name in manifest["arrays"]]
        assert len(zipped.namelist()) == 4 and b"dense_resource<a1>" in zipped.read("module.mlir")
    assert manifest == {"format": "tinyiree", "version": 1, "arrays": {"a0": "f32", "a1": "bf16"}}
    assert [array.tolist() for array in arrays] == [[1, 2], [0x3F00, 0xC040]]


def test_a_new_process_with_an_empty_cache_gives_the_same_bits(path, tmp_path):
    program = tinyiree.compile(TEXT)
    program([0.1, 0.7])
    program.save(path)
    code = "import sys, tinyiree; print(tinyiree.load(sys.argv[1])([0.3, 0.9]).tobytes().hex())"
    environment = os.environ | {"TINYIREE_CACHE_DIR": str(tmp_path / "empty")}
    printed = subprocess.check_output([sys.executable, "-c", code, path], env=environment)
    assert printed.decode().strip() == program([0.3, 0.9]).tobytes().hex()


@pytest.mark.parametrize("dtype", ELEMENT_TYPES.values(), ids=ELEMENT_TYPES)
def test_constants_and_state_keep_every_bit(dtype, path):
    data = np.random.default_rng(0).integers(0, 256, (6, dtype.itemsize), np.uint8)
    data[0], data[1], data[1, -1] = 0xFF, 0, 0x80  # a NaN with a payload, and -0.0
    data[2], data[2, 0], data[2, -2:] = 0, 1, [0xF0, 0x7F][-dtype.itemsize :]  # signals, in f64
    full = (data & {BOOL: 1, I4: 15, UI4: 15}.get(dtype, 255)).view(dtype).reshape(2, 3)
    splats = [np.broadcast_to(full[0, n, ...], (100, 100)) for n in range(3)]
    arrays = [full, full.T, full[:0], full[0, 0, ...], np.broadcast_to(full[0], (4, 3)), *splats]
    builder = Builder()
    results = tuple(map(builder.constant, arrays))
    main = Function("main", Region((), tuple(builder.operations), results))
    state = {f"g{n}": array.copy() for n, array in enumerate(arrays)}
    variables = [make_global(name, np.zeros_like(x), True, None) for name, x in state.items()]
    archive.write(archive.pack(Module((main, *variables)), state), path)

    module, loaded = archive.read(path).parse(), {}
    constants = tinyiree.interpret(module, state=loaded)
    for got, wanted in zip([*constants, *loaded.values()], arrays * 2, strict=True):
        assert (got.shape, got.dtype, got.tobytes()) == (wanted.shape, dtype, wanted.tobytes())
    assert is_splat(module["main"].body.results[-1].constant) and path.stat().st_size < 8000


@pytest.mark.parametrize("most_in_memory", [0, 2**20])
def test_saving_needs_no_source_file(path, tmp_path, monkeypatch, most_in_memory):
    monkeypatch.setattr(originals, "MOST_BYTES_IN_MEMORY", most_in_memory)
    source = tmp_path / "model.mlir"
    source.write_text(TEXT)
    programs = [tinyiree.compile(source), tinyiree.compile(tinyiree.parse(source))]
    source.write_text("changed")
    saved = []
    for program in programs:
        program.save(path)
        saved.append(path.read_bytes())
    loaded = tinyiree.load(path)
    path.unlink()
    loaded.save(path)
    assert saved == [path.read_bytes()] * 2 and loaded([2, 2]).tolist() == [2, -4]


def test_loading_again_skips_the_passes_unless_an_array_differs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("TINYIREE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(warm_start, "SHORTEST_TEXT", 0)
    monkeypatch.setattr(warm_start, "_own_source", lambda: warm_start._IMPORTED_SOURCE)
    program = tinyiree.compile(TEXT, device="python")
    runs, real = [], compiler.run_steps
    monkeypatch.setattr(compiler, "run_steps", lambda *given: runs.append(1) or real(*given))
    for total, expected_runs in ([3, 4], 1), ([3, 4], 1), ([5, 6], 2):
        program.state["sum"] = total
        program.save(path)
        loaded = tinyiree.load(path, device="python")
        assert loaded([0, 0]).tolist() == total and len(runs) == expected_runs
        loaded.save(tmp_path / "again.tiree")
        assert (tmp_path / "again.tiree").read_bytes() == path.read_bytes()


def test_a_custom_pipeline_and_a_later_stage_are_refused(path):
    pipeline = tinyiree.default_pipeline()
    with pytest.raises(tinyiree.Error, match="custom pipeline"):
        tinyiree.compile(TEXT, pipeline.without("simplify"), device="python").save(path)
    inlined = pipeline.until("inline").run(tinyiree.parse(TEXT))
    with pytest.raises(tinyiree.Error, match="before any pass"):
        tinyiree.compile(inlined, device="python").save(path)
    assert not path.exists()
    tinyiree.compile(TEXT, pipeline, device="python").save(path)


def test_a_failed_save_leaves_the_old_file(path, tmp_path, monkeypatch):
    def full_disk(*args, **options):
        raise OSError(28, "No space left on device")

    program = tinyiree.compile(TEXT, device="python")
    path.write_bytes(b"old")
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    for target in path, tmp_path, tmp_path / "missing" / "model.tiree":
        with pytest.raises(tinyiree.Error, match="cannot write"):
            program.save(target)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def npy(array, shape=None):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue().replace(b"(2,), }" + b" " * 20, (shape or b"(2,), }").ljust(27))


def manifest(**changes):
    fields = {"format": "tinyiree", "version": 1, "arrays": {"a0": "f32", "a1": "bf16"}}
    return json.dumps(fields | changes)


def lowered(until):
    text = """func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %0 = stablehlo.dot %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      return %0 : tensor<8x8xf32> }"""
    return str(tinyiree.default_pipeline().until(until).run(tinyiree.parse(text)))


@pytest.mark.parametrize(
    ("entry", "contents", "message"),
    [
        ("manifest.json", manifest(version=3, arrays=None), "version 3 .* upgrade tinyiree"),
        ("manifest.json", manifest(version="1"), "needs a version"),
        ("manifest.json", manifest(format="other"), "not a saved program"),
        ("manifest.json", manifest(arrays={"a0": "f8"}), "unknown element type"),
        ("manifest.json", manifest(arrays={}), "does not define the resource a0"),
        ("manifest.json", "[" * 100_000, "damaged"),
        ("manifest.json", None, "damaged.*manifest.json"),
        ("arrays/a0.npy", None, "damaged.*a0.npy"),
        ("arrays/a0.npy", npy(np.array([None, None])), "does not hold f32"),
        ("arrays/a0.npy", npy(np.float32([1, 2]), b"(10000000000000,), }"), "does not match"),
        ("arrays/a0.npy", npy(np.float32([1, 2, 3])), "holds tensor<3xf32>, not tensor<2xf32>"),
        ("module.mlir", b"\xff", "damaged"),
        ("module.mlir", lowered("flow"), "and not flow.dispatch"),
        ("module.mlir", lowered("pack-operands"), "and not the attribute tile"),
        ("module.mlir", "util.initializer { util.return }" + TEXT, "no initializer"),
        ("module.mlir", "util.global mutable @huge : tensor<1000000000000xf64>" + TEXT, "memory"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_wrong_entry_is_named(path, entry, contents, message):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        entries = {name: old.read(name) for name in old.namelist()} | {entry: contents}
        for name, data in entries.items():
            if data is not None:
                new.writestr(name, data)
    with pytest.raises(tinyiree.Error, match=message):
        tinyiree.load(path, device="python")


def test_nothing_is_inflated(path):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        new.writestr("manifest.json", old.read("manifest.json"))
        new.writestr("module.mlir", " " * 2**20, zipfile.ZIP_DEFLATED)
    with pytest.raises(tinyiree.Error, match="is compressed"):
        tinyiree.load(path)


def test_damage_to_any_byte_is_harmless_or_an_error(path):
    data, right = VERSION_1.read_bytes(), archive.read(VERSION_1).fingerprint()
    for position in range(0, len(data), 7):
        flipped = data[:position] + bytes([data[position] ^ 0x81]) + data[position + 1 :]
        for damaged in flipped, data[:position]:
            path.write_bytes(damaged)
            try:
                assert archive.read(path).fingerprint() == right
            except tinyiree.Error as error:
                assert str(path) in error.message


def test_the_wrong_way_to_open_a_file_is_explained(path):
    for opening, given, message in [
        (tinyiree.compile, VERSION_1, "tinyiree.load"),
        (tinyiree.compile, "model.tiree", "use load"),
        (tinyiree.load, path, "cannot read"),
        (tinyiree.load, __file__, "not a saved program"),
        (tinyiree.load, 3, "a str or a Path"),
    ]:
        with pytest.raises(tinyiree.Error, match=message):
            opening(given)


def test_the_same_bytes_as_another_type_or_shape_are_another_program():
    data = np.arange(6, dtype=np.int32)
    arrays = data, data.view(np.float32), data.reshape(2, 3)
    assert len({archive.Archive("", {"a0": each}).fingerprint() for each in arrays}) == 3


def read_alone(path, array, element):
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("manifest.json", manifest(arrays={"a0": element}))
        zipped.writestr("module.mlir", "")
        zipped.writestr("arrays/a0.npy", npy(array))
    return archive.read(path).arrays["a0"]


def test_an_array_in_column_major_order_is_not_read_as_its_transpose(path):
    with pytest.raises(tinyiree.Error, match="in row-major order"):
        read_alone(path, np.arange(6, dtype=np.float32).reshape(2, 3).T, "f32")


def test_any_byte_but_zero_is_read_as_plain_true(path):
    assert read_alone(path, np.uint8([0, 1, 2]).view(BOOL), "i1").tobytes() == b"\0\1\1"


def test_an_entry_may_not_claim_more_bytes_than_the_file_has(path):
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("manifest.json", manifest(arrays={}))
        zipped.writestr("module.mlir", "")
        zipped.getinfo("module.mlir").file_size = 2**30
    with pytest.raises(tinyiree.Error, match="claim more bytes"):
        archive.read(path)
