"""What a lost backup disk gives away, and that its owner can still restore it."""

import io
import json
import re
import tarfile
import zlib

import pytest
from cryptography.exceptions import InvalidTag
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from labsite import home
from labsite.https import certificates
from tests.diagnosis import lab
from tests.worker.backups import released
from tests.worker.backups.test_saving import smearlab
from worker.backups import encryption, layout, recovery, saving
from worker.backups.encryption import Key

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.embedded]
KEY = re.compile(r"(?:[A-Z2-7]{4}-){6}[A-Z2-7]{2}")


@pytest.fixture
def field(settings, tmp_path, sent_tasks, site, admin):
    settings.SMEARLAB_HOME = tmp_path / "home"
    home.create(settings.SMEARLAB_HOME)
    (settings.SMEARLAB_HOME / "secret-key").write_text("SIGNS-SESSIONS")
    certificates.issue(["localhost"], timezone.now())
    return lab.upload(site, admin, patient="KSM-ACHIENG")


@pytest.fixture
def stick(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "shares_disk", lambda path: False)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    return tmp_path / "stick"


def given_away(folder):
    def opened(data):
        return zlib.decompress(data, 31) if data.startswith(b"\x1f\x8b\x08\x00") else data

    found = b"".join(opened(path.read_bytes()) for path in folder.rglob("*") if path.is_file())
    secrets = {"patient": b"KSM-ACHIENG", "secret key": b"SIGNS-SESSIONS", "photo": b"JFIF\0"}
    secrets["authority"] = b"PRIVATE KEY"
    return {what for what, text in secrets.items() if text in found}


def test_a_stick_gives_nothing_away_and_restores_elsewhere_with_its_sheet(
    field, stick, installation
):
    key = KEY.search(smearlab("backup", stick)).group()
    assert given_away(stick) == set()
    assert "of which 0 were copied" in smearlab("backup", stick)

    assert "is encrypted" in installation.run("restore", stick, check=False).stderr
    installation.environment["SMEARLAB_RECOVERY_KEY"] = Key.new().text
    assert "not the key" in installation.run("restore", stick, check=False).stderr
    assert not (installation.home / "smearlab.sqlite3").exists()

    installation.environment["SMEARLAB_RECOVERY_KEY"] = key.lower().replace("-", " ")
    installation.run("restore", stick)
    assert "KSM-ACHIENG" in repr(released.rows(installation.home))
    assert (installation.home / "secret-key").read_text() == "SIGNS-SESSIONS"
    assert (installation.home / "media" / field.image.name).read_bytes() == field.image.read()
    assert (installation.home / "media" / recovery.KEY).read_text() == key
    authority = certificates.authority_key_file().read_bytes()
    assert (installation.home / "https/authority.pem").read_bytes() == authority


def test_a_restore_keeps_the_key_that_the_home_had_and_prints_it(field, stick, installation):
    key = KEY.search(smearlab("backup", stick)).group()
    own, own_stick = Key.new(), stick.with_name("own")
    installation.run("add-site", "gulu")
    (installation.home / "media/recovery").mkdir(parents=True)
    (installation.home / "media" / recovery.KEY).write_text(own.text)
    on_another_disk = (
        "from pathlib import Path; from worker.backups import saving; "
        f"saving.shares_disk = lambda path: False; saving.save(Path({str(own_stick)!r}), 1)"
    )
    installation.run("shell", "--command", on_another_disk)

    assert own.text in installation.run("restore", stick, "--replace", stdin=key).stdout
    assert key not in installation.run("restore", own_stick, "--replace").stdout
    assert released.rows(installation.home)["labsite_site"][0]["code"] == "gulu"
    assert "not the key" in installation.run("recovery-key", check=False).stderr  # Still unprinted.


