from pathlib import Path

import pytest

import tinyiree


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    pytest.importorskip("ziglang")

    def export(source, *args):
        tinyiree.export(source, folder := tmp_path_factory.mktemp("web"), *args, target="web")
        return folder

    return export


@pytest.fixture(scope="session")
def pair(export):
    """The folder of a function with two results."""
    return export(Path(__file__).parents[1] / "cases/incidents/multiple_results.mlir")


@pytest.fixture(scope="module")
def browser():
    from tests.web.browsing import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path_factory):
    """Opens a temporary folder's page, below the host's root. A warning or a failure is a fault."""
    from tests.web.browsing import serving

    root, pages, complaints = tmp_path_factory.getbasetemp(), [], []

    def visit(folder, address="", before="", **options):
        home = f"{host}/{folder.relative_to(root).as_posix()}/"
        pages.append(page := browser.new_page(**options))
        page.add_init_script(before)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda sent: home in sent.url or complaints.append(sent.url))
        page.goto(home + address)
        page.get_by_label("Wasm").wait_for()
        return page

    with serving(root) as host:
        yield visit
        for page in pages:
            page.close()
    assert not complaints
