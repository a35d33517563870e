"""One process compiles for several machines, and a back end can come from outside."""

import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import tinyiree
from tests.passes.faults import NEGATE
from tests.runtime.support import LAYER, ROOT, layer, matrix, run_script
from tinyiree import samples, target
from tinyiree.backends import DEVICES, backend_for
from tinyiree.cli import main
from tinyiree.codegen.generating import generate
from tinyiree.target import host

PIPELINE = tinyiree.default_pipeline()


def tile_for(machine):
    module = PIPELINE.for_target(machine).run(tinyiree.parse(LAYER))
    return next(f.attributes["tile"] for f in module.functions if f.name.startswith("matmul"))


@pytest.mark.parametrize(
    ("name", "lanes", "registers"),
    [("avx512", 16, 32), ("avx2", 8, 16), ("neon", 4, 32), ("wasm", 4, 14)],
)
def test_a_tile_fills_more_than_half_of_the_registers(name, lanes, registers):
    rows, columns = tile_for(name)
    assert columns % lanes == 0 and registers // 2 <= rows * columns // lanes < registers
    assert target.current() == host()


def test_one_process_runs_a_matmul_at_two_vector_widths():
    for vector_bytes in (16, 32, 16):
        machine = replace(host(), vector_bytes=vector_bytes)
        program = tinyiree.compile(LAYER, PIPELINE.for_target(machine))
        np.testing.assert_array_equal(program(matrix()), layer(matrix()))
        llvm = backend_for("local-task").listings(program._device.kernels[-1], machine)["llvm"]
        assert max(map(int, re.findall(r"<(\d+) x float>", llvm))) == vector_bytes // 4


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("neon", r"fmla\sv\d+\.4s"),
        ("wasm", "f32x4.mul"),
        ("avx2", "vfmadd.*ymm"),
        ("avx512", "vfmadd.*zmm"),
    ],
)
def test_kernels_are_printed_for_any_target(name, instruction):
    pipeline, backend = PIPELINE.for_target(name), backend_for("local-task")
    kernel = generate(
        pipeline.run(tinyiree.parse(LAYER)), pipeline.target, backend.print_kernel
    ).kernels[-1]
    assert re.search(instruction, backend.listings(kernel, pipeline.target)["assembly"])
    flags = ["opt", "--compile-to=executable", f"--target={name}"]
    assert kernel.text in CliRunner().invoke(main, flags, input=LAYER).output


def test_the_totals_of_a_neon_tile_stay_in_registers():
    pipeline, backend = PIPELINE.for_target("neon"), backend_for("local-task")
    module = pipeline.run(tinyiree.parse(LAYER.replace("128", "96")))
    kernel = generate(module, pipeline.target, backend.print_kernel).kernels[-1]
    blocks = backend.listings(kernel, pipeline.target)["assembly"].split("\n.LBB")
    loops = [block[: block.rindex("fmla")] for block in blocks if "fmla" in block]
    assert loops and not any("[sp" in loop for loop in loops)


def test_code_for_another_machine_is_refused_here_and_runs_as_python():
    with pytest.raises(tinyiree.Error, match="cannot run code for the target wasm"):
        tinyiree.compile(LAYER, PIPELINE.for_target("wasm"))
    with pytest.raises(tinyiree.Error, match="it lacks unheard-of"):
        tinyiree.compile(LAYER, PIPELINE.for_target(replace(host(), features="+unheard-of")))
    program = tinyiree.compile(LAYER, PIPELINE.for_target("wasm"), device="python")
    np.testing.assert_array_equal(program(matrix()), layer(matrix()))


def test_a_pipeline_keeps_its_target_through_changes_and_a_pass_sees_it():
    seen = []

    def look(module):
        seen.append(target.current().name)
        return module

    pipeline = PIPELINE.for_target("neon").insert_after("inline", look).without("simplify")
    pipeline.until("flow").until("look").run(tinyiree.parse(LAYER))
    assert seen == ["neon"]
    with pytest.raises(tinyiree.Error, match="there is no target 'arm'; choose from host"):
        PIPELINE.for_target("arm")


