from django import template
from django.utils.safestring import SafeString, mark_safe

from labsite import frame

register = template.Library()


@register.simple_tag(takes_context=True)
def fragments(context: template.Context, place: str) -> SafeString:
    """Render the templates that apps registered for `place`, with the page's own context."""
    assert context.template is not None
    found = map(context.template.engine.get_template, frame.fragments_at(place))
    return mark_safe("".join(each.render(context) for each in found))
