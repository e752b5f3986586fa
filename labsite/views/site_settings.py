"""One site's settings, and the network admin's list of all sites."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from labsite import sites
from labsite.access import SignedInRequest, SiteRequest, network_admin_view, site_view
from labsite.forms import NewSiteForm, SiteSettingsForm
from labsite.models import Role, Site


@site_view(Role.ADMIN, or_network_admin=True)
def edit(request: SiteRequest, site: Site) -> HttpResponse:
    # A copy, so that the frame does not show values that were refused.
    copy = Site.objects.get(pk=site.pk)
    form = SiteSettingsForm(request.POST if request.method == "POST" else None, instance=copy)
    if not form.is_valid():
        return render(request, "labsite/site_settings.html", {"site": site, "form": form})
    sites.change(site, form.cleaned_data, actor=request.user)
    messages.success(request, _("The settings are saved."))
    return redirect("site-settings", site.code)


@network_admin_view
def network(request: SignedInRequest) -> HttpResponse:
    form = NewSiteForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        site = sites.create(form.instance, actor=request.user)
        messages.success(request, _("The site is created. Now add its first admin."))
        return redirect("site-add-person", site.code)
    listed = Site.objects.filter(is_demo=False).annotate(people=Count("memberships"))
    return render(request, "labsite/network.html", {"form": form, "sites": listed.order_by("name")})
