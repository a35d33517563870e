"""`tinyiree run` and `iree-run-module`, on the same command lines."""

import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

compiler = pytest.importorskip("iree.compiler")
RUN_MODULE = shutil.which("iree-run-module", path=sysconfig.get_path("scripts"))
pytestmark = pytest.mark.skipif(not RUN_MODULE, reason="iree-run-module is not installed")

SCALE = "--function=scale --input=2x2xf32='1 2 3 4' --input=f32=2"
DOUBLE = "--function=double '--input=2xui32=[232, 4000000000]'"
ZEROS = "--function=scale --input=2x2xf32=0 --input=f32=2"
NEGATE = "--function=negate --input=3x2x2xi8=1 --input=2xf16=1"
SUCCEEDING = [
    f"{NEGATE} --expected_output=3x2x2xi8=-1 --expected_output=2xf16=-1",
    SCALE,
    "--function=scale --input=2x2xf32=[[1e-7,123456789],[inf,-0.0]] --input=f32=0.1",
    "--function=scale --input=2x2xf32=1.5 --input=f32=-3",
    "--function=scale --input=2x2xf32 --input=f32=",
    "--function=scale --input=@x.npy --input=+x.npy --output=-",
    "--function=scale --input=*x.npy",
    "--function=scale --input=2x2xf32=@x.bin --input=f32=+x.bin",
    DOUBLE,
    "--function=double --input=2xui32='0x10 7' --output= --output=-",
    "--function=negate --input=3x2x2xi8=200 --input=2xf16='1.1 -2' --output_max_element_count=5",
    f"{SCALE} --expected_output='2x2xf32=[2 4][6 8.0001]'",
    f"{SCALE} --expected_output=2x2xf32='2 4 6 8.3' --expected_f32_threshold=0.5",
    f"{DOUBLE} '--expected_output=(ignored)' --expected_output='2xi1=01 00'",
    "--function=scale --input=2x2xf32=+x.bin --input=f32=+x.bin",
    "--function=scale --input=2x2xf32='0x1.8p1 010 -nan 0' '--input=\"f32=1\"'",
    "--function=negate --input=3x2x2xi8=007 --input=2xf16=1.00048828126",
    "--function=double --flagfile=flags --input=f32=2",
    f"{SCALE} --expected_output=2x2xf32='2 4 6 8' --equality_mode=exact",
    f"{SCALE} --expected_output=2x2xf32='2 4 6 8.00001' --equality_mode=approximate",
]
FAILING = [
    f"{SCALE} --expected_output=2x2xf32='2 4 6 8.001'",
    f"{SCALE} --expected_output=4xf32='2 4 6 8'",
    f"{DOUBLE} --expected_output=2xui32=0",
    f"{DOUBLE} --output=-",
    "--function=scale --input=2x2xf32='1 2 3' --input=f32=2",
    "--function=scale --input=2x3xf32=1 --input=f32=2",
    "--function=scale --input=2x2xf32=1",
    "--function=scale --input=2x2xf32=1 --input=f32",
    "--function=absent",
    "--function=scale --input=2x2xf32=[] --input=f32=2",
    f"{SCALE} --expected_output=2x2xf32='2 4 6 8.00001' --equality_mode=exact",
    f"{ZEROS} --expected_output=2x2xf32=-0 --equality_mode=exact",
    f"{NEGATE} --expected_output=3x2x2xsi8=-1 --expected_output=2xf16=-1",
]


@pytest.fixture(scope="module")
def binary(programs):
    return compiler.compile_str(
        programs,
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=generic"],
    )


@pytest.fixture
def iree(tinyiree, binary):
    Path("m.vmfb").write_bytes(binary)
    with open("x.npy", "wb") as file:
        np.save(file, np.float32([[1, -2], [0.3, 4]]))
        np.save(file, np.float32(3))
    np.float32([5, 6, 7, 8, 0.5]).tofile("x.bin")
    Path("flags").write_text('# one\n// two\n --function = scale\n\n--input="2x2xf32=1 2 3 4"\n')

    def invoke(line):
        command = [RUN_MODULE, "--module=m.vmfb", "--device=local-sync://", *shlex.split(line)]
        return subprocess.run(command, capture_output=True, text=True)

    return invoke


@pytest.mark.parametrize("line", SUCCEEDING)
def test_both_print_the_same(tinyiree, iree, line):
    ours, theirs = tinyiree(f"run --module=m.mlir --device=local-sync:// {line}"), iree(line)
    assert (ours.exit_code, theirs.returncode) == (0, 0)
    assert ours.stdout == theirs.stdout


@pytest.mark.parametrize("line", FAILING)
def test_both_fail(tinyiree, iree, line):
    assert (tinyiree(f"run --module=m.mlir {line}").exit_code, iree(line).returncode) == (1, 1)


def test_both_write_the_same_files(tinyiree, iree):
    for first, second in "++", "++", "@+", "+@", "@@":
        iree(f"{DOUBLE} --output={first}theirs.bin --output={second}theirs.bin")
        tinyiree(f"run m.mlir {DOUBLE} --output={first}ours.bin --output={second}ours.bin")
        assert Path("ours.bin").read_bytes() == Path("theirs.bin").read_bytes()

    iree(f"{SCALE} --output=@theirs.npy")
    tinyiree(f"run m.mlir {SCALE} --output=@ours.npy")
    np.testing.assert_array_equal(np.load("ours.npy"), np.load("theirs.npy"), strict=True)
