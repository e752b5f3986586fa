"""Taking in one photo. Once this returns it is on disk; if it is refused, nothing was kept."""

import errno
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from diagnosis import codes, lifecycle, storage
from diagnosis.analysis import claims, jobs
from diagnosis.exceptions import Conflict, Refused, TooLarge
from diagnosis.films import FILMS
from diagnosis.intake.register import Expected, find_patient, register_slide
from diagnosis.models import Field, Slide, UploadKey
from diagnosis.staging import staging
from diagnosis.vision import images
from diagnosis.vision.decoding_budget import MemoryBudget
from diagnosis.vision.images import Photo
from labsite import audit, disk_space
from labsite.access import require_role
from labsite.models import Role, Site, User
from labsite.outages import is_outage

# Few threads decode, since the allocator holds on to memory for each thread that has done so.
_decoders = ThreadPoolExecutor(min(os.cpu_count() or 2, 4))
# For the uploads' own bytes, which are held twice: as sent and as stored.
_file_budget = MemoryBudget(2 * images.MAX_BYTES)
NO_CONDITIONS = Expected()


class CannotStore(Refused):
    """The disk takes no photo. Clients keep theirs and send it again at this status, not at 507."""

    status = 500


@dataclass(frozen=True)
class Receipt:
    field: Field
    # False for a photo that the patient already has, on this slide or another.
    created: bool


def prepare(data: bytes) -> Photo:
    """Check an image file and return its stored form, or refuse it in the user's language."""
    try:
        return _decoders.submit(images.prepare, data).result()
    except images.ImageError as error:
        raise _image_refusal(error.code, error.count) from None


def receive(
    site: Site,
    user: User,
    *,
    patient: str,
    slide: str,
    data: bytes | File,
    key: str = "",
    film: str = "",
    is_frame: bool = False,
    replaces: str = "",
    expected: Expected = NO_CONDITIONS,
) -> Receipt:
    """Store a photo on a slide, unless the site has it. A repeat restores a lost file.

    With no `film`, the worker tells thin from thick by the picture. `replaces` is the `key` of a
    softer frame of the same place.
    """
    require_role(user, site, Role.MICROSCOPIST)
    patient, slide = codes.clean(patient), codes.clean(slide)
    if len(key) > UploadKey.MAX_LENGTH or not key.isprintable():
        raise Refused("invalid_key", _("An Idempotency-Key has at most 255 printable characters."))
    if film and film not in FILMS:
        raise Refused("unknown_film", _("A film is thin or thick."))
    if len(data) > images.MAX_BYTES:
        raise _image_refusal("too_many_bytes")
    upload = _Upload(site, user, patient, slide, key, film, is_frame, replaces, expected)
    with _file_budget.hold(2 * len(data)):
        content = data if isinstance(data, bytes) else data.read()
        try:
            receipt = _receive(upload, content)
            if not receipt.created and _is_lost(receipt.field):
                _restore(receipt.field, prepare(content), user)
        except OSError as error:
            if not isinstance(error, PermissionError) and error.errno != errno.EROFS:
                raise
            message = _(
                "The server cannot store photos. Tell your admin, and send this again later."
            )
            raise CannotStore("storage_read_only", message) from error
    return receipt


def find_photo(site: Site, photo: Photo) -> Field | None:
    """Find the field that has this photo, or of which it is a downloaded copy."""
    same = Q(fingerprint=photo.fingerprint) | Q(image_sha256=photo.sha256)
    if photo.copy_of:
        same |= Q(fingerprint=photo.copy_of, width=photo.width, height=photo.height)
    return Field.objects.filter(same, site=site).first()


def film_columns(film: str) -> dict[str, object]:
    """Return what a new field's row says of its film, if somebody named one."""
    return {"film": film, "film_is_given": True} if film else {}


@dataclass(frozen=True)
class _Upload:
    site: Site
    user: User
    patient: str
    slide: str
    key: str
    film: str
    is_frame: bool
    replaces: str
    expected: Expected


def _receive(upload: _Upload, data: bytes) -> Receipt:
    site, user, key = upload.site, upload.user, upload.key
    request = [codes.key(upload.patient), codes.key(upload.slide), hashlib.sha256(data).hexdigest()]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    # This look-up only spares a retry the decoding. The constraints below decide.
    if key and (earlier := _earlier_upload(site, user, key, digest)):
        return earlier

    _require_room()
    photo = prepare(data)
    with staging() as files:
        name = files.write(site.pk, "fields", photo.jpeg)
        try:
            with transaction.atomic():
                receipt = _file(upload, photo, name)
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


def _add_field(slide: Slide, photo: Photo, name: str, upload: _Upload) -> Field:
    """Insert the row for a stored photo, on a locked slide. IntegrityError if the site has it."""
    slide.last_field_number += 1
    slide.save(update_fields=["last_field_number"])
    return Field.objects.create(
        site_id=slide.site_id,
        slide=slide,
        number=slide.last_field_number,
        image=name,
        image_sha256=photo.sha256,
        fingerprint=photo.fingerprint,
        width=photo.width,
        height=photo.height,
        uploaded_by=upload.user,
        is_frame=upload.is_frame,
        replaces=_replaced(upload, slide) if upload.replaces else None,
        **film_columns(upload.film),
    )


