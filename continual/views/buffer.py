"""The page of what is in a site's replay buffer, and why."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from continual import buffer, labels
from continual.method.selection import Reason
from continual.models import NetworkPolicy
from continual.views.guard import film_context, film_of
from diagnosis.models import Field
from diagnosis.models.slides import blinded
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site

REASONS = {
    Reason.MISSED: _("The models missed a parasite."),
    Reason.NOTHING_DETECTED: _("The models detected nothing."),
    Reason.DOUBT: _("It is among the least confident of its kind."),
    Reason.NOT_ANALYSED: _("It fills a place, and is not analysed yet."),
    Reason.RANDOM: _("It was drawn at random."),
    Reason.ALL: _("This strategy recalls every field."),
}


@site_view(Role.ADMIN)
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    network = NetworkPolicy.get()
    contents = buffer.contents(site, network.strategy, film_of(request))
    shown = Paginator(contents, 24).get_page(request.GET.get("page"))
    visible = Field.objects.filter(~blinded(request.user, "slide__")).select_related("slide")
    fields = visible.in_bulk([example.key for example, _why in shown])
    context = {
        **film_context(request, site),
        "network": network,
        "size": len(contents),
        "positive": sum(example.positive for example, _why in contents),
        "checked": labels.for_training(site, film_of(request)).count(),
        "page": shown,
        "entries": [(fields[e.key], e, REASONS[why]) for e, why in shown if e.key in fields],
    }
    return render(request, "continual/buffer.html", context)
