import errno
from datetime import timedelta
from statistics import mean
from types import SimpleNamespace

import pytest
from celery import Celery
from django.core.files.storage import storages
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness.servers import free_port
from diagnosis.models import Field
from labsite import jobs, storage_settings
from labsite.models import Heartbeat, Site
from tests.diagnosis import lab
from worker.backups.models import Backup
from worker.monitoring import disk

TOKEN = "a token for the scraper"


@pytest.fixture
def scrape(db, client, settings):
    settings.SMEARLAB_METRICS_TOKEN = TOKEN

    def figures():
        text = client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
        assert "kisumu" not in text.lower()
        return {
            " ".join([sample.name.removeprefix("smearlab_"), *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    return figures


@pytest.fixture
def backlog(site, reviewer, other_site, outsider):
    """One site has a late field, and the other one that is new, one imported and two failed."""
    now = timezone.now()
    late = lab.upload(site, reviewer)
    Field.objects.filter(pk=late.pk).update(created_at=now - timedelta(minutes=10))
    for change in (
        {"status": "running"},
        {"priority": Field.Priority.IMPORT, "created_at": now - timedelta(days=1)},
        {"status": "failed"},
        {"status": "failed", "status_at": now - timedelta(hours=25)},
    ):
        Field.objects.filter(pk=lab.upload(other_site, outsider).pk).update(**change)


def test_metrics_add_all_sites_up(backlog, scrape):
    figures = scrape()
    assert (figures["queue_waiting analysis"], figures["queue_waiting import"]) == (2, 1)
    assert figures["queue_age_seconds analysis"] // 600 == 1
    assert (figures["recent_failures analysis"], figures["queue_age_seconds training"]) == (1, 0)
    assert 0 < figures["disk_free_bytes"] <= figures["disk_size_bytes"]


def test_a_site_admin_sees_their_own_work_only(backlog, admin_client):
    page = admin_client.get("/sites/kisumu/admin/status/")
    shown = [(queue.waiting, queue.recent_failures) for queue in page.context["queues"]]
    assert shown == [(1, 0), (0, 0), (0, 0), (0, 0)]
    assert page.text.count(">Late<") == 1


def test_a_worker_is_up_for_a_minute_after_its_heartbeat(scrape):
    Heartbeat.beat("analysis")
    Heartbeat.objects.create(queue="training", seen_at=timezone.now() - Heartbeat.GRACE)
    figures = scrape()
    up = [figures[f"worker_up {queue}"] for queue in ("analysis", "explanation", "training")]
    assert up == [1, 0, 0]
    assert figures["worker_heartbeat_timestamp_seconds explanation"] == 0


def test_a_failed_backup_is_shown_and_does_not_count(scrape, network_admin_client):
    then = timezone.now() - timedelta(days=3)
    Backup.objects.create(started_at=then, finished_at=then, is_saved=True)
    Backup.objects.create(finished_at=timezone.now(), error="No space left <on> device")
    figures, page = scrape(), network_admin_client.get("/network/status/").text
    assert figures["last_backup_timestamp_seconds"] == pytest.approx(then.timestamp(), abs=1)
    assert figures["last_backup_failed"] == 1
    assert "No space left &lt;on&gt; device" in page
    assert "Overdue" in page


def test_servers_that_are_down_are_named(scrape, network_admin_client, settings, monkeypatch):
    assert [scrape()[f"service_up {name}"] for name in ("storage", "broker")] == [1, 1]
    nowhere = f"127.0.0.1:{free_port()}"
    keys = {"SMEARLAB_S3_ACCESS_KEY": "key", "SMEARLAB_S3_SECRET_KEY": "secret"}
    settings.STORAGES = storage_settings.storages({"SMEARLAB_S3_URL": f"http://{nowhere}/b"} | keys)
    broker = Celery(set_as_current=False, fixups=[], broker=f"redis://{nowhere}")
    monkeypatch.setattr(jobs, "sender", lambda: broker)
    page = network_admin_client.get("/network/status/").text
    assert "Photos cannot be saved" in page
    assert "The broker does not answer" in page


def test_storage_that_can_be_read_but_not_written_is_named(scrape, admin_client, monkeypatch):
    def refuse(*args):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(type(storages["default"]), "_save", refuse)
    assert scrape()["service_up storage"] == 0
    assert "Photos cannot be saved" in admin_client.get("/sites/kisumu/admin/status/").text


@pytest.mark.embedded
def test_the_day_on_which_the_disk_is_full_follows_the_pace_of_photos(
    site, admin, admin_client, monkeypatch
):
    assert disk.inspect().full_on is None
    old, *new = (lab.upload(site, admin) for _ in range(4))
    Field.objects.filter(pk=old.pk).update(created_at=timezone.now() - timedelta(days=90))
    each = mean(field.image.size for field in (old, *new)) + disk.DATABASE_BYTES_PER_FIELD
    usage = SimpleNamespace(free=each * 20.05, total=10**12)
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda folder: usage)
    # Three photos in 30 days, and room for 20.
    day = timezone.localdate(timezone=site.zone) + timedelta(days=200)
    assert (
        f"full around {day.day} {day:%B %Y}" in admin_client.get("/sites/kisumu/admin/status/").text
    )
    Site.objects.update(keep_photos_days=60)
    assert disk.inspect().bytes_per_day == pytest.approx(disk.DATABASE_BYTES_PER_FIELD / 10)


def test_metrics_are_off_until_a_token_is_set(db, client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_nothing_but_that_token_opens_them(scrape, client, network_admin_client, admin_api):
    replies = [each.get("/metrics") for each in (client, network_admin_client, admin_api)]
    replies.append(client.get("/metrics", headers={"Authorization": "Bearer é"}))
    assert [(reply.status_code, reply.content) for reply in replies] == [(401, b"")] * 4
