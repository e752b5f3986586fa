"""Whether a label, or opening the bench, costs more on a large slide.

    python -m benchmarks.large_slides PHOTOS.json

The real server analyses the set's first five infected photos. Their fields are then copied in the
database to make slides of 5, 132 and 200 fields. Labels go to the three slides in turn, so that a
busy machine slows all alike.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
import uuid
from itertools import cycle, islice
from pathlib import Path

import psutil
import requests
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness.browser import NO_BACKGROUND_NETWORKING
from benchmarks.harness.cpu import cpu_ms
from benchmarks.harness.installation import Installation
from benchmarks.review import PROBE, parasites, settled_page, upload
from benchmarks.tables import print_heading, print_row
from diagnosis.training.labels.reading import read_fields

SIZES = (5, 132, 200)
LABELS = 40
OPENINGS = 3
KEYS = 12


def copy_fields() -> None:
    """Make the slides. This runs in the server's own shell."""
    from diagnosis import rounds
    from diagnosis.models import Analysis, Slide

    for size in SIZES:
        slide = Slide.objects.get(code="source")
        originals = list(Analysis.objects.filter(field__slide=slide).select_related("field"))
        slide.pk, slide.code, slide.code_key = None, f"size{size}", f"size{size}"
        slide.save()
        for number, analysis in enumerate(islice(cycle(originals), size), 1):
            field = analysis.field
            field.pk, field.slide, field.number = None, slide, number
            field.fingerprint = uuid.uuid4().hex
            field.save()
            analysis.pk, analysis.field = None, field
            analysis.save()
        rounds.recount(slide)


def time_labels(server: Installation, token: str) -> dict[int, dict[str, object]]:
    api, session = f"{server.url}/api/v1", requests.Session()
    session.headers.update({"Authorization": f"Bearer {token}", "Prefer": "return=minimal"})
    reviews = {}
    for size in SIZES:
        [slide] = session.get(f"{api}/slides/", params={"code": f"size{size}"}).json()["results"]
        reviews[size] = session.post(f"{api}/slides/{slide['id']}/review/").json()
    seconds: dict[int, list[float]] = {size: [] for size in SIZES}
    sizes = {}
    for version in range(LABELS):
        for size, review in reviews.items():
            action = {"id": uuid.uuid4().hex, "version": version, "type": "label"}
            action |= {"cells": [review["cells"][version % 5]["id"]], "name": "infected"}
            began = time.perf_counter()
            answer = session.post(f"{api}/reviews/{review['id']}/actions/", json=action)
            seconds[size].append(time.perf_counter() - began)
            answer.raise_for_status()
            sizes[size] = len(answer.content)
    return {
        size: {
            "review": review["id"],
            "gallery cells": len(review["cells"]),
            "API label ms": round(1000 * statistics.median(seconds[size]), 1),
            "answer bytes": sizes[size],
        }
        for size, review in reviews.items()
    }


def time_bench(page: Page, url: str) -> dict[str, object]:
    openings, cpu = [], []
    for _ in range(OPENINGS):
        page.goto("about:blank")
        before = spent_ms()
        page.goto(url)
        openings.append(max(tile["drawnAt"] for tile in settled_page(page)))
        cpu.append(spent_ms() - before)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    tiles = page.locator(".tile").count()
    for _ in range(KEYS):
        page.keyboard.press("i")
        page.locator("#save-state.saved").wait_for()
    metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    return {
        "open ms": round(statistics.median(openings)),
        "open CPU ms": round(statistics.median(cpu)),
        "tiles drawn": tiles,
        "bench label ms": round(statistics.median(page.evaluate("keyDelays")), 1),
        "bench label script ms": round(1000 * metrics["ScriptDuration"] / KEYS, 1),
    }


def spent_ms() -> float:
    """The processor time used so far by the server and the browser together."""
    return cpu_ms(psutil.Process().children(recursive=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos = list(filter(parasites, read_fields(parser.parse_args().photos)))[:5]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Installation(Path(folder))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=NO_BACKGROUND_NETWORKING
        )
        try:
            server.start()
            server.run("add-site", "lab")
            token = server.add_user("reviewer", "lab", "reviewer")
            upload(server, token, "lab", "source", photos)
            server.run("shell", "-c", "from benchmarks import large_slides as s; s.copy_fields()")
            page = browser.new_page(viewport={"width": 1280, "height": 800}, locale="en")
            page.add_init_script(PROBE)
            server.sign_in(page, "reviewer")
            for size, row in time_labels(server, token).items():
                url = f"{server.url}/sites/lab/queue/readings/{row.pop('review')}/"
                row = {"fields": size, **row, **time_bench(page, url)}
                if size == SIZES[0]:
                    print_heading(row)
                print_row(row.values())
        finally:
            server.stop()
    print(f"Medians. {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
