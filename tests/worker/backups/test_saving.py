import errno
import json
import shutil
import threading
from datetime import timedelta
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from diagnosis import storage
from diagnosis.models import Analysis, Field
from diagnosis.patients import erasure
from labsite import home
from labsite.db import locks
from labsite.models import Site
from tests.diagnosis import lab
from tests.worker.backups import released
from worker.backups import disk, layout, lines, recovery, tables
from worker.backups.models import Backup

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _own_home(settings, tmp_path, sent_tasks):
    settings.SMEARLAB_HOME = tmp_path / "home"


@pytest.fixture(autouse=True)
def _encrypted(_own_home, _own_media_folder):
    recovery.confirm(recovery.own_key().text)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backups"


@pytest.fixture
def field(site, admin):
    return lab.analysed_field(site, admin, infected=1)


def smearlab(*arguments):
    printed = StringIO()
    try:
        call_command(*map(str, arguments), stdout=printed)
    except CommandError as error:
        return f"{printed.getvalue()}FAILED: {error}"
    return printed.getvalue()


def newest(folder):
    return layout.Folder(folder).snapshots()[-1]


def pool(folder):
    return {path.stem for path in newest(folder).pool.files()}


def flip_a_bit(path):
    data = bytearray(Path(path).read_bytes())
    data[len(data) // 2] ^= 1
    Path(path).write_bytes(data)


def test_a_backup_shows_one_moment_while_uploads_go_on(field, site, admin, folder, monkeypatch):
    def upload():
        lab.analysed_field(site, admin, "S2", "P2")
        connection.close()

    def write_amid_an_upload(path, rows, key=None, write=lines.write):
        if path.name.startswith("diagnosis_field."):
            uploading = threading.Thread(target=upload)
            uploading.start()
            uploading.join()
        return write(path, rows, key)

    monkeypatch.setattr(lines, "write", write_amid_an_upload)
    assert "Files: 3, of which 3" in smearlab("backup", folder)
    assert Field.objects.count() == 2
    rows = newest(folder).open().database.rows
    assert [rows[f"diagnosis_{name}"] for name in ("analysis", "field", "slide")] == [1, 1, 1]
    assert rows.keys() == set(connection.introspection.table_names()) - released.BOOKKEEPING
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.glob("[0f]*/**/*")])


@pytest.mark.embedded
def test_later_backups_copy_only_what_is_new_and_old_ones_go(field, site, admin, folder):
    smearlab("backup", folder)
    (folder / "my notes.txt").touch()
    Analysis.objects.update(tiles="")
    lab.upload(site, admin)
    assert "Files: 3, of which 1" in smearlab("backup", folder, "--keep", 2)
    assert len(pool(folder)) == 4
    smearlab("backup", folder, "--keep", 2)
    assert [each.path.name[:4] for each in layout.Folder(folder).snapshots()] == ["0002", "0003"]
    assert len(pool(folder)) == 3
    assert (folder / "my notes.txt").exists()
    assert "Files checked: 3. Nothing is missing" in smearlab("verify", folder)


@pytest.mark.embedded
def test_the_next_backup_takes_an_erased_patients_images_from_all(field, site, admin, folder):
    kept = lab.upload(site, admin, "S2", "P2")
    smearlab("backup", folder)
    erasure.erase(field.slide.patient, admin)
    smearlab("backup", folder)
    assert pool(folder) == {kept.image_sha256}
    assert "Nothing is missing" in smearlab("verify", folder)


@pytest.mark.embedded
def test_a_full_disk_leaves_the_earlier_backup_and_is_recorded(
    field, site, admin, folder, monkeypatch
):
    def fail(path, data, key=None):
        raise OSError(errno.ENOSPC, "No space left on device")

    smearlab("backup", folder)
    good = Backup.last_good()
    lab.upload(site, admin)
    with monkeypatch.context() as patch:
        patch.setattr(disk, "write", fail)
        assert "FAILED: [Errno 28] No space" in smearlab("backup", folder, "--keep", 1)
    assert (Backup.last_good(), Backup.last_failure()) == (
        good,
        "[Errno 28] No space left on device",
    )
    assert not [*folder.rglob("*.partial")]
    assert "Files checked: 3. Nothing" in smearlab("verify", folder)
    smearlab("backup", folder)
    assert (Backup.last_good() > good, Backup.last_failure()) == (True, "")


