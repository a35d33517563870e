"""The explorer in a real browser. Any console message or request fails a test."""

import os
import time

import pytest

import tinyiree
from tinyiree import samples


@pytest.fixture(scope="module")
def browser():
    from tests.explore.page.browsing import CHROMIUM, playwright

    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_file(browser):
    """Each call is a new visitor, with no history and nothing stored."""
    pages, complaints = [], []

    def open_file(file, address="", in_notebook=False, **options):
        pages.append(page := browser.new_page(**options))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda sent: sent.url == file.as_uri() or complaints.append(sent.url))
        page.goto(file.as_uri() + address)
        shown = page.frame_locator("iframe") if in_notebook else page
        shown.locator("main:visible").wait_for()
        return shown

    yield open_file
    for page in pages:
        page.close()
    assert not complaints


@pytest.fixture
def visit(open_file, tmp_path):
    def visit(trace, address="", in_notebook=False, **options):
        file = tmp_path / "page.html"
        if in_notebook:
            file.write_text(f"<meta charset=utf-8>{trace._repr_html_()}", encoding="utf-8")
        else:
            trace.save(file)
        return open_file(file, address, in_notebook, **options)

    return visit


@pytest.fixture(scope="session")
def mobilenet_file(tmp_path_factory):
    """Written once, by whichever of xdist's workers asks first."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    file, done = folder / "mobilenet.html", folder / "mobilenet.done"
    try:
        (folder / "mobilenet.claimed").mkdir()
    except FileExistsError:
        deadline = time.monotonic() + 900
        while not done.exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        return file
    try:
        text, inputs = samples.load("mobilenet_v3_small")
        tinyiree.trace(text, *inputs).save(file)
    finally:
        done.touch()
    return file
