"""Views that retry a field, move a field or slide, and void, withdraw or restore a slide."""

from django.contrib import messages
from django.forms import Form
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from diagnosis.analysis import jobs
from diagnosis.intake import refiling
from diagnosis.intake.forms import MoveFieldForm, MoveSlideForm, ReasonForm, VoidForm
from diagnosis.intake.views.slides import find_slide
from diagnosis.models import Field, Slide
from diagnosis.responses import refusal_as_message, refusal_on_form, refusals_as_json
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site


@site_view()
@require_POST
@refusals_as_json
def retry(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    field = get_object_or_404(Field, site=site, pk=pk)
    if not request.accepts("text/html"):
        jobs.retry(field, request.user)
        return JsonResponse({})
    with refusal_as_message(request):
        jobs.retry(field, request.user)
    return redirect("slide", site.code, field.slide_id)


@site_view()
def move_field(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    field = get_object_or_404(Field, site=site, pk=pk)
    source = find_slide(request, field.slide_id)
    form = MoveFieldForm(request.POST or None)
    if form.is_valid():
        with refusal_on_form(form):
            target = refiling.move_field(field, request.user, **form.cleaned_data)
            done = _("The field is now on slide %(slide)s, where it needs a review.")
            messages.success(request, done % {"slide": target.code})
            return redirect("slide", site.code, source.pk)
    title = _("Move field %(number)d") % {"number": field.number}
    lead = _("Give the codes that this photo belongs under. A new patient or slide is created.")
    return _ask(request, source, form, title, lead)


@site_view()
def move_slide(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = find_slide(request, pk)
    form = MoveSlideForm(request.POST or None)
    if form.is_valid():
        with refusal_on_form(form):
            refiling.move_slide(slide, request.user, **form.cleaned_data)
            messages.success(request, _("The slide was moved. Check its details."))
            return redirect("slide", site.code, pk)
    lead = _("Give the code of the patient whose blood this is. A new patient is created.")
    return _ask(request, slide, form, _("Move to another patient"), lead)


@site_view(Role.REVIEWER)
def void(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = find_slide(request, pk)
    form = VoidForm(request.POST or None)
    if form.is_valid():
        with refusal_on_form(form):
            target = refiling.void_slide(slide, request.user, **form.cleaned_data)
            messages.success(request, _("The result is void. Tell whoever received it."))
            if target:
                done = _("This is the right patient’s slide. Check its details, then read it.")
                messages.info(request, done)
            return redirect("slide", site.code, (target or slide).pk)
    lead = _(
        "For a slide that was signed under the wrong patient. Its result leaves this patient’s "
        "history and every count. This cannot be undone."
    )
    return _ask(request, slide, form, _("Void the result"), lead)


@site_view()
def withdraw(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    slide = find_slide(request, pk)
    form = ReasonForm(request.POST or None)
    if form.is_valid():
        with refusal_on_form(form):
            refiling.withdraw_slide(slide, request.user, **form.cleaned_data)
            return redirect("slide", site.code, pk)
    lead = _("The slide leaves the queue with no result. You can bring it back later.")
    return _ask(request, slide, form, _("Withdraw the slide"), lead)


@site_view()
@require_POST
def restore(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    with refusal_as_message(request):
        refiling.restore_slide(find_slide(request, pk), request.user)
    return redirect("slide", site.code, pk)


def _ask(request: SiteRequest, slide: Slide, form: Form, title: str, lead: str) -> HttpResponse:
    context = {"site": request.site, "slide": slide, "form": form, "title": title, "lead": lead}
    return render(request, "intake/slides/ask.html", context)
