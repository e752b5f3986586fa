"""The settings of a site's learning, and the network admin's page."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from continual import lineage, policies, promotion
from continual.models import NetworkPolicy, Run, SitePolicy
from continual.views.guard import learning_view
from diagnosis.analysis import bundles
from diagnosis.models import BundleVersion
from diagnosis.responses import refusal_as_message
from labsite.access import SignedInRequest, SiteRequest, network_admin_view
from labsite.models import Site


@learning_view()
def of_site(request: SiteRequest, site: Site) -> HttpResponse:
    form = policies.SiteForm(request.POST or None, instance=SitePolicy.of(site))
    if form.is_valid():
        policies.save(form, request.user)
        messages.success(request, _("The learning settings are saved."))
        return redirect("learning", site.code)
    context = {"site": site, "form": form}
    return render(request, "continual/settings.html", context)


@network_admin_view
def of_network(request: SignedInRequest) -> HttpResponse:
    form = policies.NetworkForm(request.POST or None, instance=NetworkPolicy.get())
    if form.is_valid():
        policies.save(form, request.user)
        messages.success(request, _("The learning settings are saved."))
        return redirect("network-learning")
    page = Paginator(Run.objects.select_related("site"), 20).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "heads": [lineage.newest(film) for film in bundles.films()],
    }
    return render(request, "continual/network.html", context)


@network_admin_view
def roll_back(request: SignedInRequest, pk: int) -> HttpResponse:
    """Ask first, naming the bundle and the sites that use it."""
    bundle = get_object_or_404(BundleVersion, pk=pk)
    if request.method != "POST":
        context = {"bundle": bundle, "sites": promotion.sites_on(bundle)}
        return render(request, "continual/roll_back.html", context)
    with refusal_as_message(request):
        promotion.roll_back(bundle, request.user)
        done = _("%(bundle)s is out of use at every site.") % {"bundle": bundle.name}
        messages.success(request, done)
    return redirect("network-learning")
