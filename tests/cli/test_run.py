import contextlib
import itertools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tinyiree import Error, compile
from tinyiree.cli.values import read_values

SCALE = "run m.mlir --function=scale --input=2x2xf32='1 2 3 4' --input=f32=2"
PRINTED = "EXEC @scale\nresult[0]: hal.buffer_view\n2x2xf32=[2 4][6 8]\n"


def identity(type):
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


@pytest.mark.parametrize(
    "flags", ["", "--interpret", "--sanitize", "--device=local-sync", "--workers=3"]
)
def test_prints_the_results(tinyiree, flags):
    result = tinyiree(f"{SCALE} {flags}")
    assert (result.exit_code, result.stdout) == (0, PRINTED)


def test_older_flags(tinyiree):
    flags = "--module_file=m.mlir --entry_function=double '--function_input=2xui32=[232, 843]'"
    assert "2xui32=464 1686\n" in tinyiree(f"run {flags}").stdout


@pytest.mark.parametrize(
    ("type", "given", "printed"),
    [
        ("2x2xf32", "2x2xf32=[[1, 2], [3, 4]]", "2x2xf32=[1 2][3 4]"),
        ("2x2xf32", ' 2x2xf32 = "1\t2\r\n3 4" ', "2x2xf32=[1 2][3 4]"),
        ("2x2xf32", "2x2xf32", "2x2xf32=[0 0][0 0]"),
        ("3xf32", "3xf32=+1.5 nan -inf", "3xf32=1.5 NAN -INF"),
        ("f64", "f64=1e300", "f64=1E+300"),
        ("2xbf16", "2xbf16=1.1", "2xbf16=1.10156 1.10156"),
        ("2xi64", "2xsi64=9007199254740993 007", "2xi64=9007199254740993 7"),
        ("ui64", "ui64=18446744073709551615", "ui64=18446744073709551615"),
        ("2xui8", "2xi8=200 -1", "2xui8=200 255"),
        ("4xi1", "4xi1=true 0 01 False", "4xi1=01 00 01 00"),
        ("complex<f32>", "cf64=1+2j", "cf64=0000803F00000040"),
        ("complex<f32>", "cf64=0000803F00000040", "cf64=0000803F00000040"),
        ("2x0xi32", "2x0xi32=", "2x0xi32=[][]"),
    ],
)
def test_spellings(tinyiree, type, given, printed):
    result = tinyiree(f"run - --interpret '--input={given}'", identity(f"tensor<{type}>"))
    assert result.stdout.splitlines()[-1] == printed


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("1.5", "starts with its shape and type"),
        ("2xfloat=1", "'float' is not an element type"),
        ("2xf32=1,5 2,5", "has 2 elements, but 4 are given"),
        ("2xf32=1;2", "'1;2' is not a value of type f32"),
        ("2xf32=1e40", "'1e40' is not a value of type f32"),
        ("2xi32=1.5", "'1.5' is not a value of type i32"),
        ("2xui8=-1", "'-1' is not a value of type ui8"),
        ("2xi32=010", "'010' starts with 0, which IREE reads as octal"),
        ("2xi32=-08", "'-08' starts with 0"),
        ("2xi32=1_000", "'1_000' is not a value"),
        ("2xf32=[]", "has 2 elements, but 0 are given"),
        ("2xf32=+absent.bin", "cannot read absent.bin"),
        ("2xi8=256", "'256' is not a value of type i8"),
        ("9999999x9999999xf32=1", "too large"),
        ("99999x99999xf32=1", "must be tensor<2xf32>"),
        ("2xi32=1", "its elements are i32"),
        ("doubles.npy", "write @doubles.npy"),
        ("@", "the name of a file must follow @"),
        ("@absent.npy", "cannot read absent.npy"),
        ("@doubles.npy", "its elements are f64"),
        ("2xf32=@doubles.npy", "the file holds 2xf64"),
        ("@doubles.bin", "not a .npy file"),
        ("2xf32=@doubles.bin", "8 bytes more"),
        ("3xf64=@doubles.bin", "needs 24 bytes, but the file has only 16"),
        ("@cut.npy", "NumPy cannot read"),
        ("@long.npy", "3 bytes more than its header declares"),
        ("2xf64=@long.npy", "3 bytes more than its header declares"),
        ("*long.npy", "bytes left over at 144"),
        ("@both.npz", "a zip of .npy files"),
        ("2xf32=@both.npz", "a zip of .npy files"),
        ("@objects.npy", "NumPy cannot read"),
        ("@words.npy", "not an element type"),
    ],
)
def test_a_bad_input_names_its_cause(tinyiree, given, cause):
    np.save("doubles.npy", np.ones(2))
    np.save("objects.npy", np.array([None, 1]))
    np.save("words.npy", np.array(["a", "b"]))
    np.ones(2).tofile("doubles.bin")
    Path("cut.npy").write_bytes(Path("doubles.npy").read_bytes()[:-3])
    Path("long.npy").write_bytes(Path("doubles.npy").read_bytes() + b"abc")
    np.savez("both.npz", np.ones(2), np.ones(2))
    result = tinyiree(f"run - '--input={given}'", identity("tensor<2xf32>"))
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_npy_files_in_any_byte_order_and_layout(tinyiree):
    np.save("x.npy", np.asfortranarray([[1, 2], [3, 4]], ">f4"))
    assert tinyiree("run m.mlir --function=scale --input=@x.npy --input=f32=2").stdout == PRINTED


