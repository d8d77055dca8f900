"""Drives the live map's page in headless Chromium, and checks what it shows.

`scripts/portability browser` builds the page and runs this. The pictures go beside the page.
"""

import functools
import io
import shutil
import sys
import threading
import time
from collections.abc import Callable
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import Page, sync_playwright

Picture = NDArray[np.int_]

SOFTWARE_WEBGPU = [
    "--enable-unsafe-webgpu",
    "--enable-features=Vulkan",
    "--use-vulkan=swiftshader",
    "--use-angle=swiftshader",
    "--use-webgpu-adapter=swiftshader",
]
# Where the controls are, in pixels.
SELF_TEST, MEAN, SD, CLEAR, COPY = (70, 12), (196, 12), (290, 12), (385, 12), (45, 118)
# The colours of a mean of 100, and of no prediction.
YELLOW, GREY = (250, 235, 64), (217, 217, 217)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def wait_until(page: Page, what: str, holds: Callable[[Picture], object]) -> Picture:
    """Returns the first picture of the page for which the condition holds."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        picture = np.asarray(Image.open(io.BytesIO(page.screenshot(timeout=0))).convert("RGB"), dtype=int)
        if holds(picture):
            print(what)
            return picture
        page.wait_for_timeout(200)
    raise AssertionError(f"never saw that {what}")


def has_colour(picture: Picture, x: int, y: int, colour: tuple[int, int, int]) -> bool:
    return bool(np.abs(picture[y, x] - colour).max() < 45)


def has_marker(picture: Picture, x: int, y: int) -> bool:
    return bool(picture[y, x].min() > 240)


def drag(page: Page, start: tuple[int, int], end: tuple[int, int]) -> None:
    page.mouse.move(*start)
    page.mouse.down()
    # The pointer lingers, so that even slow frames see it move.
    for share in (0, 0.5, 1):
        page.mouse.move(*(a + share * (b - a) for a, b in zip(start, end, strict=True)))
        page.screenshot(timeout=0)
    page.mouse.up()


def check_the_map(page: Page, folder: Path) -> None:
    wait_until(
        page, "the survey is drawn", lambda seen: seen[100:, :, 0].std() > 30 and seen[300, 450, 1] > 50
    )
    page.wait_for_timeout(8000)
    page.screenshot(path=folder / "mean.png", timeout=0)
    page.mouse.click(*SD)
    wait_until(
        page,
        "the sd is greater far from the points",
        lambda seen: seen[530, 10].sum() > seen[300, 440].sum() + 150,
    )
    page.screenshot(path=folder / "sd.png", timeout=0)
    page.mouse.click(*MEAN)

    page.mouse.click(160, 480)
    wait_until(page, "a new point lifts the mean", lambda seen: has_colour(seen, 150, 490, YELLOW))
    drag(page, (160, 480), (760, 110))
    wait_until(
        page,
        "it takes its peak along",
        lambda seen: has_colour(seen, 770, 100, YELLOW) and not has_colour(seen, 150, 490, YELLOW),
    )
    drag(page, (850, 500), (750, 500))
    wait_until(
        page, "the map pans", lambda seen: has_marker(seen, 660, 110) and has_colour(seen, 670, 100, YELLOW)
    )
    page.mouse.click(660, 110, button="right")
    wait_until(
        page,
        "the point is removed",
        lambda seen: not has_marker(seen, 660, 110) and not has_colour(seen, 670, 100, YELLOW),
    )

    page.mouse.click(*CLEAR)
    wait_until(
        page,
        "no point gives no map",
        lambda seen: np.ptp(seen[100:]) < 3 and has_colour(seen, 450, 300, GREY),
    )
    page.mouse.click(500, 300)
    wait_until(page, "one point gives its value", lambda seen: has_colour(seen, 100, 400, YELLOW))
    page.mouse.move(450, 300)
    page.mouse.wheel(0, -200)
    wait_until(page, "the map zooms", lambda seen: any(has_marker(seen, x, 300) for x in range(515, 700)))


def check_the_report(page: Page, folder: Path) -> None:
    page.mouse.click(*SELF_TEST)
    deadline, report = time.monotonic() + 600, ""
    while not report and time.monotonic() < deadline:
        page.wait_for_timeout(2000)
        page.mouse.click(*COPY)
        report = page.evaluate("navigator.clipboard.readText()")
    page.screenshot(path=folder / "report.png", timeout=0)
    print(report)
    assert "PASSED" in report and "cells a second" in report and "FAILED" not in report


def main(folder: Path) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=SOFTWARE_WEBGPU)
        page = browser.new_page()
        page.add_init_script("delete Navigator.prototype.gpu")
        page.goto(address)
        page.get_by_text("This page needs WebGPU").wait_for()

        page = browser.new_page(
            viewport={"width": 900, "height": 540}, permissions=["clipboard-read", "clipboard-write"]
        )
        complaints: list[str] = []
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on(
            "console",
            lambda line: complaints.append(line.text) if line.type in ("error", "warning") else None,
        )
        page.goto(address)
        try:
            check_the_map(page, folder)
            check_the_report(page, folder)
        finally:
            page.screenshot(path=folder / "last.png", timeout=0)
            print(*complaints[:10], sep="\n", file=sys.stderr)
        assert not complaints


if __name__ == "__main__":
    main(Path(sys.argv[1]))
