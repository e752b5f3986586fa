from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from diagnosis.models import Result
from diagnosis.pages.slides import summary
from diagnosis.results import wording
from labsite.access import SiteRequest, site_view
from labsite.models import Role, Site


@site_view()
@require_safe
def detail(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    results = Result.objects.visible_to(request.user).filter(site=site)
    related = ("site", "slide", "patient__identity", "signer", "cosigner", "note", "reading")
    result = get_object_or_404(results.select_related(*related), pk=pk)
    snapshot = result.snapshot
    context = {
        **summary(result),
        "site": site,
        "slide": result.slide,
        "details": wording.details(result.finding),
        "cautions": wording.cautions(result.finding, snapshot),
        "species": wording.species(result.species),
        "age": wording.age(result),
        "collected_at": wording.collected_at(result),
        "other_tests": wording.other_tests(result),
        "density_basis": wording.density_basis(result),
        "examples": [wording.example_caption(example) for example in snapshot["examples"]],
        "stages": wording.stages(result),
        "newer": results.filter(slide=result.slide, version__gt=result.version)
        .order_by("version")
        .last(),
        "is_reviewer": request.role in Role.REVIEWER.and_above(),
    }
    return render(request, "diagnosis/result.html", context)
