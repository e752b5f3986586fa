"""The offline package under Wine, which is not Windows. The tests follow each other, as days do."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import requests

from benchmarks.harness.installation import Installation
from tests.diagnosis.api.remote import Remote
from tests.platforms import job
from tests.platforms.wine import Windows
from windows.__main__ import build


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    windows = Windows(folder := tmp_path_factory.mktemp("windows"))
    try:
        windows.switch_on()
        windows.unpack(build(folder / "stick"))
        windows.first_page = windows.double_click()
        yield windows
        assert "Traceback" not in windows.log.read_text()
    finally:
        windows.cut_power()
        print(windows.log.read_text() if windows.log.exists() else "It was never started.")
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def work(windows):
    api = job.set_up(windows)
    field = job.analysed(api, job.upload(api, 1))
    return SimpleNamespace(api=api, field=field, result=job.sign(api, field))


def test_a_double_click_opens_the_page_that_creates_the_first_admin(windows):
    assert windows.first_page.startswith(f"{windows.url}/setup/")
    assert requests.get(windows.first_page.strip()).status_code == 200
    assert (windows.home / "smearlab.sqlite3").exists()
    secure = f"https://localhost:{windows.https_port}/healthz"
    assert requests.get(secure, verify=windows.home / "https/smearlab.crt").ok
    assert windows.double_click().startswith(windows.url)
    assert len(windows.pythons("labsite.processes.web")) == 1


def test_it_makes_the_same_calls_as_linux_and_draws_a_map(windows, work, installation):
    (photo := windows.profile / "goutte épaisse.jpg").write_bytes(job.photo(1))
    on_linux = json.loads(installation.run("analyse", "--json", photo).stdout)
    on_windows = json.loads(windows.run("analyse", "--json", f"..\\..\\{photo.name}").stdout)
    assert on_windows["red_cells"] == on_linux["red_cells"] == work.field["red_cells"] > 100
    calls = [[(c["box"], c["label"]) for c in each["cells"]] for each in (on_windows, on_linux)]
    assert calls[0] == calls[1]

    def drawn():
        path = f"fields/{work.field['id']}/explanations"
        (found,) = work.api.get(path, cell=0)["explanations"]
        assert found["status"] != "failed", found
        return found["status"] == "done"

    work.api.post(f"fields/{work.field['id']}/explanations", cell=0, methods=["score_cam"])
    job.patiently(drawn, "a map")


@pytest.mark.starter
def test_the_worker_fits_an_adapter_and_serves_it(windows, work):
    session = requests.Session()
    windows.submit(
        session, f"{windows.url}/sign-in/", username=job.PERSON, password=windows.password
    )
    session.post(f"{windows.url}/demo/", {"csrfmiddlewaretoken": session.cookies["smearlab_csrf"]})

    def is_served():
        results = session.get(f"{windows.url}/api/v1/results/").json()["results"]
        return any(each["adapters"] for each in results)

    job.patiently(is_served, "a slide of the demo to be analysed with an adapter")


def test_a_killed_worker_is_replaced_and_a_power_cut_loses_no_upload(windows, work):
    (worker,) = set(windows.pythons("worker")) - set(windows.pythons("beat"))
    worker.kill()
    job.analysed(work.api, job.upload(work.api, 2))
    acknowledged = job.upload(work.api, 3)
    windows.cut_power()
    windows.switch_on()
    windows.double_click()
    job.analysed(work.api, acknowledged)


def test_a_backup_and_a_home_go_to_linux_and_back(windows, work, tmp_path):
    expected = job.records(work.api, work.field, work.result)
    sheet = windows.run("recovery-key", check=False).stdout
    key = re.search(r"(?:[A-Z2-7]{4}-){6}[A-Z2-7]{2}", sheet).group()
    windows.run("recovery-key", stdin=key)
    windows.run("backup", "C:\\clé USB")
    windows.stop()

    linux = Installation(tmp_path / "linux", embedded=True)
    shutil.move(windows.home, linux.home)
    try:
        linux.start()
        api = Remote(linux.url, work.api.token)
        assert job.records(api, work.field, work.result) == expected
        added = job.analysed(api, job.upload(api, 4))
    finally:
        linux.stop()

    windows.run("restore", "C:\\clé USB", stdin=key)
    assert "Nothing is missing" in windows.run("verify").stdout
    restored = {path.name for path in windows.home.glob("media/sites/**/*.jpg")}
    assert set() < restored < {path.name for path in linux.home.glob("media/sites/**/*.jpg")}

    shutil.rmtree(windows.home)
    shutil.move(linux.home, windows.home)
    windows.double_click()
    assert job.records(work.api, work.field, work.result) == expected
    job.records(work.api, added, job.sign(work.api, added))
