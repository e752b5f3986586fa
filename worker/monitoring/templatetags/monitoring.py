import segno
from django import template

from labsite import addresses, disk_space

register = template.Library()
register.simple_tag(addresses.for_phones, name="phone_address")
register.simple_tag(disk_space.state, name="disk_state")


@register.filter
def qr_code(text: str) -> str:
    return segno.make_qr(text).svg_data_uri(light="#fff", omitsize=True)
