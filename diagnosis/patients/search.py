"""Finding patients by their code, their name or the code of one of their slides."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from diagnosis import codes
from diagnosis.models import PatientIdentity, Slide, name_search
from diagnosis.models.slides import MAX_SEARCH_LENGTH, cross_checking
from labsite.models import Site, User


def find(site: Site, user: User, text: str = "") -> QuerySet[PatientIdentity]:
    """The site's patients, the newest first. Those of an imported training set are left out."""
    slides = Slide.objects.filter(site=site, patient=OuterRef("patient"))
    imported = Q(state=Slide.State.IMPORTED)
    found = (
        PatientIdentity.objects.restrict(user)
        .filter(~Exists(slides.filter(imported)) | Exists(slides.exclude(imported)), site=site)
        .order_by("-patient_id")
    )
    key = codes.key(text)
    if not key:
        return found
    if "\0" in key or len(text) > MAX_SEARCH_LENGTH:
        return found.none()
    with_slide = Slide.objects.filter(~cross_checking(user), site=site, code_key=key)
    matches = Q(code_key__contains=key) | Q(patient__in=with_slide.values("patient"))
    return found.filter(matches | name_search.matching(text))
