"""The oldest supported browsers: the linter holds them, and older ones are told."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.harness.installation import MANAGE

SCRIPT = """
export const refused = (list, form) => [
  list.toSorted(),
  form.requestSubmit(),
  AbortSignal.timeout(1),
  navigator.audioSession.type,
  new CompressionStream("gzip"),
  /(?<=a)b/,
];
export const allowed = (list) => [list.at(-1), list.findLast(Boolean), navigator.wakeLock?.type];
"""
STYLE = """
a:has(b) { color: red; }
a { height: 1dvh; }
a { b { color: red; } }
a { color: color-mix(in srgb, red, blue); }
a { height: 1vh; height: 1dvh; }
@supports selector(:has(b)) { a:has(b) { color: red; } }
"""


@pytest.mark.needs("node")
@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [("a.js", SCRIPT, {3, 4, 5, 6, 7, 8}), ("a.css", STYLE, {2, 3, 4, 5})],
    ids=["script", "style"],
)
def test_the_linter_refuses_what_they_lack(name, text, lines):
    eslint = MANAGE.parent / "node_modules/eslint/bin/eslint.js"
    if not eslint.exists():
        pytest.skip("Needs `npm ci`")
    options = ["--format=json", "--stdin", f"--stdin-filename=labsite/static/{name}"]
    done = subprocess.run(
        ["node", eslint, *options], cwd=MANAGE.parent, input=text, capture_output=True, text=True
    )
    (report,) = json.loads(done.stdout)
    assert {message["line"] for message in report["messages"]} == lines


def test_only_an_older_browser_is_told_so(server, new_page):
    recent, old_chrome = new_page(), new_page()
    old_chrome.add_init_script("delete AbortSignal.prototype.throwIfAborted")
    old_firefox = new_page(user_agent="Mozilla/5.0 (rv:109.0) Gecko/20100101 Firefox/114.0")
    for page in (recent, old_chrome, old_firefox):
        page.goto(f"{server.url}/sign-in/")
        notice = page.get_by_text("This browser is too old")
        expect(notice).to_be_visible(visible=page is not recent)
