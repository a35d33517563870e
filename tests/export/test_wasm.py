"""The target wasm32, under Node."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tinyiree
from tests.export.programs import EVERYTHING, assert_agrees_with_the_oracle
from tinyiree.backends.export.calling import call
from tinyiree.backends.export.wasm import WASM32
from tinyiree.ir.types import ELEMENT_TYPES

# Slow only the first time, when zig builds a C library.
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("node"), reason="needs Node")]


def exported(folder, source, *args):
    tinyiree.export(source, folder, *args, target="wasm32")
    return folder


def node(folder, *arguments):
    return subprocess.run(["node", *arguments], cwd=folder, capture_output=True, text=True)


def evaluate(folder, body):
    """What a JavaScript function of `model` returns, or the error that it throws."""
    script = f"""
        import {{ load }} from "./model.mjs";
        import {{ readFileSync }} from "node:fs";
        const model = await load();
        const value = await (async () => {{ {body} }})().catch(String);
        console.log(JSON.stringify(value, (_, x) => (ArrayBuffer.isView(x) ? [...x] : x)));
    """
    done = node(folder, "--input-type=module", "-e", script)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("a folder #1"), EVERYTHING)


def test_run_agrees_with_the_oracle(folder):
    assert_agrees_with_the_oracle(WASM32.command(folder))


def test_the_module_imports_nothing_although_it_calls_pow(folder):
    module = "new WebAssembly.Module(readFileSync('model.wasm'))"
    assert evaluate(folder, f"return WebAssembly.Module.imports({module})") == []


def test_results_outlive_the_next_call_and_each_model_has_its_own_state(folder):
    steps = """
        const other = await load(readFileSync("model.wasm")), next = (m) => m.call("fibonacci")[0];
        const seen = [next(model), next(model), next(other), model.getGlobal("b")];
        model.setGlobal("a", Int32Array.of(10, 20));
        seen.push(next(model));
        model.reset();
        return [...seen, next(model), next(await load("model.wasm"))];
    """
    assert evaluate(folder, steps) == [[1, 2], [2, 4], [1, 2], [1, 2], [11, 22], [1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ("call('pick')", "TypeError: @pick takes 1 argument, not 0"),
        ("call('pick', [1])", "TypeError: argument 0 of @pick .* Int32Array, not Array"),
        ("call('pick', new Float32Array(1))", "TypeError: .* Int32Array, not Float32Array"),
        ("call('main', new Float32Array(9))", "RangeError: .*128x128xf32.* 16384, not 9"),
        ("call('constructor')", "RangeError: there is no function @constructor; .* @main, "),
        ("call(new Int32Array(1))", "RangeError: there is no function without a name"),
        ("getGlobal('c')", "RangeError: there is no mutable global @c; this model has @a, @b"),
        ("setGlobal('a')", "TypeError: @a is 2xi32"),
        ("setGlobal('a', new Int32Array(3))", "RangeError: @a is 2xi32, .* 2, not 3"),
    ],
)
def test_a_mistake_in_javascript_is_named(folder, mistake, error):
    assert re.match(error, evaluate(folder, f"model.{mistake}"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--function=pick absent out", "no such file.*absent"),
        ("--function=pick . out", r"\.: .*directory"),
        ("--function=pick run.mjs out", r"run.mjs has \d+ bytes, but i32 takes 4"),
        ("--function=fibonacci absent/out", "no such file.*absent"),
        ("--function=other", "no function @other"),
        ("--repeat=0 in out", "--repeat takes a number"),
        ("--fast in out", "--fast"),
        ("out", "takes 1 input and 1 output files, but got 1"),
    ],
)
def test_bad_input_to_run_gets_a_message(folder, words, message):
    done = node(folder, "run.mjs", *words.split())
    assert done.returncode == 1 and re.match(f"error: .*{message}", done.stderr)
    assert not (folder / "out").exists()


def test_repeat_prints_a_time_and_carries_the_state(folder, tmp_path):
    done = node(folder, "run.mjs", "--function=fibonacci", "--repeat=4", tmp_path / "sum")
    assert float(done.stdout) > 0
    assert np.fromfile(tmp_path / "sum", np.int32).tolist() == [5, 10]


def test_every_element_type_passes_under_any_name(tmp_path):
    name = "</script>`${x}`*/ {{ x }} __proto__"
    types = ", ".join(f"tensor<3x{each}>" for each in ELEMENT_TYPES)
    parameters = ", ".join(f"%a{n}: tensor<3x{each}>" for n, each in enumerate(ELEMENT_TYPES))
    values = ", ".join(f"%a{n}" for n in range(len(ELEMENT_TYPES)))
    text = f'func.func @"{name}"({parameters}) -> ({types}) {{ return {values} : {types} }}'
    arrays = [np.array([0, 1, -2]).astype(dtype) for dtype in ELEMENT_TYPES.values()]
    results = call(WASM32.command(exported(tmp_path, text)), name, arrays, arrays)
    assert [x.tolist() for x in results] == [x.tolist() for x in arrays]
    assert "</script" not in (tmp_path / "model.mjs").read_text()


@pytest.mark.parametrize("limit", ["0.0", "-0.0", "6.0", "0x7FC00000"])
def test_a_constant_limit_keeps_nan_and_the_sign_of_zero(tmp_path, limit):
    text = f"""func.func @main(%x: T) -> (T, T) {{
      %limit = stablehlo.constant dense<{limit}> : T
      %0 = stablehlo.maximum %x, %limit : T
      %1 = stablehlo.minimum %limit, %x : T
      return %0, %1 : T, T
    }}""".replace("T", "tensor<7xf32>")
    x = np.float32([0.0, -0.0, np.nan, 7, -7, np.inf, -np.inf])
    right = tinyiree.interpret(text, x)
    results = call(WASM32.command(exported(tmp_path, text)), "main", [x], right)
    assert repr([y.tolist() for y in results]) == repr([y.tolist() for y in right])


def test_a_value_that_fixed_a_shape_must_stay(tmp_path, folder):
    text = """func.func @main(%shape: tensor<1xi64>) -> tensor<?xf32> {
      %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi64>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    exported(tmp_path, text, np.int64([3]))
    assert evaluate(tmp_path, "return model.call('main', BigInt64Array.of(3n))") == [[0, 1, 2]]
    assert "must be [3]" in evaluate(tmp_path, "model.call('main', BigInt64Array.of(4n))")
    other = json.dumps(str(folder / "model.wasm"))
    assert "different exports" in evaluate(tmp_path, f"await load({other})")


def test_what_wasm_cannot_do_is_refused(tmp_path):
    text = "func.func @main(%x: T) -> T { return %x : T }".replace("T", "tensor<300000000xf32>")
    with pytest.raises(tinyiree.UnsupportedError, match="2,400,000,000 bytes of memory"):
        exported(tmp_path, text)
    with pytest.raises(tinyiree.Error, match="no level 'native'"):
        tinyiree.export(text, tmp_path, target="wasm32", cpu="native")
    assert not list(tmp_path.iterdir())


def test_the_documented_program(tmp_path):
    page = (Path(__file__).parents[2] / "docs/deploying.md").read_text()
    source, script = (re.search(f"```{x}\n(.*?)```", page, re.DOTALL)[1] for x in ("mlir", "js"))
    exported(tmp_path / "out", source)
    (tmp_path / "main.mjs").write_text(script)
    assert node(tmp_path, "main.mjs").stdout == "12 14 16\n"
