"""The capture page in a real browser, against the real server and worker."""

import io
import itertools

import pytest
import requests
import segno
from PIL import Image, ImageFilter
from playwright.sync_api import expect

from benchmarks.harness.installation import PLAIN_HOST
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from tests.browsing import PHONE
from tests.diagnosis import lab
from tests.diagnosis.api.remote import Remote

SITE = "capture"


@pytest.fixture(scope="module")
def api(server):
    server.run("add-site", SITE)
    server.add_user("baraka", SITE, "microscopist")
    return Remote(server.url, server.add_user("achieng", SITE, "reviewer"))


def pairing_path(server, name):
    session = requests.Session()
    server.submit(session, f"{server.url}/sign-in/", username=name, password=server.password)
    return server.submit(session, f"{server.url}/sites/{SITE}/capture/", here="").headers[
        "Location"
    ]


def pair(phone, server, name, origin=None):
    phone.goto((origin or server.url) + pairing_path(server, name))
    phone.get_by_role("button", name="Pair", exact=True).tap()
    expect(phone.locator("#person")).to_have_text(name)


def start(phone, slide):
    phone.locator("#waiting").get_by_role("button", name=slide).tap()
    expect(phone.locator("#slide-code")).to_have_text(slide)


def read_label(phone, text):
    label = io.BytesIO()
    segno.make_qr(text).save(label, kind="png", scale=12)
    phone.locator("#read-label").set_input_files(file(label.getvalue()))


def file(data, name="photo.jpg"):
    return {"name": name, "mimeType": "image/jpeg", "buffer": data}


def shoot(phone, *photos):
    before = phone.locator("#photo-list li").count()
    phone.locator("#choose").set_input_files([file(photo) for photo in photos])
    expect(phone.locator("#photo-list li")).to_have_count(before + len(photos))


def in_state(phone, *states):
    return phone.locator(", ".join(f'#photo-list [data-state="{state}"]' for state in states))


def set_network(phone, *, up):
    phone.context.set_offline(not up)


def test_twenty_photos_over_plain_http_survive_a_cut_and_a_reload(server, api, phone):
    # The eighth photo arrives, but its answer is lost, and from then on nothing gets through.
    network, answers = phone.context.new_cdp_session(phone), itertools.count(1)

    def pass_or_cut(answer):
        held = {"requestId": answer["requestId"]}
        if next(answers) != 8:
            network.send("Fetch.continueRequest", held)
            return
        network.send("Network.setBlockedURLs", {"urls": ["*/api/*"]})
        network.send("Fetch.failRequest", {**held, "errorReason": "ConnectionReset"})

    network.on("Fetch.requestPaused", pass_or_cut)
    network.send("Network.enable")
    uploads = {"urlPattern": "*/api/v1/fields/", "requestStage": "Response"}
    network.send("Fetch.enable", {"patterns": [uploads]})

    api.post("slides", site=SITE, patient="P-20", code="S-20")
    origin = server.url.replace("localhost", PLAIN_HOST)
    pair(phone, server, "achieng", origin)
    missing = "[crypto.randomUUID, crypto.subtle, navigator.serviceWorker].every((x) => !x)"
    assert phone.evaluate(f"!isSecureContext && {missing}")
    start(phone, "S-20")
    expect(phone.locator("#scan-status")).to_contain_text("needs an address that starts with https")

    shoot(phone, *(lab.photo() for _ in range(20)))
    expect(phone.locator("#outbox")).to_contain_text("No connection. Pictures to send: 13")
    assert len(api.list("fields", slide="S-20")) == 8
    phone.reload()
    expect(in_state(phone, "kept", "sending")).to_have_count(13)

    network.send("Network.setBlockedURLs", {"urls": []})
    expect(in_state(phone, "done", "retake")).to_have_count(20)
    expect(phone.locator("#outbox")).to_have_text("No picture is waiting on this device.")
    fields = api.list("fields", slide="S-20")
    assert len(fields) == 20
    assert {(field["patient"], field["uploaded_by"]) for field in fields} == {("P-20", "achieng")}


