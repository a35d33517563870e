"""Drives the explorer in a real browser, on small programs."""

import re

import pytest

import tinyiree
from tests.explore.page.browsing import choose, cut_off, every_view, expect, serious_faults, tab
from tinyiree import default_pipeline, parse, samples
from tinyiree.explore.tracing import Trace
from tinyiree.ir import remark
from tinyiree.system.limits import cores

NAMES = default_pipeline().names
MARKUP = "</script><img src=x onerror=alert(1)>'\"&amp;{{7*7}}<!--"
KINDS = """func.func @main(%x: tensor<4xf32>, %i: tensor<i32>) -> tensor<4xf32> {
  %two = stablehlo.constant dense<2.0> : tensor<4xf32>
  %back = stablehlo.reverse %x, dims = [0] : tensor<4xf32>
  %y = func.call @scale(%back, %two) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %unused = stablehlo.sine %x : tensor<4xf32>
  %r = "stablehlo.case"(%i) ({
    %n = stablehlo.negate %x : tensor<4xf32>
    stablehlo.return %n : tensor<4xf32> }, { stablehlo.return %y : tensor<4xf32>
  }) : (tensor<i32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func private @scale(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c = stablehlo.multiply %a, %b : tensor<4xf32>
  return %c : tensor<4xf32>
}"""


@pytest.fixture(scope="module")
def layer():
    text, inputs = samples.load("conv_relu")
    return tinyiree.trace(text, *inputs)


def test_stepping_with_keys_buttons_and_the_slider(visit, layer):
    page = visit(layer)
    title = page.locator("#step h2")
    for name in NAMES:
        page.keyboard.press("ArrowRight")
        assert title.text_content() == name
    page.keyboard.press("ArrowRight")
    page.locator("#previous").click()
    expect(title).to_have_text(NAMES[-2])
    page.locator("#slider").fill("1")
    page.keyboard.press("ArrowRight")  # with the slider in focus, this is still one step
    expect(title).to_have_text(NAMES[1])
    page.keyboard.press("Shift+ArrowRight")
    expect(title).to_have_text("pad-convolutions")


def test_a_step_shows_its_change_and_folds_the_rest(visit, layer):
    page = visit(layer)
    choose(page, "pad-convolutions")
    expect(page.locator(".lead")).to_contain_text("Move padding")
    expect(page.locator(".remarks")).to_contain_text("now reads tensor<1x14x14x8xf32>")
    expect(page.locator(".removed")).to_have_count(1)
    expect(page.locator(".added")).to_contain_text(["constant", "stablehlo.pad", "convolution"])
    marked = "".join(page.locator(".removed mark").all_text_contents())
    assert "pad" in marked and "convolution" not in marked
    expect(page.locator(".diff")).not_to_contain_text("stablehlo.maximum")
    page.locator(".fold").click()
    expect(page.locator(".diff")).to_contain_text("stablehlo.maximum")


def test_following_a_line_to_its_kernel_and_back(visit, layer):
    page = visit(layer)
    tab(page, "Follow a line")
    page.locator("#source .line", has_text="stablehlo.add").click()
    expect(page.locator("#journey h2")).to_have_text("Line 9")
    expect(page.locator(".stations h4")).to_contain_text(["start", "form-dispatches", "schedule"])
    expect(page.locator(".buffer")).to_contain_text("%relu (1x12x12x32xf32, 18 KiB)")
    first = tinyiree.interpret(layer.module, *layer.arguments).flat[0]
    expect(page.locator(".numbers", has_text=f"holds {first:.4g},").first).to_be_visible()

    page.locator(".card .kernel").click()
    kernel = page.locator("#kernel")
    expect(kernel).to_contain_text("def conv_12x12x32_add_maximum(")
    expect(kernel).to_contain_text("vectorized yes")
    for form, text in ("LLVM IR", "llvm.fmuladd"), ("Assembly", "entry:"), ("Ops", "einsum"):
        kernel.get_by_role("button", name=form).click()
        expect(kernel).to_contain_text(text)

    kernel.locator(".origins .line", has_text="stablehlo.maximum").click()
    expect(page.locator("#journey h2")).to_have_text("Line 11")
    expect(page.locator("#source .followed")).to_contain_text("%relu =")
    page.locator(".stations h4").get_by_text("bufferize").click()
    expect(page.locator("#step .added.followed").last).to_contain_text("stream.dispatch")
    page.locator("#step .added", has_text="@pad_").click()
    expect(page.locator("#source .followed")).to_have_count(4)  # the convolution's four lines


