"""The way from a request to a printed result, and from a photo's upload to its advice.

    python -m benchmarks.requests_and_capture PHOTO...

Both run through the real server, worker and Chromium. The page itself counts the actions: every
click, and every key that is neither a typed character nor Tab. The printer's own dialog adds one.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.harness.browser import NO_BACKGROUND_NETWORKING
from benchmarks.harness.installation import Installation
from benchmarks.tables import print_heading, print_row

COUNT_ACTIONS = """
addEventListener("pointerdown", ({ target }) => noteAction(target.textContent.trim()), true);
addEventListener("keydown", ({ key, ctrlKey, target }) => {
  const isTyping = target.matches("input, select") && key.length === 1;
  if (isTyping || ["Tab", "Shift", "Control"].includes(key)) return;
  noteAction((ctrlKey ? "Ctrl+" : "") + key);
}, true);
window.print = () => (document.body.dataset.printed = "");
"""
# Notes when each upload's last byte left, when it was answered, when the server first said that
# it was analysed, and when that was drawn.
TIME_UPLOADS = """
window.times = [];
const { send } = XMLHttpRequest.prototype;
XMLHttpRequest.prototype.send = function (body) {
  if (body instanceof FormData) {
    const photo = {};
    times.push(photo);
    this.upload.addEventListener("load", () => (photo.sent = performance.now()));
    this.addEventListener("load", () => (photo.answered = performance.now()));
  } else if (times.length) {
    const asked = performance.now();
    this.addEventListener("load", () => {
      const fields = this.response.slides?.[0]?.fields ?? [];
      const done = fields.filter((field) => field.status === "done").length;
      if (done < times.length) times.at(-1).lastWaiting = asked;
    });
  }
  send.call(this, body);
};
new MutationObserver(() => {
  const shown = document.querySelectorAll("[data-state=done], [data-state=retake]").length;
  if (shown && shown === times.length) times.at(-1).drawn ??= performance.now();
}).observe(document, { subtree: true, childList: true });
"""
# In the form's order: name, patient code, age, its unit, date of birth, sex, pregnant, ward or
# outpatient, ward, requester, order number, priority, rapid test, new case or follow-up.
REQUEST = ("Aissa Diop", "", "24", "", "", "f", "y", "o", "", "Dr Sow", "4471", "", "n", "n")


def request_to_print(page: Page, site_url: str) -> list[str]:
    actions: list[str] = []
    page.expose_function("noteAction", actions.append)
    page.add_init_script(COUNT_ACTIONS)
    page.goto(f"{site_url}/requests/new/")
    expect(page.get_by_label("Name")).to_be_focused()
    for text in REQUEST:
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Control+Enter")
    page.locator("#none-seen").click()
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.get_by_role("heading", name="No parasites seen")).to_be_visible()
    page.get_by_role("button", name="Print", exact=True).click()
    expect(page.locator("body[data-printed]")).to_contain_text("Aissa Diop")
    return actions


def upload_to_advice(page: Page, site_url: str, photos: list[Path]) -> dict[str, list[float]]:
    """Milliseconds for each photo but the first, which also loads the models."""
    page.add_init_script(TIME_UPLOADS)
    page.goto(f"{site_url}/requests/new/")
    page.get_by_label("Name").fill("Moussa Ba")
    page.get_by_role("button", name="Save and scan").click()
    expect(page.locator("#about")).to_contain_text("Moussa Ba")
    for count, photo in enumerate(photos, 1):
        page.locator("#choose").set_input_files(photo)
        expect(page.locator("[data-state=done], [data-state=retake]")).to_have_count(count)
    times = page.evaluate("times")[1:]
    return {
        "Last byte sent to advice drawn": [t["drawn"] - t["sent"] for t in times],
        "Upload answered to advice drawn": [t["drawn"] - t["answered"] for t in times],
        "Added by the page, at most": [
            t["drawn"] - t.get("lastWaiting", t["answered"]) for t in times
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO", help="two or more")
    photos = parser.parse_args().photos
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Installation(Path(folder))
        del server.environment["SMEARLAB_THREADS"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=NO_BACKGROUND_NETWORKING
        )
        try:
            server.start()
            server.run("add-site", "lab")
            server.add_user("reviewer", "lab", "reviewer")
            context, site_url = browser.new_context(locale="en"), f"{server.url}/sites/lab"
            server.sign_in(page := context.new_page(), "reviewer")
            actions = request_to_print(page, site_url)
            print(
                f"From the empty form to printing, {len(actions)} actions: {'; '.join(actions)}\n"
            )
            delays = upload_to_advice(context.new_page(), site_url, photos)
        finally:
            server.stop()
    print_heading(["ms", "median", "slowest"])
    for name, values in delays.items():
        print_row([name, round(statistics.median(values)), round(max(values))])
    print(
        f"{len(photos) - 1} photos, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    main()
