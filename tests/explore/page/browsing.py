"""What the tests of the explorer's page share."""

import shutil

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)  # on a busy machine, too

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


def tab(page, name):
    page.locator("#tabs").get_by_text(name).click()


def choose(page, name):
    page.locator("#pass-list button").get_by_text(name, exact=True).click()


def every_view(page):
    """Opens each view in turn, on a wide screen or a narrow one, and yields its name."""

    def press(selector):
        for button in page.locator(selector).all():
            button.dispatch_event("click")
            yield button.text_content()

    tab(page, "Passes")
    yield from press("#pass-list button")
    tab(page, "Follow a line")
    page.locator("#source [data-line]").last.click()
    yield "follow"
    tab(page, "Kernels")
    yield from press("#kernel .switcher button")
    tab(page, "Pictures")
    yield from press("#picture-list button")
    tab(page, "Glossary")
    yield "glossary"
    yield from press("[data-view=compare]")


def cut_off(page):
    """The boxes that hold something wider than they are. Only an example of a pass may scroll."""
    return page.evaluate("""() =>
        [...document.querySelectorAll("html, header, #tabs, .list, .pane, .code, .viewport")]
            .filter((box) => box.checkVisibility() && box.scrollWidth > box.clientWidth)
            .map((box) => box.id || box.className || box.tagName)""")


def serious_faults(page):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    if not page.evaluate("'axe' in window"):
        page.evaluate(axe.axe_script)
    faults = page.evaluate("axe.run({resultTypes: ['violations']}).then((all) => all.violations)")
    return [
        (fault["id"], node["html"][:150], node["failureSummary"])
        for fault in faults
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"][:3]
    ]
