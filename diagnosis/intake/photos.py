"""Taking in one photo. Once this returns it is on disk; if it is refused, nothing was kept."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from diagnosis import codes, rounds
from diagnosis.analysis import jobs
from diagnosis.exceptions import Conflict, Refused, TooLarge
from diagnosis.intake.register import find_patient, refuse_imported, register_slide
from diagnosis.models import Field, Slide, UploadKey
from diagnosis.staging import staging
from diagnosis.vision import images
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

# A decoded photo takes up to 150 MB, and more at once than there are cores is no faster.
# On threads of their own, since the allocator holds on to that much for each thread that has one.
_decoders = ThreadPoolExecutor(os.cpu_count() or 2)
# Photos stop short of filling the disk, so that those already here can be analysed and signed.
RESERVE_SHARE = 0.02
LARGEST_RESERVE = 500 * 2**20


class NoRoom(Refused):
    """Not 507, since this is the status at which clients keep a photo and send it again."""

    status = 500


@dataclass(frozen=True)
class Receipt:
    field: Field
    # False for a photo that the patient already has, on this slide or another.
    created: bool


@dataclass(frozen=True)
class Photo:
    """An upload as it is stored: upright, sRGB and without metadata."""

    jpeg: bytes
    fingerprint: str
    width: int
    height: int


def read_upload(file: File) -> bytes:
    if (file.size or 0) > images.MAX_BYTES:
        raise _image_refusal("too_many_bytes")
    return bytes(file.read())


def prepare(data: bytes) -> Photo:
    try:
        return _decoders.submit(_recode, data).result()
    except images.ImageError as error:
        raise _image_refusal(error.code, str(error)) from error


def receive(
    site: Site, user: User, *, patient: str, slide: str, data: bytes, key: str = ""
) -> Receipt:
    require_role(user, site, Role.MICROSCOPIST)
    patient, slide = codes.clean(patient), codes.clean(slide)
    if len(key) > UploadKey.MAX_LENGTH or not key.isprintable():
        raise Refused("invalid_key", _("An Idempotency-Key has at most 255 printable characters."))
    sha256 = hashlib.sha256(data).hexdigest()
    request = "\n".join([codes.key(patient), codes.key(slide), sha256])
    digest = hashlib.sha256(request.encode()).hexdigest()
    # This look-up only spares a retry the decoding. The constraints below decide.
    if key and (earlier := _earlier_upload(site, user, key, digest)):
        return earlier

    _require_room()
    photo = prepare(data)
    with staging() as files:
        name = files.write(site.pk, "fields", photo.jpeg)
        try:
            with transaction.atomic():
                receipt = _file(site, user, patient, slide, photo, name, sha256)
                if key:
                    UploadKey.objects.create(
                        site=site, user=user, key=key, digest=digest, field=receipt.field
                    )
                if receipt.created:
                    files.keep()
        except IntegrityError:
            if key and (earlier := _earlier_upload(site, user, key, digest)):
                return earlier
            raise
    return receipt


def add_field(slide: Slide, photo: Photo, name: str, user: User | None) -> Field:
    """Insert the row for a stored photo, on a locked slide. IntegrityError if the site has it."""
    slide.last_field_number += 1
    slide.save(update_fields=["last_field_number"])
    return Field.objects.create(
        site_id=slide.site_id,
        slide=slide,
        number=slide.last_field_number,
        image=name,
        image_sha256=hashlib.sha256(photo.jpeg).hexdigest(),
        fingerprint=photo.fingerprint,
        width=photo.width,
        height=photo.height,
        uploaded_by=user,
    )


def _recode(data: bytes) -> Photo:
    picture = images.decode(data)
    return Photo(
        images.encode(picture.pixels), picture.fingerprint(), picture.width, picture.height
    )


def _file(
    site: Site, user: User, patient: str, code: str, photo: Photo, name: str, sha256: str
) -> Receipt:
    # Our own copy, downloaded and sent back, has other pixels but is the same photo.
    known = Field.objects.filter(site=site, image_sha256=sha256).first()
    try:
        with transaction.atomic():
            slide = Slide.objects.locked(register_slide(site, patient, code, user).pk)
            refuse_imported(slide)
            slide.patient.refuse_if_erased()
            if known is None:
                field = add_field(slide, photo, name, user)
                audit.record(
                    "field.uploaded", field, site=site, actor=user, after={"slide": slide.pk}
                )
                rounds.fields_changed(slide, Slide.AmendmentCause.FIELD_ADDED, user)
                jobs.wake()
                return Receipt(field, created=True)
            transaction.set_rollback(True)
    except IntegrityError:
        known = Field.objects.get(site=site, fingerprint=photo.fingerprint)
    if known.slide.patient != find_patient(site, patient):
        raise Conflict(
            "photo_of_another_patient",
            _("This very photo is already filed under another patient."),
        )
    refuse_imported(known.slide)
    return Receipt(known, created=False)


def _require_room() -> None:
    if settings.SMEARLAB_S3_URL:
        return
    media = Path(settings.MEDIA_ROOT)
    disk = shutil.disk_usage(media if media.exists() else media.parent)
    if disk.free < min(RESERVE_SHARE * disk.total, LARGEST_RESERVE):
        raise NoRoom(
            "disk_full", _("The server’s disk is full. Tell your admin, and send this again later.")
        )


def _earlier_upload(site: Site, user: User, key: str, digest: str) -> Receipt | None:
    earlier = UploadKey.objects.filter(site=site, user=user, key=key).first()
    if earlier and earlier.digest != digest:
        raise Conflict("key_reused", _("This Idempotency-Key was used for another upload."))
    return Receipt(earlier.field, created=False) if earlier else None


def _image_refusal(code: str, otherwise: str = "") -> Refused:
    limits = {
        "mb": images.MAX_BYTES >> 20,
        "megapixels": images.MAX_PIXELS // 10**6,
        "longest": images.MAX_SIDE,
        "shortest": images.MIN_SIDE,
    }
    messages = {
        "empty": _("The file is empty."),
        "not_an_image": _(
            "The file is not an image. Send a JPEG, HEIC, PNG, TIFF, WebP or BMP photo."
        ),
        "damaged": _("The image is damaged or was cut off. Send the whole file again."),
        "too_many_bytes": _("The file is over the limit of %(mb)d MB.") % limits,
        "too_many_pixels": _(
            "The image is over the limit of %(megapixels)d megapixels "
            "and %(longest)d pixels a side."
        )
        % limits,
        "too_small": _("The image is under %(shortest)d pixels a side.") % limits,
    }
    refusal = TooLarge if code == "too_many_bytes" else Refused
    return refusal(code, messages.get(code, otherwise))
