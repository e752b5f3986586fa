"""Results from before the thick film decided, whose figures it has since changed."""

from datetime import date

from django.db.models.functions import TruncMonth

from diagnosis.models import Result
from diagnosis.models.results import ResultQuerySet
from labsite import audit
from labsite.models import AuditEntry, Site, User

SEEN = "site.reclassified_results_seen"


def results(site: Site) -> ResultQuerySet:
    return Result.objects.filter(site=site, reclassified=True).current()


def months(site: Site) -> list[date]:
    """The months whose totals have changed. A slide counts in the month it was first signed."""
    first = Result.objects.filter(
        slide__in=results(site).values("slide"), status=Result.Status.FINAL
    )
    starts = first.values_list(TruncMonth("signed_at", tzinfo=site.zone), flat=True).distinct()
    return sorted(start.date() for start in starts)


def needs_attention(site: Site) -> bool:
    seen = AuditEntry.objects.filter(site=site, action=SEEN)
    return results(site).exists() and not seen.filter(after__results=_total(site)).exists()


def mark_seen(site: Site, admin: User) -> None:
    if needs_attention(site):
        audit.record(SEEN, site, site=site, actor=admin, after={"results": _total(site)})


def _total(site: Site) -> int:
    """An upgrade that adds to the list makes it need attention again."""
    return Result.objects.filter(site=site, reclassified=True).count()
