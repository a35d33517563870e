"""The explorer inside a real JupyterLab, whose server the test starts on this machine."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time

import pytest

from tests.explore.page.browsing import choose, expect, tab

pytest.importorskip("jupyterlab")
pytestmark = pytest.mark.slow

CELL = 'import tinyiree.samples\ntinyiree.trace(tinyiree.samples.load("conv_relu")[0])'
RUN = "command => { jupyterapp.commands.execute(...command) }"


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook with that cell."""
    cell = {"cell_type": "code", "source": CELL, "metadata": {}, "outputs": []}
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = {"cells": [cell | {"execution_count": None}], "metadata": {"kernelspec": kernel}}
    (tmp_path / "try.ipynb").write_text(json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 4}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    folders = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    flags = (
        f"--ip=127.0.0.1 --port={port} --port-retries=0 --IdentityProvider.token={token} "
        "--no-browser --allow-root --expose-app-in-browser --LabApp.extension_manager=readonly "
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    )
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *flags.split()],
        cwd=tmp_path,
        env=os.environ | {name: str(tmp_path / f".{name}") for name in folders},
    )
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/lab/tree/try.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(60)


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_the_explorer_works_in_jupyterlab(browser, lab):
    # Playwright would otherwise force a light theme on every frame.
    notebook = browser.new_page(viewport={"width": 1400, "height": 1100}, color_scheme="null")
    errors = []
    notebook.on(
        "pageerror", lambda error: "about:srcdoc" in (error.stack or "") and errors.append(error)
    )
    notebook.set_default_timeout(180_000)
    notebook.goto(lab)
    notebook.get_by_text("| Idle").wait_for()
    notebook.evaluate(RUN, ["notebook:run-all-cells"])
    page = notebook.frame_locator("iframe.tinyiree-explorer")
    page.locator("#step h2").wait_for()

    choose(page, "bufferize")
    notebook.keyboard.press("ArrowRight")
    expect(page.locator("#step h2")).to_have_text("fuse-loops")
    notebook.keyboard.press("/")
    notebook.keyboard.type("line 9")  # the notebook must not take these for its shortcuts
    notebook.keyboard.press("Enter")
    expect(page.locator(".fusion")).to_contain_text("fused: the add %sum with the einsum of %conv")
    expect(notebook.locator(".jp-Cell")).to_have_count(1)

    address = notebook.url
    notebook.evaluate("history.back()")
    expect(page.locator("#step h2:visible")).to_have_text("fuse-loops")
    assert notebook.url == address

    tab(page, "Pictures")
    page.get_by_role("button", name="Zoom in").click()
    expect(page.locator(".level")).to_contain_text("1.41")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    notebook.evaluate(RUN, ["apputils:change-theme", {"theme": "JupyterLab Dark"}])
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert not errors
