import socket

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import StorageHandler

from benchmarks.harness.servers import free_port
from diagnosis import storage
from labsite import checks, storage_settings
from labsite.bucket import BucketError

KEYS = {"SMEARLAB_S3_ACCESS_KEY": "key", "SMEARLAB_S3_SECRET_KEY": "secret"}


def open_bucket(variables):
    return StorageHandler(storage_settings.storages(variables))["default"]


@pytest.mark.parametrize(
    "url", ["s3://photos", "https://s3.test", "https://s3.test/a/b", "https://k:s@s3.test/a", "a"]
)
def test_an_address_of_another_shape_is_refused(url):
    with pytest.raises(ImproperlyConfigured, match=r"must look like https://s3\.example\.org/"):
        storage_settings.storages({"SMEARLAB_S3_URL": url, **KEYS})


@pytest.mark.parametrize("missing", KEYS)
def test_keys_are_never_looked_for_elsewhere(missing):
    with pytest.raises(ImproperlyConfigured, match=missing):
        storage_settings.storages({"SMEARLAB_S3_URL": "https://s3.test/a", **KEYS, missing: ""})


def test_only_the_endpoint_is_asked_whatever_the_machine_has_set(monkeypatch):
    asked, port, elsewhere = set(), free_port(), f"http://127.0.0.2:{free_port()}"

    def unreachable(host, port, *arguments, **options):
        asked.add((host, port))
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unreachable)
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
    for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "http_proxy"):
        monkeypatch.setenv(name, elsewhere)
    with pytest.raises(BucketError, match="cannot be reached"):
        open_bucket({"SMEARLAB_S3_URL": f"http://127.0.0.1:{port}/photos", **KEYS}).open("a.jpg")
    assert asked == {("127.0.0.1", port)}


def test_photos_that_were_not_moved_to_the_bucket_are_pointed_out(settings):
    settings.SMEARLAB_S3_URL = "https://s3.test/a"
    assert checks.no_photos_are_left_behind() == []
    storage.put("sites/1/fields/a.jpg", b"")
    assert [warning.id for warning in checks.no_photos_are_left_behind()] == ["labsite.W001"]


@pytest.mark.parametrize("wrong", ["SMEARLAB_S3_URL", "SMEARLAB_S3_SECRET_KEY"])
def test_a_wrong_bucket_or_key_is_not_taken_for_a_lost_photo(bucket, wrong):
    with pytest.raises(BucketError, match="refused"):
        open_bucket(bucket | {wrong: bucket[wrong] + "x"}).open("a.jpg")
