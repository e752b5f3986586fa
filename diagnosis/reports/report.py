"""A site's report. The page, the CSV and the API all show what this gives."""

from datetime import date

from django.db.models import Count, F

from diagnosis.models import Field
from diagnosis.reports import agreement, throughput
from diagnosis.reports.period import Period
from diagnosis.reports.shapes import Images, SiteReport, share
from labsite.access import require_role
from labsite.models import Role, Site, User


def site_report(site: Site, user: User, start: date, end: date) -> SiteReport:
    """From the first day to the last, both included, in the site's time zone. For its admins."""
    require_role(user, site, Role.ADMIN)
    period = Period(start, end, site.zone)
    totals, steps = throughput.measure(site, period)
    return SiteReport(
        site=site.code,
        is_demo=site.is_demo,
        time_zone=site.time_zone,
        start=start,
        end=end,
        step=period.step,
        totals=totals,
        steps=steps,
        species=throughput.species(site, period),
        waiting=throughput.waiting_now(site),
        images=_images(site, period),
        model=agreement.model_against_reviewer(site, period),
        readers=agreement.reader_against_reader(site, period),
    )


def _images(site: Site, period: Period) -> Images:
    judged = Field.objects.filter(
        slide__in=throughput.signed_in(site, period).values("slide"),
        created_at__lte=F("slide__result__signed_at"),
    )
    by_reason = judged.values_list("rejection").annotate(fields=Count("pk"))
    counts = dict(by_reason.order_by("-fields", "rejection"))
    kept = counts.pop("", 0)
    rejected = sum(counts.values())
    return Images(rejected=share(rejected, rejected + kept), reasons=counts)
