"""Fractions as the learning pages show them. An undefined one says so."""

from django import template
from django.utils.formats import number_format
from django.utils.translation import gettext as _

register = template.Library()


@register.filter
def percent(value: float | None, places: int = 1) -> str:
    if value is None:
        return _("undefined")
    return _("%(number)s%%") % {"number": number_format(round(100 * value, places), places)}


@register.filter
def signed(value: float | None) -> str:
    if value is None:
        return _("undefined")
    rounded = round(value, 3)
    return ("−" if rounded < 0 else "+") + number_format(abs(rounded), 3)
