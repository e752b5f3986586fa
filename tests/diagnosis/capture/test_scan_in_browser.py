"""The scan page against the real server and worker, with composed videos of drawn films."""

import base64
import json

import pytest
from playwright.sync_api import expect

from benchmarks.harness import stage
from benchmarks.harness.installation import wait_for
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from tests.diagnosis import lab
from tests.diagnosis.api.remote import Remote

SITE = "scans"
SIZE = WIDTH, HEIGHT = 800, 600
# Stands in for the camera with a canvas, so that a test sets the pace whatever the machine's load.
CAMERA = """
const canvas = Object.assign(document.createElement("canvas"), { width: 800, height: 600 });
let picture;
setInterval(() => {
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "#ddd" });
  if (picture) context.drawImage(picture, 0, 0);
  else context.fillRect(0, 0, 800, 600);
}, 100);
window.showFrame = async (jpeg) => {
  const bytes = jpeg && Uint8Array.from(atob(jpeg), (each) => each.charCodeAt(0));
  picture = bytes && (await createImageBitmap(new Blob([bytes])));
};
navigator.mediaDevices.getUserMedia = async () => (window.stream = canvas.captureStream());
window.notes = [];
const { start } = OscillatorNode.prototype;
OscillatorNode.prototype.start = function (when) {
  notes.push(this.frequency.value);
  start.call(this, when);
};
"""
TICK = 2640


@pytest.fixture(scope="module")
def api(server):
    server.run("add-site", SITE)
    server.add_user("moussa", SITE, "microscopist")
    return Remote(server.url, server.add_user("fatou", SITE, "reviewer"))


@pytest.fixture
def slide(api, request):
    code = request.node.name[:60]
    return api.post("slides", site=SITE, patient=code, code=code)


def open_page(server, page, slide):
    server.sign_in(page, "moussa")
    page.goto(f"{server.url}/slides/{slide['id']}/scan/")


def thin(seed, **drawing):
    return draw_field(seed, **{"red_cells": 130, **drawing}).pixels[:HEIGHT, :WIDTH]


def jpeg(pixels):
    return base64.b64encode(encode(pixels)).decode()


def rest_on(page, pixels):
    """Returns at the tick."""
    ticks = f"notes.filter((note) => note === {TICK}).length"
    before = page.evaluate(ticks)
    page.evaluate("showFrame", jpeg(pixels))
    wait_for(lambda: page.evaluate(ticks) > before, "the tick")


def expect_status(page, status):
    expect(page.locator("#scan")).to_have_attribute("data-status", status)


def analysed(api, page, slide, count):
    expect(page.locator("#outbox")).to_have_text("No picture is waiting on this device.")
    done = {"slide_id": slide["id"], "status": "done"}
    wait_for(lambda: len(api.list("fields", **done)) >= count, "the analyses")
    return api.list("fields", slide_id=slide["id"])


@pytest.mark.starter
def test_a_scan_needs_no_press_and_ends_when_the_slide_leaves(
    server, api, slide, page, assert_accessible
):
    page.add_init_script(CAMERA)
    open_page(server, page, slide)
    expect_status(page, "scanning")
    rest_on(page, draw_thick_field(1, parasites=3).pixels)
    page.context.set_offline(True)
    rest_on(page, thin(2, infected=4))
    rest_on(page, thin(3))
    page.evaluate("showFrame()")
    expect_status(page, "slideLeft")
    page.evaluate("showFrame", jpeg(thin(4)))
    page.context.set_offline(False)

    fields = analysed(api, page, slide, 3)
    assert [(each["film"], each["is_frame"]) for each in reversed(fields)] == [
        ("thick", True),
        ("thin", True),
        ("thin", True),
    ]
    red_cells = sum(each["red_cells"] for each in fields)
    expect(page.locator("#total")).to_contain_text(f"{red_cells} of 5,000 red cells")
    expect(page.locator("#frames")).to_have_text("Fields scanned: 3")
    expect(page.locator("#suspects img").first).to_be_visible()
    assert_accessible(page)

    page.reload()
    expect(page.locator("#scan-status")).to_contain_text(f"Is slide {slide['code']} on the stage?")
    assert page.evaluate("window.stream") is None
    page.get_by_role("button", name="Yes, add to this scan").click()
    rest_on(page, thin(5))
    analysed(api, page, slide, 4)
    stored = page.evaluate("import('/static/capture/store.js').then((store) => store.everything())")
    assert "patient" not in json.dumps(stored["slides"]).replace('"patient": null', "")


