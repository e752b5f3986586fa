"""What the keys and fixed values in audit entries are called. A model's own fields need no line."""

from django.db import models
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from diagnosis.films import FILMS
from diagnosis.models import Slide, Species, Stage
from diagnosis.models.results import Outcome
from diagnosis.patients.lists.patient_import import Outcome as RowOutcome
from diagnosis.patients.models import Dismissal
from diagnosis.quality.models import CrossCheck
from labsite.models import Role

LABELS: dict[str, StrOrPromise] = {
    "adapter": _("What the site learnt"),
    "age_unit": _("date of birth"),
    "asexual": _("Asexual parasites"),
    "born_on_is_estimate": _("date of birth"),
    "bundle": _("Model"),
    "cause": _("Reason"),
    "changed": _("Changed"),
    "comment_id": _("Comment"),
    "created": _("Added"),
    "day": _("Day"),
    "fields": _("Fields"),
    "film": _("Film"),
    "from": _("From"),
    "gametocytes": _("Gametocytes"),
    "manual_count": _("Thin film at the eyepiece"),
    "outcome": _("Outcome"),
    "parasites_dropped": _("Parasites dropped"),
    "patient": _("Patient"),
    "per_ul": _("Parasites per µL"),
    "person": _("Person"),
    "reason": _("Reason"),
    "red_cells": _("Red cells"),
    "role": _("Role"),
    "site": _("Site"),
    "slide": _("Slide"),
    "slides": _("Slides"),
    "species": _("Species"),
    "stages": _("Stages"),
    "state": _("Status"),
    "takes_referrals": _("Takes referrals"),
    "thick_count": _("Thick film at the eyepiece"),
    "time": _("Time"),
    "to": _("To"),
    "updated": _("Changed"),
    "white_cells": _("White cells"),
    **dict(RowOutcome.choices),
}

# Ids that say nothing to a reader, or that another line already gives.
SILENT = {"flags", "labels", "parent", "verdicts", "version"}
# PostgreSQL does not keep the order of a count's keys.
COUNT_ORDER = ("fields", "red_cells", "white_cells", "asexual", "gametocytes")


def _names(*kinds: type[models.Choices]) -> dict[str, StrOrPromise]:
    return {value: label for kind in kinds for value, label in kind.choices}


CHOICES: dict[str, dict[str, StrOrPromise]] = {
    "cause": _names(Slide.AmendmentCause),
    "film": {name: _(film.title) for name, film in FILMS.items()},
    "outcome": _names(Outcome),
    "reason": _names(Dismissal.Reason),
    "role": _names(Role),
    "species": _names(Species),
    "stages": _names(Species, Stage),
    "state": _names(CrossCheck.State, Slide.State),
}
