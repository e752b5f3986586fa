"""The disk and a bucket behave alike."""

import pytest
from django.core.files.storage import default_storage

from benchmarks.harness import servers
from diagnosis import storage


@pytest.fixture(autouse=True)
def _on_a_bucket_where_there_is_one(db, request):
    if servers.ON_SERVERS:
        request.getfixturevalue("bucket")


def test_put_replaces_a_file_under_its_own_name():
    storage.put("a/b/c", b"the first")
    storage.put("a/b/c", b"second")
    storage.put("a/d", b"")
    assert list(storage.names("a")) == ["a/d", "a/b/c"]
    assert (storage.read("a/b/c"), default_storage.size("a/b/c")) == (b"second", 6)


def test_what_is_missing():
    with pytest.raises(FileNotFoundError):
        storage.read("a/b")
    default_storage.delete("a/b")
    assert (list(storage.names("a")), default_storage.exists("a/b")) == ([], False)
