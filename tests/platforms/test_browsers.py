"""A morning's work in Firefox 115, and in WebKit, which stands in for Safari."""

import base64
import io

import pytest
from pypdf import PdfReader

from tests.diagnosis.api.remote import Remote
from tests.platforms import browsers, job

# WebKit's driver cannot print, so the page is given its styles for paper.
AS_ON_PAPER = """
for (const sheet of document.styleSheets) {
  for (const rule of sheet.cssRules) {
    if (rule.media?.mediaText === "print") rule.media.mediaText = "all";
  }
}
"""


@pytest.fixture(scope="module", params=["firefox", "webkit"])
def site(request):
    return request.param


@pytest.fixture(scope="module")
def api(server, site):
    server.run("add-site", site)
    return Remote(server.url, server.add_user(site, site, "reviewer"))


@pytest.fixture(scope="module")
def page(server, site, api):
    with getattr(browsers, site)() as driver:
        driver.set_window_size(1280, 900)
        page = browsers.Page(driver)
        page.open(f"{server.url}/sign-in/")
        page.fill(username=site, password=server.password)
        page.click("main form button")
        page.until(lambda: "/sign-in/" not in driver.current_url, "signing in")
        yield page


@pytest.fixture(autouse=True)
def _last_page_for_a_failure(page):
    yield
    print(page.driver.current_url, page.driver.execute_script("return document.body.innerText"))


def printed(page):
    """The text of each sheet of paper."""
    if page.driver.name == "firefox":
        sheets = PdfReader(io.BytesIO(base64.b64decode(page.driver.print_page()))).pages
        return [sheet.extract_text() for sheet in sheets]
    page.driver.execute_script(AS_ON_PAPER)
    return [page.driver.execute_script("return document.body.innerText")]


def test_a_request_its_label_a_tally_and_the_result(server, site, api, page):
    page.open(f"{server.url}/sites/{site}/requests/new/")
    assert not page.shown("#old-browser")
    page.fill(name="Amina Diop", patient="P-TALLY")
    page.press("Save and next")
    page.expect("Amina Diop", "#saved")
    (slide,) = api.list("slides", patient="P-TALLY")
    (label,) = printed(page)
    assert (slide["code"] in label, "New request" in label) == (True, False)

    page.open(f"{server.url}/sites/{site}/queue/")
    page.click("#next-slide")
    page.expect("Saved", "#save-state")
    page.keys("11 " + "2" * 40)
    page.expect("40", ".pad [data-total=white_cells]")
    page.click("#finish")
    page.expect("P. falciparum", "dialog[open]")
    page.press("P. falciparum")
    page.press("Sign")
    (result,) = page.until(lambda: api.list("results", patient="P-TALLY"), "the result")
    assert result["finding"]["per_ul"] == 400

    page.open(f"{server.url}/sites/{site}/slides/results/{result['id']}/")
    sheet = printed(page)[0]
    assert ("Amina Diop" in sheet, "400" in sheet, "Sign out" in sheet) == (True, True, False)


def test_a_photo_is_uploaded_reviewed_and_signed(server, site, api, page, tmp_path):
    slide = api.post("requests", site=site, patient="P-PHOTO")
    (photo := tmp_path / "field.jpg").write_bytes(job.photo(1))
    page.open(f"{server.url}/slides/{slide['id']}/scan/")
    page.expect(slide["code"], "h1")
    page.driver.find_element("css selector", "input[type=file][multiple]").send_keys(str(photo))
    (field,) = page.until(lambda: api.list("fields", slide=slide["code"]), "the upload")
    job.analysed(api, field["id"])
    page.expect("Red cells")

    page.open(f"{server.url}/sites/{site}/queue/")
    page.click("#next-slide")
    page.until(lambda: page.shown(".tile"), "the gallery")
    page.keys("i")
    page.until(lambda: page.shown(".tile.infected"), "a confirmed cell")
    page.click("[data-command=dismiss]")
    page.expect("All decided", "#undecided")
    page.click("[data-command=sign]")
    page.expect("P. falciparum", "dialog[open]")
    page.press("P. falciparum")
    page.press("No gametocytes")
    (result,) = page.until(lambda: api.list("results", patient="P-PHOTO"), "the result")
    assert result["finding"]["films"]["thin"]["asexual"] == 1
