"""The explorer on MobileNetV3: 825 lines, 416 remarks on fusion, and 59 kernels."""

import re
from functools import partial

import pytest

from tests.explore.page.browsing import choose, cut_off, every_view, expect, serious_faults, tab
from tinyiree import default_pipeline, samples

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 800}
FOCUS = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
SCROLLED = "pane => pane.scrollTop"


@pytest.fixture
def visit(open_file, mobilenet_file):
    return partial(open_file, mobilenet_file)


@pytest.fixture(scope="module")
def lines():
    """The program's text, by line number."""
    text = samples.load("mobilenet_v3_small")[0]
    return {number: line[:400] for number, line in enumerate(text.split("\n"), 1)}


def with_text(lines, text):
    return [number for number, line in lines.items() if text in line]


def name_at(lines, number):
    return lines[number].split()[0]


def test_the_page_is_under_two_megabytes(mobilenet_file):
    assert mobilenet_file.stat().st_size < 2_000_000


def test_a_change_of_pass_shows_within_100_ms(visit):
    """In CPU time of the browser's main thread, up to the second frame: others share the clock."""
    page = visit()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    seconds = {}
    page.evaluate("1")  # Playwright's first call installs its own scripts
    for name in default_pipeline().names:
        start = busy()
        page.keyboard.press("ArrowRight")
        page.evaluate("new Promise(f => requestAnimationFrame(() => requestAnimationFrame(f)))")
        seconds[name] = busy() - start
        assert page.evaluate("document.querySelector('#step h2').textContent") == name
    print(f"a change of pass: {min(seconds.values()):.3f} to {max(seconds.values()):.3f} s")
    assert max(seconds.values()) < 0.1, seconds


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (
            "stablehlo.reduce",
            r"not fused: the reduce {} with the multiply %\d+, since the two need",
        ),
        ("stablehlo.subtract", r"fused: the subtract {} with the einsum of %\d+"),
        ("stablehlo.convolution", r"not fused: the einsum of {} with .* computed more than once"),
    ],
)
def test_the_reason_for_a_fusion_is_three_actions_away(visit, lines, kind, reason):
    number, page = with_text(lines, kind)[-1], visit()
    page.locator("#find").click()
    page.keyboard.type(name_at(lines, number))
    page.keyboard.press("Enter")
    expect(page.locator("#journey h2")).to_have_text(f"Line {number}")
    pattern = re.compile(reason.format(name_at(lines, number)))
    remark = page.locator(".fusion .line").filter(has_text=pattern.pattern.split(" with ")[0])
    expect(remark.first).to_be_in_viewport()
    expect(remark.first).to_contain_text(pattern, use_inner_text=True)


def test_remarks_use_only_the_names_of_the_source(visit, lines):
    page = visit("#view=follow&line=24")
    told = page.locator(".fusion").inner_text()
    named = {int(each.get_attribute("data-line")) for each in page.locator(".fusion .text").all()}
    assert set(re.findall(r"%\d+", told)) == {name_at(lines, number) for number in named}
    assert named == {22, 24, 27}  # what it reads, itself, and what reads it
    expect(page.locator(".stations")).to_contain_text("now reads tensor<1x113x113x16xf32>")
    page.locator(".fusion .text[data-line='27']").click()
    expect(page.locator("#journey h2")).to_have_text("Line 27")
    page.get_by_role("listbox", name="Remarks on fusion").press("Enter")
    expect(page.locator("#journey h2")).to_have_text("Line 24")


def test_a_followed_line_stays_in_sight_from_pass_to_pass(visit, lines):
    page = visit(f"#pass=hoist-invariants&line={with_text(lines, 'stablehlo.reduce')[-2]}")
    for _ in range(3):
        expect(page.locator("#step .followed").first).to_be_in_viewport()
        page.keyboard.press("ArrowRight")
    page.locator("#unfollow").click()
    expect(page.locator("#step h2")).to_be_in_viewport()


def test_hundreds_of_remarks_have_a_pane_of_their_own(visit):
    page = visit("#pass=form-dispatches")
    page.get_by_role("button", name=re.compile(r"\d{3} remarks")).click()
    page.reload()
    page.get_by_role("listbox", name="Remarks").press("End")
    expect(page.locator(".remarks [aria-selected=true]")).to_be_in_viewport()
    assert page.locator(".remarks").bounding_box()["height"] > 5000


def test_a_shared_constant_is_no_part_of_the_first_convolution(visit):
    page = visit("#view=follow&line=4")
    expect(page.locator(".card .kernel")).to_contain_text(["pad_", "conv_"])
    expect(page.locator(".card")).to_have_count(2)
    page.locator("#source .line", has_text="func.func").click()
    tasks = re.search(r"A call of it has (\d+) tasks", page.locator("#journey").inner_text())
    expect(page.locator("#journey")).not_to_contain_text("No kernel")
    choose_picture(page, "Order of tasks")
    expect(page.locator(".caption")).to_contain_text(f"@main has {tasks[1]} tasks")


