"""The page and its runtimes, on a program with several functions, control flow and state."""

import os
import shutil
import time
from urllib.parse import urlencode

import numpy as np
import pytest

from tests.explore.page.browsing import serious_faults
from tests.web.browsing import (
    CHROMIUM,
    DEVICES,
    choose_arrays,
    downloaded_results,
    expect,
    press,
    serving,
    shown_results,
    type_inputs,
)

pytestmark = pytest.mark.slow

ODD_NAME = "</script><img src=x onerror=alert(1)>&#"
PROGRAM = """
ml_program.global private mutable @sum(dense<[1, 2, 3]> : tensor<3xi8>) : tensor<3xi8>

func.func @add(%x: tensor<3xi8>) -> tensor<3xi8> {
  %old = ml_program.global_load @sum : tensor<3xi8>
  %new = stablehlo.add %old, %x : tensor<3xi8>
  ml_program.global_store @sum = %new : tensor<3xi8>
  return %old : tensor<3xi8>
}

// How many steps Collatz's rule takes to reach 1. From 0, it never does.
func.func @collatz(%start: tensor<i32>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %end:2 = stablehlo.while(%n = %start, %steps = %zero) : tensor<i32>, tensor<i32>
  cond {
    %more = stablehlo.compare NE, %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %odd = stablehlo.and %n, %one : tensor<i32>
    %minus = stablehlo.negate %odd : tensor<i32>
    %next = "stablehlo.case"(%minus) ({
      %half = stablehlo.shift_right_logical %n, %one : tensor<i32>
      stablehlo.return %half : tensor<i32>
    }, {
      %triple = stablehlo.multiply %n, %three : tensor<i32>
      %even = stablehlo.add %triple, %one : tensor<i32>
      stablehlo.return %even : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    %count = stablehlo.add %steps, %one : tensor<i32>
    stablehlo.return %next, %count : tensor<i32>, tensor<i32>
  }
  return %end#1 : tensor<i32>
}

func.func @"ODD_NAME"() -> (tensor<500x4xi64>, tensor<0xf32>) {
  %many = stablehlo.iota dim = 0 : tensor<500x4xi64>
  %none = stablehlo.constant dense<> : tensor<0xf32>
  return %many, %none : tensor<500x4xi64>, tensor<0xf32>
}
""".replace("ODD_NAME", ODD_NAME)


@pytest.fixture(scope="module")
def folder(export):
    return export(PROGRAM)


def address(function, device, *inputs):
    return "#" + urlencode({"function": function, "device": device.lower(), "input": inputs}, True)


def results(page, button="Run"):
    assert not press(page, button)
    return shown_results(page)


@pytest.mark.parametrize("device", DEVICES)
def test_state_lasts_until_a_reset(visit, folder, device):
    page = visit(folder, address("add", device, "3xi8=10 20\n30"))
    assert [results(page), results(page)] == [["3xi8=1 2 3"], ["3xi8=11 22 33"]]
    assert results(page, "Show the state") == ["3xi8=21 42 63"]
    assert results(page, "Stop and reset") == []
    assert results(page) == ["3xi8=1 2 3"]


@pytest.mark.parametrize("device", DEVICES)
def test_loops_and_branches_run_and_can_be_stopped(visit, folder, device):
    page = visit(folder, address("collatz", device, "i32=7"))
    assert results(page) == ["i32=16"]
    type_inputs(page, "i32=0")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text(f"Running on {device}…")
    press(page, "Stop and reset")
    type_inputs(page, "i32=6")
    assert results(page) == ["i32=8"]


@pytest.mark.parametrize("device", DEVICES)
def test_names_stay_text_and_large_results_are_abridged(visit, folder, device):
    page = visit(folder, address(ODD_NAME, device))
    expect(page.get_by_label(f"@{ODD_NAME}() → (500x4xi64, 0xf32)")).to_be_checked()
    many, none = results(page)
    assert many.startswith("500x4xi64=[0 0 0 0][1 1 1 1]") and many.endswith("...")
    assert len(many) < 1100 and none == "0xf32="
    np.testing.assert_array_equal(downloaded_results(page)[0], np.indices((500, 4))[0])
    assert not page.locator("img").count()


def test_the_address_keeps_the_form(visit, folder, tmp_path):
    page = visit(folder)
    page.get_by_label("@collatz").check()
    page.get_by_label("Wasm").check()
    type_inputs(page, "i32=+3")
    page.reload()
    assert results(page) == ["i32=7"]
    expect(page.get_by_role("status")).to_contain_text("@collatz gave 1 result on Wasm in")

    choose_arrays(page, [np.int32(4)], tmp_path)
    assert results(page) == ["i32=2"]
    page.reload()
    assert "choose input0.npy again" in press(page)

    for wrong, message in {
        address("<b>x</b>", "wasm"): "names @<b>x</b>, which is not here",
        address("add", "cuda"): "names cuda, not webgpu or wasm",
        address("add", "wasm", "3xi8=1", "3xi8=2"): "the address gives 2",
    }.items():
        page.goto(page.url.partition("#")[0] + wrong)
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_a_wrong_input_is_named_and_leaves_no_old_result(visit, folder):
    page = visit(folder)
    assert results(page)
    type_inputs(page, "4xi8=1")
    assert press(page) == "Input 0: this must be 3xi8, but it is 4xi8"
    expect(page.get_by_role("textbox")).to_be_focused()
    assert not shown_results(page)


