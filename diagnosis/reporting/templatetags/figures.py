"""Filters that put a report's figures into words, and a dash in place of one that is undefined."""

from django import template
from django.template.defaultfilters import floatformat
from django.utils.html import avoid_wrapping
from django.utils.translation import gettext as _

from diagnosis.reporting.shares import Share
from labsite import formats

register = template.Library()
register.filter("percent", formats.percent)


@register.filter
def figure(value: float | None, decimals: int = 0) -> str:
    return formats.NO_FIGURE if value is None else floatformat(value, f"{decimals}g")


@register.filter
def basis(share: Share) -> str:
    return _("%(part)s of %(whole)s") % {
        "part": figure(share["part"]),
        "whole": figure(share["whole"]),
    }


@register.filter
def duration(minutes: float | None) -> str:
    if minutes is None:
        return formats.NO_FIGURE
    if minutes < 120:
        return avoid_wrapping(_("%(value)s min") % {"value": figure(minutes, int(minutes < 10))})
    return avoid_wrapping(_("%(value)s h") % {"value": figure(minutes / 60, 1)})