def test_search_finds_what_is_not_drawn(visit, lines):
    page = visit()
    last = with_text(lines, "stablehlo.reduce")[-1]
    expect(page.locator(f"#step [data-line='{last}']")).to_have_count(0)
    current = page.locator(".searched [aria-selected=true]")
    page.keyboard.press("Control+f")
    page.keyboard.type("reduce")
    count = len(with_text(lines, "stablehlo.reduce"))
    expect(page.locator("#tally")).to_have_text(f"1 of {count} matches here")
    page.keyboard.press("ArrowUp")
    expect(current).to_have_attribute("data-line", str(last))
    expect(current).to_be_in_viewport()
    expect(current.locator("mark.found")).to_have_text("reduce")

    typed = [n for n in with_text(lines, "7x7x576") if "stablehlo.maximum" in lines[n]]
    for query, found in ("maximum 7x7x576", typed), ("line 700", [700]), ("%3", [6, 7]):
        page.locator("#find").fill(query)
        expect(page.locator("#tally")).to_contain_text(f"1 of {len(found)} match")
        expect(current).to_have_attribute("data-line", str(found[0]))
        expect(current).to_be_in_viewport()


def test_search_opens_folds_and_reaches_every_listing(visit):
    page = visit("#pass=pad-convolutions")
    current = page.locator("main:visible .searched [aria-selected=true]")
    page.locator("#find").fill("line 818")  # which this pass leaves alone
    expect(current).to_be_in_viewport()
    expect(current.locator(".gutter")).to_have_text(["818", "818"])
    for query, listing in ("fmuladd", "LLVM IR of"), ("lanes(", "Python of"), ("closed", "Remarks"):
        page.locator("#find").fill(query)
        option = page.locator("#elsewhere option", has_text=listing).last
        page.locator("#elsewhere").select_option(label=option.text_content())
        expect(current).to_contain_text(query)
        expect(current).to_be_in_viewport()


def choose_picture(page, title):
    tab(page, "Pictures")
    page.locator("#picture-list").get_by_role("button", name=title).click()


def test_back_forward_a_reload_and_a_bookmark_return_to_a_place(visit):
    def place(page):
        marked = page.locator("[aria-current=true]:visible, #journey h2:visible")
        return marked.all_text_contents()

    def address(page):
        return page.evaluate("location.hash")

    page, places = visit(), []
    for action in (
        lambda: choose(page, "bufferize"),
        lambda: page.locator("#step .added[data-line='4']").last.click(),
        lambda: page.locator(".card .kernel").first.click(),
        lambda: page.get_by_role("button", name="Assembly").click(),
        lambda: tab(page, "Pictures"),
        lambda: page.get_by_role("button", name="Memory").click(),
    ):
        action()
        places.append((address(page), place(page)))
    assert len(dict(places)) == 6
    page.locator("#theme").click()

    for _, marks in reversed(places[1:-1]):
        page.go_back()
        assert place(page) == marks
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.go_forward()
    page.reload()
    expect(page.locator("#kernel h2")).to_contain_text("pad_")
    assert place(page) == places[2][1]
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    for url, marks in [*places, (address(page), places[2][1])]:
        bookmark = visit(url)
        assert place(bookmark) == marks
    expect(bookmark.locator("html")).to_have_css("color-scheme", "dark")


def test_each_kernel_and_picture_has_its_own_scroll_position(visit):
    page = visit("#view=kernels&form=llvm")
    for box, buttons in ("#kernel", "#kernel-list button"), (".viewport", "#picture-list button"):
        page.locator(box).evaluate("pane => pane.scrollTop = 900")
        page.locator(buttons).nth(2).click()
        assert page.locator(box).evaluate(SCROLLED) == 0
        page.go_back()
        assert page.locator(box).evaluate(SCROLLED) > 500
        tab(page, "Pictures")


def test_each_number_on_the_roofline_opens_its_own_kernel(visit):
    page = visit("#view=pictures&picture=roofline")
    radii = [
        float(r)
        for r in page.eval_on_selector_all("circle", "all => all.map(c => c.r.baseVal.value)")
    ]
    assert radii == sorted(radii)  # the costliest is on top
    keys = page.locator(".key button").all_text_contents()
    assert len(keys) == 6
    for number, name in (re.match(r"(\d): @(\w+)", key).groups() for key in keys):
        box = page.locator("svg text").get_by_text(number, exact=True).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator("#kernel h2")).to_have_text(name)
        page.go_back()


@pytest.mark.parametrize("picture", ["timeline", "roofline"])
def test_a_colour_in_a_key_stands_for_one_kernel(visit, picture):
    page = visit(f"#view=pictures&picture={picture}")
    owners = (
        "(all, paint) => all.map(e => [getComputedStyle(e)[paint], e.parentNode.dataset.dispatch])"
    )
    key = dict(page.eval_on_selector_all(".swatch", owners, "color"))
    assert len(key) == page.locator(".swatch").count() >= 6
    shapes = page.eval_on_selector_all("svg :is(rect, circle)", owners, "fill")
    assert {(colour, name) for colour, name in shapes if colour in key} == set(key.items())


