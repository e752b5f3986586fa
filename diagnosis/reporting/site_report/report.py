"""A site's report. The page, the CSV and the API all show what this gives."""

from collections import Counter
from datetime import date

from django.db.models import Count

from diagnosis.quality.models import StainCheck
from diagnosis.reporting import summaries
from diagnosis.reporting.period import Period
from diagnosis.reporting.shares import share
from diagnosis.reporting.site_report import agreement, throughput
from diagnosis.reporting.site_report.figures import Images, SiteReport, StainLog
from labsite.access import require_role
from labsite.models import Role, Site, User


def site_report(site: Site, user: User, start: date, end: date) -> SiteReport:
    """Report on these days, both included, in the site's time zone. For the site's admins."""
    require_role(user, site, Role.ADMIN)
    period = Period(start, end, site)
    groups = summaries.grouped(site, period)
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
        images=_images(site, period, summaries.total(groups)["photos"]),
        stain_log=_stain_log(site, period, set(received)),
        readers=agreement.reader_against_reader(site, period),
    )


def _images(site: Site, period: Period, photos: int) -> Images:
    with_rejections = summaries.within(site, period).exclude(rejections=[])
    reasons: Counter[str] = Counter()
    for rejections, slides in with_rejections.values_list("rejections").annotate(Count("slide")):
        reasons.update(rejections * slides)
    ranked = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
    return Images(rejected=share(reasons.total(), photos), reasons=dict(ranked))


def _stain_log(site: Site, period: Period, working_days: set[date]) -> StainLog:
    entries = StainCheck.objects.filter(site=site, day__range=(period.start, period.end))
    missing = working_days - {entry.day for entry in entries}
    return StainLog(
        days_logged=share(len(working_days - missing), len(working_days)),
        days_missing=sorted(missing),
        problems=sum(entry.has_problem for entry in entries),
    )
