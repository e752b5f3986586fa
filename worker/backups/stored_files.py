"""The images and learnt bundles that a database names, and whether each is as it was stored."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from django.conf import settings
from django.core.files.storage import Storage, default_storage
from django.db.models import FileField, Q
from PIL import Image

from diagnosis import storage
from diagnosis.analysis import bundles
from diagnosis.vision.bundle import FILES, MANIFEST
from worker.backups.tables import Source

MEDIA, BUNDLES = "media", "bundles"
MISSING, ALTERED, UNREADABLE = "missing", "altered", "unreadable"
CHECKSUM_IN_NAME = re.compile(r"-([0-9a-f]{16})\.\w+$")


class StoredFile(NamedTuple):
    # As in a home: `media/…` or `bundles/…`.
    path: str
    # How its SHA-256 starts. Empty for the previews and tiles of release 0.1.0.
    checksum: str
    # The row that names it.
    model: str
    pk: int

    def inspect(self) -> tuple[bytes | None, str]:
        """Read and check the file. Returns its content, and any fault."""
        try:
            data = read(self.path)
        except FileNotFoundError:
            return None, MISSING
        except OSError:
            if settings.SMEARLAB_S3_URL:  # The server is down, which says nothing of this file.
                raise
            return None, UNREADABLE
        if self.checksum:
            return data, "" if digest(data).startswith(self.checksum) else ALTERED
        return data, "" if self.path.startswith(BUNDLES) or _is_whole_image(data) else ALTERED

    def is_still_named(self, source: Source) -> bool:
        """Whether its row still names the file. Erasure or retention may have taken it."""
        model = source.apps.get_model(self.model)
        name = self.path.removeprefix(f"{MEDIA}/")
        columns = [each.name for each in model._meta.concrete_fields if isinstance(each, FileField)]
        names_it = Q(*((column, name) for column in columns), _connector=Q.OR)
        return source.rows(model).filter(names_it, pk=self.pk).exists()


def named_in(source: Source) -> Iterator[StoredFile]:
    for model in source.apps.get_models():
        columns = {column.name: column for column in model._meta.concrete_fields}
        for name in [name for name, column in columns.items() if isinstance(column, FileField)]:
            recorded = [f"{name}_sha256"] if f"{name}_sha256" in columns else []
            for pk, file, *sha256 in (
                source.rows(model).values_list("pk", name, *recorded).iterator()
            ):
                if file:
                    checksum = "".join(sha256 or CHECKSUM_IN_NAME.findall(file))
                    yield StoredFile(f"{MEDIA}/{file}", checksum, model._meta.label, pk)
    yield from _learnt_bundles(source)


def locate(path: str) -> tuple[Storage, str]:
    top, _, name = path.partition("/")
    return default_storage if top == MEDIA else bundles.store(), name


def read(path: str) -> bytes:
    store, name = locate(path)
    return storage.read(name, store)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _learnt_bundles(source: Source) -> Iterator[StoredFile]:
    model = source.apps.get_model("diagnosis.BundleVersion")
    learnt = source.rows(model).filter(reference__startswith=bundles.LEARNT)
    for pk, name, reference in list(learnt.values_list("pk", "name", "reference")):
        folder = f"{BUNDLES}/{reference.removeprefix(bundles.LEARNT)}"
        # A bundle's name ends in its manifest's checksum, and the manifest holds the others.
        checksums = {MANIFEST: name.rpartition("-")[2]}
        with suppress(FileNotFoundError):
            if digest(text := read(f"{folder}/{MANIFEST}")).startswith(checksums[MANIFEST]):
                checksums |= json.loads(text)["files"]
        for file in (*FILES, MANIFEST):
            yield StoredFile(f"{folder}/{file}", checksums.get(file, ""), model._meta.label, pk)


def _is_whole_image(data: bytes) -> bool:
    try:
        Image.open(io.BytesIO(data)).load()
    except (OSError, Image.DecompressionBombError):
        return False
    return True
