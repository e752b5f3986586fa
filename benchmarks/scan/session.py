"""A real server, and a Chromium whose camera plays a composed video."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from playwright.sync_api import Page, Playwright, expect, sync_playwright

from benchmarks.harness import stage
from benchmarks.harness.clients import Client
from benchmarks.harness.installation import Installation
from benchmarks.scan.films import SIZE, Film

# The page reads pixels once for each frame that it judges.
COUNT_FRAMES = """
window.judged = 0;
const { getImageData } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.getImageData = function (...area) {
  window.judged++;
  window.began ??= performance.now();
  window.rate = (1000 * judged) / (performance.now() - began);
  return getImageData.apply(this, area);
};
"""
SLOW_CLOCK = """
const [now, later] = [performance.now.bind(performance), setTimeout];
performance.now = () => now() / %(slowed)d;
window.setTimeout = (work, ms = 0) => later(work, ms * %(slowed)d);
"""


@dataclass
class Session:
    server: Installation
    client: Client
    playwright: Playwright
    # The video and the page's clock run this many times slower, for a busy machine.
    slowed: int

    @contextmanager
    def scan(self, film: Film, poses: list[stage.Pose]) -> Iterator[tuple[Page, int]]:
        """Open a new slide's scan page, and give it with the slide's id. Nothing is pressed."""
        code = uuid4().hex[:8]
        codes = {"site": "lab", "patient": code, "code": code}
        slide = self.client.insist("POST", "slides/", json=codes).json()["id"]
        video = self.server.home.parent / "composed.y4m"
        stage.write_y4m(video, stage.frames(film.pixels, poses, SIZE, seed=slide), self.slowed)
        with stage.launch_with_camera(self.playwright, video) as browser:
            page = browser.new_page(locale="en")
            page.add_init_script(COUNT_FRAMES + SLOW_CLOCK % {"slowed": self.slowed})
            self.server.sign_in(page, "reader")
            page.goto(f"{self.server.url}/slides/{slide}/scan/")
            expect(page.locator("#scan")).to_have_attribute("data-status", "scanning")
            yield page, slide


@contextmanager
def session(slowed: int = 1) -> Iterator[Session]:
    expect.set_options(timeout=120_000 * slowed)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Installation(Path(folder))
        try:
            server.start()
            server.run("add-site", "lab")
            token = server.add_user("reader", "lab", "reviewer")
            yield Session(server, Client(server.url, token), playwright, slowed)
        finally:
            server.stop()
