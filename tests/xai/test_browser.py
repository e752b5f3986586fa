"""Maps on the bench in Chromium, drawn by the real explainer."""

import re
from contextlib import suppress

import cv2
import psutil
from playwright.sync_api import expect

from benchmarks.harness.installation import wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.diagnosis.api.remote import Remote

# The explainer loads torch at the lowest priority, which takes long beside other tests.
LOADING_MS = 240_000

# How green the photo is under the map's peak, against the middle of the tile as a whole.
STAIN_UNDER_PEAK = """tile => {
  const [photo, heat] = [...tile.querySelectorAll("canvas")].map(
    canvas => canvas.getContext("2d").getImageData(32, 32, 128, 128).data);
  const places = [...Array(128 * 128).keys()].map(n => 4 * n);
  const strength = at => heat[at] * heat[at + 3];
  const peak = places.reduce((best, at) => (strength(at) > strength(best) ? at : best));
  return photo[peak + 1] * places.length / places.reduce((sum, at) => sum + photo[at + 1], 0);
}"""


def loads_torch(process):
    with suppress(psutil.NoSuchProcess):
        return any("libtorch" in part.path for part in process.memory_maps())


def test_maps_from_key_to_comparison(server, page, assert_accessible):
    server.run("add-site", "maps")
    api = Remote(server.url, server.add_user("eve", "maps", "reviewer"))
    sharp = draw_field(41, red_cells=100, infected=2).pixels
    blurred = cv2.GaussianBlur(draw_field(42, red_cells=100, infected=2).pixels, (0, 0), 3)
    for pixels in (sharp, blurred):
        api.upload("maps", "P1", "S1", encode(pixels))
    wait_for(lambda: {field["status"] for field in api.list("fields")} == {"done"}, "analysis")
    server.sign_in(page, "eve")
    page.goto(f"{server.url}/sites/maps/queue/")
    page.get_by_role("button", name="Review S1").click()
    good, poor = (page.get_by_role("option", name=re.compile(f"field {n}")).first for n in (1, 2))
    good.click()

    verdict = page.locator("#maps-verdict")
    page.route("**/explanations/**", lambda route: route.abort())
    page.keyboard.press("e")
    expect(verdict).to_contain_text("The server does not answer")
    page.unroute("**/explanations/**")
    expect(verdict).to_contain_text("Steady", timeout=LOADING_MS)
    assert good.evaluate(STAIN_UNDER_PEAK) < 0.8
    page.get_by_label("Opacity").first.fill("30")
    expect(good.locator(".heat")).to_have_css("filter", "opacity(0.3)")
    poor.click()
    expect(verdict).to_contain_text("Unreliable The photo is flagged: Blurred")
    expect(poor).to_contain_text("Unreliable")
    expect(page.locator("#field-notes")).to_contain_text("Blurred")
    assert_accessible(page)

    good.click()
    page.keyboard.press("x")
    expect(page.locator("#maps-dialog figure[data-drawn]")).to_have_count(8, timeout=LOADING_MS)
    expect(page.locator("[data-method=shap] figcaption")).to_have_text(
        re.compile(r"^SHAP\s*(Steady|Unreliable) .*Stability: ")
    )
    agreement = page.locator("[data-kind=agreement] .heat").first
    loose = agreement.evaluate("canvas => canvas.toDataURL()")
    page.get_by_role("radio", name="2").check()
    assert agreement.evaluate("canvas => canvas.toDataURL()") != loose
    page.set_viewport_size({"width": 360, "height": 740})
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Map", exact=True).click()
    expect(good.locator(".heat")).to_be_hidden()

    heavy = [(each.cmdline()[-1], each.nice()) for each in server.processes() if loads_torch(each)]
    assert set(heavy) - {("continual", 19)} == {("xai", 19)}
