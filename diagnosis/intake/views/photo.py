"""One photo's page, which a slide's contact sheet leads to."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from diagnosis import lifecycle
from diagnosis.analysis import jobs
from diagnosis.films import FILMS
from diagnosis.intake import contact_sheet, photo_counts
from diagnosis.intake.views.slides import find_slide
from diagnosis.models import Field
from diagnosis.responses import refusal_as_message
from labsite.access import SiteRequest, site_view
from labsite.models import Site


@site_view()
@require_safe
def page(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    field = get_object_or_404(Field, site=site, pk=pk)
    slide = find_slide(request, field.slide_id)
    is_blinded = slide.is_blinded_for(request.user)
    rejections = {} if is_blinded else contact_sheet.rejections(slide, [field])
    context = {
        "site": site,
        "slide": slide,
        "field": field,
        "troubles": contact_sheet.troubles_of(field, rejections.get(pk)),
        "can": lifecycle.offered(slide, request.user),
        "previous": slide.fields.filter(number__lt=field.number).last(),
        "next": slide.fields.filter(number__gt=field.number).first(),
    }
    if hasattr(field, "analysis"):
        context["counted"] = f"{_(FILMS[field.film].title)} · {photo_counts.cells_in(field)}"
    return render(request, "intake/slides/photo.html", context)


@site_view()
@require_POST
def change_film(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    field = get_object_or_404(Field, site=site, pk=pk)
    find_slide(request, field.slide_id)
    with refusal_as_message(request):
        jobs.change_film(field, request.user, request.POST.get("film", ""))
        messages.success(request, _("The photo is analysed again as the other film."))
    return redirect("field", site.code, pk)
