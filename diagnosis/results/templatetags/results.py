"""What other pages show of results that have not reached the ward."""

from typing import Any

from django import template

from diagnosis.models.results import Delivery
from diagnosis.results import delivery, reclassified, wording
from labsite.models import Role, Site

register = template.Library()
MAX_CALLS_SHOWN = 20


@register.simple_tag(takes_context=True)
def calls_to_make(context: template.Context, site: Site) -> dict[str, Any]:
    """How many results someone must be told of, and the oldest of them."""
    calls = Delivery.objects.visible_to(context["request"].user).filter(site=site).to_call()
    oldest = list(calls.select_related("result__subject").order_by("pk")[:MAX_CALLS_SHOWN])
    waiting = delivery.urgent_readings(site, context["request"].user)
    waiting = waiting.select_related("slide__patient__identity")
    readings = [(each, wording.brief(each.opinion.finding)) for each in waiting]
    return {
        "count": len(readings) + (calls.count() if len(oldest) == MAX_CALLS_SHOWN else len(oldest)),
        "readings": readings,
        "rows": [wording.summary(each.result) | {"delivery": each} for each in oldest],
    }


@register.simple_tag(takes_context=True)
def undelivered_count(context: template.Context, site: Site) -> int:
    deliveries = Delivery.objects.visible_to(context["request"].user)
    return deliveries.filter(site=site).to_deliver().count()


@register.simple_tag(takes_context=True)
def has_reclassified_to_see(context: template.Context, site: Site) -> bool:
    return context["request"].role == Role.ADMIN and reclassified.needs_attention(site)