def test_it_suits_a_phone_and_a_screen_reader(visit, folder):
    page = visit(folder, "#device=wasm", viewport={"width": 320, "height": 640})
    press(page)
    for theme in "light", "dark":
        page.emulate_media(color_scheme=theme)
        assert not serious_faults(page)
    page.get_by_label(ODD_NAME).check()
    press(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_missing_webgpu_is_said_and_never_replaced(browser, folder):
    plain = browser.browser_type.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
    with serving(folder) as host, plain.new_page() as page:
        page.goto(f"{host}/{address('add', 'webgpu')}")
        expect(page.get_by_text("WebGPU is missing")).to_be_visible()
        assert "WebGPU is missing" in press(page)
        assert not shown_results(page)
        page.get_by_label("Wasm").check()
        assert results(page) == ["3xi8=1 2 3"]
    plain.close()


def test_from_a_file_it_says_how_to_serve_it(browser, folder):
    with browser.new_page() as page:
        page.goto((folder / "index.html").as_uri())
        expect(page.get_by_text("python -m http.server")).to_be_visible()


@pytest.mark.parametrize("runtime", ["webgpu", "wasm"])
def test_both_runtimes_are_called_alike(visit, folder, runtime):
    script = """async (runtime) => {
        const { load } = await import(`./${runtime}.js`);
        const [model, other, x] = [await load(), await load(), new Int8Array(3)];
        await model.setGlobal("sum", Int8Array.of(9, 0, 1, 2).subarray(1));
        const calls = [1, 2, 3].map((n) => model.call("add", x.fill(n)));  // none is awaited
        const arrays = [...(await Promise.all(calls)).flat(), await other.getGlobal("sum")];
        await model.reset();
        arrays.push(await model.getGlobal("sum"));
        const mistakes = [
            () => model.call("add", new Int8Array(4)), () => model.call("add", new Uint8Array(3)),
            () => model.call("add"), () => model.call("toString"), () => model.getGlobal("x"),
            () => model.setGlobal("sum", new Int8Array(2)),
        ];
        const isRefused = (mistake) => Promise.resolve().then(mistake).then(() => false, Boolean);
        return [arrays.map((each) => [...each]), await Promise.all(mistakes.map(isRefused))];
    }"""
    arrays, refused = visit(folder).evaluate(script, runtime)
    assert arrays == [[0, 1, 2], [1, 2, 3], [3, 4, 5], [1, 2, 3], [1, 2, 3]]
    assert all(refused)


FAULTS = {
    "The GPU device was lost": "GPUQueue.prototype.submit = () => device.destroy()",
    "this GPU's maxBufferSize is 2": """Object.defineProperty(
        GPUAdapter.prototype, "limits", { value: { maxBufferSize: 2 } })""",
    "WebGPU failed: ": """const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
        GPUComputePassEncoder.prototype.dispatchWorkgroups =
            function () { dispatchWorkgroups.call(this, 2 ** 30); }""",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_failing_gpu_gives_a_message_and_no_result(visit, folder, message):
    script = """async () => {
        let device;
        const { requestDevice } = GPUAdapter.prototype;
        GPUAdapter.prototype.requestDevice =
            async function (options) { return device = await requestDevice.call(this, options); };
        FAULT;
        const { load } = await import("./webgpu.js");
        return load().then((model) => model.call("add", new Int8Array(3))).catch(String);
    }"""
    assert message in visit(folder).evaluate(script.replace("FAULT", FAULTS[message]))


def test_a_new_export_is_not_mixed_with_the_cached_one(visit, export):
    def export_constant(value, age):
        text = f"""func.func @main() -> tensor<2xi32> {{
          %x = stablehlo.constant dense<[1, {value}]> : tensor<2xi32>
          return %x : tensor<2xi32>
        }}"""
        for file in (folder := export(text)).iterdir():
            os.utime(file, (time.time() - age,) * 2)  # a browser keeps an old file for longer
        return folder

    page = visit(folder := export_constant(2, age=10**7))
    for expected in "2xi32=1 2", "2xi32=1 3":
        for device in DEVICES:
            page.get_by_label(device).check()
            assert results(page) == [expected]
        shutil.copytree(export_constant(3, age=0), folder, dirs_exist_ok=True)
        page.reload()