def test_the_smallest_buffer_can_be_zoomed_into_and_read(visit):
    page = visit("#view=pictures&picture=arena")
    smallest = page.locator("g[data-labels*='\\\\n64 B']").first
    height = "rect => rect.getBBox().height * rect.getScreenCTM().d"
    assert smallest.locator("rect").evaluate(height) < 1
    page.locator(".viewport").focus()
    while not smallest.evaluate("group => group.matches('.chosen')"):
        page.keyboard.press("ArrowRight")
    for _ in range(11):
        page.keyboard.press("+")
    assert smallest.locator("rect").evaluate(height) > 20
    name = smallest.locator("title").text_content().split()[0]
    expect(page.locator(".labels text", has_text=name)).to_be_in_viewport()
    expect(page.locator(".readout")).to_contain_text("64 B at offset")
    expect(page.locator(".axis.down span").first).to_have_text(re.compile(r"[\d,]+ B"))
    page.keyboard.press("Enter")
    expect(page.locator("#kernel h2")).to_have_text(smallest.get_attribute("data-dispatch"))


def test_the_timeline_fits_and_is_zoomed_and_panned_with_the_mouse(visit):
    page = visit("#view=pictures&picture=timeline")
    assert not cut_off(page)
    box, svg = page.locator(".viewport").bounding_box(), page.locator(".viewport svg")
    x, y = box["x"] + box["width"] / 4, box["y"] + 20
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    for zoom in 2, 4, 8:
        page.mouse.wheel(0, -100)
        expect(page.locator(".level")).to_have_text(f"{zoom}\N{MULTIPLICATION SIGN}")
    page.keyboard.up("Control")
    zoomed = svg.bounding_box()
    assert zoomed["width"] == pytest.approx(8 * box["width"], rel=0.01)
    assert (x - zoomed["x"]) / zoomed["width"] == pytest.approx(1 / 4, abs=0.01)
    page.mouse.down()
    page.mouse.move(x + 200, y, steps=4)
    page.mouse.up()  # which is no click
    assert svg.bounding_box()["x"] == pytest.approx(zoomed["x"] + 200, abs=2)
    page.get_by_role("button", name="Fit").click()
    assert not cut_off(page)


def test_tiles_shows_any_kernel(visit):
    page = visit("#view=kernels")
    names = page.locator("#kernel-list button").all_text_contents()
    page.locator("#kernel-list button").last.click()
    page.get_by_text("See its tiles").click()
    expect(page.locator(".caption")).to_contain_text(f"@{names[-1]} ")
    menu = page.get_by_role("combobox", name="Kernel")
    assert sorted(menu.locator("option").all_text_contents()) == sorted(names)
    menu.select_option(names[3])
    page.reload()
    expect(page.locator(".caption")).to_contain_text(f"@{names[3]} ")


def test_the_keyboard_reaches_everything_and_keeps_its_focus(visit):
    page, stops = visit(), []
    while "The IR" not in stops:
        page.keyboard.press("Tab")
        stops.append(page.evaluate(FOCUS))
    assert len(stops) < 15
    assert page.locator("#step :is(button, [tabindex])").count() == 1
    for key in "ArrowRight", "ArrowLeft":  # another pass, and back
        page.keyboard.press(key)
        assert page.evaluate(FOCUS) == "The IR"
    for key in "ArrowDown", "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#journey h2")).to_have_text("Line 4")
    assert page.evaluate(FOCUS) == "Your program"
    page.locator(".card .kernel").first.press("Enter")
    assert page.evaluate(FOCUS) == "Python"
    page.get_by_role("button", name="LLVM IR").press("Enter")
    assert page.evaluate(FOCUS) == "LLVM IR"
    page.locator("#kernel-list [aria-current=true]").press("ArrowDown")
    assert page.evaluate(FOCUS) == page.locator("#kernel h2").text_content()
    page.get_by_text("See its tiles").press("Enter")
    assert page.evaluate(FOCUS) == "Tiles"


def test_nothing_is_cut_off_on_a_phone(visit):
    page = visit("#find=add", viewport=PHONE)
    page.get_by_role("combobox", name="Passes").select_option("pack-operands")
    expect(page.locator("#step h2")).to_have_text("pack-operands")
    for view in every_view(page):
        assert not cut_off(page), view


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(visit, theme):
    page = visit(color_scheme=theme)
    for address in (
        "",
        "pass=pad-convolutions&line=4&find=pad",
        "pass=form-dispatches&pane=remarks",
        "view=follow&line=24",
        "view=kernels",
        "view=pictures&picture=tiles",
        "view=pictures&picture=roofline",
        "view=words",
    ):
        page.evaluate("address => { location.hash = address }", address)
        assert not serious_faults(page), address
    page.set_viewport_size(PHONE)
    page.evaluate("location.hash = 'pass=form-dispatches&line=4'")
    page.locator("summary").click()
    assert not serious_faults(page)
