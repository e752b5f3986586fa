"""Who was erased, kept beside the images so that it outlives a database that is restored.

Each entry is named for a patient's number and creation time, which say nothing of who they were,
and lists their files. The number alone would not do: a restored database gives it out again.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from django.core.files.storage import Storage, default_storage
from django.utils import timezone

from diagnosis import storage
from diagnosis.models import Patient

FOLDER = "erasures"
ENTRY = re.compile(rf"{FOLDER}/(?P<patient>\d+)-(?P<created>\d+)-\d+\.txt")


def add(patient: Patient, files: Iterable[str]) -> None:
    name = f"{FOLDER}/{patient.pk}-{_stamp(patient.created_at)}-{_stamp(timezone.now())}.txt"
    storage.put(name, "".join(f"{file}\n" for file in files).encode())


def come_back() -> list[Patient]:
    """The erased patients whom the database knows by name."""
    erased = {(int(entry["patient"]), entry["created"]) for entry in _entries(default_storage)}
    named = Patient.objects.filter(identity__isnull=False).in_bulk([pk for pk, _ in erased])
    return [each for each in named.values() if (each.pk, _stamp(each.created_at)) in erased]


def erased_files(store: Storage = default_storage) -> set[str]:
    return {
        name
        for entry in _entries(store)
        for name in storage.read(entry.string, store).decode().splitlines()
    }


def copy(source: Storage, target: Storage) -> None:
    """Add the entries that the target lacks, or has only in part."""
    known = {entry.string for entry in _entries(target)}
    for name in (entry.string for entry in _entries(source)):
        if name not in known or target.size(name) < source.size(name):
            storage.put(name, storage.read(name, source), target)


def _entries(store: Storage) -> list[re.Match[str]]:
    return [entry for name in storage.names(FOLDER, store) if (entry := ENTRY.fullmatch(name))]


def _stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%d%H%M%S%f}"
