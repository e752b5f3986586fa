from django import template

from diagnosis.analysis import frames
from diagnosis.models import Slide
from labsite.models import Site

register = template.Library()


@register.simple_tag
def slide_without_pictures(site: Site) -> Slide | None:
    return Slide.objects.filter(site=site, state=Slide.State.OPEN, fields_total=0).last()


@register.simple_tag
def dropped_frames_warning(slide: Slide) -> str:
    return frames.warning(slide) if slide.state in Slide.QUEUED else ""
