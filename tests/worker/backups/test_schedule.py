"""Backups that nobody typed a command for: daily, scheduled, and “Back up now”."""

from datetime import timedelta
from io import StringIO
from types import SimpleNamespace

import pytest
from django.core.management import call_command
from django.utils import timezone

from diagnosis.patients import erasure
from labsite.db import locks
from labsite.processes import children
from tests.diagnosis import lab
from worker.backups import daily, forms, layout, lines, recovery, saving, schedule
from worker.backups.models import Backup, BackupRequest

WARNING = "There is no recent backup."
with_commits = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _own_home(settings, tmp_path, sent_tasks, monkeypatch):
    """The worker's child runs in this process, which has the test's database."""
    settings.SMEARLAB_HOME = tmp_path / "home"
    monkeypatch.setattr(
        children, "start_module", lambda _, *words, stdout: call_command(*words, stdout=StringIO())
    )


def after(hours, **attempt):
    Backup.objects.all().delete()
    Backup.objects.create(started_at=timezone.now() - timedelta(hours=hours), **attempt)
    return schedule.next_arguments()


def daily_tables():
    return repr([[*lines.read(path)] for path in daily.folder().glob("*/*.jsonl.gz")])


def test_a_backup_is_due_by_age_and_the_daily_one_stands_in(site, settings):
    full, database = ["/usb"], ["--daily"]
    saved = {"is_saved": True, "has_files": False}
    assert [after(hours, **saved) for hours in (23, 25, -9)] == [None, database, database]
    settings.SMEARLAB_BACKUP_DIR = "/usb"
    saved = {"is_saved": True, "folder": "/usb"}
    assert [after(hours, **saved) for hours in (23, 25, -9)] == [None, full, full]
    assert [after(hours, folder="/usb") for hours in (0.9, 1.1)] == [database, full]
    assert after(2, is_saved=True, folder="/another") == full
    with locks.hold("backup"):
        schedule.start_if_due()
    assert Backup.objects.count() == 1


def test_site_admins_are_warned_when_no_backup_is_recent(admin_client, reviewer_client):
    def warned(client, hours):
        after(hours, is_saved=True)
        return WARNING in client.get("/sites/kisumu/slides/").text

    assert [warned(admin_client, hours) for hours in (47, 49, -9000)] == [False, True, True]
    assert not warned(reviewer_client, 49)


@with_commits
@pytest.mark.parametrize("crash", [False, True])
def test_an_erased_patient_leaves_the_daily_backups(site, admin, crash, monkeypatch):
    patient = lab.upload(site, admin, patient="KSM-GONE").slide.patient
    lab.upload(site, admin, patient="KSM-STAYS", slide="S2")
    schedule.start_if_due()
    assert "KSM-GONE" in daily_tables()
    with monkeypatch.context() as patch:
        if crash:
            patch.setattr(daily.shutil, "rmtree", lambda *args, **kwargs: None)
        erasure.erase(patient, admin)
    assert ("KSM-GONE" in daily_tables()) == crash
    assert Backup.last_good() is None
    schedule.start_if_due()
    assert ("KSM-GONE" in daily_tables(), "KSM-STAYS" in daily_tables()) == (False, True)


@with_commits
def test_back_up_now_goes_to_a_plugged_in_disk(
    site, admin, network_admin_client, tmp_path, monkeypatch
):
    lab.upload(site, admin)
    (usb := tmp_path / "media" / "KINGSTON").mkdir(parents=True)
    disk = SimpleNamespace(mountpoint=str(usb), device="/dev/sdb1")
    monkeypatch.setattr(forms, "MOUNT_ROOTS", (str(usb.parent),))
    monkeypatch.setattr(forms.psutil, "disk_partitions", lambda all: [disk])
    monkeypatch.setattr(saving, "shares_disk", lambda path: False)
    recovery.confirm(recovery.own_key().text)
    page = network_admin_client.get("/network/backups/")
    assert "KINGSTON" in page.text
    for _ in range(2):
        page = network_admin_client.post(
            "/network/backups/", page.context["form"].initial, follow=True
        )
    assert "A backup is under way" in page.text
    assert Backup.is_overdue_elsewhere()

    schedule.start_if_due()
    _, (snapshot,) = layout.find(usb / forms.FOLDER_NAME)
    assert len([*snapshot.entries()]) == 1
    assert not Backup.is_overdue_elsewhere()
    assert not BackupRequest.objects.exists()


def test_back_up_now_refuses_a_folder_that_cannot_hold_one(
    network_admin_client, settings, tmp_path
):
    recovery.confirm(recovery.own_key().text)
    for folder in (
        "",
        "usb",
        "--daily",
        tmp_path / "gone/a",
        settings.SMEARLAB_HOME / "media",
        "/" + "a" * 300,
    ):
        assert (
            network_admin_client.post("/network/backups/", {"folder": folder})
            .context["form"]
            .errors
        )
    assert not BackupRequest.objects.exists()
