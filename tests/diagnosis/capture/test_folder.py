"""`smearlab upload`, against the real server."""

import io
import shutil
import signal
import socket
import subprocess
import uuid

import pytest
from django.core.management import CommandError, call_command

from benchmarks.harness.installation import wait_for
from tests.diagnosis import lab
from tests.diagnosis.api.remote import Remote

SITE = "folder"


@pytest.fixture(scope="module")
def api(server):
    server.run("add-site", SITE)
    return Remote(server.url, server.add_user("scope", SITE, "microscopist"))


@pytest.fixture
def camera(tmp_path, monkeypatch, api):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("SMEARLAB_TOKEN", api.token)
    (tmp_path / "camera").mkdir()
    return tmp_path / "camera"


@pytest.fixture
def upload(server, camera):
    """Runs the command, and returns whether it succeeded and what it printed."""

    def run(*arguments, url=server.url):
        printed = io.StringIO()
        arguments = [camera, "--url", url, "--settle", "0", *arguments]
        try:
            call_command("upload", *arguments, stdout=printed, stderr=printed)
        except CommandError as error:
            return False, f"{printed.getvalue()}{error}"
        return True, printed.getvalue()

    return run


@pytest.fixture
def dead_url():
    """A port of our own on which nothing answers."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def new_patient(api):
    return api.post("patients", site=SITE, code=uuid.uuid4().hex[:8])["code"]


def as_codes(patient):
    return ["--patient", patient, "--slide", f"{patient}-1"]


def write(path, data=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lab.photo() if data is None else data)
    return path


def slides_of(api, patient):
    return sorted(field["slide"] for field in api.list("fields", patient=patient))


def test_each_photo_goes_once_under_the_codes_in_its_path(api, camera, upload, tmp_path):
    one, other = new_patient(api), new_patient(api)
    for path in (f"{one}/é 1/a.JPG", f"{one}/é 1/b.jpg", f"{other}/2/a.jpg", f"{other}/2/.a.jpg"):
        write(camera / path)
    write(camera / f"{other}/2/notes.txt", b"text")
    assert upload()[0]
    assert (slides_of(api, one), slides_of(api, other)) == (["é 1", "é 1"], ["2"])
    assert upload() == (True, "Sent: 0. Sent before: 3.\n")
    shutil.rmtree(tmp_path / "state")
    write(camera / f"{other}/2/a.jpg")  # Cameras reuse names.
    assert upload()[0]
    assert (slides_of(api, one), slides_of(api, other)) == (["é 1", "é 1"], ["2", "2"])


def test_a_path_that_names_no_known_patient_sends_nothing(api, camera, upload):
    write(camera / "loose.jpg")
    write(camera / "DCIM/100CANON/IMG_0001.JPG")
    succeeded, printed = upload()
    assert not succeeded
    assert "loose.jpg: not sent. Put it in PATIENT/SLIDE/" in printed
    assert "There is no patient DCIM" in printed
    assert api.list("patients", code="DCIM") == []
    (camera / "DCIM").rename(camera / "P-new")
    upload("--new-patients")
    assert slides_of(api, "P-new") == ["100CANON"]


def test_a_half_written_file_waits_and_holds_up_no_other(api, camera, upload):
    patient, photo = new_patient(api), lab.photo()
    write(camera / "cut.jpg", photo[: len(photo) * 9 // 10])
    write(camera / "whole.jpg")
    with write(camera / "open.jpg").open("ab"):
        succeeded, printed = upload(*as_codes(patient))
    assert (succeeded, len(slides_of(api, patient))) == (False, 1)
    assert "cut.jpg: not sent" in printed
    assert "open.jpg: not sent yet" in printed
    write(camera / "cut.jpg", photo)
    assert upload(*as_codes(patient))[0]
    assert len(slides_of(api, patient)) == 3


def test_photos_left_by_an_outage_do_not_go_to_the_next_patient(api, camera, upload, dead_url):
    first, second = new_patient(api), new_patient(api)
    write(camera / "1.jpg")
    assert "does not answer" in upload(*as_codes(first), url=dead_url)[1]
    write(camera / "2.jpg")
    assert (
        f"1.jpg: not sent. It came while the folder was in use for patient {first}"
        in upload(*as_codes(second))[1]
    )
    assert upload(*as_codes(first))[0]
    assert [len(slides_of(api, patient)) for patient in (first, second)] == [1, 1]


def test_a_watch_for_one_slide_ends_and_adopts_no_earlier_photo(api, camera, upload):
    first, second = new_patient(api), new_patient(api)
    watch = ["--watch", "--idle", "0.01"]
    write(camera / "1.jpg")
    assert "taken as finished" in upload(*as_codes(first), *watch)[1]
    write(camera / "2.jpg")
    assert not upload(*as_codes(second), *watch)[0]
    assert slides_of(api, second) == []
    assert upload(*as_codes(second), "--reassign")[0]
    assert [len(slides_of(api, patient)) for patient in (first, second)] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--token", "smearlab_wrong"], "unknown or was revoked"),
        (["--site", "elsewhere"], "is for the site folder"),
        (["--patient", "P1"], "both --patient and --slide"),
        (["--url", "lab"], "Cannot use lab"),
    ],
)
def test_a_bad_set_up_stops_even_a_watch(upload, arguments, message):
    succeeded, printed = upload("--watch", *arguments)
    assert not succeeded
    assert message in printed


@pytest.mark.embedded
def test_a_watch_waits_for_the_server_and_survives_a_kill(migrated, tmp_path):
    migrated.run("add-site", SITE)
    added = migrated.run("add-user", "scope", "--site", SITE, "--role", "admin", "--token")
    api = Remote(migrated.url, added.stdout.splitlines()[-1])
    folder, log = tmp_path / "camera", tmp_path / "upload.log"
    command = [*migrated.command, "upload", folder, "--watch", "--new-patients"]
    environment = {"SMEARLAB_TOKEN": api.token, "XDG_STATE_HOME": str(tmp_path / "state")}
    watchers = []

    def watch():
        with log.open("w") as output:
            watchers.append(
                subprocess.Popen(
                    [*command, "--url", api.url],
                    env=migrated.environment | environment,
                    stdout=output,
                    stderr=output,
                )
            )
        return watchers[-1]

    def wait_until_printed(text):
        wait_for(lambda: text in log.read_text(), text)

    write(folder / "P1/S1/1.jpg")
    try:
        first = watch()
        wait_until_printed("does not answer")
        migrated.start()
        wait_until_printed("1.jpg: field")
        first.kill()
        first.wait()
        second = watch()
        wait_until_printed("Watching")
        write(folder / "P2/S2/1.jpg")
        wait_until_printed("P2/S2/1.jpg: field")
        second.send_signal(signal.SIGTERM)
        assert second.wait(60) == 0
    finally:
        for watcher in watchers:
            watcher.kill()
    assert "Sent: 1. Sent before: 1." in log.read_text()
    assert (slides_of(api, "P1"), slides_of(api, "P2")) == (["S1"], ["S2"])


def test_the_film_can_be_given(api, camera, upload):
    patient = new_patient(api)
    (camera / "field.jpg").write_bytes(lab.photo())
    assert upload("--patient", patient, "--slide", patient, "--film", "thick")[0]
    assert [field["film"] for field in api.list("fields", patient=patient)] == ["thick"]


def test_bins_thumbnails_and_a_makers_files_are_passed_over(api, camera, upload):
    patient = new_patient(api)
    write(camera / "snap.jpg")
    for folder in ("@eaDir/snap.jpg", "$RECYCLE.BIN/S-1-5", "#recycle", "MetaData", ".thumbnails"):
        write(camera / folder / "other.jpg")
    assert upload(*as_codes(patient))[0]
    assert len(slides_of(api, patient)) == 1
