"""Checks for names and other short text that is printed on results."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

# Control characters, line separators, and the marks that reverse the text after them. The
# zero-width joiners stay allowed, because Arabic and Indic scripts need them.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def validate_line(text: str) -> None:
    if CONTROL_CHARACTERS.search(text):
        raise ValidationError(
            _("This holds a hidden control character. Type it again."), code="control_character"
        )


def validate_lines(text: str) -> None:
    validate_line(re.sub(r"[\r\n]", "", text))


def is_readable(name: str) -> bool:
    return any(character.isalnum() for character in name)


def validate_name(name: str) -> None:
    validate_line(name)
    if not is_readable(name):
        raise ValidationError(_("A name needs a letter or a digit."), code="unreadable")
