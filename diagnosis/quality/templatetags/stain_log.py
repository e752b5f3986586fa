from django import template

from diagnosis.quality import stain_log

register = template.Library()
register.filter("needs_stain_entry", stain_log.is_due)
