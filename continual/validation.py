"""Pairs the models' calls of a site's signed slides with a reference, for each model version.

Only a slide of a blind study validates the models. On any other, the reader saw their suspects.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils.translation import gettext as _

from diagnosis import codes
from diagnosis.exceptions import Refused
from diagnosis.films import FILMS, NONE_SEEN, POSITIVE
from diagnosis.models import BundleVersion, ReferenceResult, Result, Slide, SlideCall
from diagnosis.models.bundles import adapter_name
from diagnosis.models.slides import blinded
from diagnosis.reporting.validation.figures import Figures, Pair, summarise
from diagnosis.reporting.validation.reference_list import read_references
from labsite import audit
from labsite.access import require_role
from labsite.models import Role, Site, User

# Of the slides outside a study, only the newest are gone through.
OTHER_SLIDES = 500
SIGNED, LISTED = "signed", "listed"
BATCH = 500


class Row(NamedTuple):
    """A call, in the order of `COLUMNS`."""

    slide: int
    code: str
    patient: int
    received_at: datetime
    study: int | None
    bundle: int
    adapter: int | None
    call: str
    per_ul: int | None
    suspects: int
    cells: int
    signed: str
    signed_per_ul: int | None
    listed: str | None
    listed_per_ul: int | None
    # The patient's count of the film's reference cells, if it was measured.
    cells_per_ul: int | None


COLUMNS = (
    *("slide", "slide__code", "slide__patient", "slide__created_at", "slide__study"),
    *("bundle", "adapter", "outcome", "per_ul", "suspects", "reference"),
    *("signed", "signed_per_ul", "slide__reference__outcome", "slide__reference__per_ul"),
)


@dataclass(frozen=True)
class Group:
    """One model version against one kind of reference."""

    is_blind: bool
    # SIGNED or LISTED.
    reference: str
    bundle: BundleVersion
    is_adapted: bool
    # Oldest first, with all of a patient's slides.
    slides: list[tuple[Row, Pair]]

    @property
    def counted(self) -> list[tuple[Row, Pair]]:
        """Each patient's first slide."""
        first = {row.patient: (row, pair) for row, pair in reversed(self.slides)}
        return list(reversed(first.values()))

    @property
    def figures(self) -> Figures:
        return summarise([pair for _row, pair in self.counted], self.bundle.sensitivity)

    @property
    def adapter(self) -> str:
        """The adapter's name, where all the slides had the same one."""
        pk, *others = {row.adapter for row, _pair in self.slides}
        return adapter_name(pk) if pk and not others else ""


def groups(site: Site, film: str, user: User) -> list[Group]:
    """List the blind groups and then the others, each with the newest first."""
    members: dict[Any, list[tuple[Row, Pair]]] = defaultdict(list)
    for row in _rows(site, film, user):
        # A call assumes the usual count of cells, and a result uses the patient's own.
        assumed = FILMS[film].assumed_per_ul
        cells_per_ul = row.cells_per_ul or assumed
        blood = row.cells / cells_per_ul
        density = row.per_ul and math.ceil(row.per_ul * cells_per_ul / assumed)
        # Outside a study the adapter changes with most slides, so those count as one version.
        version = (row.bundle, bool(row.adapter), row.adapter if row.study else None)
        for kind, outcome, per_ul in (
            (SIGNED, row.signed, row.signed_per_ul),
            (LISTED, row.listed, row.listed_per_ul),
        ):
            if outcome in (POSITIVE, NONE_SEEN):
                pair = Pair(outcome, per_ul, row.call, density, row.suspects, blood)
                members[bool(row.study), kind, *version].append((row, pair))
    known = BundleVersion.objects.defer("card").in_bulk({key[2] for key in members})
    found = [
        Group(is_blind, kind, known[bundle], is_adapted, slides)
        for (is_blind, kind, bundle, is_adapted, _adapter), slides in members.items()
    ]
    return sorted(found, key=lambda g: (g.is_blind, g.slides[-1][0].slide), reverse=True)


@transaction.atomic
def import_references(site: Site, user: User, data: bytes) -> tuple[int, list[str]]:
    """Store a list's references. Give how many, and the codes that no slide of the site has."""
    require_role(user, site, Role.ADMIN)
    listed = read_references(data)
    slides: dict[str, int] = {}
    for keys in _batches(list(listed)):
        found = Slide.objects.filter(site=site, code_key__in=keys)
        slides |= dict(found.values_list("code_key", "pk"))
    if not slides:
        raise Refused("reference", _("No slide of this site has a code that is in the list."))
    ReferenceResult.objects.bulk_create(
        (
            ReferenceResult(
                site=site, slide_id=pk, outcome=listed[key].outcome, per_ul=listed[key].per_ul
            )
            for key, pk in slides.items()
        ),
        batch_size=BATCH,
        update_conflicts=True,
        unique_fields=["slide"],
        update_fields=["outcome", "per_ul"],
    )
    audit.record("references.imported", site, site=site, actor=user, after={"slides": len(slides)})
    return len(slides), [row.slide for key, row in listed.items() if key not in slides]


@transaction.atomic
def remove_references(site: Site, user: User, code: str | None) -> int:
    """Remove the reference of the slide with this code, or with None all. Give how many went."""
    require_role(user, site, Role.ADMIN)
    references = ReferenceResult.objects.filter(site=site)
    if code is not None:
        references = references.filter(slide__code_key=codes.key(codes.clean(code)))
    if not (removed := references.delete()[0]):
        raise Refused("reference", _("There is no such reference to remove."))
    audit.record("references.removed", site, site=site, actor=user, after={"slides": removed})
    return removed


def _rows(site: Site, film: str, user: User) -> list[Row]:
    """A blind slide's reference is its first result, since an amendment shows the suspects."""
    calls = SlideCall.objects.filter(site=site, film=film, slide__result__isnull=False)
    calls = calls.filter(~blinded(user, "slide__")).order_by("-pk")

    def against(chosen: QuerySet[SlideCall], results: QuerySet[Result]) -> QuerySet[Any]:
        return chosen.annotate(
            signed=Subquery(results.values("outcome")[:1]),
            signed_per_ul=Subquery(results.values("per_ul")[:1]),
        ).values_list(*COLUMNS, f"slide__{FILMS[film].reference}_per_ul")

    first = Result.objects.filter(slide=OuterRef("slide"), status=Result.Status.FINAL)
    current = Result.objects.filter(pk=OuterRef("slide__result"))
    blind = against(calls.filter(slide__study__isnull=False), first)
    others = against(calls.filter(slide__study=None), current)[:OTHER_SLIDES]
    return sorted(Row(*row) for row in (*blind, *others))


def _batches(keys: list[str]) -> Iterator[list[str]]:
    return (keys[start : start + BATCH] for start in range(0, len(keys), BATCH))