def test_a_reproducer_records_the_target():
    with pytest.raises(tinyiree.Error) as caught:
        tinyiree.compile(LAYER, PIPELINE.for_target("neon").without("schedule"), "python")
    assert "--target=neon" in caught.value.note


def test_all_but_native_kernels_works_without_numba_and_llvmlite():
    script = """
    import tinyiree.ir
    x = matrix()
    print(tinyiree.target.host().cpu, np.array_equal(tinyiree.interpret(LAYER, x), layer(x)))
    print(np.array_equal(tinyiree.compile(LAYER, device="python")(x), layer(x)))
    trace = tinyiree.trace(LAYER, x, device="python")
    print(trace.error, np.array_equal(trace.program(x), layer(x)), "<iframe" in trace._repr_html_())
    print(tinyiree.blame(LAYER, device="python"))
    try:
        tinyiree.compile(LAYER)
    except tinyiree.Error as error:
        print("llvmlite" in error.message)
    """
    blocked = 'import sys; sys.modules["numba"] = sys.modules["llvmlite"] = None\n'
    output = run_script(script, first=blocked)
    assert output.splitlines() == ["generic True", "True", "None True True", "None", "True"]


@pytest.fixture
def toy(tmp_path):
    section = (ROOT / "docs/extending.md").read_text(encoding="utf-8").split("## A back end")[1]
    code = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    (tmp_path / "toy.py").write_text(f"import numpy as np\nimport tinyiree\n{code}")
    (tmp_path / "layer.mlir").write_text(LAYER.replace("128", "9"))
    yield [f"--load={tmp_path / 'toy.py'}", "--device=toy"]
    DEVICES.pop("toy", None)


def test_the_toy_back_end_of_the_docs_answers_to_the_oracle(toy, tmp_path):
    file = str(tmp_path / "layer.mlir")
    for command in (["run", file, "--seed=0", "--verify"], ["blame", file]):
        result = CliRunner().invoke(main, [*command, *toy])
        assert result.exit_code == 0, result.output
    with pytest.raises(tinyiree.UnsupportedError, match="the target toy has no f64") as caught:
        tinyiree.compile(LAYER.replace("f32", "f64"), device="toy")
    assert caught.value.location.line == 3


def test_blame_shrink_and_check_find_a_fault_of_one_device(monkeypatch, tmp_path):
    class Faulty(type(backend_for("python"))):
        def print_kernel(self, kernel):
            return super().print_kernel(kernel).replace("= -", "= ")

    monkeypatch.setitem(DEVICES, "faulty", Faulty())
    assert tinyiree.blame(NEGATE, device="python") is None
    fault = tinyiree.blame(NEGATE, device="faulty")
    assert (fault.pass_name, fault.dispatch) == ("code generation", "negate_37")
    tinyiree.shrink(NEGATE, device="faulty").save(tmp_path / "test.mlir")
    for device, status in (("faulty", 1), ("python", 0)):
        flags = ["check", str(tmp_path / "test.mlir"), f"--device={device}"]
        assert CliRunner().invoke(main, flags).exit_code == status


def test_a_target_with_little_scratch_still_gets_a_softmax():
    text, arguments = samples.load("softmax", 0)
    pipeline = PIPELINE.for_target(replace(host(), scratch_bytes=16))
    got = tinyiree.compile(text, pipeline)(*arguments)
    np.testing.assert_allclose(got, tinyiree.interpret(text, *arguments), rtol=1e-5)


def test_a_program_for_another_target_can_be_saved(tmp_path):
    tinyiree.compile(LAYER, PIPELINE.for_target("neon"), "python").save(tmp_path / "a.tiree")
    np.testing.assert_array_equal(tinyiree.load(tmp_path / "a.tiree")(matrix()), layer(matrix()))
