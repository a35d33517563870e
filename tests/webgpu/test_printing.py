"""WGSL as text. None of this needs a GPU, or wgpu."""

import subprocess
import sys
from random import Random

import pytest

import tinyiree
from tests.differential.cases import draw_case
from tinyiree import samples
from tinyiree.backends.webgpu import WEBGPU
from tinyiree.backends.webgpu.printer import _library
from tinyiree.codegen.generating import generate
from tinyiree.explore.page.data import page_data

# A message for each kernel that Chromium's compiler has anything to say about.
ASK_TINT = """async (texts) => {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const reports = texts.map((code) => device.createShaderModule({ code }).getCompilationInfo());
  return (await Promise.all(reports)).flatMap(({ messages }, n) =>
    messages.map(({ message, lineNum }) => `${message}: ${texts[n].split("\\n")[lineNum - 1]}`));
}"""


def shaders(text):
    module = tinyiree.default_pipeline().for_target("webgpu").run(tinyiree.parse(text))
    return [each.text for each in generate(module, WEBGPU.target, WEBGPU.print_kernel).kernels]


def test_opt_prints_wgsl_without_wgpu():
    code = "import sys; sys.modules['wgpu'] = None; from tinyiree.cli import main; main()"
    flags = ["opt", "--sample=matmul", "--target=webgpu", "--compile-to=executable"]
    text = subprocess.check_output([sys.executable, "-c", code, *flags], text=True)
    assert "workgroupBarrier();" in text
    assert "total_r0l0 = fma(" in text


def test_the_explorer_has_wgsl_beside_the_python():
    data = page_data(tinyiree.trace(samples.load("softmax")[0], device="webgpu"))
    for form, word in ("python", "def"), ("wgsl", "@compute"):
        lines = [data["texts"][line[0]] for line in data["kernels"][0][form]]
        assert word in "".join(text for line in lines for _, text in line)


def test_f64_is_refused_with_its_line():
    text = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %wide = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xf64>
      %root = stablehlo.sqrt %wide : tensor<4xf64>
      %y = stablehlo.convert %root : (tensor<4xf64>) -> tensor<4xf32>
      return %y : tensor<4xf32> }"""
    with pytest.raises(tinyiree.UnsupportedError, match="has no f64") as caught:
        tinyiree.compile(text, device="webgpu")
    assert caught.value.location.line == 2


def test_an_index_past_32_bits_is_refused():
    text = """func.func @main(%x: tensor<3000000000xi8>) -> tensor<3000000000xi8> {
      %y = stablehlo.add %x, %x : tensor<3000000000xi8>
      return %y : tensor<3000000000xi8> }"""
    with pytest.raises(tinyiree.UnsupportedError, match="WGSL counts in 32 bits"):
        shaders(text)


def test_plans_for_a_cpu_are_refused():
    pipeline = tinyiree.default_pipeline().for_target("neon")
    with pytest.raises(tinyiree.Error, match="cannot run kernels for the target neon"):
        tinyiree.compile(samples.load("softmax")[0], pipeline, "webgpu")


@pytest.mark.slow
def test_chromium_accepts_the_library_and_random_kernels(tmp_path):
    from tests.explore.page.browsing import CHROMIUM, playwright

    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    zero = "struct Offsets { zero: u32 } @group(0) @binding(0) var<uniform> at: Offsets;"
    texts = ["\n".join([zero, *_library().values()])]
    for seed in range(40):
        texts += shaders(draw_case(Random(seed), device="webgpu").text)
    (file := tmp_path / "empty.html").write_text("")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-webgpu"])
        (page := browser.new_page()).goto(file.as_uri())
        assert page.evaluate(ASK_TINT, texts) == []
        assert len(page.evaluate(ASK_TINT, ["const x = 1.0 / 0.0;"])) == 1