@pytest.mark.filterwarnings("ignore")  # of NumPy's and Python's parsers
def test_a_damaged_header_is_refused_or_harmless(tmp_path):
    np.save(path := tmp_path / "x.npy", np.float32([1, 2]))
    whole, reading = path.read_bytes(), [f"@{path}"]
    for position, byte in itertools.product(range(72), b"\0\n\xff (['{1-"):
        path.write_bytes(whole[:position] + bytes([byte]) + whole[position + 1 :])
        with contextlib.suppress(Error):
            assert read_values("--input", reading)[0].tolist() == [1, 2]
    path.write_bytes(whole.replace(b"(2,), }" + b" " * 17, b"(999999999999999999,), }"))
    with pytest.raises(Error, match="damaged header"):
        read_values("--input", reading)


def test_any_true_byte_in_a_npy_file_is_one(tinyiree):
    np.save("x.npy", np.uint8([2, 0]).view(bool))
    result = tinyiree("run - --interpret --input=@x.npy", identity("tensor<2xi1>"))
    assert "2xi1=01 00" in result.stdout


def test_an_array_that_no_flag_reads_is_mentioned(tinyiree):
    for output in "@x.npy", "+x.npy":
        tinyiree(f"{SCALE} --interpret --output={output}")
    result = tinyiree(f"{SCALE} --interpret --expected_output=@x.npy")
    assert result.exit_code == 0 and "x.npy holds more arrays than were read" in result.stderr


def test_a_flag_file_as_windows_saves_it(tinyiree):
    Path("more flags").write_text("--input=f32=2")
    text = '--function=scale\r\n\r\n\t--input="2x2xf32=1 2 3 4" \r\n--flagfile=more flags\r\n'
    Path("flags").write_bytes(text.encode("utf-8-sig"))
    assert tinyiree("run m.mlir --flagfile flags").stdout == PRINTED
    assert tinyiree("bench m.mlir --flagfile=flags --seconds=0").exit_code == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"\n--function=scale --input=f32=1", "flags:2:1: error: a flag file has one --flag"),
        (b"--output=@y.npy # the result", "one --flag=value on each line"),
        (b"--function=scale \\", "one --flag=value on each line"),
        (b"--function scale", "one --flag=value on each line"),
        (b"--inptu=f32=1", "flags:1:1: error: there is no flag --inptu; did you mean --input?"),
        (b"--flagfile=./flags", "includes itself"),
        (b"--flagfile=absent", "cannot read absent"),
        ("--function=scale".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_bad_flag_file_names_its_cause(tinyiree, text, cause):
    Path("flags").write_bytes(text)
    result = tinyiree("run m.mlir --flagfile=flags")
    assert result.exit_code == 1 and cause in result.stderr


def test_bf16_survives_a_npy_file(tinyiree):
    text = identity("tensor<2xbf16>")
    tinyiree("run - --interpret --input=2xbf16=1.5,-2 --output=@x.npy", text)
    assert np.load("x.npy").view(ml_dtypes.bfloat16).tolist() == [1.5, -2]
    assert "2xbf16=1.5 -2" in tinyiree("run - --interpret --input=@x.npy", text).stdout


def test_a_tuple_is_its_tensors(tinyiree):
    text = identity("tuple<tensor<f32>, tuple<tensor<2xi32>>>")
    lines = tinyiree("run - --input=f32=1 --input=2xi32=3", text).stdout.splitlines()
    assert lines[2::2] == ["f32=1", "2xi32=3 3"]


def test_a_mismatch_is_shown(tinyiree):
    result = tinyiree(f"{SCALE} --expected_output=2x2xf32='2 4 7 8'")
    assert result.exit_code == 1
    assert "result[0]: element at index 2 (6) does not match the expected (7)" in result.stdout


def test_nan_matches_only_nan(tinyiree):
    line, text = "run - --interpret --input=f32=nan --expected_output=f32=", identity("tensor<f32>")
    assert [tinyiree(line + value, text).exit_code for value in ("nan", "0", "inf")] == [0, 1, 1]


def test_a_seed_decides_the_inputs(tinyiree):
    one, again, two = (
        tinyiree(f"run m.mlir --function=scale --interpret --seed={n}").stdout for n in (1, 1, 2)
    )
    assert one == again != two


def test_verify_accepts_right_kernels(tinyiree):
    result = tinyiree("run --sample=softmax --verify")
    assert (result.exit_code, "[SUCCESS]" in result.stdout) == (0, True)


def test_verify_catches_wrong_kernels(tinyiree, programs, monkeypatch):
    wrong = compile(programs.replace("multiply", "add"))
    monkeypatch.setattr("tinyiree.compiler.compile", lambda *_, **__: wrong)
    result = tinyiree(f"{SCALE} --verify")
    assert result.exit_code == 1
    assert "element at index 0 (3) does not match the expected (2)" in result.stdout


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("run", 2, "give one program"),
        ("run m.mlir --sample=loop", 2, "give one program"),
        ("run absent.mlir", 1, "cannot read absent.mlir"),
        ("run m.vmfb", 1, "compiled by IREE"),
        ("run m.mlir --function=scal", 1, "@scale"),
        ("run m.mlir --function=scale", 1, "m.mlir:2:1: error: @scale needs arguments"),
        ("run m.mlir --function=scale --input=f32=1", 1, "got 1, but @scale takes 2"),
        (f"{SCALE} --output=@", 1, "the name of a file must follow @"),
        (f"{SCALE} --output=y.npy", 1, "--output=@y.npy"),
        (f"{SCALE} --output=- --output=-", 1, "one --output for each result"),
        (f"{SCALE} --output=@absent/y.npy", 1, "cannot write"),
        (f"{SCALE} --verify --interpret", 2, "--interpret makes none"),
    ],
)
def test_mistakes(tinyiree, line, status, cause):
    result = tinyiree(line)
    assert result.exit_code == status
    assert cause in result.stderr
