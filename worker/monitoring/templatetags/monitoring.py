import segno
from django import template

from labsite import addresses

register = template.Library()
register.simple_tag(addresses.for_phones, name="phone_address")


@register.filter
def qr_code(text: str) -> str:
    return segno.make_qr(text).svg_data_uri(light="#fff", omitsize=True)
