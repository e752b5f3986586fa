"""A real server on a small file system of its own, which is filled to the last byte."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import requests

from benchmarks.faults import disks
from benchmarks.harness.clients import drawn_photo
from benchmarks.harness.installation import MANAGE, Installation, wait_for

pytestmark = pytest.mark.embedded


def test_a_full_disk_is_named_and_work_goes_on_once_there_is_room():
    if not disks.can_unshare():
        pytest.skip("Needs the right to mount a file system.")
    command = [*disks.UNSHARE, sys.executable, "-m", "tests.labsite.test_full_disk"]
    done = subprocess.run(command, cwd=MANAGE.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("megabytes", "words"),
    [(6000, None), (4000, "little room"), (400, "photos are refused"), (4, "Nothing can be saved")],
)
def test_today_warns_beforehand(microscopist_client, monkeypatch, megabytes, words):
    usage = SimpleNamespace(free=megabytes * 2**20, total=10**11)
    monkeypatch.setattr("shutil.disk_usage", lambda path: usage)
    page = microscopist_client.get("/sites/kisumu/today/").text
    assert words in page if words else "server’s disk" not in page


def work_on(disk):
    lab = Installation(disk.folder, embedded=True)
    lab.run("add-site", "lab")
    lab.start()
    token = {"Authorization": f"Bearer {lab.add_user('ada', 'lab', 'admin')}"}
    browser, site, api = requests.Session(), f"{lab.url}/sites/lab", f"{lab.url}/api/v1"
    lab.submit(browser, f"{lab.url}/sign-in/", username="ada", password=lab.password)

    def request(code):
        return lab.submit(browser, f"{site}/requests/new/", patient=code, key=code * 8)

    def upload():
        form = {"site": "lab", "patient": "P", "slide": "S"}
        headers = token | {"Idempotency-Key": "one"}
        return requests.post(f"{api}/fields/", form, files={"image": photo}, headers=headers)

    def first_failure(send):
        """SQLite's log may still have room for a few."""
        return next(reply for n in range(2000) if (reply := send(f"P{n:03}")).status_code >= 400)

    def register(code):
        return requests.post(f"{api}/patients/", json={"site": "lab", "code": code}, headers=token)

    photo = drawn_photo(1)
    disk.fill()
    assert first_failure(lambda code: register(f"A{code}")).json()["code"] == "disk_full"
    assert "disk is full, so this was not saved" in first_failure(request).text
    assert upload().json()["code"] == "disk_full"
    health = requests.get(f"{lab.url}/healthz")
    assert (health.status_code, health.json()["disk"]) == (503, "full")
    today = browser.get(f"{site}/today/", headers={"Accept": "text/html"})
    assert "Nothing can be saved" in today.text
    disk.make_room()
    assert request("LAST").status_code == 302
    field = f"{api}/fields/{upload().json()['id']}/"
    wait_for(lambda: requests.get(field, headers=token).json()["status"] == "done", "analysis")
    lab.stop()


if __name__ == "__main__":
    with disks.new_disk(small=True) as small_disk:
        work_on(small_disk)