def test_a_picture_leads_to_a_kernel(visit, layer):
    page = visit(layer)
    tab(page, "Pictures")
    page.get_by_role("button", name="Order of tasks").click()
    page.locator("figure [data-dispatch^=conv]").first.click()
    expect(page.locator("#kernel h2")).to_have_text("conv_12x12x32_add_maximum")


def test_every_view_fits_a_narrow_dark_screen(visit, layer):
    page = visit(layer)
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for view in every_view(page):
        assert not cut_off(page), view
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/))"
    assert page.evaluate(brightness) < 50
    page.locator("#theme").click()
    assert page.evaluate(brightness) > 200


def test_a_users_text_stays_text(visit):
    quoted = MARKUP.replace('"', '\\"')
    text = f"""func.func @"{quoted}"(%x: tensor<4xf32>) -> tensor<4xf32> {{
      %0 = stablehlo.negate %x : tensor<4xf32> loc("{quoted}":1:2)
      return %0 : tensor<4xf32>
    }}"""

    def talkative(module):
        remark(module.functions[0], MARKUP)
        return module

    talkative.__doc__ = talkative.__name__ = MARKUP
    pipeline = default_pipeline().insert_after("inline", talkative)
    trace = Trace(parse(text, file=MARKUP), text, MARKUP, ([1, 2, 3, 4],), pipeline, None)
    expect(visit(trace, in_notebook=True).locator("#file")).to_have_text(MARKUP)
    page = visit(trace)
    expect(page.locator("#file")).to_have_text(MARKUP)
    choose(page, MARKUP)
    for part in "h2", ".lead", ".remark":
        expect(page.locator(f"#step {part}")).to_have_text(MARKUP)
    for view in every_view(page):
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2), view
    expect(page.locator("#source")).to_contain_text(f'loc("{quoted}":1:2)')
    assert "<img" not in trace[MARKUP]._repr_html_()


def test_a_failed_pass_is_the_last_step(visit):
    def faulty(module):
        raise ValueError("no luck")

    pipeline = default_pipeline().insert_after("inline", faulty)
    page = visit(tinyiree.trace(parse(samples.load("matmul")[0]), pipeline=pipeline))
    page.get_by_text("See why").click()
    expect(page.locator("#step pre")).to_contain_text("the pass faulty raised ValueError: no luck")
    assert list(every_view(page))[:4] == ["Start", "inline", "faulty failed", "follow"]
    tab(page, "Kernels")
    expect(page.locator("#kernel")).to_contain_text("A pass failed")


def test_a_long_program_is_drawn_as_it_scrolls_into_view(visit):
    ops = [f"%{n + 1} = stablehlo.sine %{n} : tensor<f32>" for n in range(600)]
    lines = [
        "func.func @main(%0: tensor<f32>) -> tensor<f32> {",
        *ops,
        "return %600 : tensor<f32>}",
    ]
    page = visit(tinyiree.trace("\n".join(lines), pipeline=default_pipeline().until("inline")))
    assert page.locator("#step .line").count() < 200
    page.locator("#step").evaluate("pane => pane.scrollTop = pane.scrollHeight")
    page.locator("#step [data-line='600']").click()
    expect(page.locator("#source .followed")).to_be_in_viewport()


def test_an_old_or_mistyped_address_opens_what_there_is(visit, layer):
    page = visit(layer, "#view=kernels&kernel=gone&form=%&pass=<b>&line=999&tiles=&theme=red&x")
    expect(page.locator("#kernel h2")).to_contain_text("pad_")
    assert page.url.endswith("#view=kernels")