def _file(upload: _Upload, photo: Photo, name: str) -> Receipt:
    site, user = upload.site, upload.user
    known = find_photo(site, photo)
    try:
        with transaction.atomic():
            registered = register_slide(site, upload.patient, upload.slide, user)
            slide = Slide.objects.locked(registered.pk)
            lifecycle.require(lifecycle.Operation.CHANGE_PHOTOS, slide, user)
            if known is None:
                upload.expected.require(slide)
                field = _add_field(slide, photo, name, upload)
                audit.record(
                    "field.uploaded", field, site=site, actor=user, after={"slide": slide.pk}
                )
                lifecycle.changed(slide, Slide.AmendmentCause.FIELD_ADDED, user)
                jobs.wake()
                return Receipt(field, created=True)
            transaction.set_rollback(True)
    except IntegrityError:
        known = Field.objects.get(site=site, fingerprint=photo.fingerprint)
    if known.slide.patient != find_patient(site, upload.patient):
        raise Conflict("photo_of_another_patient", _filed_elsewhere(known, user))
    lifecycle.require(lifecycle.Operation.CHANGE_PHOTOS, known.slide, user)
    return Receipt(known, created=False)


def _replaced(upload: _Upload, slide: Slide) -> int | None:
    keys = UploadKey.objects.filter(site=upload.site, user=upload.user, key=upload.replaces)
    return keys.filter(field__slide=slide).values_list("field", flat=True).first()


def _filed_elsewhere(field: Field, user: User) -> str:
    if not Slide.objects.visible_to(user).filter(pk=field.slide_id).exists():
        return _("This very photo is already filed under another patient.")
    return _(
        "This very photo is already filed under another patient: "
        "it is field %(number)d of slide %(slide)s, patient %(patient)s."
    ) % {"number": field.number, "slide": field.slide.code, "patient": field.slide.patient.code}


def _is_lost(field: Field) -> bool:
    """Tell whether a photo that should be stored is missing, unreadable or altered."""
    if field.photo_deleted_at:
        return False
    try:
        digest = hashlib.sha256()
        with storage.open_file(field.image.name) as file:
            for chunk in file.chunks():
                digest.update(chunk)
        return digest.hexdigest() != field.image_sha256
    except OSError as error:
        if is_outage(error):
            raise
        return True


def _restore(field: Field, photo: Photo, user: User) -> None:
    """Store a lost photo again, and analyse it if the loss had stopped that."""
    lost = field.image.name or ""
    with staging() as files:
        name = files.write(field.site_id, "fields", photo.jpeg)
        with transaction.atomic(), suppress(Field.DoesNotExist):
            claims.lock_slide_of(field)
            row = Field.objects.filter(pk=field.pk, image=lost)
            if not row.update(image=name, image_sha256=photo.sha256):
                return
            files.keep()
            audit.record("field.restored", field, site=field.site, actor=user)
            field.refresh_from_db()
            if field.status == Field.Status.FAILED:
                jobs.retry(field, user)
                field.refresh_from_db()
    with suppress(OSError):
        default_storage.delete(lost)


def _require_room() -> None:
    if not disk_space.takes_photos():
        raise CannotStore(
            "disk_full", _("The server’s disk is full. Tell your admin, and send this again later.")
        )


def _earlier_upload(site: Site, user: User, key: str, digest: str) -> Receipt | None:
    earlier = UploadKey.objects.filter(site=site, user=user, key=key).first()
    if earlier and earlier.digest != digest:
        raise Conflict("key_reused", _("This Idempotency-Key was used for another upload."))
    return Receipt(earlier.field, created=False) if earlier else None


def _image_refusal(code: str, count: int = 0) -> Refused:
    figures = {
        "mb": images.MAX_BYTES >> 20,
        "count": count,
        "longest": images.MAX_SIDE,
        "shortest": images.MIN_SIDE,
    }
    messages = {
        "empty": _("The file is empty."),
        "not_an_image": _(
            "The file is not an image. Send a JPEG, HEIC, AVIF, PNG, TIFF, WebP or BMP photo."
        ),
        "damaged": _("The image is damaged or was cut off. Send the whole file again."),
        "raw": _("This is a camera’s raw file. Send the photo as a JPEG."),
        "unsupported": _(
            "This kind of TIFF cannot be read. Save it without compression, or as a PNG."
        ),
        "many_images": _("The file holds %(count)d images. Send each as a file of its own."),
        "too_many_bytes": _("The file is over the limit of %(mb)d MB."),
        "too_many_pixels": _(
            "The image is over the limit for its format: %(count)d megapixels, "
            "and %(longest)d pixels a side. Send a smaller photo, or a JPEG."
        ),
        "too_small": _("The image is under %(shortest)d pixels a side."),
    }
    refusal = TooLarge if code == "too_many_bytes" else Refused
    return refusal(code, messages[code] % figures)
