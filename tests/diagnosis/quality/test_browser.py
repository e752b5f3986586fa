"""One slide's way from signature through cross-check and practice to the site's report."""

import csv

import requests
from playwright.sync_api import expect
from pypdf import PdfReader

from benchmarks.harness.installation import wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field

CHART_DATA = "canvas => Chart.getChart(canvas).data.datasets[0].data"


def upload(server, token):
    api, headers = f"{server.url}/api/v1/fields/", {"Authorization": f"Bearer {token}"}
    codes = {"site": "quality", "patient": "PATIENT-7", "slide": "SLIDE-7"}
    photo = encode(draw_field(7, red_cells=120, infected=3).pixels)
    url = f"{api}{requests.post(api, codes, files={'image': photo}, headers=headers).json()['id']}/"
    wait_for(lambda: requests.get(url, headers=headers).json()["status"] == "done", "analysis")


def read(page, *, species=None):
    """Confirm the first suspect if a species is given, dismiss the others, and sign."""
    expect(page.locator(".tile[data-drawn]").first).to_be_visible()
    if species:
        page.get_by_role("button", name="Ring").click()
        expect(page.locator("#headline")).to_contain_text("Parasitaemia")
    while page.locator("#undecided").inner_text() != "All decided":
        page.locator("[data-command=dismiss]").click()
    page.locator("#finish").click()
    if species:
        page.get_by_label(species).check()
    page.locator("#sign-confirm").click()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path()


def test_a_missed_parasite_is_caught_and_reported(server, page, phone, assert_accessible):
    site = f"{server.url}/sites/quality"
    server.run("add-site", "quality")
    upload(server, server.add_user("quinn", "quality", "admin"))
    server.add_user("rita", "quality", "reviewer")
    server.sign_in(page, "quinn")
    page.goto(f"{site}/admin/settings/")
    page.locator("[name=cross_check_share]").fill("1")
    page.locator("[name=minimum_cells]").fill("50")
    page.locator("main form button").click()

    page.goto(f"{site}/queue/")
    page.get_by_role("button", name="Review SLIDE-7").click()
    read(page)
    (sheet,) = PdfReader(download(page, "PDF")).pages
    assert "No parasites seen" in sheet.extract_text()
    page.goto(f"{site}/patients/repeats/")
    assert_accessible(page)
    page.get_by_role("link", name="PATIENT-7").click()
    expect(page.locator(".reminder")).to_contain_text("take smear 2 of 3")
    (limit,) = page.locator("canvas").evaluate(CHART_DATA)
    assert (limit["kind"], limit["y"] > 0) == ("limit", True)
    assert_accessible(page)

    page.goto(f"{site}/quality/practice/")
    page.get_by_role("button", name="Practise on a slide").click()
    read(page)
    expect(page.locator(".marks dd")).to_have_text(["Right", "Not marked", "Not marked"])
    assert_accessible(page)

    server.sign_in(phone, "rita")
    phone.goto(f"{site}/quality/")
    phone.get_by_role("button", name="Start a cross-check").click()
    expect(phone.locator(".tile[data-drawn]").first).to_be_visible()
    assert not any(code in phone.content() for code in ("SLIDE-7", "PATIENT-7"))
    read(phone, species="P. vivax")
    expect(phone.locator("main")).to_contain_text("the slide is back in the queue")
    expect(phone.locator(".differing-cells img")).to_have_js_property("naturalWidth", 192)
    assert_accessible(phone)

    page.goto(f"{site}/report/")
    expect(page.get_by_role("row", name="quinn / rita")).to_contain_text("0 of 1")
    positivity = page.locator("[data-chart=positivity]").evaluate(CHART_DATA)
    assert (positivity.count(None), positivity.count(0)) == (29, 1)
    assert_accessible(page)
    rows = csv.DictReader(download(page, "Download CSV").read_text("utf-8-sig").splitlines())
    waiting = {row["figure"]: row["value"] for row in rows if row["section"] == "waiting_now"}
    assert waiting["amendments"] == "1"