@pytest.mark.embedded
def test_a_backup_does_not_fill_the_servers_own_disk(field, folder, monkeypatch):
    usage = shutil.disk_usage(folder.parent)._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "nearly full" in smearlab("backup", folder)


@pytest.mark.parametrize("kind", ["image", "tiles"])
@pytest.mark.embedded
def test_verify_finds_one_flipped_bit_and_a_backup_repairs_it(field, folder, kind):
    file = field.image if kind == "image" else getattr(field.analysis, kind)
    assert smearlab("verify") == "Files checked: 3. Nothing is missing or altered.\n"
    smearlab("backup", folder)
    flip_a_bit(file.path)
    assert f"{file.name} ({'field' if kind == 'image' else 'analysis'} " in smearlab("verify")
    Path(file.path).unlink()
    assert "): missing\nFAILED" in smearlab("verify")
    assert "FAILED" not in smearlab("backup", folder, "--keep", 1)  # It has the sound copy.
    assert "now put back" in smearlab("verify", "--repair-from", folder)
    assert "FAILED" not in smearlab("verify")


@pytest.mark.embedded
def test_a_preview_with_no_checksum_is_at_least_decoded(field):
    storage.put("sites/1/previews/old.jpg", field.analysis.preview.read()[:-900])
    Analysis.objects.update(preview="sites/1/previews/old.jpg")
    assert "): altered\nFAILED" in smearlab("verify")


@pytest.mark.embedded
def test_a_lost_photo_is_reported_and_the_rest_is_backed_up(field, folder):
    Path(field.image.path).unlink()
    assert f"{field.image.name}: missing\nFAILED" in smearlab("backup", folder)
    assert Backup.last_good()
    assert "1 of its files" in Backup.last_failure()
    assert "already missing" in smearlab("verify", folder)


@pytest.mark.embedded
def test_verify_finds_damage_to_any_part_of_a_backup(field, folder):
    smearlab("backup", folder)
    snapshot = newest(folder).path
    parts = ["manifest.json", "files.jsonl.gz", "labsite_auditentry.jsonl.gz", "SHA256SUMS"]
    for path in [newest(folder).pool.place(field.image_sha256), *map(snapshot.joinpath, parts)]:
        sound = path.read_bytes()
        flip_a_bit(path)
        assert "FAILED: Files checked" in smearlab("verify", folder), path
        path.unlink()
        assert f"{path.name}" in smearlab("verify", snapshot).partition(": missing")[0], path
        path.write_bytes(sound)
    assert "FAILED" not in smearlab("verify", folder)


@pytest.mark.embedded
def test_a_restore_refuses_a_damaged_or_newer_backup_before_it_changes_anything(field, folder):
    smearlab("backup", folder)
    snapshot = newest(folder)
    manifest = snapshot.manifest()
    flip_a_bit(tables.part(snapshot.path, "diagnosis_result"))
    assert "diagnosis_result.jsonl.gz: altered" in smearlab("restore", folder, "--replace")

    later = json.loads(manifest.model_dump_json())
    later["database"]["migrations"].append(["diagnosis", "9999_later"])
    for newer in (layout.Manifest(**later), manifest.model_copy(update={"format": 3})):
        (snapshot.path / "SHA256SUMS").unlink()
        snapshot.seal(newer)
        assert "newer release" in smearlab("restore", folder, "--replace")
    assert Field.objects.exists()


@pytest.mark.embedded
def test_mistakes_are_named(folder, request, settings):
    assert "holds no site" in smearlab("backup", folder)
    site = request.getfixturevalue("site")
    assert "Name a folder" in smearlab("backup")
    assert "at least 1" in smearlab("backup", folder, "--keep", 0)
    assert "Is its disk mounted?" in smearlab("backup", folder / "usb" / "smearlab")
    assert "holds no backup" in smearlab("restore", folder)
    with locks.hold("backup"):
        assert "Another backup is running" in smearlab("backup", folder)
    smearlab("backup", folder)
    assert "add --replace" in smearlab("restore", folder)
    with home.lock(settings.SMEARLAB_HOME, "up"):
        assert "is running" in smearlab("restore", folder, "--replace")
    Site.objects.update(created_at=site.created_at + timedelta(1))
    assert "another installation" in smearlab("backup", folder)
