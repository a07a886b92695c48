"""The browser example, built as its users build it and drawn on with a mouse in headless Chromium."""

import math
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tools.runtimes import RUNTIMES

from .conftest import program
from .processes import succeed
from .servers import serving
from .test_runtimes import installed

pytestmark = pytest.mark.runtimes

PATIENCE = 120_000  # milliseconds


def arc(x, y, width, height, start, stop):
    """Points of an ellipse, between angles in degrees that run clockwise from three o'clock."""
    angles = [math.radians(start + (stop - start) * step / 10) for step in range(11)]
    return [(x + width * math.cos(angle), y + height * math.sin(angle)) for angle in angles]


# The strokes of each digit, on a pad of 100 by 100.
DIGITS = [
    [arc(50, 50, 20, 32, -90, 270)],
    [[(52, 18), (49, 82)]],
    [[*arc(48, 34, 17, 16, 190, 390), (30, 80), (72, 80)]],
    [arc(47, 34, 18, 15, 210, 450) + arc(47, 65, 21, 16, 270, 510)],
    [[(48, 18), (28, 60), (74, 60)], [(61, 38), (58, 84)]],
    [[(70, 20), (36, 20), (34, 46), *arc(47, 62, 20, 19, 250, 500)]],
    [[(58, 16), (42, 32), *arc(50, 66, 18, 16, 190, -170)]],
    [[(28, 22), (70, 22), (44, 82)]],
    [arc(50, 33, 15, 15, 90, 450) + arc(50, 65, 18, 17, 270, -90)],
    [[*arc(49, 35, 17, 16, 0, -360), (66, 62), *arc(50, 68, 16, 14, 20, 140)]],
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, pyodide = tmp_path_factory.mktemp("site"), installed(RUNTIMES["pyodide"]).evidence.parent
    succeed(sys.executable, "examples/browser/build.py", "--pyodide", pyodide, "--site", folder)
    return folder


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 960, "height": 700})


def draw(page, strokes, scale=1.0):
    box = page.locator("#pad").bounding_box()
    for stroke in strokes:
        for index, (x, y) in enumerate(stroke):
            page.mouse.move(box["x"] + x * scale * box["width"] / 100, box["y"] + y * scale * box["height"] / 100)
            if not index:
                page.mouse.down()
        page.mouse.up()


def reading(page):
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false", timeout=PATIENCE)
    return page.locator("#digit").inner_text()


def test_it_reads_what_is_drawn(site, page, tmp_path):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    with serving(site) as address:
        page.goto(address)
        draw(page, DIGITS[3], scale=0.4)  # small, in a corner, and before Python has started
        assert reading(page) == "3"
    readings = []
    for digit, strokes in enumerate(DIGITS):
        page.get_by_role("button", name="Clear").click()
        assert reading(page) == ""
        draw(page, strokes)
        readings.append(reading(page))
        if digit == 5:
            page.screenshot(path=tmp_path / "page.png", animations="disabled")
    assert "".join(readings) == "0123456789"
    assert errors == []
    assert [url for url in requests if not url.startswith(address)] == []


def test_it_says_when_a_file_is_missing(site, page):
    page.context.route("**/digits.safetensors", lambda route: route.fulfill(status=404))
    with serving(site) as address:
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("cannot load digits.safetensors", timeout=PATIENCE)