def test_it_installs_opens_offline_and_a_wrong_label_makes_no_patient(
    server, api, new_page, assert_accessible
):
    phone = new_page(**PHONE, service_workers="allow")
    api.post("patients", site=SITE, code="P-100", name="Ada <b>Okoth</b>")
    api.post("slides", site=SITE, patient="P-100", code="S-100")
    pair(phone, server, "achieng")
    assert_accessible(phone)
    phone.evaluate("navigator.serviceWorker.ready.then(() => {})")
    manifest = phone.context.new_cdp_session(phone).send("Page.getAppManifest")
    assert (manifest["errors"], '"standalone"' in manifest["data"]) == ([], True)

    set_network(phone, up=False)
    phone.reload()
    read_label(phone, "P-1000\nS-1000")
    expect(phone.locator("#slide-code")).to_have_text("S-1000")
    good = encode(draw_field(5).pixels)
    shoot(phone, good, good, blurred(good), b"not a photo")
    context = phone.context
    phone.close()
    phone = context.new_page()
    phone.goto(f"{server.url}/capture/")
    expect(phone.locator("#slides")).to_contain_text("Not sent: 4")

    set_network(phone, up=True)
    expect(phone.get_by_text("Slide S-1000 of patient P-1000 is not registered")).to_be_visible()
    phone.get_by_role("button", name="Choose another slide").tap()
    phone.locator("#waiting").get_by_role("button", name="S-100").tap()
    phone.locator("#slides").get_by_role("button", name="S-100", exact=True).tap()
    expect(phone.locator("#about")).to_have_text("Ada <b>Okoth</b> · P-100")
    expect(in_state(phone, "refused")).to_contain_text("not an image")
    expect(in_state(phone, "repeat")).to_contain_text("counts once")
    expect(in_state(phone, "retake")).to_have_count(1)
    poor, sharp = api.list("fields", patient="P-100")
    expect(in_state(phone, "retake")).to_contain_text(poor["warnings"][0]["advice"])
    expect(in_state(phone, "done")).to_contain_text(f"Red cells: {sharp['red_cells']}")
    expect(phone.locator("#total")).to_have_text(f"{sharp['red_cells']} of 5,000 red cells")
    assert api.list("patients", code="P-1000") == []
    expect(phone.locator("#outbox")).to_have_text("Unsent pictures that need your attention: 1.")
    assert_accessible(phone)

    phone.once("dialog", lambda dialog: dialog.accept())
    in_state(phone, "refused").get_by_role("button", name="Delete").tap()
    expect(phone.locator("#outbox")).to_have_text("No picture is waiting on this device.")


def test_a_photo_is_never_sent_as_someone_else(server, api, phone):
    for code in ("S-2a", "S-2b"):
        api.post("slides", site=SITE, patient="P-2", code=code)
    server.sign_in(phone, "baraka")
    pair(phone, server, "achieng")
    start(phone, "S-2a")
    tokens = []

    def hotspot(route):
        """Its sign-in page is no acknowledgement. It stops all that the first token sends."""
        tokens.append(route.request.headers["authorization"])
        if tokens[-1] == tokens[0]:
            route.fulfill(body="<h1>Welcome</h1>")
        else:
            route.continue_()

    phone.route("**/api/v1/fields/", hotspot)
    with phone.expect_response("**/api/v1/fields/"):
        shoot(phone, lab.photo())
    expect(phone.locator("#outbox")).to_contain_text("Pictures to send: 1")

    pair(phone, server, "baraka")
    start(phone, "S-2b")
    shoot(phone, lab.photo())
    expect(in_state(phone, "done", "retake")).to_have_count(1)
    expect(phone.locator("#held")).to_contain_text("Pictures kept for achieng: 1")
    assert api.list("fields", slide="S-2a") == []

    pair(phone, server, "achieng")
    expect(phone.locator("#outbox")).to_have_text("No picture is waiting on this device.")
    uploaders = {
        field["slide"]: field["uploaded_by"] for field in api.list("fields", patient="P-2")
    }
    assert uploaders == {"S-2a": "achieng", "S-2b": "baraka"}


def test_codes_are_scanned_and_checked(server, api, page, phone, assert_accessible):
    api.post("slides", site=SITE, patient="P-3", code="S-3")
    server.sign_in(page, "baraka")
    page.get_by_role("link", name="Pair a phone").click()
    page.get_by_role("button", name="Show a QR code").click()
    assert_accessible(page)
    phone.goto(f"{server.url}/capture/")
    phone.locator("#scan-pairing").set_input_files(file(page.locator("#qr-code").screenshot()))
    phone.get_by_role("button", name="Pair", exact=True).tap()

    expect(phone.locator("#waiting")).to_contain_text("S-3")
    phone.locator("#read-label").set_input_files(file(lab.photo()))
    expect(phone.locator("#problem")).to_contain_text("No barcode was found")
    read_label(phone, "s-3")
    expect(phone.locator("#about")).to_have_text("P-3")
    phone.get_by_role("button", name="Next slide").tap()
    phone.get_by_label("Or find it by its number").tap()
    phone.keyboard.type("P-4\nS-3\n")
    expect(phone.get_by_text("Slide S-3 belongs to another patient")).to_be_visible()

    shoot(phone, lab.photo())
    page.goto(f"{server.url}/account/")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("row", name="Capture phone").first.get_by_role("button").click()
    expect(page.get_by_text("The token is revoked.")).to_be_visible()
    phone.evaluate("dispatchEvent(new Event('online'))")
    expect(phone.locator("#problem")).to_contain_text("pairing has ended")
    expect(phone.locator("#held")).to_contain_text("Pictures kept for baraka: 1")


