"""`smearlab up --lan`, for real. A made-up name on the loopback stands for another device."""

import re
import socket
import ssl
from contextlib import ExitStack

import pytest
import requests
from playwright.sync_api import expect

from benchmarks.harness import servers
from benchmarks.harness.installation import PLAIN_HOST, Installation
from tests.diagnosis import lab

pytestmark = pytest.mark.embedded
FROM_A_PHONE = {"Host": PLAIN_HOST}


@pytest.fixture(scope="module")
def lan(tmp_path_factory, _template):
    lan = Installation(tmp_path_factory.mktemp("lan"))
    lan.copy_database(_template)
    lan.https_port = servers.free_port()
    lan.https, lan.authority = (
        f"https://localhost:{lan.https_port}",
        lan.home / "https/smearlab.crt",
    )
    try:
        lan.start("--lan", "--https-port", str(lan.https_port))
        lan.run("add-site", "lab")
        lan.token = lan.add_user("ada", "lab", "admin")
        yield lan
    finally:
        lan.stop()


def trusting(lan):
    session = requests.Session()
    session.trust_env, session.verify = False, str(lan.authority)
    return session


def test_a_person_signs_in_and_their_cookies_never_travel_in_the_clear(lan):
    session = trusting(lan)
    lan.submit(session, f"{lan.https}/sign-in/", username="ada", password=lan.password)
    assert session.get(f"{lan.https}/account/", allow_redirects=False).status_code == 200
    assert {cookie.secure for cookie in session.cookies} == {True}


def test_another_device_gets_only_the_way_to_https_over_plain_http(lan):
    def ask(path, method="GET", **headers):
        url, headers = lan.url + path, FROM_A_PHONE | headers
        return requests.request(method, url, headers=headers, allow_redirects=False)

    assert ask("/sign-in/").headers["Location"] == "/trust/?next=%2Fsign-in%2F"
    for path, method in (("/sign-in/", "POST"), ("/api/v1/me/", "GET")):
        reply = ask(
            path, method, Authorization=f"Bearer {lan.token}", **{"X-Forwarded-Proto": "https"}
        )
        assert (reply.status_code, reply.json()["code"]) == (401, "https_required")
    assert ask("/trust/smearlab.crt").content == lan.authority.read_bytes()
    for elsewhere in ("//example.org", "@example.org", ".example.org/"):
        assert (
            f'href="https://{PLAIN_HOST}:{lan.https_port}/"'
            in ask(f"/trust/?next={elsewhere}").text
        )


def test_the_page_waits_until_the_phone_trusts_the_lab(lan, new_page, assert_accessible):
    old_bookmark = f"http://{PLAIN_HOST}:{lan.port}/sign-in/#kept"
    screen = {"viewport": {"width": 360, "height": 740}, "user_agent": "Android"}
    phone = new_page(**screen)
    with phone.expect_event("requestfailed"):
        phone.goto(old_bookmark)
    expect(phone.get_by_text("Tap “Install anyway”")).to_be_visible()
    assert_accessible(phone)

    phone = new_page(ignore_https_errors=True, **screen)
    phone.goto(old_bookmark, wait_until="commit")
    phone.wait_for_url(f"https://{PLAIN_HOST}:{lan.https_port}/sign-in/#kept")
    assert phone.evaluate("isSecureContext && Boolean(navigator.mediaDevices)")


def test_upload_works_here_and_from_another_computer(lan, installation, tmp_path):
    def upload(computer, *arguments):
        (folder / f"{len(list(folder.iterdir()))}.jpg").write_bytes(lab.photo())
        codes = ("--patient", "P1", "--slide", "S1", "--new-patients", "--settle", "0")
        return computer.run("upload", folder, "--token", lan.token, *codes, *arguments, check=False)

    (folder := tmp_path / "camera").mkdir()
    assert upload(lan, "--url", lan.https).returncode == 0
    assert "--certificate" in upload(installation, "--url", lan.https).stderr
    assert upload(installation, "--url", lan.https, "--certificate", lan.authority).returncode == 0
    fields = trusting(lan).get(f"{lan.https}/api/v1/fields/?site=lab", headers=bearer(lan))
    assert len(fields.json()["results"]) == 3


def bearer(lan):
    return {"Authorization": f"Bearer {lan.token}"}


def test_stalled_phones_hold_up_nobody_and_an_oversized_body_is_refused(lan):
    context = ssl.create_default_context(cafile=lan.authority)

    def begin_upload(length):
        plain = stack.enter_context(socket.create_connection(("127.0.0.1", lan.https_port), 60))
        connection = stack.enter_context(context.wrap_socket(plain, server_hostname="localhost"))
        connection.sendall(
            f"POST /api/v1/fields/ HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {lan.token}"
            f"\r\nContent-Type: multipart/form-data; boundary=x\r\nContent-Length: {length}"
            "\r\n\r\n--x".encode()
        )
        return connection

    with ExitStack() as stack:
        stack.enter_context(socket.create_connection(("127.0.0.1", lan.https_port)))
        for _ in range(12):
            begin_upload(10**6)
        assert trusting(lan).get(f"{lan.https}/healthz", timeout=60).status_code == 200
        assert begin_upload(10**9).recv(12) == b"HTTP/1.1 413"
    assert trusting(lan).get(f"{lan.https}/healthz", timeout=60).status_code == 200
    assert not re.search("ERROR|Traceback", lan.log.read_text())


def test_a_restart_keeps_the_authority_and_plain_http_is_a_choice(lan):
    trusted = lan.authority.read_bytes()
    lan.stop()
    lan.start("--lan", "--plain-http")
    assert "password" in requests.get(f"{lan.url}/sign-in/", headers=FROM_A_PHONE).text
    assert requests.get(f"{lan.url}/trust/").status_code == 404
    lan.stop()
    lan.start("--lan", "--https-port", str(lan.https_port))
    assert lan.authority.read_bytes() == trusted
    assert trusting(lan).get(f"{lan.https}/healthz").status_code == 200
