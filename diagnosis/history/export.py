"""The audit trail as a spreadsheet."""

from collections.abc import Iterator
from itertools import islice

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import TooLarge
from diagnosis.history import selection, wording
from diagnosis.reporting.spreadsheet import Cell, csv_response
from labsite import audit
from labsite.models import Site, User

MAX_ENTRIES = 50_000
BATCH = 500


def as_csv(entries: selection.Entries, site: Site, user: User) -> HttpResponse:
    """Export entries, oldest first. The export is recorded, since it carries patients' codes."""
    if entries.values("pk")[MAX_ENTRIES:].exists():
        message = _("A file holds at most %(limit)d entries. Choose a shorter period.")
        raise TooLarge("too_many_entries", message % {"limit": MAX_ENTRIES})
    header = [_("Entry"), _("When"), _("Who"), _("Username"), _("Action"), _("Slide")]
    header += [_("Patient"), _("Details")]
    with timezone.override(site.zone):
        name = f"audit-{site.code}-{timezone.localdate()}.csv"
        response = csv_response(name, header, _rows(entries.order_by("id")))
    audit.record("audit.exported", site, site=site, actor=user)
    return response


def _rows(entries: selection.Entries) -> Iterator[list[Cell]]:
    stream = entries.iterator(BATCH)
    while batch := list(islice(stream, BATCH)):
        for event in wording.describe(batch):
            entry = event.entry
            yield [
                entry.pk,
                entry.at,
                event.who,
                entry.actor.username if entry.actor else None,
                event.what,
                event.slide.code if event.slide else None,
                event.patient.code if event.patient else None,
                " | ".join(event.lines),
            ]
