"""Serves exported folders on this machine, and uses their pages in Chromium."""

import contextlib
import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.explore.page.browsing import CHROMIUM, expect, playwright

DEVICES = ["WebGPU", "Wasm"]


class PlainHost(SimpleHTTPRequestHandler):
    """Knows only the oldest types of file: not .mjs, and not .wasm."""

    def guess_type(self, path):
        types = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
        return types.get(path.rpartition(".")[2], "application/octet-stream")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(PlainHost, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://localhost:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def chromium():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--enable-unsafe-webgpu"])


def press(page, button="Run", timeout=30_000):
    """Waits for the outcome, and returns the error, if there is one."""
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#run")).to_have_attribute("aria-disabled", "false", timeout=timeout)
    return page.get_by_role("alert").text_content()


def type_inputs(page, *texts):
    for position, text in enumerate(texts):
        page.get_by_role("textbox", name=f"Input {position}:").fill(text)


def choose_file(page, position, path):
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name=f"File for input {position}", exact=True).click()
    choosing.value.set_files(path)
    expect(page.get_by_role("textbox", name=f"Input {position}:")).to_have_value(f"@{path.name}")


def choose_arrays(page, arrays, folder):
    for position, array in enumerate(arrays):
        np.save(path := folder / f"input{position}.npy", array)
        choose_file(page, position, path)


def shown_results(page):
    return page.locator("#results pre").all_text_contents()


def downloaded_results(page):
    arrays = []
    for link in page.get_by_role("link", name="Download").all():
        page.wait_for_timeout(150)  # Chromium drops the eleventh download within a second
        with page.expect_download() as downloading:
            link.click()
        arrays.append(np.load(downloading.value.path()))
    return tuple(arrays)
