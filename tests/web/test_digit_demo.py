"""examples/draw_digit.py: trains, exports, and names digits that are drawn with the mouse."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from tests.explore.page.browsing import serious_faults
from tests.web.browsing import DEVICES, expect


def arc(x, y, width, height, start, end):
    """Points on an ellipse. Angles are degrees, clockwise from the right."""
    angles = np.radians(np.linspace(start, end, 12))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles)))


# The strokes of each digit, in a square of side 10.
DIGITS = [
    [arc(5, 5, 3.3, 5, -90, 270)],
    [[(5.5, 0), (4.5, 10)]],
    [[*arc(5, 2.5, 3, 2.5, 190, 390), (1.5, 10), (9, 10)]],
    [arc(4.5, 2.4, 3, 2.4, 210, 450) + arc(4.5, 7.4, 3.5, 2.6, 270, 510)],
    [[(2.5, 0), (1.5, 5.5), (9, 5.5)], [(7, 0), (7, 10)]],
    [[(8.5, 0), (3, 0), *arc(4.5, 7, 3.5, 3, 240, 510)]],
    [arc(7, 7, 5, 7, 270, 180) + arc(5, 7.3, 3, 2.7, 180, -180)],
    [[(1, 0), (8.5, 0), (4, 10)]],
    [arc(5, 2.3, 2.6, 2.3, 90, 450), arc(5, 7.3, 3, 2.7, 270, 630)],
    [[*arc(4.7, 2.6, 2.8, 2.6, 0, 360), (6.8, 10)]],
]


def draw(page, strokes, size, left, top):
    pad = page.locator("#pad").bounding_box()
    for stroke in strokes:
        first, *rest = np.array(stroke) * size / 10 + (pad["x"] + left, pad["y"] + top)
        page.mouse.move(*first)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point)
        page.mouse.up()


@pytest.mark.slow
def test_it_names_drawn_digits_of_any_size_and_place(visit, tmp_path, monkeypatch):
    for module in "jax", "mlxtend", "ziglang":
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "draw_digit.py"))
    assert example["accuracy"] >= 0.96

    page = visit(tmp_path / "digits", "draw.html")
    for device, place in zip(DEVICES, [(220, 30, 30), (70, 200, 10)]):
        page.get_by_label(device).check()
        for digit, strokes in enumerate(DIGITS):
            page.get_by_role("button", name="Clear").click()
            draw(page, strokes, *place)
            expect(page.get_by_role("status")).to_contain_text(f"It is {digit}.")
            expect(page.get_by_role("status")).to_contain_text(f"ms on {device}")
    assert not serious_faults(page)