def test_typing_and_sliding_do_not_fill_the_history(visit, layer):
    page = visit(layer)
    length = page.evaluate("history.length")
    page.locator("#find").press_sequentially("tensor<(\\[")
    expect(page.locator("#tally")).to_have_text("0 matches here")
    box = page.locator("#slider").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + 5, steps=8)
    page.mouse.up()
    expect(page.locator("#step h2")).to_have_text(NAMES[-1])
    assert page.evaluate("history.length") == length + 1


def test_a_count_of_one_is_singular(visit, layer):
    page = visit(layer, "#find=maximum")
    for view in every_view(page):
        text = page.locator("body").inner_text()
        assert not re.findall(
            r"(?<![\w.,%])1 (?:buffer|task|kernel|line|byte|match|op)e?s\b", text
        ), view
    page = visit(layer, "#pass=plan-memory")
    expect(page.locator(".remarks")).to_contain_text("1 buffer of")


def test_each_kind_of_line_is_told_its_own_story(visit):
    page = visit(tinyiree.trace(KINDS), "#view=follow")
    for line, story in {
        1: "begins the function @main",
        2: "This is a constant",
        3: "This is a view",
        4: "This is a call",
        5: "No work of it was left",
        6: "what enters or leaves a stablehlo.case must be in memory",
        7: "nothing to fuse it with",
        12: "begins a private function",
    }.items():
        page.locator(f"#source [data-line='{line}']").first.click()
        expect(page.locator("#journey")).to_contain_text(story)


@pytest.mark.slow
@pytest.mark.skipif(cores() < 2, reason="it needs two workers")
def test_the_timeline_has_a_row_for_each_worker(visit):
    size = "tensor<1536x1536xf32>"  # long enough for a second worker to wake on a busy machine
    text = f"""func.func @main(%x: {size}) -> {size} {{
      %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : ({size}, {size}) -> {size}
      return %0 : {size}
    }}"""
    page = visit(tinyiree.trace(text), "#view=pictures&picture=timeline")
    middles = """all => all.map(e => e.getBoundingClientRect()).map(r => r.y + r.height / 2)"""
    for _ in range(2):  # zooming leaves the rows where they are
        expect(page.locator(".axis.down span")).to_have_text(
            [f"worker {n}" for n in range(cores())]
        )
        rows = page.eval_on_selector_all(".axis.down span", middles)
        bars = page.eval_on_selector_all("svg rect", middles)
        assert all(min(abs(bar - row) for row in rows) < 3 for bar in bars)
        assert len(set(map(round, bars))) > 1
        page.get_by_role("button", name="Zoom in").click()


def test_a_comparison_opens_on_both_sides(visit, layer):
    comparison = layer.compare(default_pipeline().without("form-dispatches"))
    page = visit(comparison)
    expect(page.locator(".totals thead th")).to_contain_text(["default", "without form-dispatches"])
    tasks = page.locator(".totals tr", has_text="tasks").locator("td").all_text_contents()
    left, right = (page.locator(f".compared .row > :nth-child({n}) .task") for n in (1, 2))
    assert [left.count(), right.count()] == [int(count) for count in tasks[:2]]
    expect(left.last).to_contain_text(
        re.compile(r"conv_12x12x32_add_maximum.*s · moves .* tiles of")
    )
    expect(right.last).to_contain_text("maximum_12x12x32")
    for theme in "light", "dark":
        page.emulate_media(color_scheme=theme)
        assert not serious_faults(page)
    page.set_viewport_size({"width": 390, "height": 800})
    assert not cut_off(page)
    page.locator(".compared .line").first.click()
    expect(page.locator(".fusion")).to_contain_text("the pass that fuses, did not run")
    expect(visit(comparison, in_notebook=True).locator(".totals")).to_be_visible()


def test_a_gpus_kernel_is_shown_as_wgsl_too(visit):
    trace = tinyiree.trace(
        samples.load("softmax")[0], pipeline=default_pipeline().for_target("webgpu")
    )
    kernel = visit(trace, "#view=kernels").locator("#kernel")
    expect(kernel.locator(".switcher button")).to_have_text(["Ops", "Python", "WGSL"])
    kernel.get_by_role("button", name="WGSL").click()
    expect(kernel).to_contain_text("@compute @workgroup_size(")
