"""A site's report. The page, the CSV and the API all show what this gives."""

from datetime import date

from django.db.models import Count, F, Q

from diagnosis.models import Field, Slide
from diagnosis.quality.models import StainCheck
from diagnosis.reporting import signed
from diagnosis.reporting.period import Period
from diagnosis.reporting.shares import share
from diagnosis.reporting.site_report import agreement, throughput
from diagnosis.reporting.site_report.figures import Images, SiteReport, StainLog
from labsite.access import require_role
from labsite.models import Role, Site, User


def site_report(site: Site, user: User, start: date, end: date) -> SiteReport:
    """Report on these days, both included, in the site's time zone. For the site's admins."""
    require_role(user, site, Role.ADMIN)
    period = Period(start, end, site.zone)
    groups = signed.grouped(site, period)
    received = throughput.received_by_day(site, period)
    totals, steps = throughput.measure(site, period, groups, received)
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
        stain_log=_stain_log(site, period, set(received)),
        model=agreement.model_against_reviewer(groups),
        readers=agreement.reader_against_reader(site, period),
    )


def _images(site: Site, period: Period, fields_now: int) -> Images:
    """Count the rejected fields among those that were there when their slide was signed."""
    fields = Field.objects.filter(slide__in=signed.within(site, period).values("slide"))
    judged = Q(created_at__lte=F("slide__result__signed_at"))
    late = fields.filter(~judged, slide__site=site, slide__state__in=Slide.QUEUED).count()
    by_reason = fields.filter(judged).exclude(rejection="").values_list("rejection")
    counts = dict(by_reason.annotate(fields=Count("pk")).order_by("-fields", "rejection"))
    return Images(rejected=share(sum(counts.values()), fields_now - late), reasons=counts)


def _stain_log(site: Site, period: Period, working_days: set[date]) -> StainLog:
    entries = StainCheck.objects.filter(site=site, day__range=(period.start, period.end))
    missing = working_days - {entry.day for entry in entries}
    return StainLog(
        days_logged=share(len(working_days - missing), len(working_days)),
        days_missing=sorted(missing),
        problems=sum(entry.has_problem for entry in entries),
    )