def test_a_releases_backup_is_decrypted_to_what_that_release_wrote(stick, tmp_path):
    def contents(folder):
        files = {
            p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()
        }
        return {
            p: data for p, data in files.items() if p.name not in (layout.MANIFEST, layout.SUMS)
        }

    with tarfile.open(released.BACKUPS[-1]) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = layout.Folder((tmp_path / "backup").rename(stick))
    (snapshot,) = folder.snapshots()
    written, manifest = contents(stick), (snapshot.path / layout.MANIFEST).read_bytes()
    saving._encrypt_earlier(folder, recovery.own_key())
    assert given_away(stick) == set()

    assert "delete it after" in smearlab("decrypt", stick, tmp_path / "copy")
    assert contents(tmp_path / "copy") == written
    (copy,) = layout.Folder(tmp_path / "copy").snapshots()
    assert copy.faults() == []
    now = json.loads((copy.path / layout.MANIFEST).read_bytes())
    assert now == json.loads(manifest) | {"key_number": ""}
    assert "already holds backups" in smearlab("decrypt", stick, stick)


def test_earlier_backups_stay_as_they_are_until_the_key_is_on_paper(
    field, site, admin, admin_client, stick, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "shares_disk", lambda path: True)
        assert "not encrypted" in smearlab("backup", stick)
    lab.upload(site, admin, "S2", "P2")
    assert "not confirmed yet" in smearlab("backup", stick, "--keep", 1)
    assert [bool(each.key) for each in layout.Folder(stick).snapshots()] == [False, True]
    assert given_away(stick) == {"patient", "secret key", "photo", "authority"}
    assert "not printed yet" in admin_client.get("/sites/kisumu/today/").text

    assert "FAILED: That is not the key" in smearlab("recovery_key")
    monkeypatch.setattr("sys.stdin", io.StringIO(recovery.own_key().text))
    assert "The key is confirmed" in smearlab("recovery_key")
    assert not KEY.search(smearlab("backup", stick))
    assert given_away(stick) == set()
    assert "Backups: 3" in (verified := smearlab("verify", stick))
    assert "Files checked: 2. Nothing is missing" in verified
    assert "not printed yet" not in admin_client.get("/sites/kisumu/today/").text


def test_a_damaged_backup_from_before_does_not_stay_readable(field, stick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "shares_disk", lambda path: True)
        smearlab("backup", stick)
    smearlab("backup", stick)
    unencrypted, encrypted = layout.Folder(stick).snapshots()
    for damaged in (unencrypted, encrypted):
        (damaged.path / layout.MANIFEST).write_text("{")

    assert recovery.confirm(recovery.own_key().text)
    smearlab("backup", stick)
    assert given_away(stick) == set()
    assert encrypted.path.exists()


def test_the_page_backs_nothing_up_until_the_key_is_typed_back(field, stick, network_admin_client):
    def post(**form):
        return network_admin_client.post("/network/backups/", form, follow=True).text

    key = KEY.search(network_admin_client.post("/network/backups/sheet/").text).group()
    assert "under way" not in (page := post(folder=stick))
    assert key not in page
    assert "That is not the key" in post(key=Key.new().text)
    assert "The key is right" in post(key=key)
    assert "under way" in post(folder=stick)


def test_a_folder_of_another_sheet_is_left_alone(field, stick):
    smearlab("backup", stick)
    recovery.adopt(Key.new())
    assert "another recovery sheet" in smearlab("backup", stick, "--keep", 1)
    assert len(layout.Folder(stick).snapshots()) == 1


def test_a_containers_own_layer_is_refused(field, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "CONTAINER_MARKS", [tmp_path])
    monkeypatch.setattr(saving, "_device", lambda path: path.name in ("home", "volume"))
    assert "deleted with this container" in smearlab("backup", tmp_path / "layer")
    assert "Backed up" in smearlab("backup", tmp_path / "volume")


@given(st.binary(min_size=16, max_size=16), st.integers(0, 70_000))
@example(bytes(16), 0)
@example(bytes(16), encryption.CHUNK_BYTES)
def test_any_key_can_be_typed_back_and_opens_only_what_is_whole(secret, size):
    key = Key(secret)
    misread = key.text.translate(str.maketrans("OIB-", "018 ")).lower()
    assert Key.typed(misread) == key
    sealed = b"".join(encryption.encrypt([bytes(size)], key))
    assert len(sealed) == encryption.encrypted_size(size)
    assert b"".join(encryption.decrypt([sealed], key)) == bytes(size)
    with pytest.raises(InvalidTag):
        list(encryption.decrypt([sealed[: -encryption.TAG_BYTES]], key))
