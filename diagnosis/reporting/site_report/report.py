"""A site's report. The page, the CSV and the API all show what this gives."""

from datetime import date

from django.db.models import Count, F, Q

from diagnosis.models import Field, Slide
from diagnosis.reporting import signed
from diagnosis.reporting.period import Period
from diagnosis.reporting.site_report import agreement, throughput
from diagnosis.reporting.site_report.figures import Images, SiteReport, share
from labsite.access import require_role
from labsite.models import Role, Site, User


def site_report(site: Site, user: User, start: date, end: date) -> SiteReport:
    """From the first day to the last, both included, in the site's time zone. For its admins."""
    require_role(user, site, Role.ADMIN)
    period = Period(start, end, site.zone)
    groups = signed.summed(site, period)
    totals, steps = throughput.measure(site, period, groups)
    return SiteReport(
        site=site.code,
        is_demo=site.is_demo,
        time_zone=site.time_zone,
        start=start,
        end=end,
        step=period.step,
        totals=totals,
        steps=steps,
        species=throughput.species(groups),
        waiting=throughput.waiting_now(site),
        images=_images(site, period, sum(group.fields for group in groups)),
        model=agreement.model_against_reviewer(groups),
        readers=agreement.reader_against_reader(site, period),
    )


def _images(site: Site, period: Period, fields_now: int) -> Images:
    """Of the fields that a signer judged. One that came later has put its slide in the queue."""
    fields = Field.objects.filter(slide__in=signed.within(site, period).values("slide"))
    judged = Q(created_at__lte=F("slide__result__signed_at"))
    late = fields.filter(~judged, slide__site=site, slide__state__in=Slide.QUEUED).count()
    by_reason = fields.filter(judged).exclude(rejection="").values_list("rejection")
    counts = dict(by_reason.annotate(fields=Count("pk")).order_by("-fields", "rejection"))
    return Images(rejected=share(sum(counts.values()), fields_now - late), reasons=counts)
