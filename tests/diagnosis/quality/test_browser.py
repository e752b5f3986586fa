"""One slide's way from its signature, through a cross-check of the glass, to the reports."""

import csv

import requests
from playwright.sync_api import expect

CHART_DATA = "canvas => Chart.getChart(canvas).data.datasets[0].data"
DRAW_THIS_MONTH = """
from datetime import date
from diagnosis.quality import sampling
from labsite.models import Site
sampling.draw(Site.objects.get(code="quality"), date.today().replace(day=1))
"""


def test_a_missed_parasite_is_caught_and_reported(server, page, phone, assert_accessible):
    site = f"{server.url}/sites/quality"
    server.run("add-site", "quality")
    headers = {"Authorization": f"Bearer {server.add_user('quinn', 'quality', 'admin')}"}
    server.add_user("rita", "quality", "reviewer")
    codes = {"site": "quality", "patient": "PATIENT-7", "code": "SLIDE-7"}
    requests.post(f"{server.url}/api/v1/slides/", json=codes, headers=headers).raise_for_status()
    server.sign_in(page, "quinn")
    page.goto(f"{site}/queue/")
    page.locator("#next-slide").click()
    page.locator("#none-seen").click()
    page.get_by_role("button", name="Sign", exact=True).click()
    page.wait_for_url("**/results/**")
    server.run("shell", "--command", DRAW_THIS_MONTH)

    server.sign_in(phone, "rita")
    phone.goto(f"{site}/quality/")
    phone.get_by_role("button", name="Check a glass slide").tap()
    expect(phone.locator("h1")).to_contain_text("SLIDE-7")
    assert "PATIENT-7" not in phone.content()
    expect(phone.locator("#none-seen")).to_be_enabled()
    for step in ("parasite", "cell", "cell", "field"):
        phone.locator(f".pad:visible [data-step={step}]").tap()
    phone.locator("#finish").tap()
    phone.locator("#species").get_by_label("P. vivax").check()
    phone.get_by_role("button", name="Sign", exact=True).tap()
    expect(phone.locator("main")).to_contain_text("the slide is back in the queue")
    expect(phone.locator(".opinion-headline")).to_have_text(["No parasites seen", "Positive"])
    assert_accessible(phone)
    for path in ("register", "month"):
        phone.goto(f"{site}/{path}/")
        assert_accessible(phone)

    page.goto(f"{site}/report/")
    expect(page.get_by_role("row", name="quinn / rita")).to_contain_text("0 of 1")
    positivity = page.locator("[data-chart=positivity]").evaluate(CHART_DATA)
    assert (positivity.count(None), positivity.count(0)) == (29, 1)
    assert_accessible(page)
    with page.expect_download() as started:
        page.get_by_role("link", name="Download CSV").click()
    rows = csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines())
    waiting = {row["figure"]: row["value"] for row in rows if row["section"] == "waiting_now"}
    assert waiting["amendments"] == "1"
