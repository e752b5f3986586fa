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

# Whether the line goes round the darkest spot in the middle of the tile, and leaves it unpainted.
OUTLINES_THE_CHROMATIN = """tile => {
  const [photo, line] = [...tile.querySelectorAll("canvas")].map(
    canvas => canvas.getContext("2d").getImageData(0, 0, 192, 192).data);
  const steps = [...Array(96).keys()];
  const at = (x, y) => 4 * (192 * y + x);
  const [x, y] = steps.flatMap(x => steps.map(y => [x + 48, y + 48])).reduce(
    (best, place) => (photo[at(...place) + 1] < photo[at(...best) + 1] ? place : best));
  const distances = [[1, 0], [-1, 0], [0, 1], [0, -1]].map(
    ([dx, dy]) => steps.findIndex(n => line[at(x + n * dx, y + n * dy) + 3] > 0));
  return distances.every(distance => distance > 10 && distance < 80);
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
    assert good.evaluate(OUTLINES_THE_CHROMATIN)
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
    page.get_by_label("Opacity").fill("30")
    expect(agreement).to_have_css("opacity", "0.3")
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