def blurred(photo):
    buffer = io.BytesIO()
    Image.open(io.BytesIO(photo)).filter(ImageFilter.GaussianBlur(9)).save(buffer, "JPEG")
    return buffer.getvalue()


CONTROL_STORAGE = """
    const { open } = IDBFactory.prototype, { put } = IDBObjectStore.prototype;
    window.connections = [];
    IDBFactory.prototype.open = function (...names) {
        if (window.storageIsAway) throw new DOMException("Lost", "UnknownError");
        const request = open.apply(this, names);
        request.addEventListener("success", () => connections.push(request.result));
        return request;
    };
    IDBObjectStore.prototype.put = function (...row) {
        if (window.storageIsFull && this.name === "bytes") {
            throw new DOMException("Full", "QuotaExceededError");
        }
        return put.apply(this, row);
    };
"""


def test_no_photo_is_lost_when_storage_closes_or_is_full(server, api, phone):
    api.post("slides", site=SITE, patient="P-5", code="S-5")
    phone.add_init_script(CONTROL_STORAGE)
    pair(phone, server, "achieng")
    start(phone, "S-5")
    phone.evaluate("connections.forEach((each) => each.close())")
    shoot(phone, lab.photo())

    phone.evaluate("window.storageIsAway = true; connections.forEach((each) => each.close())")
    phone.locator("#choose").set_input_files([file(lab.photo()), file(lab.photo())])
    expect(phone.locator("#unsaved")).to_contain_text("could not store yet: 2")
    phone.evaluate("window.storageIsAway = false; window.storageIsFull = true")
    expect(in_state(phone, "done", "retake")).to_have_count(3)
    expect(phone.locator("#unsaved")).to_be_hidden()
    assert len(api.list("fields", slide="S-5")) == 3


def test_codes_are_checked_again_before_every_photo(server, api, phone):
    api.post("patients", site=SITE, code="P-6", name="Zawadi Otieno")
    slide = api.post("slides", site=SITE, patient="P-6", code="S-6")
    pair(phone, server, "achieng")
    read_label(phone, "P-6\nS-6")
    expect(phone.locator("#about")).to_contain_text("Zawadi Otieno")

    api.sign_manual_count(api.post(f"slides/{slide['id']}/review"))
    shoot(phone, lab.photo())
    expect(phone.get_by_text("Slide S-6 was signed")).to_be_visible()
    assert api.list("fields", slide="S-6") == []
    phone.get_by_role("button", name="Add pictures anyway").tap()
    expect(in_state(phone, "done", "retake")).to_have_count(1)

    set_network(phone, up=False)
    server.run("erase-patient", "P-6", "--site", SITE, "--yes")
    shoot(phone, lab.photo())
    set_network(phone, up=True)
    expect(phone.locator("#questions")).to_contain_text("its patient was erased")
    expect(phone.locator("body")).not_to_contain_text("Zawadi")
    assert api.list("patients", code="P-6") == []
    phone.once("dialog", lambda dialog: dialog.accept())
    phone.get_by_role("button", name="Delete the pictures").tap()
    expect(phone.get_by_role("heading", name="Which slide?")).to_be_visible()
    expect(phone.locator("body")).not_to_contain_text("P-6")


def test_a_phone_whose_owner_lost_the_role_says_so(server, api, phone):
    server.add_user("juma", SITE, "microscopist")
    api.post("slides", site=SITE, patient="P-7", code="S-7")
    pair(phone, server, "juma")
    start(phone, "S-7")
    demote = "Membership.objects.filter(user__username='juma').update(role='clinician')"
    server.run("shell", "-c", demote)
    shoot(phone, lab.photo())
    expect(phone.locator("#outbox")).to_contain_text("You no longer have a role")
    expect(phone.locator("#outbox")).to_contain_text("Pictures to send: 1")
