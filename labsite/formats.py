"""Percentages in the reader's language."""

from django.utils.formats import number_format
from django.utils.translation import gettext as _

# In place of a figure that has nothing to rest on. The page says why.
NO_FIGURE = "–"


def percent(value: float | None, places: int = 1) -> str:
    """Write a value from 0 to 100 as "12.5%". Rounding never turns "nearly" into none or all."""
    if value is None:
        return NO_FIGURE
    step = 10**-places
    if 0 < value < 100:
        value = min(max(value, step), 100 - step)
    shown = number_format(round(value, places), 0 if value in (0, 100) else places)
    return _("%(value)s%%") % {"value": shown}


def share(fraction: float | None, places: int = 1) -> str:
    """The same for a fraction from 0 to 1."""
    return percent(None if fraction is None else 100 * fraction, places)
