"""How quickly real slides are reviewed, through the real server, worker and Chromium.

    python -m benchmarks.review DATA [--window W H]

DATA holds phone/test.json, healthy/test.json and sites/*/test.json. A script plays the reviewer by
the data's own labels: it confirms three parasites singly, then accepts or dismisses each page by
its majority. Every key from "Next slide" to the signature is one action. It never scrolls.
"""

import argparse
import os
import re
import shutil
import statistics
import tempfile
from pathlib import Path

import requests
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.harness.browser import NO_BACKGROUND_NETWORKING
from benchmarks.harness.installation import Installation, wait_for
from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.fields import LabelledField
from diagnosis.training.labels.reading import read_fields
from diagnosis.vision.analysis import INFECTED

MAX_FIELDS = 20

# Notes when each cell's picture is drawn, and when the frame after each key has been painted.
PROBE = """
window.drawnAt = new Map();
window.keyDelays = [];
new MutationObserver((changes) => {
  for (const { target } of changes) drawnAt.set(target, performance.now());
}).observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
addEventListener("keydown", ({ key, timeStamp }) => {
  if (!"iudA".includes(key)) return;
  requestAnimationFrame(() => setTimeout(() => keyDelays.push(performance.now() - timeStamp)));
}, true);
"""
ON_SCREEN = """
() => {
  const frame = document.getElementById("gallery").getBoundingClientRect();
  return [...document.querySelectorAll(".tile")].filter((tile) => {
    const { top, bottom, height } = tile.getBoundingClientRect();
    return Math.min(bottom, frame.bottom) - Math.max(top, frame.top) >= 0.7 * height;
  }).map((tile) => ({
    ref: tile.dataset.ref, open: tile.matches(".suspect"), drawnAt: drawnAt.get(tile),
  }));
}
"""


def real_slides(data: Path) -> dict[str, list[LabelledField]]:
    phone = read_fields(data / "phone/test.json")
    sites = {file.parent.name: read_fields(file) for file in sorted(data.glob("sites/*/test.json"))}
    healthy = [photo for photos in sites.values() for photo in photos if not parasites(photo)]
    healthy += read_fields(data / "healthy/test.json")
    return {
        "phone-infected": [photo for photo in phone if parasites(photo)],
        "phone-healthy": [photo for photo in phone if not parasites(photo)],
        "sites-infected": list(filter(parasites, sites["lahore-pale"]))[:MAX_FIELDS],
        "sites-healthy": healthy[:MAX_FIELDS],
    }


def parasites(photo: LabelledField) -> list[tuple[float, float]]:
    """The centres of its infected cells."""
    boxes = (cell.box for cell in photo.cells if cell.label == INFECTED)
    return [((x0 + x1) / 2, (y0 + y1) / 2) for x0, y0, x1, y1 in boxes]


def upload(
    server: Installation, token: str, site: str, name: str, photos: list[LabelledField]
) -> set[str]:
    """Send a slide, wait for its analysis, and return the cells that truly hold a parasite."""
    api, session = f"{server.url}/api/v1/fields/", requests.Session()
    session.headers["Authorization"] = f"Bearer {token}"
    truth = set()
    for photo in photos:
        codes = {"site": site, "patient": name, "slide": name}
        sent = session.post(api, codes, files={"image": photo.image.read_bytes()})
        if sent.status_code != 201:
            raise SystemExit(f"{photo.image.name} was not taken as a new field: {sent.text}")
        pk = sent.json()["id"]
        analysis = wait_for(
            lambda pk=pk: session.get(f"{api}{pk}/").json().get("analysis"), "the analysis"
        )
        for index, cell in enumerate(analysis["cells"]):
            x0, y0, x1, y1 = cell["box"]
            if any(x0 <= x <= x1 and y0 <= y <= y1 for x, y in parasites(photo)):
                truth.add(f"{pk}:{index}")
    return truth


def settled_page(page: Page) -> list[dict]:
    """The cells on screen, once the bench counts all their suspects as seen."""

    def look() -> list[dict] | None:
        tiles = page.evaluate(ON_SCREEN)
        counted = page.locator("[data-command=dismiss] .count").inner_text()
        drawn = all(tile.get("drawnAt") for tile in tiles)
        suspects = sum(tile["open"] for tile in tiles)
        return tiles if drawn and (not suspects or counted == str(suspects)) else None

    return wait_for(look, "the gallery")


def review(page: Page, truth: set[str], is_infected: bool) -> dict[str, object]:
    actions = 0

    def press(key: str) -> None:
        nonlocal actions
        actions += 1
        page.keyboard.press(key)

    press("n")
    page.wait_for_url("**/readings/**")
    usable = max(tile["drawnAt"] for tile in settled_page(page))
    api = re.sub(r"/sites/.*/readings/", "/api/v1/reviews/", page.url)
    opened = page.request.get(api).json()
    fields, suspects = opened["field_verdicts"], sum(c["undecided"] for c in opened["cells"])
    singles = wrong = 0
    while page.locator("#undecided").inner_text() != "All decided":
        on_page = [tile["ref"] in truth for tile in settled_page(page) if tile["open"]]
        if is_infected and singles < 3:
            is_parasite = page.locator(".tile.current").get_attribute("data-ref") in truth
            singles += is_parasite
            press("i" if is_parasite else "u")
        else:
            accept = 2 * sum(on_page) > len(on_page)
            wrong += on_page.count(not accept)
            press("Shift+A" if accept else "d")
    expect(page.locator("#save-state")).to_have_text("Saved")
    delays = page.evaluate("keyDelays")

    flagged = sum(bool(field["warnings"]) for field in fields)
    press("s")
    expect(page.locator("#sign-dialog")).to_be_visible()
    if flagged:
        press("Enter")
        while page.locator("#faults-dialog").is_visible():
            page.wait_for_timeout(600)  # A photo must be on screen for a moment.
            has_others = page.locator("#keep-others .count").inner_text() != "0"
            press("Shift+K" if has_others else "m")
        expect(page.locator("#sign-confirm")).to_be_visible()
    if singles:
        press("1")
    press("Enter")
    page.wait_for_url("**/results/**")
    return {
        "fields": len(fields),
        "flagged": flagged,
        "suspects": suspects,
        "usable ms": round(usable),
        "label ms, median": round(statistics.median(delays)) if delays else "",
        "label ms, worst": round(max(delays)) if delays else "",
        "actions": actions,
        "left wrong": wrong,
        "result": page.request.get(api).json()["finding"]["brief"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--window", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    arguments = parser.parse_args()
    width, height = arguments.window
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Installation(Path(folder))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=NO_BACKGROUND_NETWORKING
        )
        try:
            server.start()
            server.run("add-site", "lab")
            token = server.add_user("reviewer", "lab", "reviewer")
            page = browser.new_page(viewport={"width": width, "height": height}, locale="en")
            page.add_init_script(PROBE)
            server.sign_in(page, "reviewer")
            for place, (name, photos) in enumerate(real_slides(arguments.data).items()):
                truth = upload(server, token, "lab", name, photos)
                page.goto(f"{server.url}/sites/lab/queue/")
                row = {"slide": name, **review(page, truth, is_infected=name.endswith("infected"))}
                if place == 0:
                    print_heading(row)
                print_row(row.values())
        finally:
            server.stop()
    print(f"{width}×{height}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
