"""Fractions as the learning pages show them, a run's badge, and the notices on other pages."""

from django import template
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from continual import studies, wording
from continual.models import Proposal
from diagnosis.models import BlindStudy, Slide
from labsite import formats
from labsite.access import SiteRequest
from labsite.models import Role, Site

MOST_NAMED = 12

register = template.Library()
register.filter("percent", formats.share)
register.filter("run_status", wording.run_status)


@register.filter
def points(value: float | None) -> str:
    """Write a difference between two fractions in percentage points. Zero has no sign."""
    if value is None:
        return formats.NO_FIGURE
    rounded = round(100 * value, 2)
    sign = "" if rounded == 0 else "−" if rounded < 0 else "+"
    return _("%(number)s points") % {"number": sign + number_format(abs(rounded), 2)}


@register.simple_tag
def study_of(site: Site) -> BlindStudy | None:
    return BlindStudy.running(site.pk)


@register.simple_tag
def second_looks(request: SiteRequest, slide: Slide | None = None) -> list[Slide]:
    """List the slides that need one, or only `slide`. It takes a reviewer to amend a result."""
    if request.role not in Role.REVIEWER.and_above() or (slide and not slide.study_id):
        return []
    found = studies.needing_second_look(request.site, request.user)
    return list((found.filter(pk=slide.pk) if slide else found)[:MOST_NAMED])


@register.simple_tag
def change_waits(site: Site) -> Proposal | None:
    return Proposal.objects.filter(site=site).first()