@pytest.mark.starter
def test_small_cells_an_unplugged_camera_a_hidden_tab_and_signing_are_each_explained(
    server, api, slide, page
):
    page.add_init_script(CAMERA)
    open_page(server, page, slide)
    status, go_on = page.locator("#scan-status"), page.locator("#start-scan")
    rest_on(page, thin(6, red_cells=900, cell_size=18))
    expect(page.locator("#advice")).to_contain_text("too few pixels on a cell")
    assert api.list("fields", slide_id=slide["id"]) == []

    page.evaluate("showFrame(); stream.getTracks()[0].dispatchEvent(new Event('ended'))")
    expect(status).to_contain_text("the camera was unplugged")
    go_on.click()
    expect_status(page, "scanning")
    hide = "Object.defineProperty(document, 'hidden', { value: %s, configurable: true })"
    page.evaluate(hide % "true" + "; document.dispatchEvent(new Event('visibilitychange'))")
    expect(status).to_contain_text("this page was hidden")
    page.evaluate(hide % "false")
    go_on.click()
    expect_status(page, "scanning")
    api.sign_manual_count(api.post(f"slides/{slide['id']}/review"))
    expect(status).to_contain_text("the slide was signed")
    assert page.evaluate("stream.getTracks()[0].readyState") == "ended"
    expect(go_on).to_be_disabled()
    page.get_by_role("button", name="Add pictures anyway").click()
    expect(status).to_contain_text(f"Is slide {slide['code']} on the stage?")
    expect(go_on).to_have_text("Yes, add to this scan")


@pytest.mark.starter
def test_a_slide_that_stayed_on_the_stage_with_the_lamp_off_is_not_taken_for_the_next(
    server, api, slide, page
):
    page.add_init_script(CAMERA)
    open_page(server, page, slide)
    expect_status(page, "scanning")
    rest_on(page, thin(10))
    page.evaluate("showFrame", jpeg(thin(10) // 50))
    expect_status(page, "slideLeft")
    analysed(api, page, slide, 1)

    following = api.post("slides", site=SITE, patient="after-dark", code="after-dark")
    page.goto(f"{server.url}/slides/{following['id']}/scan/")
    page.evaluate("showFrame", jpeg(thin(10)))
    expect_status(page, "earlierSlide")


@pytest.mark.starter
def test_without_a_camera_it_takes_photos_and_a_video(server, api, slide, page, tmp_path):
    film = draw_field(7, red_cells=500).pixels
    poses = stage.stop_and_go([(0, 0), (WIDTH, 0)])
    video = stage.write_webm(tmp_path / "scan.webm", stage.frames(film, poses, SIZE)).read_bytes()

    open_page(server, page, slide)
    expect(page.locator("#scan-status")).to_contain_text("choose photos or a video")
    good = lab.photo()
    files = {"good.jpg": good, "report.jpg": b"%PDF-1.7", "again.jpg": good}
    page.locator("#choose").set_input_files(
        [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    )
    for words in ("Red cells", "report.jpg", "The file is not an image", "It counts once"):
        expect(page.locator("#photo-list")).to_contain_text(words)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete", exact=True).click()

    for data, status in ((b"not a video", "badVideo"), (video, "videoEnded")):
        chosen = {"name": "scan.webm", "mimeType": "video/webm", "buffer": data}
        page.locator("#choose").set_input_files(chosen)
        expect_status(page, status)
    fields = analysed(api, page, slide, 3)
    assert [each["is_frame"] for each in fields] == [True, True, False]


@pytest.mark.starter
def test_the_tally_counts_beside_a_scan_which_ends_when_the_reader_finishes(
    server, api, slide, page, assert_accessible
):
    page.add_init_script(CAMERA)
    open_page(server, page, slide)
    page.get_by_role("button", name="Show the tally").click()
    expect(page.locator("#finish")).to_be_enabled()
    rest_on(page, thin(9))
    for key in "1222":
        page.keyboard.press(key)
    expect(page.locator("[data-total=white_cells]")).to_have_text("3")
    analysed(api, page, slide, 1)
    assert_accessible(page)
    expect_status(page, "scanning")
    page.keyboard.press("Enter")
    expect_status(page, "signing")
    assert page.evaluate("stream.getTracks()[0].readyState") == "ended"
    expect(page.locator("#scan-status")).to_contain_text(f"Is slide {slide['code']} on the stage?")

    following = api.post("slides", site=SITE, patient="following", code="following")
    page.goto(f"{server.url}/slides/{following['id']}/scan/")
    page.evaluate("showFrame", jpeg(thin(9)))
    expect_status(page, "earlierSlide")
    assert api.list("fields", slide_id=following["id"]) == []
    page.get_by_role("button", name="Yes, start the scan").click()
    expect_status(page, "scanning")


@pytest.mark.starter
def test_the_demo_scans_a_drawn_film_with_no_camera(server, api, page):
    server.add_user("demo-scanner", SITE, "microscopist")
    server.sign_in(page, "demo-scanner")
    token = page.locator("[name=csrfmiddlewaretoken]").first.input_value()
    page.goto(page.request.post(f"{server.url}/demo/", form={"csrfmiddlewaretoken": token}).url)
    page.get_by_role("link", name="Watch a scan").click()
    expect_status(page, "scanning")
    expect(page.locator("#suspects img").first).to_be_visible()
    expect(page.locator("#total")).to_contain_text("of 1,200 red cells")
