"""The page that asks whether the server's clock is right."""

from datetime import date

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from labsite import access, clock
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site


class TodayForm(forms.Form):
    """Asks for the date, since a bare “Yes” would be pressed without looking."""

    today = forms.DateField(
        label=gettext_lazy("Today’s date"),
        help_text=gettext_lazy("Take it from a phone or a calendar, not from this computer."),
        widget=forms.DateInput(attrs={"type": "date"}),
    )

    def clean_today(self) -> date:
        today: date = self.cleaned_data["today"]
        if today != timezone.localdate():
            raise ValidationError(_("The server’s clock shows another date. Correct the clock."))
        return today


@site_view(or_network_admin=True)
def page(request: SiteRequest, site: Site) -> HttpResponse:
    doubt = clock.doubt()
    # Going back dates new results before older ones, so that is for an admin to decide.
    needed = Role.ADMIN if doubt and doubt.is_behind else Role.REVIEWER
    may_confirm = access.is_network_admin(request.user) or (
        request.role in needed.and_above() and not site.is_demo
    )
    form = TodayForm(request.POST if request.method == "POST" else None)
    if doubt and form.is_bound and not may_confirm:
        raise PermissionDenied(_("This needs the role “%(role)s”.") % {"role": needed.label})
    if doubt and form.is_valid():
        clock.confirm(actor=request.user)
        messages.success(request, _("The clock is confirmed. Results can be signed."))
        return redirect("clock", site.code)
    context = {"doubt": doubt, "form": form, "may_confirm": may_confirm, "needed": needed}
    return render(request, "labsite/clock.html", context)
