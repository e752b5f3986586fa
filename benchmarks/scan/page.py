"""The scan page's pace and memory, with its processor slowed four times, on a composed video.

    python -m benchmarks.scan.page PICTURE [--minutes 20]

The video of twelve fields plays again and again, so the scan never ends.
"""

import argparse
import os
from pathlib import Path

import psutil
from playwright.sync_api import expect

from benchmarks.harness import stage
from benchmarks.scan import films
from benchmarks.scan.session import session
from benchmarks.tables import print_heading, print_row

SLOWED = 4
SAMPLES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    film, seconds = films.enlarged(options.picture, 1.5), 60 * options.minutes / SAMPLES
    poses = stage.stop_and_go(film.stops(0, 12), stay=lambda at: stage.rest(at, 1.5))
    print_heading(["Minute", "Judged a second", "Script heap, MB", "The page's process, MB"])
    with session() as lab, lab.scan(film, poses) as (page, _slide):
        tools = page.context.new_cdp_session(page)
        tools.send("Emulation.setCPUThrottlingRate", {"rate": SLOWED})
        browser = page.context.browser.new_browser_cdp_session()
        for sample in range(1, SAMPLES + 1):
            before = page.evaluate("judged")
            page.wait_for_timeout(1000 * seconds)
            rate = (page.evaluate("judged") - before) / seconds
            tools.send("HeapProfiler.collectGarbage")
            heap = tools.send("Runtime.getHeapUsage")["usedSize"]
            processes = browser.send("SystemInfo.getProcessInfo")["processInfo"]
            renderers = [each["id"] for each in processes if each["type"] == "renderer"]
            resident = max(psutil.Process(pid).memory_info().rss for pid in renderers)
            figures = (sample * seconds / 60, rate, heap / 2**20, resident / 2**20)
            print_row(round(each, 1) for each in figures)
            expect(page.locator("#scan")).to_have_attribute("data-status", "scanning", timeout=1)
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
